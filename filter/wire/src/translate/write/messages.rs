//! Writes a Messages request.

use std::{borrow::Cow, collections::BTreeMap};

use base64::{Engine, engine::general_purpose::STANDARD};

use super::{Body, Said, joined};
use crate::fit::messages::{Thought, ToolLoop};
use crate::json::{Emit, Json, Text, field, item, list, obj, with};
use crate::model::{ThinkingForm, budget_for};
use crate::translate::arguments_object;
use crate::translate::conversation::{self, Arguments, Choice, Content, Conversation, Format, Part, Role, Source};
use crate::translate::tools::Tools;
use crate::{Target, Thinking, Unfit, ids};

const EPHEMERAL: Json<'static> = Json::new(br#"{"type":"ephemeral"}"#);
/// The output limit for a caller that gives none, since this wire needs one.
const CLAUDE_OUTPUT: u64 = 32_000;
const UNKNOWN_OUTPUT: u64 = 8192;

pub(in crate::translate) fn write(conversation: &Conversation<'_>, body: &mut Body<'_>) -> Result<(), Unfit> {
    if conversation.media().any(
        |media| matches!(media, Content::Document { source, .. } if !is_pdf(source) && plain_text(source).is_none()),
    ) {
        return Err(Unfit::feature("a document that is neither PDF nor text"));
    }
    let (system, turns) = conversation.split();
    let mut turns: Vec<_> = turns.collect();
    // There must be a message, so a prompt of system text alone becomes the user's.
    let system = if turns.is_empty() {
        turns.push(system);
        &[]
    } else {
        system
    };
    let tools = &conversation.tools;
    let has_markers =
        conversation.parts.iter().any(|part| part.cache.is_set()) || tools.iter().any(|tool| tool.cache.is_set());
    let adds_markers = !has_markers && !body.target.drops("cache_control");
    let mut writer = Writer { tools, target: body.target, tool_loop: ToolLoop::default(), calls: BTreeMap::new() };

    let wants_object = matches!(conversation.format, Some(Format::AnyObject));
    let has_system = system.iter().any(is_written);
    body.put(
        "system",
        (has_system || wants_object).then_some(list(|out| {
            writer.blocks(out, system, Role::System, adds_markers);
            item(out, wants_object.then_some(text_block("Reply with one JSON object and nothing else.")));
        })),
    );
    if !tools.is_empty() {
        let last = tools.iter().count() - 1;
        body.put("tools", list(|out| {
            for (at, tool) in tools.iter().enumerate() {
                item(out, obj! {
                    "name": tools.sent(tool.name), "description": tool.description(), "input_schema": tool.parameters(),
                    "strict": tool.strict.then_some(true), "cache_control": marker(tool.cache, adds_markers && at == last),
                });
            }
        }));
        tool_choice(conversation, body);
    }
    body.put("messages", list(|out| writer.turns(out, &turns, adds_markers)));
    settings(conversation, body, &writer.tool_loop);
    Ok(())
}

fn tool_choice(conversation: &Conversation<'_>, body: &mut Body<'_>) {
    let serial = conversation.parallel_calls == Some(false) && conversation.choice != Choice::None;
    let (kind, name) = match conversation.choice {
        Choice::Auto if !serial => return,
        Choice::Auto => ("auto", None),
        Choice::None => ("none", None),
        Choice::Any => ("any", None),
        Choice::Tool(name) => ("tool", Some(conversation.tools.sent(name))),
    };
    body.put("tool_choice", obj! { "type": kind, "name": name, "disable_parallel_tool_use": serial.then_some(true) });
}

