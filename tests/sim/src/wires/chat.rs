//! Chat Completions.

use bytes::Bytes;
use serde_json::{Value, json};

use super::check::*;
use super::{Answer, Events, Exchange, Refusal, merged};
use crate::Wire;
use crate::script::{Ask, Tool, Turn, halves};

const FIELDS: &str = "model messages audio frequency_penalty logit_bias logprobs max_completion_tokens max_tokens \
    metadata modalities n parallel_tool_calls prediction presence_penalty prompt_cache_key prompt_cache_retention \
    reasoning_effort response_format safety_identifier seed service_tier stop store stream stream_options temperature \
    tool_choice tools top_logprobs top_p user verbosity web_search_options";

pub(super) fn check<'a>(exchange: &Exchange<'a>) -> Checked<Ask<'a>> {
    let body = exchange.body;
    only_fields(body, FIELDS)?;
    output_limit(exchange, "max_tokens", 1)?;
    output_limit(exchange, "max_completion_tokens", 1)?;
    at_most(body, "temperature", 2.0)?;
    let has = |field: &str| !body[field].is_null();
    ensure(!(has("max_tokens") && has("max_completion_tokens")), "Set max_tokens or max_completion_tokens, not both.")?;
    ensure(!has("stream_options") || body["stream"] == true, "stream_options: only allowed when stream is true")?;
    ensure(body["stop"].as_array().is_none_or(|stops| stops.len() <= 4), "stop: at most 4 sequences")?;
    if has("response_format")
        && one_of(&body["response_format"], "type", "text json_object json_schema")? == "json_schema"
    {
        identifier(&body["response_format"]["json_schema"], "name", 64)?;
    }

    let mut tools = list(body, "tools")?.iter().map(tool).collect::<Checked<Vec<_>>>()?;
    distinct(&tools)?;
    ensure(tools.len() <= 128, "tools: at most 128")?;
    for field in ["tool_choice", "parallel_tool_calls"] {
        ensure(!has(field) || !tools.is_empty(), format!("{field}: only allowed when tools are given"))?;
    }
    match &body["tool_choice"] {
        Value::Null => {}
        Value::String(_) if one_of(body, "tool_choice", "none auto required")? == "none" => tools.clear(),
        Value::String(_) => {}
        choice => {
            let name = text(&choice["function"], "name")?;
            tools.retain(|tool| tool.name == name);
            ensure(!tools.is_empty(), format!("tool_choice: no tool is named '{name}'"))?;
        }
    }
    Ok(Ask { tools, tool_results: conversation(list(body, "messages")?)?, thinking: None })
}

fn tool(tool: &Value) -> Checked<Tool<'_>> {
    only_fields(tool, "type function")?;
    one_of(tool, "type", "function")?;
    let function = &tool["function"];
    only_fields(function, "name description parameters strict")?;
    Ok(Tool { name: identifier(function, "name", 64)?, namespace: None, schema: Some(&function["parameters"]) })
}

/// Gives the number of tool results.
fn conversation(messages: &[Value]) -> Checked<usize> {
    ensure(!messages.is_empty(), "messages: at least one is required")?;
    let (mut open, mut results) = (OpenCalls::default(), 0);
    for message in messages {
        let role = one_of(message, "role", "system developer user assistant tool")?;
        let (fields, parts) = match role {
            "user" => ("role content name", "text image_url input_audio file"),
            "assistant" => ("role content name tool_calls refusal reasoning_content annotations audio", "text refusal"),
            "tool" => ("role content name tool_call_id", "text"),
            _ => ("role content name", "text"),
        };
        only_fields(message, fields)?;
        if role == "tool" {
            open.answer(text(message, "tool_call_id")?)?;
            results += 1;
        } else {
            open.none_left()?;
        }
        ensure(message["tool_calls"] != json!([]), "tool_calls: must not be empty")?;
        for call in list(message, "tool_calls")? {
            one_of(call, "type", "function")?;
            identifier(&call["function"], "name", 64)?;
            text(&call["function"], "arguments")?;
            open.0.push(short_text(call, "id", 40)?.to_owned());
        }
        match &message["content"] {
            Value::String(_) => {}
            Value::Null if role == "assistant" && !open.0.is_empty() => {}
            Value::Array(content) if !content.is_empty() => content.iter().try_for_each(|value| part(value, parts))?,
            other => return Err(Refusal::invalid(format!("content: {other} is not valid in a {role} message"))),
        }
    }
    open.none_left()?;
    Ok(results)
}

