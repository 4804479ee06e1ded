//! Writes Responses replies.

use super::{Pen, Writer, openai_usage};
use crate::json::{Emit, Json, NULL, Text, field, item, list, obj, with};
use crate::reply::answer::{Answer, Part, PartKind};
use crate::reply::event::Stop;
use crate::reply::replay::Numbered;
use crate::translate::{ToolKind, arguments_object};

const USAGE_KEYS: [&str; 4] = ["input_tokens", "input_tokens_details", "output_tokens", "output_tokens_details"];
const NONE: Json<'static> = Json::new(b"[]");

pub(super) struct Responses;

/// The names that one kind of item goes by.
struct Names {
    item: &'static str,
    id_prefix: &'static str,
    /// The events that add and end the item's one part, and the field that numbers it.
    part: Option<[&'static str; 3]>,
    /// The events that give a piece of the text and all of it, and the field that holds all of it.
    text: Option<[&'static str; 3]>,
}

fn names(part: &Part) -> Names {
    match &part.kind {
        PartKind::Text => Names {
            item: "message",
            id_prefix: "msg_",
            part: Some(["response.content_part.added", "response.content_part.done", "content_index"]),
            text: Some(["response.output_text.delta", "response.output_text.done", "text"]),
        },
        PartKind::Thought { .. } if part.text.is_empty() => {
            Names { item: "reasoning", id_prefix: "rs_", part: None, text: None }
        }
        PartKind::Thought { .. } => Names {
            item: "reasoning",
            id_prefix: "rs_",
            part: Some([
                "response.reasoning_summary_part.added",
                "response.reasoning_summary_part.done",
                "summary_index",
            ]),
            text: Some(["response.reasoning_summary_text.delta", "response.reasoning_summary_text.done", "text"]),
        },
        PartKind::Call(call) => match call.kind {
            ToolKind::Function => Names {
                item: "function_call",
                id_prefix: "fc_",
                part: None,
                text: Some([
                    "response.function_call_arguments.delta",
                    "response.function_call_arguments.done",
                    "arguments",
                ]),
            },
            ToolKind::Freeform => Names {
                item: "custom_tool_call",
                id_prefix: "ctc_",
                part: None,
                text: Some(["response.custom_tool_call_input.delta", "response.custom_tool_call_input.done", "input"]),
            },
            ToolKind::Search => Names { item: "tool_search_call", id_prefix: "tsc_", part: None, text: None },
        },
    }
}

impl Writer for Responses {
    fn whole(&self, pen: &mut Pen<'_>) {
        response(pen, true).emit(pen.out);
    }

    fn start(&self, pen: &mut Pen<'_>) {
        response_event(pen, "response.created", false);
        self.keep_alive(pen);
    }

    fn open(&self, pen: &mut Pen<'_>, part: &Part) {
        item_event(pen, "response.output_item.added", part, false);
        if let Some([added, ..]) = names(part).part {
            inner_event(pen, added, part, "part", text_part(part, Text::default()));
        }
    }

    fn delta(&self, pen: &mut Pen<'_>, part: &Part, text: Text<'_>) {
        if let Some([delta, ..]) = names(part).text {
            inner_event(pen, delta, part, "delta", text);
        }
    }

    fn close(&self, pen: &mut Pen<'_>, part: &Part) {
        let (names, whole) = (names(part), part.whole());
        if let Some([_, done, key]) = names.text {
            inner_event(pen, done, part, key, Text::new(&whole));
        }
        if let Some([_, done, _]) = names.part {
            inner_event(pen, done, part, "part", text_part(part, Text::new(&whole)));
        }
        item_event(pen, "response.output_item.done", part, true);
    }

    fn finish(&self, pen: &mut Pen<'_>) {
        response_event(
            pen,
            if pen.stop() == Stop::Complete { "response.completed" } else { "response.incomplete" },
            true,
        );
    }

    /// A comment would not do: Codex's idle timer counts only events.
    fn keep_alive(&self, pen: &mut Pen<'_>) {
        response_event(pen, "response.in_progress", false);
    }
}

pub(super) fn id(answer: &Answer) -> String {
    format!("resp_{:016x}", answer.serial)
}

fn event(pen: &mut Pen<'_>, name: &str, fields: impl FnOnce(&mut Vec<u8>)) {
    Numbered { out: pen.out, next: &mut pen.counters.events }.write(name, fields);
}

fn response_event(pen: &mut Pen<'_>, name: &str, finished: bool) {
    let response = response(pen, finished);
    event(pen, name, |out| field(out, "response", response));
}

fn item_event(pen: &mut Pen<'_>, name: &str, part: &Part, filled: bool) {
    let (serial, index) = (pen.answer.serial, pen.counters.parts);
    event(pen, name, |out| {
        field(out, "output_index", index);
        field(out, "item", output_item(serial, index, part, filled));
    });
}

fn inner_event(pen: &mut Pen<'_>, name: &str, part: &Part, key: &str, value: impl Emit) {
    let (serial, index) = (pen.answer.serial, pen.counters.parts);
    event(pen, name, |out| {
        field(out, "item_id", item_id(serial, index, part));
        field(out, "output_index", index);
        if let Some([.., numbered_by]) = names(part).part {
            field(out, numbered_by, 0u64);
        }
        field(out, key, value);
        field(out, "logprobs", name.starts_with("response.output_text").then_some(NONE));
    });
}

fn item_id(serial: u64, index: u64, part: &Part) -> impl Emit {
    with(move |out| {
        let mut digits = core::fmt::NumBuffer::new();
        let number = serial.wrapping_add(index).format_into(&mut digits);
        [Text::new(names(part).id_prefix.as_bytes()), Text::new(number.as_bytes())].emit(out);
    })
}

fn text_part(part: &Part, text: Text<'_>) -> impl Emit {
    with(move |out| match part.kind {
        PartKind::Text => obj! { "type": "output_text", "text": text, "annotations": NONE }.emit(out),
        _ => obj! { "type": "summary_text", "text": text }.emit(out),
    })
}

/// An item that is not `filled` is one that events will fill.
fn output_item(serial: u64, index: u64, part: &Part, filled: bool) -> impl Emit {
    with(move |out| {
        let whole = if filled { part.whole() } else { Default::default() };
        let (text, status) = (Text::new(&whole), if filled { "completed" } else { "in_progress" });
        let parts = list(|out| item(out, (!text.is_empty()).then(|| text_part(part, text))));
        let fields = |out: &mut Vec<u8>| match &part.kind {
            PartKind::Text => {
                field(out, "status", status);
                field(out, "role", "assistant");
                field(out, "content", parts);
            }
            PartKind::Thought { token } => {
                field(out, "summary", parts);
                field(out, "encrypted_content", filled.then_some(Text::new(token)));
            }
            PartKind::Call(call) => {
                field(out, "status", status);
                field(out, "call_id", Text::new(&call.id));
                if let Some([.., key]) = names(part).text {
                    field(out, "namespace", (!call.namespace.is_empty()).then_some(Text::new(&call.namespace)));
                    field(out, "name", Text::new(&call.name));
                    field(out, key, text);
                } else {
                    // Line breaks in valid JSON are white space, and would end the event.
                    let mut arguments = arguments_object(text);
                    arguments.retain(|byte| !matches!(byte, b'\n' | b'\r'));
                    field(out, "execution", "client");
                    field(out, "arguments", Json::new(&arguments));
                }
            }
        };
        obj! { "id": item_id(serial, index, part), "type": names(part).item, ..fields }.emit(out);
    })
}

fn response<'a>(pen: &Pen<'a>, finished: bool) -> impl Emit + use<'a> {
    let (answer, model, usage) = (pen.answer, pen.model(), pen.usage());
    let parts = pen.parts().take(if finished { usize::MAX } else { 0 });
    let (status, reason) = match pen.stop() {
        _ if !finished => ("in_progress", None),
        Stop::Complete => ("completed", None),
        Stop::Length => ("incomplete", Some("max_output_tokens")),
        Stop::Refusal => ("incomplete", Some("content_filter")),
    };
    with(move |out| {
        let output = list(|out| {
            (0..).zip(parts).for_each(|(index, part)| item(out, output_item(answer.serial, index, part, true)))
        });
        obj! {
            "id": id(answer).as_str(), "object": "response", "created_at": answer.created, "model": model, "status": status,
            "store": false, "error": NULL, "incomplete_details": reason.is_some().then_some(obj! { "reason": reason }),
            "output": output, "usage": finished.then(|| openai_usage(usage, USAGE_KEYS)),
        }
        .emit(out);
    })
}