fn settings(conversation: &Conversation<'_>, body: &mut Body<'_>, tool_loop: &ToolLoop) {
    let (model, effort) = (body.model, body.summary.effort.as_deref());
    let default_limit = if model.is_claude() || model.max_output.is_some() { CLAUDE_OUTPUT } else { UNKNOWN_OUTPUT };
    let max_tokens = model.clamp_output(body.summary.max_output.unwrap_or(default_limit));
    body.put("max_tokens", max_tokens);

    // A budget is the form that other implementations of this wire know.
    let by_effort = model.thinking.map_or(model.is_claude(), |thinking| thinking == Thinking::Effort);
    let asked = match conversation.thinking(effort) {
        ThinkingForm::Adaptive if model.thinking.is_none() && !by_effort => ThinkingForm::Budget(budget_for(effort)),
        asked => asked,
    };
    let form = tool_loop.allow(model.thinking_form(asked, effort, max_tokens));
    match form {
        ThinkingForm::Off => {}
        ThinkingForm::Adaptive => body.put("thinking", obj! { "type": "adaptive" }),
        ThinkingForm::Budget(budget) => body.put("thinking", obj! { "type": "enabled", "budget_tokens": budget }),
    }
    let effort = body.effort().filter(|_| by_effort);
    let format = match &conversation.format {
        Some(Format::Schema { schema, .. }) => Some(obj! { "type": "json_schema", "schema": *schema }),
        _ => None,
    };
    if effort.is_some() || format.is_some() {
        body.put("output_config", obj! { "effort": effort, "format": format });
    }

    let samples = form == ThinkingForm::Off && !model.rejects_sampling(None);
    let too_hot = conversation.temperature.number().is_some_and(|temperature| temperature > 1.0);
    body.put_if_accepted(samples, "temperature", if too_hot { Json::new(b"1") } else { conversation.temperature });
    body.put_if_accepted(
        samples && !(model.is_claude() && conversation.temperature.is_set()),
        "top_p",
        conversation.top_p,
    );
    let stops = list(|out| conversation.stops.iter().for_each(|stop| item(out, *stop)));
    body.put("stop_sequences", (!conversation.stops.is_empty()).then_some(stops));
    body.put("stream", body.summary.stream.then_some(true));
}

struct Writer<'a> {
    tools: &'a Tools<'a>,
    target: &'a Target<'a>,
    tool_loop: ToolLoop,
    /// How often each call id has been used. Some providers repeat ids, and this wire refuses that.
    calls: BTreeMap<Text<'a>, u64>,
}

