//! Writes a Responses request. The provider stores nothing, so every turn carries its own history.

use super::{Body, Said, call_id, detail, encoded, error_lead, file_name, joined, schema_fields};
use crate::json::{Emit, Json, item, list, obj, with};
use crate::translate::conversation::{self, Choice, Content, Conversation, Format, Part, Role, Source};
use crate::translate::tools::Tools;
use crate::{Target, Thinking, Unfit};

const MIN_OUTPUT: u64 = 16;

pub(in crate::translate) fn write(conversation: &Conversation<'_>, body: &mut Body<'_>) -> Result<(), Unfit> {
    if !conversation.stops.is_empty() && !body.target.drops("stop") {
        return Err(Unfit::feature("stop sequences"));
    }
    let (tools, model) = (&conversation.tools, body.model);
    let writer = Writer { tools, target: body.target };
    let (system, turns) = conversation.split();
    // There must be some input, and `json_object` looks for the word JSON there alone.
    let as_input = system.len() == conversation.parts.len() || matches!(conversation.format, Some(Format::AnyObject));
    let instructions = joined(tools, "", system.iter().filter_map(|part| Said::of(part, Role::System)));
    body.put("instructions", (!system.is_empty() && !as_input).then_some(instructions));
    body.put(
        "input",
        list(|out| as_input.then_some(system).into_iter().chain(turns).for_each(|turn| writer.turn(out, turn))),
    );

    if !tools.is_empty() {
        body.put(
            "tools",
            list(|out| {
                for tool in tools.iter() {
                    // A tool that does not say otherwise is strict on this wire.
                    item(
                        out,
                        obj! {
                            "type": "function", "name": tools.sent(tool.name), "description": tool.description(),
                            "parameters": tool.parameters(), "strict": tool.strict,
                        },
                    );
                }
            }),
        );
        match conversation.choice {
            Choice::Auto => {}
            Choice::None => body.put("tool_choice", "none"),
            Choice::Any => body.put("tool_choice", "required"),
            Choice::Tool(name) => body.put("tool_choice", obj! { "type": "function", "name": tools.sent(name) }),
        }
    }
    if let Some(format) = conversation.format {
        let kind = if matches!(format, Format::AnyObject) { "json_object" } else { "json_schema" };
        body.put("text", obj! { "format": obj! { "type": kind, ..|out| schema_fields(out, format) } });
    }
    body.put("max_output_tokens", body.summary.max_output.map(|asked| model.clamp_output(asked).max(MIN_OUTPUT)));
    if let Some(effort) = body.effort() {
        body.put("reasoning", obj! { "effort": effort });
    }
    if model.thinking != Some(Thinking::None) {
        body.put("include", list(|out| item(out, "reasoning.encrypted_content")));
    }
    body.put("store", false);
    body.put_openai_settings(conversation);
    Ok(())
}

struct Writer<'a> {
    tools: &'a Tools<'a>,
    target: &'a Target<'a>,
}

impl<'a> Writer<'a> {
    fn turn(&self, out: &mut Vec<u8>, turn: &[Part<'a>]) {
        for part in turn {
            let conversation::Body::Result { id, content, is_error } = &part.body else { continue };
            let said = content.iter().map(Said::plain);
            let output = with(|out| match content.iter().any(Content::is_media) {
                true => list(|out| said.for_each(|said| self.part(out, said))).emit(out),
                false => joined(self.tools, error_lead(*is_error), said).emit(out),
            });
            item(out, obj! { "type": "function_call_output", "call_id": call_id(*id, self.target), "output": output });
        }
        for run in turn.chunk_by(|a, b| a.role == b.role && a.content().is_some() && b.content().is_some()) {
            let Some(first) = run.first() else { continue };
            match first.body {
                conversation::Body::Content(_) => self.message(out, first.role, run),
                conversation::Body::Thought { token, .. } => {
                    // Reasoning is refused without the item that it led to.
                    let leads_on =
                        turn.last().is_some_and(|last| !matches!(last.body, conversation::Body::Thought { .. }));
                    item(out, token.unpack(self.target).filter(|_| leads_on).as_deref().map(Json::new));
                }
                conversation::Body::Call { id, name, arguments } => item(
                    out,
                    obj! {
                        "type": "function_call", "call_id": call_id(id, self.target), "name": self.tools.sent(name),
                        "arguments": encoded(arguments),
                    },
                ),
                conversation::Body::Result { .. } => {}
            }
        }
    }

    fn message(&self, out: &mut Vec<u8>, role: Role, run: &[Part<'a>]) {
        let said = || run.iter().filter_map(|part| Said::of(part, role));
        let name = match role {
            Role::System => "developer",
            Role::User => "user",
            Role::Assistant => "assistant",
        };
        if role != Role::Assistant && said().any(|said| said.content.is_media()) {
            let content = list(|out| said().for_each(|said| self.part(out, said)));
            item(out, obj! { "type": "message", "role": name, "content": content });
        } else if role == Role::User || said().any(|said| said.is_text()) {
            item(out, obj! { "type": "message", "role": name, "content": joined(self.tools, "", said()) });
        }
    }

    fn part(&self, out: &mut Vec<u8>, said: Said<'a>) {
        match said.content {
            Content::Image { source, detail: level } => {
                item(
                    out,
                    obj! { "type": "input_image", "image_url": source.url(), "detail": detail(level).unwrap_or("auto") },
                );
            }
            Content::Document { source: Source::Url(url), .. } => {
                item(out, obj! { "type": "input_file", "file_url": url })
            }
            Content::Document { source, name } => {
                item(out, obj! { "type": "input_file", "filename": file_name(name), "file_data": source.url() });
            }
            _ => item(
                out,
                said.is_text().then_some(obj! { "type": "input_text", "text": joined(self.tools, "", [said]) }),
            ),
        }
    }
}
