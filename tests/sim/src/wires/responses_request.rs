//! What the Responses API accepts.

use serde_json::Value;

use super::check::*;
use super::{Exchange, Refusal};
use crate::script::{Ask, Tool};

const FIELDS: &str = "model input instructions background conversation include max_output_tokens max_tool_calls metadata \
    parallel_tool_calls previous_response_id prompt prompt_cache_key prompt_cache_retention reasoning safety_identifier \
    service_tier store stream stream_options temperature text tool_choice tools top_logprobs top_p truncation user \
    client_metadata context_management";
const ITEMS: &str = "message reasoning function_call function_call_output custom_tool_call custom_tool_call_output \
    additional_tools agent_message item_reference web_search_call tool_search_call tool_search_output compaction";
const TOOLS: &str = "function custom namespace web_search web_search_preview file_search code_interpreter tool_search \
    image_generation mcp local_shell shell apply_patch";
const INPUT_PARTS: &str = "input_text input_image input_file";

pub(super) fn check<'a>(exchange: &Exchange<'a>) -> Checked<Ask<'a>> {
    let body = exchange.body;
    only_fields(body, FIELDS)?;
    output_limit(exchange, "max_output_tokens", 16)?;
    at_most(body, "temperature", 2.0)?;
    ensure(body["background"] != true || body["store"] != false, "background: needs store")?;
    ensure(body["stream_options"]["include_usage"].is_null(), "Unknown parameter: 'stream_options.include_usage'.")?;
    for field in ["user", "prompt_cache_key", "safety_identifier"].into_iter().filter(|&field| !body[field].is_null()) {
        short_text(body, field, 64)?;
    }
    if body["text"]["format"]["type"] == "json_schema" {
        identifier(&body["text"]["format"], "name", 64)?;
    }

    let (mut ask, mut open) = (Ask::default(), OpenCalls::default());
    if let Some(id) = body["previous_response_id"].as_str() {
        let state = exchange.account.state();
        let previous = state.stored.get(id).filter(|stored| stored.key == exchange.key).ok_or_else(|| {
            Refusal::invalid(format!("Previous response with id '{id}' not found.")).code("previous_response_not_found")
        })?;
        ask.tool_results = previous.tool_results;
        let calls = list(&previous.response, "output")?.iter().filter_map(|item| item["call_id"].as_str());
        open.0.extend(calls.map(str::to_owned));
    }
    tools(list(body, "tools")?, None, &mut ask.tools)?;
    if !body["input"].is_string() {
        let items = list(body, "input")?;
        ensure(!items.is_empty() || !body["previous_response_id"].is_null(), "input: is required")?;
        items.iter().try_for_each(|value| item(exchange, value, &mut ask, &mut open))?;
    }
    open.none_left()?;
    distinct(&ask.tools)?;
    match &body["tool_choice"] {
        Value::String(_) if one_of(body, "tool_choice", "none auto required")? == "none" => ask.tools.clear(),
        choice if choice["type"] == "function" => {
            let name = text(choice, "name")?;
            ask.tools.retain(|tool| tool.name == name);
            ensure(!ask.tools.is_empty(), format!("tool_choice: no tool is named '{name}'"))?;
        }
        _ => {}
    }
    Ok(ask)
}

fn tools<'a>(offered: &'a [Value], namespace: Option<&'a str>, found: &mut Vec<Tool<'a>>) -> Checked {
    for tool in offered {
        match one_of(tool, "type", TOOLS)? {
            "namespace" => tools(list(tool, "tools")?, Some(identifier(tool, "name", 64)?), found)?,
            "custom" => found.push(Tool { name: identifier(tool, "name", 64)?, namespace, schema: None }),
            "function" => {
                only_fields(tool, "type name description parameters strict defer_loading output_schema")?;
                found.push(Tool { name: identifier(tool, "name", 64)?, namespace, schema: Some(&tool["parameters"]) });
            }
            _ => {}
        }
    }
    Ok(())
}

fn item<'a>(exchange: &Exchange, item: &'a Value, ask: &mut Ask<'a>, open: &mut OpenCalls) -> Checked {
    let kind = if item["type"].is_null() { "message" } else { one_of(item, "type", ITEMS)? };
    let id_begins = |prefix: &str| {
        let fits = item["id"].is_null() || identifier(item, "id", 64)?.starts_with(prefix);
        ensure(fits, format!("id: {} must begin with '{prefix}'", item["id"]))
    };
    match kind {
        "message" => {
            id_begins("msg")?;
            let role = one_of(item, "role", "system developer user assistant")?;
            content(item, "content", if role == "assistant" { "output_text refusal" } else { INPUT_PARTS })
        }
        "function_call" | "custom_tool_call" => {
            let (prefix, field) = if kind == "function_call" { ("fc", "arguments") } else { ("ctc", "input") };
            id_begins(prefix)?;
            identifier(item, "name", 64)?;
            text(item, field)?;
            open.0.push(short_text(item, "call_id", 64)?.to_owned());
            Ok(())
        }
        "function_call_output" | "custom_tool_call_output" => {
            ask.tool_results += 1;
            open.answer(text(item, "call_id")?)?;
            content(item, "output", INPUT_PARTS)
        }
        "reasoning" => id_begins("rs").and_then(|()| reasoning(exchange, item)),
        "item_reference" => stored_item(exchange, item),
        "additional_tools" => tools(list(item, "tools")?, None, &mut ask.tools),
        _ => Ok(()),
    }
}

fn content(item: &Value, field: &str, kinds: &str) -> Checked {
    ensure(!item[field].is_null(), format!("{field}: is required"))?;
    if item[field].is_string() {
        return Ok(());
    }
    for part in list(item, field)? {
        ensure(part["cache_control"].is_null(), "Unknown parameter: 'cache_control'.")?;
        match one_of(part, "type", kinds)? {
            "input_text" | "output_text" => text(part, "text").map(drop)?,
            "input_image" if part["file_id"].is_null() => text(part, "image_url").map(drop)?,
            _ => {}
        }
    }
    Ok(())
}

fn reasoning(exchange: &Exchange, item: &Value) -> Checked {
    ensure(item["summary"].is_array(), "reasoning.summary: a list is required")?;
    let Some(sealed) = item["encrypted_content"].as_str() else { return stored_item(exchange, item) };
    match sealed.split_once('.') {
        Some((id, signature)) if exchange.account.sign(id) == signature => Ok(()),
        _ => Err(Refusal::invalid("The encrypted content could not be verified.").code("invalid_encrypted_content")),
    }
}

fn stored_item(exchange: &Exchange, item: &Value) -> Checked {
    let state = exchange.account.state();
    let own = state.stored.values().filter(|stored| stored.key == exchange.key);
    let found =
        own.filter_map(|stored| stored.response["output"].as_array()).flatten().any(|kept| kept["id"] == item["id"]);
    if found { Ok(()) } else { Err(Refusal::new(404, format!("Item with id {} not found.", item["id"]))) }
}
