//! Answer mode: one direct call to a relay rung, with no harness.

use serde_json::{Value, json};

use crate::mcp::Order;
use crate::output::Ending;
use crate::{Rejection, Relay};

const TOOL: &str = "answer";

/// Also gives a remark for the caller, if there is one.
pub async fn ask(relay: &dyn Relay, spec: &str, order: &Order) -> (Ending, Option<&'static str>) {
    let mut request = json!({
        "model": spec,
        "max_tokens": order.max_tokens.map_or(4096, u32::from),
        "messages": [{ "role": "user", "content": order.task }],
    });
    if let Some(system) = &order.system {
        request["system"] = json!(system);
    }
    if let Some(schema) = &order.schema {
        request["tools"] = json!([{ "name": TOOL, "description": "Give the answer.", "input_schema": schema }]);
        request["tool_choice"] = json!({ "type": "tool", "name": TOOL });
    }
    match relay.ask(request).await {
        Ok(reply) => {
            let remark = (reply["stop_reason"] == "max_tokens").then_some("the answer was cut off at maxTokens");
            (read(&reply, order.schema.is_some()), remark)
        }
        Err(Rejection::Unavailable(reason)) => (Ending::failed(reason), None),
        Err(Rejection::Refused(reason)) => (Ending::Unusable { reason, text: String::new() }, None),
    }
}

fn read(reply: &Value, structured: bool) -> Ending {
    let blocks = || reply["content"].as_array().into_iter().flatten();
    let text: String = blocks().filter_map(|block| block["text"].as_str()).collect();
    let call = blocks().find(|block| block["type"] == "tool_use" && block["name"] == TOOL);
    let reason = match (reply["stop_reason"].as_str(), call, Ending::of_text(&text)) {
        (Some("refusal"), ..) => "it refused the task",
        (Some("max_tokens"), _, ending) if structured || !matches!(ending, Ending::Answered(_)) => {
            "it reached maxTokens before it had answered"
        }
        (_, Some(call), _) => return Ending::Answered(call["input"].to_string()),
        (_, None, Ending::Answered(_)) if structured => "it answered in prose, and not in the schema",
        (_, None, ending) => return ending,
    };
    Ending::Unusable { reason: reason.to_owned(), text }
}
