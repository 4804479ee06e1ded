//! The classifier's free stages. A veto is never a verdict: it leaves the band alone.

use turnout_wire::{Request, Turn};

const LONGEST_ASK_CHARS: usize = 600;
/// No more than this can be the longest ask: a character's longest escape has twelve bytes.
const READ_BYTES: usize = 12 * LONGEST_ASK_CHARS;
const CODE: [&str; 5] = ["```", "~~~", "\n@@ ", "\n+++ ", "diff --git"];
const HARD_WORK: [&str; 7] = ["refactor", "migrat", "debug", "architect", "race condition", "deadlock", "regression"];
const SEQUENCERS: [&str; 4] = [" then ", " after that ", " and also ", " finally "];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Veto {
    ToolResults,
    NoAsk,
    TooLong,
    Code,
    Path,
    HardWork,
    MultiStep,
}

impl Veto {
    pub fn name(self) -> &'static str {
        match self {
            Self::ToolResults => "veto:tool-results",
            Self::NoAsk => "veto:no-ask",
            Self::TooLong => "veto:too-long",
            Self::Code => "veto:code",
            Self::Path => "veto:path",
            Self::HardWork => "veto:hard-work",
            Self::MultiStep => "veto:multi-step",
        }
    }
}

/// `max_bytes` bounds all that the user has written in the conversation.
pub fn veto(request: &Request, turn: &Turn<'_>, max_bytes: usize) -> Option<Veto> {
    if turn.has_results {
        return Some(Veto::ToolResults);
    }
    let Some(ask) = request.asks().next_back() else { return Some(Veto::NoAsk) };
    if ask.escaped().len() > READ_BYTES || request.asks().map(|ask| ask.escaped().len()).sum::<usize>() > max_bytes {
        return Some(Veto::TooLong);
    }
    let text = ask.excerpt(READ_BYTES).to_ascii_lowercase();
    let words = [" ", &text.replace(|it: char| it.is_ascii() && !it.is_alphanumeric(), " "), " "].concat();
    let vetoes = [
        (Veto::TooLong, text.chars().count() > LONGEST_ASK_CHARS),
        (Veto::Code, CODE.iter().any(|marker| text.contains(marker))),
        (Veto::Path, text.split_whitespace().any(is_path)),
        (Veto::HardWork, HARD_WORK.iter().any(|word| words.contains(word))),
        (Veto::MultiStep, SEQUENCERS.iter().any(|word| words.contains(word))),
    ];
    vetoes.into_iter().find_map(|(veto, holds)| holds.then_some(veto))
}

/// Two named segments, or `file.ext:line`. A fraction or a date has no letters.
fn is_path(word: &str) -> bool {
    let named = |segment: &&str| segment.contains(char::is_alphabetic);
    let at_line = word.split_once(':').is_some_and(|(file, line)| {
        file.contains('.') && named(&file) && line.starts_with(|it: char| it.is_ascii_digit())
    });
    at_line || word.split(['/', '\\']).filter(named).count() >= 2
}
