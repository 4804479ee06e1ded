//! A Messages request, as the CLI takes it: a system prompt, one user message, and variables.

use serde_json::{Map, Value, json};

use super::Failure;

/// The CLI has no flag for these, and adds them to its own request as they are.
const PASSED_ON: [&str; 6] = ["temperature", "top_p", "top_k", "stop_sequences", "thinking", "output_config"];
/// They travel in one environment variable.
const MOST_PASSED_BYTES: usize = 100 << 10;
const PREAMBLE: &str = "The conversation so far follows. Write the assistant's next turn, and nothing else.";

pub struct Prompt {
    pub streamed: bool,
    pub(super) model: String,
    pub(super) system: String,
    pub(super) input: String,
    pub(super) env: Vec<(&'static str, String)>,
}

impl Prompt {
    pub fn read(body: &[u8]) -> Result<Self, Failure> {
        let mut request: Map<String, Value> =
            serde_json::from_slice(body).map_err(|error| Failure::invalid(error.to_string()))?;
        let mut take = |key: &str| request.remove(key).unwrap_or_default();
        if take("tools").as_array().is_some_and(|tools| !tools.is_empty()) {
            return Err(Failure::unavailable("the claude CLI is run without tools"));
        }
        let passed = PASSED_ON.iter().map(|key| ((*key).to_owned(), take(key))).filter(|(_, value)| !value.is_null());
        let passed = Value::Object(passed.collect()).to_string();
        if passed.len() > MOST_PASSED_BYTES {
            return Err(Failure::unavailable("the claude CLI takes at most 100 KiB of output schema and settings"));
        }
        let mut env = vec![("CLAUDE_CODE_EXTRA_BODY", passed)];
        env.extend(take("max_tokens").as_u64().map(|most| ("CLAUDE_CODE_MAX_OUTPUT_TOKENS", most.to_string())));
        let system = blocks(take("system"));
        let system: Vec<&str> = system.iter().filter_map(|block| block["text"].as_str()).collect();
        // `client_composed` keeps the CLI from reading the text as a slash command.
        let message = json!({ "role": "user", "content": content(take("messages"))? });
        Ok(Self {
            streamed: take("stream") == true,
            model: model_id(take("model").as_str().unwrap_or_default()),
            // With none, the CLI would use its own, which is a coding agent's.
            system: if system.is_empty() { "Answer the user.".to_owned() } else { system.join("\n\n") },
            input: json!({ "type": "user", "client_composed": true, "message": message }).to_string() + "\n",
            env,
        })
    }
}

/// Catalogues write `claude-haiku-4.5` for the vendor's `claude-haiku-4-5`.
fn model_id(model: &str) -> String {
    if model.starts_with("claude-") { model.replace('.', "-") } else { model.to_owned() }
}

fn text(text: impl Into<String>) -> Value {
    json!({ "type": "text", "text": text.into() })
}

fn blocks(content: Value) -> Vec<Value> {
    let blocks = match content {
        Value::String(words) => vec![text(words)],
        Value::Array(blocks) => blocks,
        _ => Vec::new(),
    };
    let keep = |mut block: Value| {
        // The CLI places cache markers itself, and a request may have only four.
        block.as_object_mut()?.remove("cache_control");
        match block["type"].as_str()? {
            "text" => block["text"].as_str().filter(|words| !words.trim().is_empty()).map(text),
            "image" | "document" => Some(block),
            "thinking" | "redacted_thinking" => None,
            _ => Some(text(block.to_string())),
        }
    };
    blocks.into_iter().filter_map(keep).collect()
}

/// The CLI takes no earlier turns, so a conversation becomes one message that quotes it.
fn content(messages: Value) -> Result<Vec<Value>, Failure> {
    let messages = if let Value::Array(messages) = messages { messages } else { Vec::new() };
    let turn = |mut message: Value| {
        let role = ["assistant", "system"].into_iter().find(|role| message["role"] == *role).unwrap_or("user");
        Some((role, blocks(message.get_mut("content")?.take()))).filter(|(_, blocks)| !blocks.is_empty())
    };
    let mut turns: Vec<_> = messages.into_iter().filter_map(turn).collect();
    match turns.as_slice() {
        [] => Err(Failure::invalid("messages: at least one message with content is required")),
        [("user", _)] => Ok(turns.remove(0).1),
        _ => {
            let quote = |(role, blocks)| [vec![text(format!("<{role}>"))], blocks, vec![text(format!("</{role}>"))]];
            Ok([text(PREAMBLE)].into_iter().chain(turns.into_iter().flat_map(quote).flatten()).collect())
        }
    }
}
