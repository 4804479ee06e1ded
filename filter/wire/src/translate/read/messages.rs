//! Reads a Messages request.

use std::collections::BTreeMap;

use super::{Fields, arguments, begin, invalid, role, text};
use crate::fit::messages::is_billing_line;
use crate::json::Json;
use crate::request::Has;
use crate::signed::Token;
use crate::translate::conversation::{Body, Choice, Content, Conversation, Format, Role, Source};
use crate::translate::refuse;
use crate::translate::tools::{Name, Tool, can_be_strict};
use crate::{Request, Unfit};

const FIELDS: Fields = Fields {
    known: &[
        "messages",
        "system",
        "max_tokens",
        "thinking",
        "output_config",
        "output_format",
        "stop_sequences",
        "cache_control",
        "context_management",
        "safeguards",
    ],
    refused: &["mcp_servers", "container", "thread", "compaction", "resumption"],
};

struct Reader<'a> {
    conversation: Conversation<'a>,
    /// Tools that the model does not see until the conversation loads them.
    deferred: BTreeMap<Name<'a>, Tool<'a>>,
    /// The provider was to search among them, which no other wire does, so all are sent.
    loads_all: bool,
}

pub(in crate::translate) fn read(request: &Request) -> Result<Conversation<'_>, Unfit> {
    let mut reader = Reader { conversation: begin(request, &FIELDS)?, deferred: BTreeMap::new(), loads_all: false };
    reader.settings(request)?;
    reader.tools(request.get("tools").records(TOOL_KEYS).map(|(_, fields)| fields))?;
    reader.blocks(Role::System, request.get("system"))?;
    let parts = &mut reader.conversation.parts;
    parts.retain(|part| !part.text().is_some_and(is_billing_line));

    let last_user = request.messages().filter(|(_, has)| has.contains(Has::USER)).last();
    let is_past = |message: Json<'_>| last_user.is_some_and(|(last, _)| last.raw().as_ptr() > message.raw().as_ptr());
    for (message, [speaker, content, clear_at]) in request.get("messages").records(["role", "content", "clear_at"]) {
        if !(clear_at.is("next_user_message") && is_past(message)) {
            reader.blocks(role(speaker)?, content)?;
        }
    }
    let last = reader.conversation.parts.last();
    if last.is_some_and(|last| last.role == Role::Assistant && last.text().is_some_and(|text| !text.is_empty())) {
        return Err(Unfit::feature("a prefilled answer"));
    }
    reader.conversation.mark_last(request.get("cache_control"));
    Ok(reader.conversation)
}

const TOOL_KEYS: [&str; 7] =
    ["type", "name", "description", "input_schema", "strict", "defer_loading", "cache_control"];
const BLOCK_KEYS: [&str; 9] =
    ["type", "text", "cache_control", "id", "name", "input", "tool_use_id", "content", "is_error"];

impl<'a> Reader<'a> {
    fn settings(&mut self, request: &'a Request) -> Result<(), Unfit> {
        let conversation = &mut self.conversation;
        conversation.stops = request.get("stop_sequences").items().filter_map(Json::as_text).collect();
        let thinking = request.get("thinking").get("type");
        conversation.shows_thinking = thinking.is_set() && !thinking.is("disabled");
        let schema = request.get("output_config").get("format").or(request.get("output_format")).get("schema");
        let (name, description) = Default::default();
        conversation.format =
            schema.is_set().then(|| Format::Schema { name, description, schema, strict: can_be_strict(schema) });
        let mut edits = request.get("context_management").get("edits").records(["type"]);
        if edits.any(|(_, [kind])| !kind.word().starts_with(b"clear_thinking")) {
            conversation.leave_out(b"context_management");
        }
        let [kind, name, serial] = request.get("tool_choice").fields(["type", "name", "disable_parallel_tool_use"]);
        conversation.parallel_calls = serial.boolean().map(|serial| !serial);
        conversation.choice = match &*kind.word() {
            b"" | b"auto" => Choice::Auto,
            b"none" => Choice::None,
            b"any" => Choice::Any,
            b"tool" => Choice::Tool(Name::bare(name)),
            _ => return refuse("a tool_choice of", kind),
        };
        Ok(())
    }

