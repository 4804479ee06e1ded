//! Turns a plain reply into the stream that its provider should have sent. Unknown blocks and fields are kept.

use super::MAX_REPEATED;
use crate::Wire;
use crate::json::{Emit, Json, NULL, Text, escape, field, item, list, obj, with};
use crate::sse::{self, typed};

const EMPTY_LIST: Json<'static> = Json::new(b"[]");

pub(super) fn as_stream(wire: Wire, body: &[u8]) -> Vec<u8> {
    // Line breaks in valid JSON are white space, and would end an event.
    let one_line: Vec<u8> = body.iter().map(|&byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }).collect();
    let reply = Json::parse(&one_line).unwrap_or_default();
    let mut out = Vec::with_capacity(body.len() * 2);
    match wire {
        Wire::Chat => chat(&mut out, reply),
        Wire::Responses => responses(&mut out, reply),
        Wire::Messages => messages(&mut out, reply),
    }
    out
}

/// Writes the members of `object`, less those named, into the object that is open.
fn rest<'a>(object: Json<'a>, less: &'a [&'a str]) -> impl FnOnce(&mut Vec<u8>) {
    move |out| {
        for member in object.members().filter(|member| !less.iter().any(|key| *key.as_bytes() == *member.key.word())) {
            item(out, Json::new(member.whole));
        }
    }
}

fn chat(out: &mut Vec<u8>, reply: Json<'_>) {
    let [choices, usage] = reply.fields(["choices", "usage"]);
    let mut chunk = |choices: &dyn Fn(&mut Vec<u8>), usage: Option<Json<'_>>| {
        let shared = rest(reply, &["object", "choices", "usage"]);
        sse::write(
            out,
            "",
            obj! { "object": "chat.completion.chunk", "choices": list(choices), "usage": usage, ..shared },
        );
    };
    let deltas = |out: &mut Vec<u8>| {
        for (choice, [message]) in choices.records(["message"]) {
            let calls = message.get("tool_calls");
            let indexed = list(|out| {
                (0u64..)
                    .zip(calls.items())
                    .for_each(|(index, call)| item(out, obj! { "index": index, ..rest(call, &["index"]) }));
            });
            let delta = obj! { "tool_calls": calls.has_items().then_some(indexed), ..rest(message, &["tool_calls"]) };
            item(out, obj! { "delta": delta, ..rest(choice, &["message"]) });
        }
    };
    chunk(&deltas, None);
    if usage.is_set() {
        chunk(&|_| {}, Some(usage));
    }
    out.extend_from_slice(b"data: [DONE]\n\n");
}

fn messages(out: &mut Vec<u8>, reply: Json<'_>) {
    let [content, stop, sequence, usage] = reply.fields(["content", "stop_reason", "stop_sequence", "usage"]);
    let shared = rest(reply, &["content", "stop_reason", "stop_sequence"]);
    let message = obj! { "content": EMPTY_LIST, "stop_reason": NULL, "stop_sequence": NULL, ..shared };
    typed!(out, "message_start", "message": message);
    for (index, block) in (0u64..).zip(content.items()) {
        let [text, thinking, signature, input] = block.fields(["text", "thinking", "signature", "input"]);
        let blank = |value: Json<'_>| value.is_set().then_some("");
        let start = obj! {
            "text": blank(text), "thinking": blank(thinking), "signature": blank(signature),
            "input": input.is_set().then_some(obj! {}), ..rest(block, &["text", "thinking", "signature", "input"])
        };
        typed!(out, "content_block_start", "index": index, "content_block": start);
        let mut json = Vec::new();
        escape(input.raw(), &mut json);
        let deltas = [
            ("text_delta", "text", text.text()),
            ("thinking_delta", "thinking", thinking.text()),
            ("signature_delta", "signature", signature.text()),
            ("input_json_delta", "partial_json", Text::new(&json)),
        ];
        for (kind, key, value) in deltas.into_iter().filter(|(_, _, value)| !value.is_empty()) {
            let delta = obj! { "type": kind, ..|out| field(out, key, value) };
            typed!(out, "content_block_delta", "index": index, "delta": delta);
        }
        typed!(out, "content_block_stop", "index": index);
    }
    let delta = obj! { "stop_reason": stop.or(NULL), "stop_sequence": sequence.or(NULL) };
    typed!(out, "message_delta", "delta": delta, "usage": usage);
    typed!(out, "message_stop");
}

fn responses(out: &mut Vec<u8>, reply: Json<'_>) {
    let mut events = Numbered { out, next: &mut 0 };
    let shared = rest(reply, &["status", "output", "usage"]);
    events.write("response.created", |out| {
        field(out, "response", obj! { "status": "in_progress", "output": EMPTY_LIST, ..shared })
    });
    for (index, whole) in (0u64..).zip(reply.get("output").items()) {
        let [kind, id, content, arguments, input] = whole.fields(["type", "id", "content", "arguments", "input"]);
        let mut event = |name: &str, fields: &dyn Fn(&mut Vec<u8>)| {
            events.write(name, |out| {
                field(out, "output_index", index);
                field(out, "item_id", (id.raw().len() <= MAX_REPEATED).then_some(id));
                fields(out);
            });
        };
        let (streamed, blank) = match &*kind.word() {
            b"message" => ("content", EMPTY_LIST),
            b"function_call" => ("arguments", Json::new(b"\"\"")),
            b"custom_tool_call" => ("input", Json::new(b"\"\"")),
            _ => ("", Json::default()),
        };
        event("response.output_item.added", &|out| {
            let less = [streamed];
            field(out, "item", obj! { , ..|out| { field(out, streamed, blank); rest(whole, &less)(out) } });
        });
        for (at, (part, [text])) in (0u64..).zip(content.records(["text"])).filter(|_| streamed == "content") {
            let mut event = |name, key, value: &dyn Fn(&mut Vec<u8>)| {
                event(name, &|out| {
                    field(out, "content_index", at);
                    field(out, key, with(value));
                });
            };
            event("response.content_part.added", "part", &|out| obj! { "text": "", ..rest(part, &["text"]) }.emit(out));
            if text.is_set() {
                event("response.output_text.delta", "delta", &|out| text.emit(out));
                event("response.output_text.done", "text", &|out| text.emit(out));
            }
            event("response.content_part.done", "part", &|out| part.emit(out));
        }
        let call = match streamed {
            "arguments" => Some(("response.function_call_arguments", arguments)),
            "input" => Some(("response.custom_tool_call_input", input)),
            _ => None,
        };
        if let Some((name, value)) = call {
            event(&format!("{name}.delta"), &|out| field(out, "delta", value));
            event(&format!("{name}.done"), &|out| field(out, streamed, value));
        }
        event("response.output_item.done", &|out| field(out, "item", whole));
    }
    let name = if reply.get("status").is("incomplete") { "response.incomplete" } else { "response.completed" };
    events.write(name, |out| field(out, "response", reply));
}

/// Writes Responses events, each with its `sequence_number`.
pub(super) struct Numbered<'a> {
    pub out: &'a mut Vec<u8>,
    pub next: &'a mut u64,
}

impl Numbered<'_> {
    pub fn write(&mut self, name: &str, fields: impl FnOnce(&mut Vec<u8>)) {
        typed!(self.out, name, "sequence_number": *self.next, ..fields);
        *self.next += 1;
    }
}
