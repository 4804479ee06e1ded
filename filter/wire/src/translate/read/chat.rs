//! Reads a Chat Completions request.

use super::{Fields, arguments, begin, openai_choice, openai_content, openai_format, role, text};
use crate::json::{Json, Text};
use crate::signed::split_id;
use crate::translate::conversation::{Arguments, Body, Content, Conversation, Role};
use crate::translate::refuse;
use crate::translate::tools::{Name, Tool, ToolKind};
use crate::{Request, Unfit};

const FIELDS: Fields = Fields {
    known: &[
        "messages",
        "max_tokens",
        "max_completion_tokens",
        "reasoning_effort",
        "reasoning",
        "response_format",
        "stop",
        "modalities",
        "prediction",
    ],
    refused: &[
        "n",
        "logprobs",
        "top_logprobs",
        "logit_bias",
        "audio",
        "functions",
        "function_call",
        "web_search_options",
        "moderation",
    ],
};

pub(in crate::translate) fn read(request: &Request) -> Result<Conversation<'_>, Unfit> {
    let mut conversation = begin(request, &FIELDS)?;
    if let Some(modality) = request.get("modalities").items().find(|modality| !modality.is("text")) {
        return refuse("output of type", modality);
    }
    let stop = request.get("stop");
    conversation.stops = stop.items().chain([stop]).filter_map(Json::as_text).collect();
    conversation.choice = openai_choice(request.get("tool_choice"))?;
    conversation.format = openai_format(request.get("response_format"))?;
    for (_, [kind, function, custom, cache]) in
        request.get("tools").records(["type", "function", "custom", "cache_control"])
    {
        if !function.or(custom).is_object() {
            return refuse("the hosted tool", kind);
        }
        let [name, description, parameters, format, strict] =
            function.or(custom).fields(["name", "description", "parameters", "format", "strict"]);
        text(name, "name")?;
        conversation.tools.add(Tool {
            name: Name::bare(name),
            kind: if function.is_set() { ToolKind::Function } else { ToolKind::Freeform },
            description: description.text(),
            schema: parameters.or(format.get("grammar")),
            strict: strict.boolean() == Some(true),
            cache,
            ..Tool::default()
        });
    }

    let keys = ["role", "content", "tool_calls", "tool_call_id", "refusal", "function_call", "audio", "cache_control"];
    for (_, [speaker, content, calls, call_id, refusal, function, audio, cache]) in
        request.get("messages").records(keys)
    {
        if function.is_set() || audio.is_set() {
            return Err(Unfit::feature(if audio.is_set() { "audio" } else { "the field function_call" }));
        }
        if speaker.is("tool") {
            let (mut parts, mut marker) = (Vec::new(), Json::default());
            openai_content(content, |part, cache| {
                parts.push(part);
                marker = cache.or(marker);
            })?;
            let id = split_id(text(call_id, "tool_call_id")?).0;
            conversation.push(Role::User, Body::Result { id, content: parts, is_error: false }, marker);
        } else {
            message(&mut conversation, role(speaker)?, content.or(refusal), calls)?;
        }
        conversation.mark_last(cache);
    }
    Ok(conversation)
}

fn message<'a>(
    conversation: &mut Conversation<'a>,
    role: Role,
    content: Json<'a>,
    calls: Json<'a>,
) -> Result<(), Unfit> {
    let calls: Vec<_> = calls.records(["id", "function", "custom", "cache_control"]).map(|(_, call)| call).collect();
    for token in calls.iter().flat_map(|[id, ..]| split_id(id.text()).1) {
        conversation.push(role, Body::Thought { text: Text::default(), token }, Json::default());
    }
    openai_content(content, |part: Content<'a>, cache| conversation.push_content(role, part, cache))?;
    for [id, function, custom, cache] in calls {
        let [name, given, input] = function.or(custom).fields(["name", "arguments", "input"]);
        let arguments = if function.is_set() { arguments(given) } else { Arguments::Freeform(input.text()) };
        let call = Body::Call { id: split_id(text(id, "id")?).0, name: Name::bare(name), arguments };
        conversation.push(Role::Assistant, call, cache);
    }
    Ok(())
}