    fn tools(&mut self, tools: impl Iterator<Item = [Json<'a>; 7]>) -> Result<(), Unfit> {
        for [kind, name, description, schema, strict, deferred, cache] in tools {
            let is_chosen = self.conversation.choice == Choice::Tool(Name::bare(name));
            match &*kind.word() {
                b"" | b"custom" => {
                    text(name, "name")?;
                    let strict = strict.boolean() == Some(true) && can_be_strict(schema);
                    let name = Name::bare(name);
                    let tool = Tool { name, description: description.text(), schema, strict, cache, ..Tool::default() };
                    self.deferred.insert(name, tool);
                    if deferred.boolean() != Some(true) || is_chosen {
                        self.conversation.tools.add(tool);
                    }
                }
                word if word.starts_with(b"tool_search_tool") => self.loads_all = true,
                word if word.starts_with(b"web_search") && !is_chosen => self.conversation.optional_tool = Some(kind),
                _ => return refuse("the hosted tool", kind),
            }
        }
        if self.loads_all {
            std::mem::take(&mut self.deferred).into_values().for_each(|tool| self.conversation.tools.add(tool));
        }
        Ok(())
    }

    fn load(&mut self, name: Name<'a>) -> Content<'a> {
        if let Some(tool) = self.deferred.get(&name) {
            self.conversation.tools.add(*tool);
        }
        Content::ToolLoaded(name)
    }

    fn blocks(&mut self, role: Role, content: Json<'a>) -> Result<(), Unfit> {
        if let Some(text) = content.as_text() {
            self.conversation.push_content(role, Content::Text(text), Json::default());
        } else if content.is_set() && !content.is_array() {
            return invalid("content must be a string or a list of blocks");
        }
        for (block, [kind, said, cache, id, name, input, call_id, inner, is_error]) in content.records(BLOCK_KEYS) {
            let body = match &*kind.word() {
                b"text" => Body::Content(Content::Text(text(said, "text")?)),
                b"tool_use" => Body::Call { id: text(id, "id")?, name: Name::bare(name), arguments: arguments(input) },
                b"tool_result" => {
                    let mut content = Vec::with_capacity(1);
                    self.contents(inner, 0, &mut content)?;
                    Body::Result {
                        id: text(call_id, "tool_use_id")?,
                        content,
                        is_error: is_error.boolean() == Some(true),
                    }
                }
                b"thinking" | b"redacted_thinking" => {
                    let [thinking, signature, data] = block.fields(["thinking", "signature", "data"]);
                    let Some(token) = Token::parse(signature.or(data).text()) else { continue };
                    Body::Thought { text: thinking.text(), token }
                }
                b"tool_addition" | b"tool_removal" => {
                    self.change_tools(kind.is("tool_addition"), block.get("tool"))?;
                    continue;
                }
                // The provider ran these itself, and the assistant's text says what came of them.
                b"server_tool_use" | b"web_search_tool_result" | b"tool_search_tool_result" => continue,
                _ => {
                    let mut parts = Vec::new();
                    self.attachment(block, kind, 0, &mut parts)?;
                    parts.into_iter().for_each(|part| self.conversation.push_content(role, part, Json::default()));
                    self.conversation.mark_last(cache);
                    continue;
                }
            };
            self.conversation.push(role, body, cache);
        }
        Ok(())
    }

    fn change_tools(&mut self, adds: bool, tool: Json<'a>) -> Result<(), Unfit> {
        let [kind, name, definition] = tool.fields(["type", "name", "definition"]);
        match &*kind.word() {
            b"tool_definition" => self.tools([definition.fields(TOOL_KEYS)].into_iter())?,
            b"tool_reference" if adds => drop(self.load(Name::bare(name))),
            b"tool_reference" => self.conversation.tools.withdraw(Name::bare(name)),
            _ => return refuse("a change of tools of type", kind),
        }
        Ok(())
    }

    /// Reads what a tool result, a search result or a document holds.
    fn contents(&mut self, content: Json<'a>, depth: u8, parts: &mut Vec<Content<'a>>) -> Result<(), Unfit> {
        parts.extend(content.as_text().map(Content::Text));
        for (block, [kind, said]) in content.records(["type", "text"]) {
            match &*kind.word() {
                b"text" => parts.push(Content::Text(text(said, "text")?)),
                b"tool_reference" => parts.push(self.load(Name::bare(block.get("tool_name")))),
                _ if depth > 1 => return invalid("content blocks are nested too deeply"),
                _ => self.attachment(block, kind, depth, parts)?,
            }
        }
        Ok(())
    }

    fn attachment(
        &mut self,
        block: Json<'a>,
        kind: Json<'a>,
        depth: u8,
        parts: &mut Vec<Content<'a>>,
    ) -> Result<(), Unfit> {
        let [source, title, context, content] = block.fields(["source", "title", "context", "content"]);
        let [form, media_type, data, url, inner] = source.fields(["type", "media_type", "data", "url", "content"]);
        let media = match &*form.word() {
            b"base64" => Some(Source::Base64 { media_type: media_type.text(), data: data.text() }),
            b"url" => Some(Source::Url(url.text())),
            b"file" => return Err(Unfit::feature("an uploaded file")),
            _ => None,
        };
        match (&*kind.word(), media) {
            (b"image", Some(source)) => parts.push(Content::Image { source, detail: Json::default() }),
            (b"document", Some(source)) => {
                parts.extend(context.as_text().map(Content::Text));
                parts.push(Content::Document { source, name: title });
            }
            (b"document" | b"search_result", None) => {
                parts.extend([title, source, context].into_iter().filter_map(Json::as_text).map(Content::Text));
                self.contents(data.or(inner).or(content), depth + 1, parts)?;
            }
            (b"", _) => return invalid("each content block must be an object with a `type`"),
            (b"image", None) => return invalid("an image needs a `source`"),
            _ => return refuse("content of type", kind),
        }
        Ok(())
    }
}
