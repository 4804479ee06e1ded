//! Reads a Responses request.

use super::{Fields, arguments, begin, openai_choice, openai_content, openai_format, role, text};
use crate::json::{Json, Text};
use crate::signed::Token;
use crate::translate::conversation::{Arguments, Body, Content, Conversation, Role};
use crate::translate::refuse;
use crate::translate::tools::{Name, Tool, ToolKind};
use crate::{Request, Unfit};

const FIELDS: Fields = Fields {
    known: &["input", "instructions", "max_output_tokens", "reasoning", "text", "include", "client_metadata"],
    refused: &["top_logprobs", "moderation"],
};
const SEARCH: Json<'static> = Json::new(b"\"tool_search\"");

pub(in crate::translate) fn read(request: &Request) -> Result<Conversation<'_>, Unfit> {
    let mut conversation = begin(request, &FIELDS)?;
    if request.get("include").items().any(|include| include.is("message.output_text.logprobs")) {
        return Err(Unfit::feature("log probabilities"));
    }
    conversation.choice = openai_choice(request.get("tool_choice"))?;
    let [format, verbosity] = request.get("text").fields(["format", "verbosity"]);
    conversation.format = openai_format(format)?;
    if verbosity.is_set() {
        conversation.leave_out(b"verbosity");
    }
    tools(&mut conversation, request.get("tools"), None, &mut |_| {})?;
    let input = request.get("input");
    for (role, text) in [(Role::System, request.get("instructions")), (Role::User, input)] {
        if let Some(text) = text.as_text() {
            conversation.push_content(role, Content::Text(text), Json::default());
        }
    }
    input.records(ITEM_KEYS).try_for_each(|(whole, fields)| item(&mut conversation, whole, fields))?;
    Ok(conversation)
}

const ITEM_KEYS: [&str; 9] =
    ["type", "role", "content", "call_id", "name", "namespace", "arguments", "input", "output"];

fn item<'a>(conversation: &mut Conversation<'a>, whole: Json<'a>, fields: [Json<'a>; 9]) -> Result<(), Unfit> {
    let [kind, speaker, content, call_id, name, namespace, given, input, output] = fields;
    let call = |name, arguments| Ok((Role::Assistant, Body::Call { id: text(call_id, "call_id")?, name, arguments }));
    let result = |content| Ok((Role::User, Body::Result { id: text(call_id, "call_id")?, content, is_error: false }));
    let (role, body) = match &*kind.word() {
        b"" if !speaker.is_set() && whole.get("id").is_set() => Err(Unfit::feature("a reference to a stored item")),
        word @ (b"" | b"message" | b"agent_message") => {
            let role = if word == b"agent_message" { Role::User } else { role(speaker)? };
            return openai_content(content, |part, cache| conversation.push_content(role, part, cache));
        }
        b"reasoning" => {
            let [summary, encrypted] = whole.fields(["summary", "encrypted_content"]);
            let Some(token) = Token::parse(encrypted.text()) else { return Ok(()) };
            let text = summary.items().next().unwrap_or_default().get("text").text();
            Ok((Role::Assistant, Body::Thought { text, token }))
        }
        b"function_call" => call(Name::new(namespace, name), arguments(given)),
        b"custom_tool_call" => call(Name::new(namespace, name), Arguments::Freeform(input.text())),
        b"function_call_output" | b"custom_tool_call_output" => {
            let mut content = Vec::new();
            openai_content(output, |part, _| content.push(part))?;
            result(content)
        }
        b"additional_tools" => return tools(conversation, whole.get("tools"), None, &mut |_| {}),
        b"tool_search_call" if call_id.is_set() => call(Name::bare(SEARCH), arguments(given)),
        b"tool_search_output" => {
            let mut loaded = Vec::new();
            tools(conversation, whole.get("tools"), None, &mut |name| loaded.push(Content::ToolLoaded(name)))?;
            if call_id.is_set() { result(loaded) } else { return Ok(()) }
        }
        // The provider ran these itself, and the assistant's next message says what came of them.
        b"web_search_call" | b"tool_search_call" => return Ok(()),
        _ => refuse("an input item of type", kind),
    }?;
    conversation.push(role, body, Json::default());
    Ok(())
}

/// `namespace` is the name and description of the one that `list` is in.
fn tools<'a>(
    conversation: &mut Conversation<'a>,
    list: Json<'a>,
    namespace: Option<(Json<'a>, Text<'a>)>,
    added: &mut dyn FnMut(Name<'a>),
) -> Result<(), Unfit> {
    let (group, mut preface) = namespace.unwrap_or_default();
    let keys = ["type", "name", "description", "parameters", "format", "strict", "tools", "execution"];
    for (_, [kind, name, description, parameters, format, strict, inner, execution]) in list.records(keys) {
        let (tool_kind, name) = match &*kind.word() {
            b"function" => (ToolKind::Function, name),
            b"custom" => (ToolKind::Freeform, name),
            b"tool_search" if execution.is("client") => (ToolKind::Search, SEARCH),
            // Every tool is sent in full, so the provider has nothing to search for.
            b"tool_search" => continue,
            b"namespace" if namespace.is_none() => {
                tools(conversation, inner, Some((name, description.text())), added)?;
                continue;
            }
            word if word.starts_with(b"web_search") => {
                conversation.optional_tool = Some(kind);
                continue;
            }
            _ => return refuse("the hosted tool", kind),
        };
        text(name, "name")?;
        added(Name::new(group, name));
        conversation.tools.add(Tool {
            name: Name::new(group, name),
            kind: tool_kind,
            preface: std::mem::take(&mut preface),
            description: description.text(),
            schema: parameters.or(format),
            strict: strict.boolean() == Some(true),
            ..Tool::default()
        });
    }
    Ok(())
}
