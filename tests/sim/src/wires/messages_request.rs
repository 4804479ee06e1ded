//! What the Messages API accepts.

use std::collections::HashSet;

use serde_json::Value;

use super::check::*;
use super::{Exchange, Refusal};
use crate::Recorded;
use crate::script::{Ask, Tool};

const FIELDS: &str = "model messages max_tokens system metadata stop_sequences stream temperature top_k top_p thinking \
    tool_choice tools output_config service_tier container cache_control context_management safeguards inference_geo";
const TOOL_FIELDS: &str = "type name description input_schema cache_control strict defer_loading eager_input_streaming \
    input_examples allowed_callers";
const NEWER_VERSION: &str = "2026-10-21";
const MOST_CACHE_MARKERS: usize = 4;

pub(crate) fn check_version(request: &Recorded) -> Checked {
    let known = matches!(request.header("anthropic-version"), Some("2023-06-01" | NEWER_VERSION));
    ensure(known, "anthropic-version: the header is missing, or names no known version")
}

fn has_beta(exchange: &Exchange, name: &str) -> bool {
    let betas = exchange.request.headers.get_all("anthropic-beta");
    betas.iter().any(|value| value.to_str().is_ok_and(|value| value.contains(name)))
}

pub(super) fn check<'a>(exchange: &Exchange<'a>) -> Checked<Ask<'a>> {
    let body = exchange.body;
    let has = |field: &str| !body[field].is_null();
    only_fields(body, FIELDS)?;
    output_limit(exchange, "max_tokens", 1)?;
    at_most(body, "temperature", 1.0)?;
    ensure(
        !has("context_management") || has_beta(exchange, "context-management"),
        "context_management: needs its beta",
    )?;
    if exchange.request.header("anthropic-version") == Some(NEWER_VERSION) {
        let sampling = ["temperature", "top_p", "top_k"].into_iter().any(has);
        ensure(!sampling, "temperature, top_p and top_k are not accepted in this version")?;
    }
    if has("metadata") {
        only_fields(&body["metadata"], "user_id")?;
    }
    if !body["system"].is_string() {
        list(body, "system")?.iter().try_for_each(|value| block(exchange, value, "text").map(drop))?;
    }
    let markers = cache_markers(body);
    ensure(markers <= MOST_CACHE_MARKERS, format!("At most 4 blocks may have cache_control. Found {markers}."))?;

    let thinking =
        has("thinking").then(|| one_of(&body["thinking"], "type", "enabled adaptive disabled")).transpose()?;
    let choice = has("tool_choice").then(|| one_of(&body["tool_choice"], "type", "auto any tool none")).transpose()?;
    if matches!(thinking, Some("enabled" | "adaptive")) {
        ensure(!has("temperature") || body["temperature"] == 1.0, "temperature: may only be 1 with thinking")?;
        ensure(!matches!(choice, Some("any" | "tool")), "tool_choice: may not force a tool with thinking")?;
    }
    if thinking == Some("enabled") {
        let budget = body["thinking"]["budget_tokens"].as_u64().unwrap_or_default();
        ensure(budget >= 1024, "thinking.budget_tokens: must be at least 1024")?;
        let fits = body["max_tokens"].as_u64().is_none_or(|limit| budget < limit);
        ensure(fits, "max_tokens: must be greater than thinking.budget_tokens")?;
    }

    let mut tools =
        list(body, "tools")?.iter().filter_map(|value| tool(value).transpose()).collect::<Checked<Vec<_>>>()?;
    distinct(&tools)?;
    ensure(!matches!(choice, Some("any" | "tool")) || has("tools"), "tool_choice: only allowed when tools are given")?;
    tools.retain(|tool| choice != Some("none") && (choice != Some("tool") || body["tool_choice"]["name"] == tool.name));

    let messages = list(body, "messages")?;
    let tool_results = conversation(exchange, messages)?;
    if thinking == Some("enabled") {
        loop_begins_with_thinking(messages)?;
    }
    let thinking = thinking.filter(|&kind| kind != "adaptive").map(|kind| kind == "enabled");
    Ok(Ask { tools, tool_results, thinking })
}

/// `None` for a tool that the provider runs itself, whose type ends in a date.
fn tool(tool: &Value) -> Checked<Option<Tool<'_>>> {
    if let Some(kind) = tool["type"].as_str().filter(|&kind| kind != "custom") {
        return ensure(kind.contains("_20"), format!("tools: unknown type '{kind}'")).map(|()| None);
    }
    only_fields(tool, TOOL_FIELDS)?;
    one_of(&tool["input_schema"], "type", "object")?;
    Ok(Some(Tool { name: identifier(tool, "name", 128)?, namespace: None, schema: Some(&tool["input_schema"]) }))
}

