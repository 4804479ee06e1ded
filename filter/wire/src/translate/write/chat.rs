//! Writes a Chat Completions request.

use super::{Body, Said, call_id, detail, encoded, error_lead, file_name, joined, schema_fields};
use crate::json::{Emit, Json, Text, field, item, list, obj, with};
use crate::model::Model;
use crate::signed::{Kind, unsigned_gemini_call};
use crate::translate::conversation::{self, Choice, Content, Conversation, Format, Part, Role, Source};
use crate::translate::tools::Tools;
use crate::{Dialect, Target, Unfit};

const MAX_STOPS: usize = 4;
const MAX_OPENAI_TOOLS: usize = 128;

pub(in crate::translate) fn write(conversation: &Conversation<'_>, body: &mut Body<'_>) -> Result<(), Unfit> {
    let (tools, model) = (&conversation.tools, body.model);
    if conversation.stops.len() > MAX_STOPS && !body.target.drops("stop") {
        return Err(Unfit::Untranslatable(format!("more than {MAX_STOPS} stop sequences")));
    }
    if model.is_openai() && tools.iter().count() > MAX_OPENAI_TOOLS {
        return Err(Unfit::Untranslatable(format!("more than {MAX_OPENAI_TOOLS} tools")));
    }
    if conversation.media().any(|media| matches!(media, Content::Document { source: Source::Url(_), .. })) {
        return Err(Unfit::feature("a document given by URL"));
    }

    let writer = Writer { tools, target: body.target, model };
    let (system, turns) = conversation.split();
    body.put(
        "messages",
        list(|out| {
            writer.message(out, Role::System, system, &[]);
            for turn in turns {
                if turn.iter().any(|part| part.role == Role::Assistant) {
                    writer.assistant(out, turn)
                } else {
                    writer.user(out, turn)
                }
            }
        }),
    );
    if !tools.is_empty() {
        body.put("tools", list(|out| {
            for tool in tools.iter() {
                let function = obj! {
                    "name": tools.sent(tool.name), "description": tool.description(), "parameters": tool.parameters(),
                    "strict": tool.strict.then_some(true),
                };
                item(out, obj! { "type": "function", "function": function, "cache_control": writer.marker(tool.cache) });
            }
        }));
        match conversation.choice {
            Choice::Auto => {}
            Choice::None => body.put("tool_choice", "none"),
            Choice::Any => body.put("tool_choice", "required"),
            Choice::Tool(name) => {
                body.put("tool_choice", obj! { "type": "function", "function": obj! { "name": tools.sent(name) } })
            }
        }
    }
    match conversation.format {
        None => {}
        Some(Format::AnyObject) => body.put("response_format", obj! { "type": "json_object" }),
        Some(format) => {
            let schema = obj! { , ..|out| schema_fields(out, format) };
            body.put("response_format", obj! { "type": "json_schema", "json_schema": schema });
        }
    }
    let stops = list(|out| conversation.stops.iter().for_each(|stop| item(out, *stop)));
    body.put("stop", (!conversation.stops.is_empty()).then_some(stops));
    let limit = body.summary.max_output.map(|asked| model.clamp_output(asked));
    body.put(model.output_limit_field().unwrap_or("max_tokens"), limit);
    body.put("reasoning_effort", body.effort());
    body.put_openai_settings(conversation);
    body.put("stream_options", body.summary.stream.then_some(obj! { "include_usage": true }));
    Ok(())
}

struct Writer<'a> {
    tools: &'a Tools<'a>,
    target: &'a Target<'a>,
    model: &'a Model,
}

