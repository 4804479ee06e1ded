//! One spelling for the many that leaderboards and hosts give a model.

/// How a model was run, where that does not make it another model.
const MODES: [&str; 3] = ["fc", "prompt", "default"];
const FREE_SUFFIXES: [&str; 3] = ["-contributor-free", "-free", ":free"];

/// `openai/GPT-5 (high)` is `gpt-5-high`, and `Qwen3 32B (FC)` is `qwen3-32b`.
pub(crate) fn normal(name: &str) -> String {
    let name = name.to_lowercase().replace(char::is_control, " ");
    let (model, note) = name.split_once('(').unwrap_or((&name, ""));
    let model = model.rsplit('/').next().unwrap_or(model);
    let note = note.split(|c: char| c.is_whitespace() || "()+,".contains(c));
    let words = model.split_whitespace().chain(note.filter(|word| !word.is_empty() && !MODES.contains(word)));
    words.collect::<Vec<_>>().join("-")
}

/// A host's free edition of a model is the same model.
pub(crate) fn sku(id: &str) -> String {
    let name = normal(id);
    FREE_SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix)).map(str::to_owned).unwrap_or(name)
}

pub(crate) fn says_free(id: &str) -> bool {
    FREE_SUFFIXES.iter().any(|suffix| id.ends_with(suffix))
}

/// What names are looked up by. Slugs have no dots, so `gpt-4-1` is `gpt-4.1`.
pub(crate) fn key(normal: &str) -> String {
    normal.replace('.', "-")
}
