//! The few edits that a reply needs on its own wire: tags on signatures, sealed ids, and a hidden usage chunk.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::ReplyPlan;
use crate::Wire;
use crate::json::{Json, Splice, Text};
use crate::signed::{self, Kind};

pub(super) type Seal = Box<dyn Fn(&str) -> String>;

/// The ends of the Chat keys that matter unless their value is null.
static CHAT_KEYS: LazyLock<[Finder<'static>; 5]> = LazyLock::new(|| {
    ["usage\"", "finish_reason\"", "error\"", "extra_content\"", "reasoning_details\""].map(Finder::new)
});
static SIGNATURE: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new("signature"));

/// Whether an event is surely just one more piece of content, judged without parsing it.
pub(super) fn is_routine(wire: Wire, event: &[u8]) -> bool {
    match wire {
        Wire::Chat => event.starts_with(b"data: {") && !CHAT_KEYS.iter().any(|key| has_value(key, event)),
        Wire::Messages => event.starts_with(b"event: content_block_delta") && SIGNATURE.find(event).is_none(),
        Wire::Responses => {
            let name = memchr::memchr(b'\n', event).and_then(|end| event.get(..end)).unwrap_or_default();
            name.starts_with(b"event: response.") && name.trim_ascii_end().ends_with(b".delta")
        }
    }
}

fn has_value(key: &Finder<'_>, mut rest: &[u8]) -> bool {
    while let Some(at) = key.find(rest) {
        rest = rest.get(at + key.needle().len()..).unwrap_or_default();
        if !(rest.starts_with(b":null") || rest.starts_with(b": null")) {
            return true;
        }
    }
    false
}

pub(super) struct Relay {
    seal: Option<Seal>,
    /// The Messages block whose signature has its tag. A signature may come in several deltas.
    tagged_block: Option<u64>,
}

impl Relay {
    pub fn new(plan: &ReplyPlan, seal: Option<Seal>) -> Self {
        Self { seal: seal.filter(|_| plan.stored), tagged_block: None }
    }

    pub fn sealed(&self, id: &str) -> String {
        self.seal.as_ref().map_or_else(|| id.to_owned(), |seal| seal(id))
    }

    /// Edits a plain reply or one event's data. `None` if it stays as it is.
    pub fn edit(&mut self, plan: &ReplyPlan, document: &[u8]) -> Option<Vec<u8>> {
        let json = Json::new(document.trim_ascii_start());
        let mut edit = Edit { splice: Splice::new(document), issuer: plan.issuer.as_deref()? };
        match plan.wire {
            Wire::Chat if CHAT_KEYS.iter().skip(3).any(|key| has_value(key, document)) => edit.chat(json),
            Wire::Messages => edit.messages(json, &mut self.tagged_block),
            Wire::Responses => edit.responses(json, self.seal.as_ref()),
            Wire::Chat => {}
        }
        (!edit.splice.is_empty()).then(|| edit.splice.apply())
    }
}

pub(super) fn is_usage_chunk(data: &[u8]) -> bool {
    let [choices, usage, error] = Json::new(data).fields(["choices", "usage", "error"]);
    usage.is_set() && !choices.has_items() && !error.is_set()
}

struct Edit<'a> {
    splice: Splice<'a>,
    issuer: &'a str,
}

impl Edit<'_> {
    /// Says whether there was a signature to tag.
    fn tag(&mut self, signature: Json<'_>) -> bool {
        let start = signature.as_text().filter(|text| !text.is_empty()).and_then(|text| text.escaped().get(..0));
        start.inspect(|start| self.splice.overwrite(start, signed::tag(Kind::InPlace, self.issuer))).is_some()
    }

    fn chat(&mut self, reply: Json<'_>) {
        for (_, [delta, message]) in reply.get("choices").records(["delta", "message"]) {
            let [calls, details] = delta.or(message).fields(["tool_calls", "reasoning_details"]);
            for (_, [signature, data]) in details.records(["signature", "data"]) {
                self.tag(signature.or(data));
            }
            // Clients drop `extra_content`, but every one of them echoes the id.
            for (call, [id, extra]) in calls.records(["id", "extra_content"]) {
                if extra.is_object() && id.as_text().is_some() {
                    let token = signed::carry(Wire::Chat, self.issuer, extra.raw());
                    self.splice.replace(id, [id.text(), Text::new(&token)]);
                    self.splice.remove_field(call, "extra_content");
                }
            }
        }
    }

    fn messages(&mut self, reply: Json<'_>, tagged_block: &mut Option<u64>) {
        let [content, index, block, delta] = reply.fields(["content", "index", "content_block", "delta"]);
        for part in content.items().chain([block, delta]) {
            let [kind, signature, data] = part.fields(["type", "signature", "data"]);
            let signature = match &*kind.word() {
                b"thinking" => signature,
                b"signature_delta" if *tagged_block != index.count() => signature,
                b"redacted_thinking" => data,
                _ => continue,
            };
            if self.tag(signature) {
                *tagged_block = index.count();
            }
        }
    }

    fn responses(&mut self, reply: Json<'_>, seal: Option<&Seal>) {
        let [kind, item, inner] = reply.fields(["type", "item", "response"]);
        let response = if kind.is_set() { inner } else { reply };
        let [id, previous, output, listed] = response.fields(["id", "previous_response_id", "output", "data"]);
        for item in output.or(listed).items().chain([item]) {
            let [item_kind, encrypted] = item.fields(["type", "encrypted_content"]);
            // Reasoning that has only an id lives at the account that made it, so it gets a tag with nothing behind.
            if !self.tag(encrypted) && item_kind.is("reasoning") && !kind.is("response.output_item.added") {
                self.splice.set(
                    item,
                    "encrypted_content",
                    encrypted,
                    Text::new(&signed::tag(Kind::InPlace, self.issuer)),
                );
            }
        }
        for id in [id, previous] {
            if let (Some(seal), Some(own)) = (seal, id.string()) {
                self.splice.replace(id, seal(&own).as_str());
            }
        }
    }
}
