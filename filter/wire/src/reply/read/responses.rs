//! Reads Responses replies.

use std::collections::BTreeMap;

use super::{Sink, arguments, non_empty, openai_counts};
use crate::json::{Fault, Json, Text};
use crate::reply::complaint::Complaint;
use crate::reply::event::{Event, Stop};

const PARAGRAPH: Text<'static> = Text::new(b"\\n\\n");

/// Text may come in deltas, in a `done` event, in the finished item or only in the final response. It is given once.
#[derive(Default)]
pub(in crate::reply) struct Reader {
    items: BTreeMap<u64, Item>,
    /// The slot of the latest item, for servers that give no `output_index`.
    latest: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Item {
    Opened,
    Streamed,
    Closed,
}

impl Reader {
    pub fn held(&self) -> usize {
        self.items.len() * size_of::<(u64, Item)>()
    }

    /// A delta of the latest item went by unread.
    pub fn skip_delta(&mut self) {
        self.items.insert(self.latest, Item::Streamed);
    }

    pub fn whole(&mut self, body: Json<'_>, sink: Sink<'_>) -> Result<(), Fault> {
        self.finish(body, None, sink)
    }

    pub fn event(&mut self, data: Json<'_>, sink: Sink<'_>) -> Result<(), Fault> {
        let [kind, index, delta, item, response, given, summary_index, error] =
            data.read(["type", "output_index", "delta", "item", "response", "arguments", "summary_index", "error"])?;
        let kind = kind.word();
        let kind = kind.trim_prefix(b"response.");
        let is_new = kind == b"output_item.added" || self.items.get(&self.latest) == Some(&Item::Closed);
        let slot = index.count().unwrap_or(if is_new { self.items.len() as u64 } else { self.latest });
        match kind {
            _ if error.is_set() || kind == b"error" => sink(Event::Error(Complaint::from_json(data))),
            b"created" | b"queued" | b"in_progress" => {
                let [id, model, created] = response.fields(["id", "model", "created_at"]);
                sink(Event::Start { id: id.text(), model: model.text(), created: created.count() });
            }
            b"output_item.added" => self.open(slot, item, sink),
            b"output_item.done" => self.close(slot, item, sink),
            b"reasoning_summary_part.added" if summary_index.count() > Some(0) => sink(Event::Thought(PARAGRAPH)),
            b"function_call_arguments.done"
                if self.items.get(&slot) == Some(&Item::Opened) && non_empty(given).is_some() =>
            {
                self.items.insert(slot, Item::Streamed);
                arguments(slot, given, sink);
            }
            b"completed" | b"incomplete" | b"failed" => self.finish(response, Some(kind), sink)?,
            _ => {
                let Some(text) = non_empty(delta) else { return Ok(()) };
                self.items.insert(slot, Item::Streamed);
                self.latest = slot;
                sink(match kind {
                    b"output_text.delta" | b"refusal.delta" => Event::Text(text),
                    b"reasoning_summary_text.delta" | b"reasoning_text.delta" => Event::Thought(text),
                    b"function_call_arguments.delta" => Event::Arguments { slot, fragment: text },
                    _ => Event::Foreign,
                });
            }
        }
        Ok(())
    }

    fn open(&mut self, slot: u64, item: Json<'_>, sink: Sink<'_>) {
        self.items.insert(slot, Item::Opened);
        self.latest = slot;
        let [kind, id, name] = item.fields(["type", "call_id", "name"]);
        match &*kind.word() {
            b"message" => {}
            b"reasoning" => sink(Event::Thought(Text::default())),
            b"function_call" => sink(Event::Call { slot, id: id.text(), name: name.text() }),
            _ => sink(Event::Foreign),
        }
    }

    fn close(&mut self, slot: u64, item: Json<'_>, sink: Sink<'_>) {
        if !self.items.contains_key(&slot) {
            self.open(slot, item, sink);
        }
        let [kind, content, summary, given, encrypted] =
            item.fields(["type", "content", "summary", "arguments", "encrypted_content"]);
        if self.items.insert(slot, Item::Closed) == Some(Item::Opened) {
            let parts = summary.records(["text", "refusal"]).chain(content.records(["text", "refusal"]));
            for (index, text) in parts.filter_map(|(_, [text, refusal])| non_empty(text.or(refusal))).enumerate() {
                if kind.is("reasoning") {
                    (index > 0)
                        .then_some(PARAGRAPH)
                        .into_iter()
                        .chain([text])
                        .for_each(|text| sink(Event::Thought(text)));
                } else {
                    sink(Event::Text(text));
                }
            }
            arguments(slot, given, sink);
        }
        if kind.is("reasoning") && non_empty(encrypted).is_some() {
            sink(Event::Signed(item.raw()));
        }
        sink(Event::PartEnd { slot });
    }

    /// `said` is the status that the event's own type gives.
    fn finish(&mut self, response: Json<'_>, said: Option<&[u8]>, sink: Sink<'_>) -> Result<(), Fault> {
        let [id, model, created, status, output, usage, error, incomplete] =
            response.read(["id", "model", "created_at", "status", "output", "usage", "error", "incomplete_details"])?;
        sink(Event::Usage(openai_counts(usage)));
        let status = status.word();
        let status = said.unwrap_or(&status);
        if error.is_set() {
            sink(Event::Error(Complaint::from_json(response)));
        } else if status == b"failed" {
            sink(Event::Error(Complaint::broken("the provider reported that the response failed")));
        } else if said.is_some() || output.is_array() {
            sink(Event::Start { id: id.text(), model: model.text(), created: created.count() });
            // Once items have been streamed, a position that no event named may be one of them again.
            let streamed = !self.items.is_empty();
            for (slot, item) in (0..).zip(output.items()) {
                if self.items.get(&slot).map_or(!streamed, |item| *item != Item::Closed) {
                    self.close(slot, item, sink);
                }
            }
            sink(Event::Stop(match status {
                b"incomplete" if incomplete.get("reason").is("content_filter") => Stop::Refusal,
                b"incomplete" => Stop::Length,
                _ => Stop::Complete,
            }));
            sink(Event::Done);
        }
        Ok(())
    }
}
