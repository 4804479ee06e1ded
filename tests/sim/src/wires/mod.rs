//! Each wire's rules for a request, and its shape for a reply.

mod chat;
mod check;
mod messages_reply;
mod messages_request;
mod refusal;
mod responses_reply;
mod responses_request;

use std::fmt;

use bytes::Bytes;
use serde_json::{Value, json};

pub(crate) use check::text;
pub(crate) use messages_request::check_version;
pub(crate) use refusal::Refusal;
pub(crate) use responses_reply::{Stored, stored_response};

use crate::account::Account;
use crate::script::{Ask, Turn, halves};
use crate::{At, Recorded, Usage};

/// The protocol that a caller or a provider speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Wire {
    Chat,
    Responses,
    Messages,
}

impl Wire {
    pub const ALL: [Self; 3] = [Self::Chat, Self::Responses, Self::Messages];

    pub fn path(self) -> &'static str {
        match self {
            Self::Chat => "/v1/chat/completions",
            Self::Responses => "/v1/responses",
            Self::Messages => "/v1/messages",
        }
    }
}

impl fmt::Display for Wire {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// An authenticated request for a model that the account serves.
pub(crate) struct Exchange<'a> {
    pub account: &'a Account,
    pub wire: Wire,
    pub key: &'a str,
    pub request: &'a Recorded,
    pub body: &'a Value,
    pub model: &'a str,
    pub id: String,
}

impl Exchange<'_> {
    fn turn(&self, ask: &Ask) -> Turn {
        self.account.state().script.turn(self.id.clone(), self.model, ask)
    }

    /// The events are kept only if the request asked for a stream.
    fn answer(&self, turn: &Turn, whole: &Value, events: Events) -> Answer {
        let stream = (self.body["stream"] == true).then_some(events);
        Answer { stream, ..Answer::plain(self.wire, whole, Some(turn.usage)) }
    }
}

/// A proper reply.
pub(crate) struct Answer {
    pub wire: Wire,
    pub whole: Bytes,
    pub stream: Option<Events>,
    /// `None` for a reply that costs nothing.
    pub usage: Option<Usage>,
}

pub(crate) struct Events {
    pub all: Vec<Bytes>,
    /// How many come before any output.
    pub preamble: usize,
    /// How many there are up to and with the first content.
    pub first_content: usize,
    /// The event that would end this stream in failure.
    pub error: Bytes,
}

impl Events {
    /// For the wires whose events are named after their `type`, and whose content comes in `delta` events.
    fn named(events: &[Value], preamble: usize, error: &Value) -> Self {
        let name = |event: &Value| event["type"].as_str().unwrap_or_default().to_owned();
        let frame = |event: &Value| Bytes::from(format!("event: {}\ndata: {event}\n\n", name(event)));
        let first_delta = events.iter().position(|event| name(event).ends_with("delta"));
        Self {
            all: events.iter().map(frame).collect(),
            preamble,
            first_content: first_delta.map_or(preamble, |index| index + 1),
            error: frame(error),
        }
    }
}

impl Answer {
    pub fn plain(wire: Wire, whole: &Value, usage: Option<Usage>) -> Self {
        Self { wire, whole: whole.to_string().into(), stream: None, usage }
    }

    pub fn content_type(&self) -> &'static str {
        if self.stream.is_some() { "text/event-stream" } else { "application/json" }
    }

    pub fn pieces(&self) -> Vec<Bytes> {
        match &self.stream {
            Some(events) => events.all.clone(),
            None => halves(&String::from_utf8_lossy(&self.whole)).map(|half| half.to_owned().into()).into(),
        }
    }

    /// How many pieces come before that point.
    pub fn position(&self, at: At) -> usize {
        match (at, &self.stream) {
            (At::BeforeHeaders, _) | (At::AfterPreamble, None) => 0,
            (At::AfterContent, None) => 1,
            (At::AfterPreamble, Some(events)) => events.preamble,
            (At::AfterContent, Some(events)) => events.first_content,
        }
    }
}

pub(crate) fn converse(exchange: &Exchange) -> Result<Answer, Refusal> {
    Ok(match exchange.wire {
        Wire::Chat => chat::reply(exchange, &exchange.turn(&chat::check(exchange)?)),
        Wire::Responses => responses_reply::reply(exchange, &responses_request::check(exchange)?),
        Wire::Messages => {
            check::ensure(exchange.body["max_tokens"].is_u64(), "max_tokens: Field required")?;
            messages_reply::reply(exchange, &exchange.turn(&messages_request::check(exchange)?))
        }
    })
}

/// One token for every four bytes of the request.
pub(crate) fn count_tokens(exchange: &Exchange) -> Result<Answer, Refusal> {
    let fields = "model messages system tools tool_choice thinking output_config context_management cache_control";
    check::only_fields(exchange.body, fields)?;
    messages_request::check(exchange)?;
    Ok(Answer::plain(exchange.wire, &json!({"input_tokens": exchange.request.body.len() / 4}), None))
}

pub(crate) fn embeddings(exchange: &Exchange) -> Result<Answer, Refusal> {
    check::only_fields(exchange.body, "model input encoding_format dimensions user")?;
    let count = match &exchange.body["input"] {
        Value::String(_) => 1,
        Value::Array(inputs) if !inputs.is_empty() => inputs.len(),
        _ => return Err(Refusal::invalid("input: must be a string or a list that is not empty")),
    };
    let input = exchange.account.state().script.usage.input;
    let vector = |index| json!({"object": "embedding", "index": index, "embedding": [0.25, -0.5, 0.75]});
    let whole = json!({
        "object": "list", "data": (0..count).map(vector).collect::<Vec<_>>(), "model": exchange.model,
        "usage": {"prompt_tokens": input, "total_tokens": input},
    });
    Ok(Answer::plain(exchange.wire, &whole, Some(Usage { input, cache_read: 0, cache_write: 0, output: 0 })))
}

/// An object with another's fields laid over it.
fn merged(base: &Value, over: Value) -> Value {
    let mut merged = base.clone();
    if let (Some(merged), Value::Object(over)) = (merged.as_object_mut(), over) {
        merged.extend(over);
    }
    merged
}