impl<'a> Writer<'a> {
    /// Of the Chat dialects, only OpenRouter takes cache markers.
    fn marker(&self, cache: Json<'a>) -> Option<Json<'a>> {
        Some(cache).filter(|cache| cache.is_set() && self.target.dialect == Dialect::OpenRouter)
    }

    fn last_marker(&self, parts: &[Part<'a>]) -> Option<Json<'a>> {
        parts.iter().rev().find_map(|part| self.marker(part.cache))
    }

    /// A string, which every server takes, unless there is a marker to carry.
    fn text(text: impl Emit, marker: Option<Json<'a>>) -> impl Emit {
        with(move |out| match marker {
            None => text.emit(out),
            Some(marker) => {
                list(|out| item(out, obj! { "type": "text", "text": text, "cache_control": marker })).emit(out)
            }
        })
    }

    /// Results come first, since nothing may stand between a call and its result.
    fn user(&self, out: &mut Vec<u8>, turn: &[Part<'a>]) {
        let mut media = Vec::new();
        for part in turn {
            let conversation::Body::Result { id, content, is_error } = &part.body else { continue };
            // A tool message holds only text, so its media follow as the user's.
            media.extend(content.iter().copied().filter(Content::is_media));
            let only_media = !content.is_empty() && content.iter().all(Content::is_media);
            let lead = if only_media { "The result is attached to the next message." } else { error_lead(*is_error) };
            let text = Self::text(joined(self.tools, lead, content.iter().map(Said::plain)), self.marker(part.cache));
            item(out, obj! { "role": "tool", "tool_call_id": call_id(*id, self.target), "content": text });
        }
        // Many chat templates refuse a system message that is not the first.
        if !self.model.is_openai() {
            return self.message(out, Role::User, turn, &media);
        }
        self.message(out, Role::User, &[], &media);
        for run in turn.chunk_by(|a, b| a.role == b.role) {
            let is_system = run.iter().all(|part| part.role == Role::System && part.text().is_some());
            self.message(out, if is_system { Role::System } else { Role::User }, run, &[]);
        }
    }

    fn message(&self, out: &mut Vec<u8>, role: Role, parts: &[Part<'a>], media: &[Content<'a>]) {
        let said = || media.iter().map(Said::plain).chain(parts.iter().filter_map(|part| Said::of(part, role)));
        let (name, marker) = (if role == Role::System { "system" } else { "user" }, self.last_marker(parts));
        if said().any(|said| said.content.is_media()) {
            let last = said().count() - 1;
            let content = list(|out| {
                said().enumerate().for_each(|(at, said)| self.part(out, said, marker.filter(|_| at == last)))
            });
            item(out, obj! { "role": name, "content": content });
        } else if said().any(|said| role == Role::User || said.is_text()) {
            item(out, obj! { "role": name, "content": Self::text(joined(self.tools, "", said()), marker) });
        }
    }

    fn part(&self, out: &mut Vec<u8>, said: Said<'a>, marker: Option<Json<'a>>) {
        match said.content {
            Content::Image { source, detail: level } => {
                let image = obj! { "url": source.url(), "detail": detail(level) };
                item(out, obj! { "type": "image_url", "image_url": image, "cache_control": marker });
            }
            Content::Document { source, name } => {
                let file = obj! { "filename": file_name(name), "file_data": source.url() };
                item(out, obj! { "type": "file", "file": file, "cache_control": marker });
            }
            _ if said.is_text() => {
                item(out, obj! { "type": "text", "text": joined(self.tools, "", [said]), "cache_control": marker });
            }
            _ => {}
        }
    }

    fn assistant(&self, out: &mut Vec<u8>, turn: &[Part<'a>]) {
        let said = || turn.iter().filter_map(|part| Said::of(part, Role::Assistant));
        let has_calls = turn.iter().any(|part| matches!(part.body, conversation::Body::Call { .. }));
        let has_text = said().any(|said| said.is_text());
        let text = Self::text(joined(self.tools, "", said()), self.last_marker(turn));
        item(
            out,
            obj! { "role": "assistant", ..|out| {
                if has_text || !has_calls { field(out, "content", text) } else { field(out, "content", crate::json::NULL) }
                field(out, "reasoning_content", self.reasoning(turn, has_calls));
                field(out, "tool_calls", has_calls.then_some(list(|out| self.calls(out, turn))));
            } },
        );
    }

    fn reasoning(&self, turn: &[Part<'a>], has_calls: bool) -> Option<Text<'a>> {
        let own = turn.iter().find_map(|part| match part.body {
            conversation::Body::Thought { text, token }
                if token.kind == Kind::Unsigned && token.is_from(self.target) =>
            {
                Some(text)
            }
            _ => None,
        });
        let required = has_calls && self.target.dialect == Dialect::DeepSeek;
        own.filter(|_| self.model.takes_reasoning_text()).or(required.then(Text::default))
    }

    fn calls(&self, out: &mut Vec<u8>, turn: &[Part<'a>]) {
        let mut signature = self.model.checks_call_signatures().then(unsigned_gemini_call);
        for part in turn {
            match part.body {
                conversation::Body::Thought { token, .. } => signature = token.unpack(self.target).or(signature),
                conversation::Body::Call { id, name, arguments } => {
                    let function = obj! { "name": self.tools.sent(name), "arguments": encoded(arguments) };
                    let extra = signature.take();
                    item(
                        out,
                        obj! {
                            "id": call_id(id, self.target), "type": "function", "function": function,
                            "extra_content": extra.as_deref().map(Json::new),
                        },
                    );
                }
                _ => {}
            }
        }
    }
}
