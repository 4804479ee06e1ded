//! Reads Messages replies.

use super::{Sink, arguments, non_empty};
use crate::json::{Fault, Json, Text, obj, to_vec};
use crate::reply::complaint::Complaint;
use crate::reply::event::{Counts, Event, Stop};

#[derive(Default)]
pub(in crate::reply) struct Reader {
    /// The open thinking block's text and signature, which must go back together.
    thinking: Option<(Vec<u8>, Vec<u8>)>,
    has_blocks: bool,
}

impl Reader {
    pub fn held(&self) -> usize {
        self.thinking.as_ref().map_or(0, |(text, signature)| text.len() + signature.len())
    }

    pub fn whole(&mut self, body: Json<'_>, sink: Sink<'_>) -> Result<(), Fault> {
        let [id, model, content, stop, usage, error] =
            body.read(["id", "model", "content", "stop_reason", "usage", "error"])?;
        if error.is_set() {
            sink(Event::Error(Complaint::from_json(body)));
        } else if content.is_array() {
            sink(Event::Start { id: id.text(), model: model.text(), created: None });
            for (slot, block) in (0..).zip(content.items()) {
                self.open(slot, block, sink);
                self.close(slot, sink);
            }
            sink(Event::Usage(counts(usage)));
            self.stop(stop, sink);
            sink(Event::Done);
        }
        Ok(())
    }

    pub fn event(&mut self, data: Json<'_>, sink: Sink<'_>) -> Result<(), Fault> {
        let [kind, index, message, block, delta, usage, error] =
            data.read(["type", "index", "message", "content_block", "delta", "usage", "error"])?;
        let slot = index.count().unwrap_or(0);
        match &*kind.word() {
            _ if error.is_set() => sink(Event::Error(Complaint::from_json(data))),
            b"message_start" => {
                let [id, model, usage] = message.fields(["id", "model", "usage"]);
                sink(Event::Usage(Counts { output: None, ..counts(usage) }));
                sink(Event::Start { id: id.text(), model: model.text(), created: None });
            }
            b"content_block_start" => self.open(slot, block, sink),
            b"content_block_delta" => self.delta(slot, delta, sink),
            b"content_block_stop" => self.close(slot, sink),
            b"message_delta" => {
                sink(Event::Usage(counts(usage)));
                self.stop(delta.get("stop_reason"), sink);
            }
            b"message_stop" => sink(Event::Done),
            _ => {}
        }
        Ok(())
    }

    fn open(&mut self, slot: u64, block: Json<'_>, sink: Sink<'_>) {
        self.has_blocks = true;
        let [kind, text, thinking, signature, id, name, input] =
            block.fields(["type", "text", "thinking", "signature", "id", "name", "input"]);
        match &*kind.word() {
            b"text" => non_empty(text).into_iter().for_each(|text| sink(Event::Text(text))),
            b"thinking" => {
                self.thinking = Some((thinking.text().escaped().to_vec(), signature.text().escaped().to_vec()));
                sink(Event::Thought(thinking.text()));
            }
            b"redacted_thinking" => sink(Event::Signed(block.raw())),
            b"tool_use" => {
                sink(Event::Call { slot, id: id.text(), name: name.text() });
                arguments(slot, input, sink);
            }
            _ => sink(Event::Foreign),
        }
    }

    fn delta(&mut self, slot: u64, delta: Json<'_>, sink: Sink<'_>) {
        let [text, json, thinking, signature] = delta.fields(["text", "partial_json", "thinking", "signature"]);
        if let Some(text) = non_empty(text) {
            sink(Event::Text(text));
        }
        if let Some(text) = non_empty(thinking) {
            sink(Event::Thought(text));
        }
        arguments(slot, json, sink);
        if let Some((all_text, all_signature)) = &mut self.thinking {
            all_text.extend_from_slice(thinking.text().escaped());
            all_signature.extend_from_slice(signature.text().escaped());
        }
    }

    fn close(&mut self, slot: u64, sink: Sink<'_>) {
        if let Some((text, signature)) = self.thinking.take().filter(|(_, signature)| !signature.is_empty()) {
            let block = obj! { "type": "thinking", "thinking": Text::new(&text), "signature": Text::new(&signature) };
            sink(Event::Signed(&to_vec(block)));
        }
        sink(Event::PartEnd { slot });
    }

    fn stop(&self, reason: Json<'_>, sink: Sink<'_>) {
        sink(match &*reason.word() {
            b"" => return,
            b"model_context_window_exceeded" if !self.has_blocks => {
                Event::Error(Complaint::new("model_context_window_exceeded", "the prompt fills the context window"))
            }
            b"max_tokens" | b"model_context_window_exceeded" => Event::Stop(Stop::Length),
            b"refusal" => Event::Stop(Stop::Refusal),
            _ => Event::Stop(Stop::Complete),
        });
    }
}

fn counts(usage: Json<'_>) -> Counts {
    let [input, cache_read, cache_write, output, details] = usage.fields([
        "input_tokens",
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
        "output_tokens",
        "output_tokens_details",
    ]);
    let prompt = [input, cache_read, cache_write].map(Json::count);
    // No call has an empty prompt, so zeros throughout are placeholders.
    let [input, cache_read, cache_write] =
        if prompt.iter().flatten().any(|count| *count > 0) { prompt } else { [None; 3] };
    Counts { input, output: output.count(), cache_read, cache_write, reasoning: details.get("thinking_tokens").count() }
}
