//! What the Responses API answers, and what it keeps.

use hyper::Method;
use serde_json::{Value, json};

use super::{Answer, Events, Exchange, Refusal, merged};
use crate::Wire;
use crate::account::Account;
use crate::script::{Ask, Call, Turn, halves};

/// A response that was kept. Only the key that made it finds it.
pub(crate) struct Stored {
    pub key: String,
    pub response: Value,
    pub tool_results: usize,
}

/// An output item: as it is announced, the events that fill it, and as it ends.
struct Item {
    first: Value,
    events: Vec<Value>,
    last: Value,
}

pub(super) fn reply(exchange: &Exchange, ask: &Ask) -> Answer {
    let (turn, body) = (exchange.turn(ask), exchange.body);
    let (id, background) = (format!("resp_{}", turn.id), body["background"] == true);
    let response = json!({
        "id": id, "object": "response", "created_at": 1_800_000_000, "status": "in_progress", "model": turn.model,
        "output": [], "background": background, "previous_response_id": body["previous_response_id"], "error": null,
        "incomplete_details": null, "usage": null, "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
    });
    let mut events: Vec<_> =
        ["response.created", "response.in_progress"].map(|kind| json!({"type": kind, "response": response})).into();

    let thought = turn.thinking.as_ref().map(|thought| reasoning(exchange, &turn, thought));
    let said = (!turn.text.is_empty()).then(|| message(&turn));
    let calls = turn.calls.iter().enumerate().map(|(index, made)| call(&format!("{}_{index}", turn.id), made));
    let mut output = Vec::new();
    for (index, item) in thought.into_iter().chain(said).chain(calls).enumerate() {
        let place = json!({"output_index": index, "item_id": item.first["id"]});
        events.push(json!({"type": "response.output_item.added", "output_index": index, "item": item.first}));
        events.extend(item.events.into_iter().map(|event| merged(&place, event)));
        events.push(json!({"type": "response.output_item.done", "output_index": index, "item": item.last}));
        output.push(item.last);
    }

    let used = turn.usage;
    let usage = json!({
        "input_tokens": used.prompt(), "output_tokens": used.output, "total_tokens": used.prompt() + used.output,
        "input_tokens_details": {"cached_tokens": used.cache_read, "cache_write_tokens": used.cache_write},
        "output_tokens_details": {"reasoning_tokens": 0},
    });
    let done = merged(&response, json!({"status": "completed", "output": output, "usage": usage}));
    events.push(json!({"type": "response.completed", "response": done}));
    for (number, event) in events.iter_mut().enumerate() {
        event["sequence_number"] = json!(number);
    }
    if body["store"] != false {
        let stored = Stored { key: exchange.key.to_owned(), response: done.clone(), tool_results: ask.tool_results };
        exchange.account.state().stored.insert(id, stored);
    }

    let failed =
        merged(&response, json!({"status": "failed", "error": {"code": "server_error", "message": "Overloaded"}}));
    let error = json!({"type": "response.failed", "sequence_number": events.len(), "response": failed});
    let whole = if background { merged(&response, json!({"status": "queued"})) } else { done };
    exchange.answer(&turn, &whole, Events::named(&events, 2, &error))
}

fn reasoning(exchange: &Exchange, turn: &Turn, thought: &str) -> Item {
    let first = json!({"type": "reasoning", "id": format!("rs_{}", turn.id), "summary": []});
    let part = |text| json!({"type": "summary_text", "text": text});
    let mut events = vec![json!({"type": "response.reasoning_summary_part.added", "part": part("")})];
    events.extend(halves(thought).map(|half| json!({"type": "response.reasoning_summary_text.delta", "delta": half})));
    events.push(json!({"type": "response.reasoning_summary_text.done", "text": thought}));
    events.push(json!({"type": "response.reasoning_summary_part.done", "part": part(thought)}));
    let mut last = merged(&first, json!({"summary": [part(thought)]}));
    if exchange.body["include"].as_array().is_some_and(|asked| asked.contains(&json!("reasoning.encrypted_content"))) {
        last["encrypted_content"] = json!(format!("{}.{}", turn.id, exchange.account.sign(&turn.id)));
    }
    Item { first, events: events.iter().map(|event| merged(event, json!({"summary_index": 0}))).collect(), last }
}

fn message(turn: &Turn) -> Item {
    let id = format!("msg_{}", turn.id);
    let first = json!({"type": "message", "id": id, "role": "assistant", "status": "in_progress", "content": []});
    let (text, part) = (turn.text.concat(), |text| json!({"type": "output_text", "text": text, "annotations": []}));
    let mut events = vec![json!({"type": "response.content_part.added", "part": part("")})];
    events.extend(turn.text.iter().map(|piece| json!({"type": "response.output_text.delta", "delta": piece})));
    events.push(json!({"type": "response.output_text.done", "text": text}));
    events.push(json!({"type": "response.content_part.done", "part": part(&text)}));
    let last = merged(&first, json!({"status": "completed", "content": [part(&text)]}));
    Item { first, events: events.iter().map(|event| merged(event, json!({"content_index": 0}))).collect(), last }
}

fn call(id: &str, call: &Call) -> Item {
    let (kind, prefix, field) =
        if call.freeform { ("custom_tool_call", "ctc", "input") } else { ("function_call", "fc", "arguments") };
    let mut first = json!({
        "type": kind, "id": format!("{prefix}_{id}"), "call_id": format!("call_{id}"), "name": call.name, field: "",
        "status": "in_progress",
    });
    if let Some(namespace) = &call.namespace {
        first["namespace"] = json!(namespace);
    }
    let delta = |half| json!({"type": format!("response.{kind}_{field}.delta"), "delta": half});
    let mut events = halves(&call.arguments).map(delta).to_vec();
    events.push(json!({"type": format!("response.{kind}_{field}.done"), field: call.arguments}));
    let last = merged(&first, json!({field: call.arguments, "status": "completed"}));
    Item { first, events, last }
}

/// Serves `/v1/responses/{rest}`. A background response is complete when it is read, unless it was cancelled first.
pub(crate) fn stored_response(account: &Account, key: &str, method: &Method, rest: &str) -> Result<Value, Refusal> {
    let (id, action) = rest.split_once('/').unwrap_or((rest, ""));
    let mut state = account.state();
    let stored = state.stored.get_mut(id).filter(|stored| stored.key == key);
    let response =
        &mut stored.ok_or_else(|| Refusal::new(404, format!("Response with id '{id}' not found.")))?.response;
    match (method, action) {
        (&Method::GET, "") => Ok(response.clone()),
        (&Method::GET, "input_items") => Ok(json!({"object": "list", "data": [], "has_more": false})),
        (&Method::POST, "cancel") if response["background"] == true => {
            *response = merged(response, json!({"status": "cancelled", "output": [], "usage": null}));
            Ok(response.clone())
        }
        (&Method::POST, "cancel") => Err(Refusal::invalid("Only a background response can be cancelled.")),
        (&Method::DELETE, "") => {
            state.stored.remove(id);
            Ok(json!({"id": id, "object": "response.deleted", "deleted": true}))
        }
        _ => Err(Refusal::new(404, format!("Unknown request URL: {method} {}/{rest}", Wire::Responses.path()))),
    }
}
