//! Reads Chat Completions replies.

use super::{Sink, arguments, non_empty, openai_counts};
use crate::ids;
use crate::json::{Fault, Json, Text};
use crate::reply::complaint::Complaint;
use crate::reply::event::{Event, Stop};

const MAX_CALLS: usize = 4096;

#[derive(Default)]
pub(in crate::reply) struct Reader {
    /// The index and the hashed id of each call so far. Some servers give no index, or the same one to every call.
    calls: Vec<(Option<u64>, Option<u64>)>,
}

impl Reader {
    pub fn whole(&mut self, body: Json<'_>, sink: Sink<'_>) -> Result<(), Fault> {
        if self.read(body, sink)? {
            sink(Event::Done);
        }
        Ok(())
    }

    pub fn chunk(&mut self, data: Json<'_>, sink: Sink<'_>) -> Result<(), Fault> {
        self.read(data, sink).map(drop)
    }

    /// Says whether there was a choice.
    fn read(&mut self, data: Json<'_>, sink: Sink<'_>) -> Result<bool, Fault> {
        let [id, model, created, choices, usage, error, groq, object] =
            data.read(["id", "model", "created", "choices", "usage", "error", "x_groq", "object"])?;
        let [groq_usage, groq_error] = groq.fields(["usage", "error"]);
        if usage.or(groq_usage).is_object() {
            sink(Event::Usage(openai_counts(usage.or(groq_usage))));
        }
        if error.is_set() || groq_error.is_set() || object.is("error") {
            sink(Event::Error(Complaint::from_json(if groq_error.is_set() { groq } else { data })));
            return Ok(false);
        }
        let mut any = false;
        for (choice, [delta, message, finish, error]) in choices.records(["delta", "message", "finish_reason", "error"])
        {
            any = true;
            sink(Event::Start { id: id.text(), model: model.text(), created: created.count() });
            self.message(delta.or(message), !delta.is_set(), sink);
            if error.is_set() {
                sink(Event::Error(Complaint::from_json(choice)));
            } else if let Some(reason) = non_empty(finish) {
                sink(finished(reason));
            }
        }
        Ok(any)
    }

    fn message(&mut self, message: Json<'_>, is_whole: bool, sink: Sink<'_>) {
        let [content, thought, reasoning, refusal, calls, function, audio, images] = message.fields([
            "content",
            "reasoning_content",
            "reasoning",
            "refusal",
            "tool_calls",
            "function_call",
            "audio",
            "images",
        ]);
        if let Some(text) = non_empty(thought).or(non_empty(reasoning)) {
            sink(Event::Thought(text));
        }
        // Mistral's content may be a list of text and thinking parts.
        for (_, [text, thinking]) in content.records(["text", "thinking"]) {
            thinking.records(["text"]).for_each(|(_, [text])| sink(Event::Thought(text.text())));
            non_empty(text).into_iter().for_each(|text| sink(Event::Text(text)));
        }
        [content, refusal].into_iter().filter_map(non_empty).for_each(|text| sink(Event::Text(text)));
        if function.is_set() || audio.is_set() || images.has_items() {
            sink(Event::Foreign);
        }
        for (_, [index, id, function, custom, extra]) in
            calls.records(["index", "id", "function", "custom", "extra_content"])
        {
            let [name, given] = function.or(custom).fields(["name", "arguments"]);
            let (index, id_hash) = (index.count(), non_empty(id).map(|id| ids::hash(id.escaped())));
            let named = non_empty(name).is_some();
            let known = self.calls.iter().rposition(|&(known_index, known_id)| match (index, id_hash) {
                _ if is_whole => false,
                (Some(_), _) => index == known_index && (id_hash.is_none() || id_hash == known_id || !named),
                (None, Some(_)) => id_hash == known_id,
                (None, None) => !named,
            });
            if extra.is_object() {
                sink(Event::Signed(extra.raw()));
            }
            let slot = known.unwrap_or(self.calls.len()) as u64;
            if known.is_none() {
                if self.calls.len() >= MAX_CALLS {
                    return sink(Event::Error(Complaint::broken(format!("the reply has over {MAX_CALLS} tool calls"))));
                }
                self.calls.push((index, id_hash));
            }
            if known.is_none() || named {
                sink(Event::Call { slot, id: id.text(), name: name.text() });
            }
            arguments(slot, given, sink);
        }
    }
}

fn finished(reason: Text<'_>) -> Event<'static> {
    match &*reason.word() {
        b"length" | b"model_length" | b"max_tokens" => Event::Stop(Stop::Length),
        word if word.starts_with(b"content_filter") => Event::Stop(Stop::Refusal),
        b"error" | b"aborted" | b"abort" | b"insufficient_system_resource" => {
            let reason = reason.string();
            Event::Error(Complaint::new(&reason, format!("the provider stopped with the reason {reason}")))
        }
        _ => Event::Stop(Stop::Complete),
    }
}