fn blocks(message: &Value) -> &[Value] {
    message["content"].as_array().map(Vec::as_slice).unwrap_or_default()
}

fn cache_markers(body: &Value) -> usize {
    let listed = |field| body[field].as_array().into_iter().flatten();
    let content = listed("messages").flat_map(blocks).flat_map(|block| std::iter::once(block).chain(blocks(block)));
    let all = listed("system").chain(listed("tools")).chain(content).chain([body]);
    all.filter(|value| value["cache_control"].is_object()).count()
}

/// Gives the number of tool results. Neighbours with one role count as one message.
fn conversation(exchange: &Exchange, messages: &[Value]) -> Checked<usize> {
    ensure(messages.first().is_some_and(|first| first["role"] == "user"), "messages: the first must be the user's")?;
    let system_allowed = has_beta(exchange, "claude-code") || has_beta(exchange, "mid-conversation");
    let roles = if system_allowed { "user assistant system" } else { "user assistant" };
    let (mut open, mut ids, mut results, mut previous) = (OpenCalls::default(), HashSet::new(), 0, "user");
    for message in messages {
        let role = one_of(message, "role", roles)?;
        if role == "system" {
            continue;
        }
        only_fields(message, "role content")?;
        if role == "assistant" && previous == "user" || role == "user" && message["content"].is_string() {
            open.none_left()?;
        }
        previous = role;
        let filled = message["content"].as_str().map_or(!blocks(message).is_empty(), |text| !text.trim().is_empty());
        ensure(filled, "messages: content must not be empty")?;
        let kinds = match role {
            "user" => "text image document search_result tool_result",
            _ => "text thinking redacted_thinking tool_use server_tool_use web_search_tool_result",
        };
        for value in blocks(message) {
            match block(exchange, value, kinds)? {
                "tool_use" => {
                    let id = identifier(value, "id", 256)?;
                    ensure(ids.insert(id), format!("tool_use ids must be unique: '{id}'"))?;
                    open.0.push(id.to_owned());
                }
                "tool_result" => {
                    open.answer(text(value, "tool_use_id")?)?;
                    results += 1;
                }
                _ if role == "user" => open.none_left()?,
                _ => {}
            }
        }
    }
    open.none_left()?;
    Ok(results)
}

/// Gives the block's type.
fn block<'a>(exchange: &Exchange, value: &'a Value, kinds: &str) -> Checked<&'a str> {
    let kind = one_of(value, "type", kinds)?;
    match kind {
        "text" => {
            only_fields(value, "type text cache_control citations")?;
            ensure(!text(value, "text")?.trim().is_empty(), "text: blocks must hold more than white space")?;
        }
        "image" | "document" => {
            let source = &value["source"];
            if one_of(source, "type", "base64 url file text content")? == "base64" {
                let media =
                    if kind == "image" { "image/jpeg image/png image/gif image/webp" } else { "application/pdf" };
                one_of(source, "media_type", media)?;
                ensure(!text(source, "data")?.starts_with("data:"), "data: not valid base64")?;
            }
        }
        "thinking" => {
            only_fields(value, "type thinking signature")?;
            let signed = text(value, "signature")? == exchange.account.sign(text(value, "thinking")?);
            ensure(signed, "Invalid `signature` in `thinking` block")?;
        }
        "redacted_thinking" => return Err(Refusal::invalid("Invalid `data` in `redacted_thinking` block")),
        "tool_use" => {
            only_fields(value, "type id name input cache_control caller")?;
            identifier(value, "name", 128)?;
            ensure(value["input"].is_object(), "tool_use.input: an object is required")?;
        }
        "tool_result" => {
            only_fields(value, "type tool_use_id content is_error cache_control")?;
            for inner in blocks(value) {
                block(exchange, inner, "text image document search_result tool_reference")?;
            }
        }
        _ => {}
    }
    Ok(kind)
}

/// With a thinking budget, the assistant's turn that a tool loop continues has to open with its thinking.
fn loop_begins_with_thinking(messages: &[Value]) -> Checked {
    let is_ask =
        |message: &Value| message["role"] == "user" && !blocks(message).iter().any(|b| b["type"] == "tool_result");
    let turn = messages.rsplit(is_ask).next().unwrap_or_default();
    let opening = turn.iter().find(|message| message["role"] == "assistant");
    let thinks = opening.is_none_or(|message| message["content"][0]["type"] == "thinking");
    ensure(thinks, "When `thinking` is enabled, the final `assistant` turn must start with a thinking block.")
}
