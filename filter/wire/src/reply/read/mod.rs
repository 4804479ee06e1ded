//! One reader for each wire's replies, plain or streamed.

mod chat;
mod messages;
mod responses;

use super::complaint::Complaint;
use super::event::{Counts, Event};
use crate::Wire;
use crate::json::{Fault, Json, Text};
use crate::sse::Frame;

pub(super) type Sink<'s> = &'s mut dyn FnMut(Event<'_>);

pub(super) enum Reader {
    Chat(chat::Reader),
    Responses(responses::Reader),
    Messages(messages::Reader),
}

impl Reader {
    pub fn new(wire: Wire) -> Self {
        match wire {
            Wire::Chat => Self::Chat(chat::Reader::default()),
            Wire::Responses => Self::Responses(responses::Reader::default()),
            Wire::Messages => Self::Messages(messages::Reader::default()),
        }
    }

    pub fn frame(&mut self, frame: &Frame<'_>, sink: Sink<'_>) {
        let data = Json::new(&frame.data);
        if frame.name == b"error" {
            sink(Event::Error(Complaint::from_body(data.raw())));
        } else if data.raw() == b"[DONE]" {
            // Only Chat ends this way; elsewhere it does not say that the answer is whole.
            if matches!(self, Self::Chat(_)) {
                sink(Event::Done);
            }
        } else if data.is_array() {
            array(data, sink);
        } else if data.is_object() {
            let read = match self {
                Self::Chat(reader) => reader.chunk(data, sink),
                Self::Responses(reader) => reader.event(data, sink),
                Self::Messages(reader) => reader.event(data, sink),
            };
            if read.is_err() {
                sink(Event::Error(Complaint::broken("the provider sent an event that is not valid JSON")));
            }
        }
    }

    /// Reads a plain reply. One of the wrong shape yields no `Done`.
    pub fn whole(&mut self, body: &[u8], sink: Sink<'_>) -> Result<(), Fault> {
        let body = Json::new(body);
        match self {
            _ if body.raw().trim_ascii_start().starts_with(b"[") => {
                Json::parse(body.raw()).map(|body| array(body, sink))
            }
            Self::Chat(reader) => reader.whole(body, sink),
            Self::Responses(reader) => reader.whole(body, sink),
            Self::Messages(reader) => reader.whole(body, sink),
        }
    }

    /// A piece of content went by unread.
    pub fn skip(&mut self) {
        if let Self::Responses(reader) = self {
            reader.skip_delta();
        }
    }

    pub fn held(&self) -> usize {
        match self {
            Self::Chat(_) => 0,
            Self::Responses(reader) => reader.held(),
            Self::Messages(reader) => reader.held(),
        }
    }
}

/// Gemini wraps its errors in an array.
fn array(data: Json<'_>, sink: Sink<'_>) {
    if data.records(["error"]).any(|(_, [error])| error.is_set()) {
        sink(Event::Error(Complaint::from_json(data)));
    }
}

fn non_empty(value: Json<'_>) -> Option<Text<'_>> {
    value.as_text().filter(|text| !text.is_empty())
}

/// Gives a call's arguments, which some servers send as an object instead of a string.
fn arguments(slot: u64, value: Json<'_>, sink: Sink<'_>) {
    if let Some(fragment) = non_empty(value) {
        sink(Event::Arguments { slot, fragment });
    } else if value.has_members() {
        let mut escaped = Vec::with_capacity(value.raw().len() + 32);
        crate::json::escape(value.raw(), &mut escaped);
        sink(Event::Arguments { slot, fragment: Text::new(&escaped) });
    }
}

/// On both OpenAI wires the input count includes the cached tokens.
pub(super) fn openai_counts(usage: Json<'_>) -> Counts {
    let [
        prompt,
        input,
        completion,
        output,
        total,
        prompt_details,
        input_details,
        completion_details,
        output_details,
        hits,
    ] = usage.fields([
        "prompt_tokens",
        "input_tokens",
        "completion_tokens",
        "output_tokens",
        "total_tokens",
        "prompt_tokens_details",
        "input_tokens_details",
        "completion_tokens_details",
        "output_tokens_details",
        "prompt_cache_hit_tokens",
    ]);
    let [read, write] = prompt_details.or(input_details).fields(["cached_tokens", "cache_write_tokens"]);
    let (cache_read, cache_write) = (read.or(hits).count(), write.count());
    // No call has an empty prompt, so a zero is a placeholder.
    let Some(input) = prompt.or(input).count().filter(|input| *input > 0) else {
        return Counts { output: completion.or(output).count().filter(|output| *output > 0), ..Counts::default() };
    };
    // Gemini counts thinking in the total alone.
    let beyond_input = total.count().map(|total| total.saturating_sub(input));
    Counts {
        input: Some(input.saturating_sub(cache_read.unwrap_or(0)).saturating_sub(cache_write.unwrap_or(0))),
        output: completion.or(output).count().max(beyond_input),
        cache_read,
        cache_write,
        reasoning: completion_details.or(output_details).get("reasoning_tokens").count(),
    }
}
