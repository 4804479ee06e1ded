//! The facts about a request that routing needs.

use super::{Has, Request, estimate};
use crate::json::Json;
use crate::{ApiError, Operation, Wire, fit, model};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub model: Option<String>,
    pub stream: bool,
    pub tools: bool,
    pub images: bool,
    /// The effort asked for, as a word, however the wire spells it.
    pub effort: Option<String>,
    pub process: Option<String>,
    pub agent: Option<String>,
    pub complexity: Option<String>,
    pub subscription: Option<String>,
    pub project: Option<String>,
    pub task_id: Option<String>,
    pub previous_response_id: Option<String>,
    pub max_output: Option<u64>,
    /// A rough count from the size of the text.
    pub input_tokens: u64,
    /// A feature that no other wire can carry.
    pub untranslatable: Option<String>,
}

/// With the router's own fields, the fields on whose value the router and the provider must agree.
const READ: [&str; 18] = [
    "model",
    "stream",
    "stream_options",
    "messages",
    "input",
    "tools",
    "functions",
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "reasoning_effort",
    "reasoning",
    "thinking",
    "output_config",
    "previous_response_id",
    "store",
    "background",
    "models",
];

pub(super) fn summarize(request: &Request) -> Result<Summary, ApiError> {
    let values = read_fields(request)?;
    let [model, stream, _, messages, input, tools, functions, max_tokens, max_completion, max_output, rest @ ..] =
        values;
    let [reasoning_effort, reasoning, thinking, output_config, previous, _, background, _, router @ ..] = rest;
    let [process, agent, complexity, subscription, project, task_id, _] = router;
    let operation = request.operation;

    let wrong = |field: &str, kind: &str| Err(ApiError::invalid(format!("`{field}` must be {kind}")));
    let continues = || previous.is_set() || request.get("prompt").is_set() || request.get("conversation").is_set();
    match operation {
        Operation::StoredResponse => {}
        Operation::Responses if !input.is_set() && continues() => {}
        Operation::Responses | Operation::Embeddings if input.is_array() || input.as_text().is_some() => {}
        Operation::Responses | Operation::Embeddings => return wrong("input", "a string or a list"),
        _ if !messages.has_items() => return wrong("messages", "a list of at least one message"),
        _ => {}
    }
    if stream.is_set() && stream.boolean().is_none() {
        return wrong("stream", "true or false");
    }
    for (field, value) in [("model", model), ("previous_response_id", previous)] {
        if value.is_set() && value.as_text().is_none() {
            return wrong(field, "a string");
        }
    }

    let streams = matches!(operation, Operation::Chat | Operation::Responses | Operation::Messages);
    let is_responses = operation.wire() == Wire::Responses;
    let stored_state = [
        (previous.is_set(), "previous_response_id"),
        (is_responses && request.get("conversation").is_set(), "a stored conversation"),
        (is_responses && request.get("prompt").is_set(), "a stored prompt"),
        (background.boolean() == Some(true), "a background response"),
        (request.has(Has::ITEM_REFERENCE), "a reference to a stored item"),
    ];
    let word = |value: Json<'_>| value.string().filter(|word| !word.is_empty());
    Ok(Summary {
        model: word(model),
        stream: streams && stream.boolean() == Some(true),
        tools: tools.has_items() || functions.has_items() || request.has(Has::TOOLS),
        images: request.has(Has::IMAGE),
        effort: word(reasoning_effort.or(reasoning.get("effort")).or(output_config.get("effort")))
            .or_else(|| thinking_effort(thinking)),
        process: word(process),
        agent: word(agent),
        complexity: word(complexity),
        subscription: word(subscription),
        project: word(project),
        task_id: word(task_id).or_else(|| task_id.count().map(|id| id.to_string())),
        previous_response_id: word(previous).filter(|_| is_responses),
        max_output: max_tokens.or(max_completion).or(max_output).count(),
        input_tokens: estimate::from_size(request),
        untranslatable: stored_state.iter().find(|(used, _)| is_responses && *used).map(|(_, name)| (*name).to_owned()),
    })
}

fn thinking_effort(thinking: Json<'_>) -> Option<String> {
    let [kind, budget] = thinking.fields(["type", "budget_tokens"]);
    if kind.is("disabled") { Some("none") } else { budget.count().map(model::effort_for) }.map(str::to_owned)
}

/// Parsers differ on which of two equal keys wins, and some ignore case, so either could smuggle a value past the router.
fn read_fields(request: &Request) -> Result<[Json<'_>; READ.len() + fit::ROUTER_FIELDS.len()], ApiError> {
    let mut values = [Json::default(); _];
    for member in request.members() {
        let key = member.key.escaped();
        let folded = (!key.iter().all(|byte| matches!(byte, b'a'..=b'z' | b'_'))).then(|| fold(key));
        let wanted = folded.as_ref().map_or(key, String::as_bytes);
        let mut slots = READ.iter().chain(&fit::ROUTER_FIELDS).zip(&mut values);
        match slots.find(|(name, _)| name.as_bytes() == wanted) {
            Some((name, _)) if wanted != key => {
                return Err(ApiError::invalid(format!("the field `{name}` must be spelled in lower case")));
            }
            Some((name, slot)) if !slot.raw().is_empty() => {
                return Err(ApiError::invalid(format!("the field `{name}` appears more than once")));
            }
            Some((_, slot)) => *slot = member.value,
            None => {}
        }
    }
    Ok(values)
}

/// A key as the most lenient parser reads it: up to a NUL, and under Unicode case folding.
fn fold(key: &[u8]) -> String {
    let key = String::from_utf8_lossy(key.get(..64).unwrap_or(key));
    let fold = |letter: char| match letter {
        '\u{17F}' => 's',
        '\u{212A}' => 'k',
        _ => letter.to_ascii_lowercase(),
    };
    key.chars().take_while(|&letter| letter != '\0').map(fold).collect()
}
