//! Writes Messages replies.

use super::{Pen, Writer};
use crate::Usage;
use crate::json::{Emit, Json, NULL, Text, item, list, obj, with};
use crate::reply::answer::{Part, PartKind};
use crate::reply::event::Stop;
use crate::sse::typed;
use crate::translate::arguments_object;

pub(super) struct Messages;

impl Writer for Messages {
    fn whole(&self, pen: &mut Pen<'_>) {
        let parts = pen.parts();
        let content = list(|out| parts.for_each(|part| item(out, block(part, true))));
        message(pen, content, stop_reason(pen), pen.usage()).emit(pen.out);
    }

    fn start(&self, pen: &mut Pen<'_>) {
        // Other wires report usage last, so the counts that matter are those of `message_delta`.
        let message = message(pen, list(|_| {}), NULL, Usage::default());
        typed!(pen.out, "message_start", "message": message);
    }

    fn open(&self, pen: &mut Pen<'_>, part: &Part) {
        typed!(pen.out, "content_block_start", "index": pen.counters.parts, "content_block": block(part, false));
    }

    fn delta(&self, pen: &mut Pen<'_>, part: &Part, text: Text<'_>) {
        match part.kind {
            PartKind::Text => delta(pen, obj! { "type": "text_delta", "text": text }),
            PartKind::Thought { .. } => delta(pen, obj! { "type": "thinking_delta", "thinking": text }),
            PartKind::Call(_) => delta(pen, obj! { "type": "input_json_delta", "partial_json": text }),
        }
    }

    fn close(&self, pen: &mut Pen<'_>, part: &Part) {
        if let (PartKind::Thought { token }, false) = (&part.kind, part.text.is_empty()) {
            delta(pen, obj! { "type": "signature_delta", "signature": Text::new(token) });
        }
        typed!(pen.out, "content_block_stop", "index": pen.counters.parts);
    }

    fn finish(&self, pen: &mut Pen<'_>) {
        let (reason, counts) = (stop_reason(pen), pen.usage());
        typed!(pen.out, "message_delta", "delta": obj! { "stop_reason": reason, "stop_sequence": NULL }, "usage": usage(counts));
        typed!(pen.out, "message_stop");
    }

    fn keep_alive(&self, pen: &mut Pen<'_>) {
        typed!(pen.out, "ping");
    }
}

fn delta(pen: &mut Pen<'_>, delta: impl Emit) {
    typed!(pen.out, "content_block_delta", "index": pen.counters.parts, "delta": delta);
}

fn stop_reason(pen: &Pen<'_>) -> &'static str {
    match pen.stop() {
        Stop::Complete if pen.answer.has_calls() => "tool_use",
        Stop::Complete => "end_turn",
        Stop::Length => "max_tokens",
        Stop::Refusal => "refusal",
    }
}

/// A block that is not `filled` is one that deltas will fill.
fn block(part: &Part, filled: bool) -> impl Emit {
    let shown = move |text| if filled { Text::new(text) } else { Text::default() };
    with(move |out| match &part.kind {
        PartKind::Text => obj! { "type": "text", "text": shown(&part.text) }.emit(out),
        // Some clients do not send back a thinking block that has no text.
        PartKind::Thought { token } if part.text.is_empty() => {
            obj! { "type": "redacted_thinking", "data": Text::new(token) }.emit(out);
        }
        PartKind::Thought { token } => {
            obj! { "type": "thinking", "thinking": shown(&part.text), "signature": shown(token) }.emit(out);
        }
        PartKind::Call(call) => {
            let input = arguments_object(shown(&part.text));
            obj! { "type": "tool_use", "id": Text::new(&call.id), "name": Text::new(&call.name), "input": Json::new(&input) }
                .emit(out);
        }
    })
}

fn message<'a, C: Emit, S: Emit>(pen: &Pen<'a>, content: C, stop: S, counts: Usage) -> impl Emit + use<'a, C, S> {
    let (id, model) = (format!("msg_{:016x}", pen.answer.serial), pen.model());
    with(move |out| {
        obj! {
            "id": id.as_str(), "type": "message", "role": "assistant", "model": model, "content": content,
            "stop_reason": stop, "stop_sequence": NULL, "usage": usage(counts),
        }
        .emit(out);
    })
}

fn usage(usage: Usage) -> impl Emit {
    with(move |out| {
        obj! {
            "input_tokens": usage.input, "cache_creation_input_tokens": usage.cache_write,
            "cache_read_input_tokens": usage.cache_read, "output_tokens": usage.output,
        }
        .emit(out);
    })
}