fn part(part: &Value, kinds: &str) -> Checked {
    let kind = one_of(part, "type", kinds)?;
    only_fields(part, &format!("type {kind}"))?;
    match kind {
        "text" | "refusal" => text(part, kind).map(drop),
        "image_url" => text(&part[kind], "url").map(drop),
        _ => ensure(part[kind].is_object(), format!("{kind}: an object is required")),
    }
}

pub(super) fn reply(exchange: &Exchange, turn: &Turn) -> Answer {
    let mut deltas = vec![json!({"role": "assistant", "content": ""})];
    let mut message = json!({"role": "assistant", "content": turn.calls.is_empty().then(|| turn.text.concat())});
    if let Some(thought) = &turn.thinking {
        deltas.extend(halves(thought).map(|half| json!({"reasoning_content": half})));
        message["reasoning_content"] = json!(thought);
    }
    deltas.extend(turn.text.iter().map(|piece| json!({"content": piece})));
    let mut calls = Vec::new();
    for (index, call) in turn.calls.iter().enumerate() {
        let id = format!("call_{}_{index}", turn.id);
        let with =
            |arguments| json!({"id": id, "type": "function", "function": {"name": call.name, "arguments": arguments}});
        deltas.push(json!({"tool_calls": [merged(&with(""), json!({"index": index}))]}));
        let more = |half| json!({"tool_calls": [{"index": index, "function": {"arguments": half}}]});
        deltas.extend(halves(&call.arguments).map(more));
        calls.push(with(&call.arguments));
    }
    let finish = if calls.is_empty() { "stop" } else { "tool_calls" };
    if !calls.is_empty() {
        message["tool_calls"] = json!(calls);
    }

    let used = turn.usage;
    let usage = json!({
        "prompt_tokens": used.prompt(), "completion_tokens": used.output, "total_tokens": used.prompt() + used.output,
        "prompt_tokens_details": {"cached_tokens": used.cache_read, "cache_write_tokens": used.cache_write},
    });
    let mut base = json!({
        "id": format!("chatcmpl-{}", turn.id), "object": "chat.completion.chunk", "created": 1_800_000_000,
        "model": turn.model,
    });
    let with_usage = exchange.body["stream_options"]["include_usage"] == true;
    if with_usage {
        base["usage"] = Value::Null;
    }
    let chunk =
        |delta, finish| merged(&base, json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}));
    let mut chunks: Vec<_> = deltas.into_iter().map(|delta| chunk(delta, None)).collect();
    chunks.push(chunk(json!({}), Some(finish)));
    chunks.extend(with_usage.then(|| merged(&base, json!({"choices": [], "usage": usage}))));

    let frame = |data: &dyn std::fmt::Display| Bytes::from(format!("data: {data}\n\n"));
    let events = Events {
        all: chunks.iter().map(|chunk| frame(chunk)).chain([frame(&"[DONE]")]).collect(),
        preamble: 1,
        first_content: 2,
        error: frame(&Refusal::overloaded(Wire::Chat).body(Wire::Chat)),
    };
    let choices = json!([{"index": 0, "message": message, "finish_reason": finish}]);
    exchange.answer(
        turn,
        &merged(&base, json!({"object": "chat.completion", "choices": choices, "usage": usage})),
        events,
    )
}