impl<'a> Writer<'a> {
    /// The user has the first word and the last, and no message is empty.
    fn turns(&mut self, out: &mut Vec<u8>, turns: &[&[Part<'a>]], adds_markers: bool) {
        let is_assistants = |turn: &[Part<'_>]| turn.first().is_some_and(|part| part.role == Role::Assistant);
        let filler = |text| {
            with(move |out| obj! { "role": "user", "content": list(|out| item(out, text_block(text))) }.emit(out))
        };
        item(out, turns.first().is_some_and(|turn| is_assistants(turn)).then(|| filler("(start)")));
        for (at, turn) in turns.iter().enumerate() {
            if is_assistants(turn) {
                self.assistant(out, turn);
                continue;
            }
            self.tool_loop.user(turn.iter().any(is_result));
            // The last turn's marker writes the cache, and the one before reads what the previous request wrote.
            let marked = adds_markers && at + 3 >= turns.len();
            if turn.iter().any(is_written) {
                item(out, obj! { "role": "user", "content": list(|out| self.blocks(out, turn, Role::User, marked)) });
            } else {
                item(out, filler("(empty)"));
            }
        }
        if turns.last().is_some_and(|turn| is_assistants(turn)) {
            self.tool_loop.user(false);
            item(out, filler("(continue)"));
        }
    }

    fn assistant(&mut self, out: &mut Vec<u8>, turn: &[Part<'a>]) {
        if !turn.iter().any(is_written) {
            return;
        }
        let mut thought = Thought::Absent;
        let content = list(|out| {
            for part in turn {
                if let conversation::Body::Thought { token, .. } = part.body {
                    let own = token.unpack(self.target);
                    thought = thought.and(own.is_some());
                    item(out, own.as_deref().map(Json::new));
                } else if is_written(part) {
                    self.block(out, part, Role::Assistant, false);
                }
            }
        });
        item(out, obj! { "role": "assistant", "content": content });
        self.tool_loop.assistant(thought);
    }

    /// Results come first, as the wire requires.
    fn blocks(&mut self, out: &mut Vec<u8>, parts: &[Part<'a>], role: Role, marks_last: bool) {
        let others = parts.iter().filter(|part| is_written(part) && !is_result(part));
        let mut ordered = parts.iter().filter(|part| is_result(part)).chain(others).peekable();
        while let Some(part) = ordered.next() {
            self.block(out, part, role, marks_last && ordered.peek().is_none());
        }
    }

    fn block(&mut self, out: &mut Vec<u8>, part: &Part<'a>, role: Role, marked: bool) {
        let cache = marker(part.cache, marked);
        match &part.body {
            conversation::Body::Call { id, name, arguments } => {
                *self.calls.entry(*id).or_default() += 1;
                let input = with(|out| match *arguments {
                    Arguments::Object(json) => json.emit(out),
                    Arguments::Encoded(text) => out.extend(arguments_object(text)),
                    Arguments::Freeform(input) => obj! { "input": input }.emit(out),
                });
                let (id, name) = (self.call_id(*id), self.tools.sent(*name));
                item(
                    out,
                    obj! { "type": "tool_use", "id": Text::new(&id), "name": name, "input": input, "cache_control": cache },
                );
            }
            conversation::Body::Result { id, content, is_error } => {
                let said = || content.iter().filter(|content| !is_blank(content)).map(Said::plain);
                let blocks = list(|out| said().for_each(|said| self.content(out, said, None)));
                item(
                    out,
                    obj! {
                        "type": "tool_result", "tool_use_id": Text::new(&self.call_id(*id)),
                        "content": said().next().map(|_| blocks), "is_error": is_error.then_some(true), "cache_control": cache,
                    },
                );
            }
            _ => Said::of(part, role).into_iter().for_each(|said| self.content(out, said, cache)),
        }
    }

    fn call_id(&self, id: Text<'a>) -> Cow<'a, [u8]> {
        match self.calls.get(&id) {
            Some(uses @ 2..) => ids::hashed(id.escaped(), &[id.escaped(), &uses.to_le_bytes()].concat(), 64),
            _ => ids::call_id(id, self.target),
        }
    }

    fn content(&self, out: &mut Vec<u8>, said: Said<'a>, cache: Option<Json<'_>>) {
        let (kind, source, title) = match said.content {
            Content::Image { source, .. } => ("image", source, None),
            Content::Document { source, name } => ("document", source, name.as_text()),
            _ => {
                return item(
                    out,
                    obj! { "type": "text", "text": joined(self.tools, "", [said]), "cache_control": cache },
                );
            }
        };
        let source = with(|out| match (source, plain_text(source)) {
            (_, Some(text)) => obj! { "type": "text", "media_type": "text/plain", "data": text.as_str() }.emit(out),
            (Source::Url(url), _) => obj! { "type": "url", "url": url }.emit(out),
            (Source::Base64 { media_type, data }, _) => obj! { "type": "base64", ..|out| {
                let misspelled = *media_type.word() == *b"image/jpg";
                field(out, "media_type", if misspelled { Text::new(b"image/jpeg") } else { media_type });
                field(out, "data", data);
            } }
            .emit(out),
        });
        item(out, obj! { "type": kind, "source": source, "title": title, "cache_control": cache });
    }
}

fn text_block(text: &'static str) -> impl Emit {
    with(move |out| obj! { "type": "text", "text": text }.emit(out))
}

fn marker(given: Json<'_>, added: bool) -> Option<Json<'_>> {
    if given.is_set() { Some(given) } else { added.then_some(EPHEMERAL) }
}

fn is_result(part: &Part<'_>) -> bool {
    matches!(part.body, conversation::Body::Result { .. })
}

/// This wire refuses a text block of white space alone.
fn is_blank(content: &Content<'_>) -> bool {
    matches!(content, Content::Text(text) if text.is_blank())
}

fn is_written(part: &Part<'_>) -> bool {
    match &part.body {
        conversation::Body::Content(content) => !is_blank(content),
        body => !matches!(body, conversation::Body::Thought { .. }),
    }
}

fn is_pdf(source: Source<'_>) -> bool {
    !matches!(source, Source::Base64 { media_type, .. } if *media_type.word() != *b"application/pdf")
}

fn plain_text(source: Source<'_>) -> Option<String> {
    let Source::Base64 { media_type, data } = source else { return None };
    let media_type = media_type.word();
    (media_type.starts_with(b"text/") || *media_type == *b"application/json").then_some(())?;
    String::from_utf8(STANDARD.decode(data.decode()).ok()?).ok()
}
