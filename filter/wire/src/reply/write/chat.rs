//! Writes Chat Completions replies.

use super::{Pen, Writer, openai_usage};
use crate::json::{Emit, NULL, Text, field, item, list, obj};
use crate::reply::answer::{Call, Part, PartKind};
use crate::reply::event::Stop;
use crate::sse;
use crate::translate::ToolKind;

const USAGE_KEYS: [&str; 4] =
    ["prompt_tokens", "prompt_tokens_details", "completion_tokens", "completion_tokens_details"];

pub(super) struct Chat;

impl Writer for Chat {
    fn whole(&self, pen: &mut Pen<'_>) {
        let gather = |wanted: fn(&PartKind) -> bool| {
            let texts: Vec<_> =
                pen.parts().filter(|part| wanted(&part.kind)).map(|part| part.text.as_slice()).collect();
            texts.concat()
        };
        let (text, thought) =
            (gather(|kind| matches!(kind, PartKind::Text)), gather(|kind| matches!(kind, PartKind::Thought { .. })));
        let (parts, has_calls, reason, usage) = (pen.parts(), pen.answer.has_calls(), finish_reason(pen), pen.usage());
        let calls = list(|out| {
            for (part, call) in parts.filter_map(|part| Some((part, part.call()?))) {
                item(
                    out,
                    obj! { "id": Text::new(&call.id), ..|out| call_fields(out, call, true, Text::new(&part.whole())) },
                );
            }
        });
        let message = obj! {
            "role": "assistant",
            "reasoning_content": (!thought.is_empty()).then_some(Text::new(&thought)),
            "tool_calls": has_calls.then_some(calls),
            ..|out| if text.is_empty() && has_calls { field(out, "content", NULL) } else { field(out, "content", Text::new(&text)) }
        };
        let choice = obj! { "index": 0u64, "message": message, "finish_reason": reason };
        envelope(pen, "chat.completion", Some(choice), Some(openai_usage(usage, USAGE_KEYS))).emit(pen.out);
    }

    fn start(&self, pen: &mut Pen<'_>) {
        chunk(pen, obj! { "role": "assistant", "content": "" }, NULL);
    }

    fn open(&self, pen: &mut Pen<'_>, part: &Part) {
        if let Some(call) = part.call() {
            let index = pen.counters.calls;
            let first = obj! { "index": index, "id": Text::new(&call.id), ..|out| call_fields(out, call, true, Text::default()) };
            chunk(pen, obj! { "tool_calls": list(|out| item(out, first)) }, NULL);
        }
    }

    fn delta(&self, pen: &mut Pen<'_>, part: &Part, text: Text<'_>) {
        let index = pen.counters.calls;
        match &part.kind {
            PartKind::Text => chunk(pen, obj! { "content": text }, NULL),
            PartKind::Thought { .. } => chunk(pen, obj! { "reasoning_content": text }, NULL),
            PartKind::Call(call) => {
                let next = obj! { "index": index, ..|out| call_fields(out, call, false, text) };
                chunk(pen, obj! { "tool_calls": list(|out| item(out, next)) }, NULL);
            }
        }
    }

    fn close(&self, _: &mut Pen<'_>, _: &Part) {}

    fn finish(&self, pen: &mut Pen<'_>) {
        chunk(pen, obj! {}, finish_reason(pen));
        if !pen.plan.hides_usage_chunk {
            let usage =
                envelope(pen, "chat.completion.chunk", None::<bool>, Some(openai_usage(pen.usage(), USAGE_KEYS)));
            sse::write(pen.out, "", usage);
        }
        pen.out.extend_from_slice(b"data: [DONE]\n\n");
    }

    fn keep_alive(&self, pen: &mut Pen<'_>) {
        pen.out.extend_from_slice(b": keep-alive\n\n");
    }
}

fn finish_reason(pen: &Pen<'_>) -> &'static str {
    match pen.stop() {
        Stop::Complete if pen.answer.has_calls() => "tool_calls",
        Stop::Complete => "stop",
        Stop::Length => "length",
        Stop::Refusal => "content_filter",
    }
}

fn call_fields(out: &mut Vec<u8>, call: &Call, named: bool, text: Text<'_>) {
    let (kind, key) = if call.kind == ToolKind::Freeform { ("custom", "input") } else { ("function", "arguments") };
    field(out, "type", named.then_some(kind));
    field(out, kind, obj! { "name": named.then_some(Text::new(&call.name)), ..|out| field(out, key, text) });
}

fn chunk(pen: &mut Pen<'_>, delta: impl Emit, finish_reason: impl Emit) {
    let choice = obj! { "index": 0u64, "delta": delta, "finish_reason": finish_reason };
    let chunk = envelope(pen, "chat.completion.chunk", Some(choice), None::<bool>);
    sse::write(pen.out, "", chunk);
}

fn envelope<'a, C: Emit, U: Emit>(
    pen: &Pen<'a>,
    object: &'static str,
    choice: C,
    usage: U,
) -> impl Emit + use<'a, C, U> {
    let (answer, model) = (pen.answer, pen.model());
    crate::json::with(move |out| {
        let mut digits = core::fmt::NumBuffer::new();
        let id = [Text::new(b"chatcmpl-"), Text::new(answer.serial.format_into(&mut digits).as_bytes())];
        let choices = list(|out| item(out, choice));
        obj! { "id": id, "object": object, "created": answer.created, "model": model, "choices": choices, "usage": usage }.emit(out);
    })
}
