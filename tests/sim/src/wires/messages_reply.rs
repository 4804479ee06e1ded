//! What the Messages API answers.

use serde_json::{Value, json};

use super::{Answer, Events, Exchange, Refusal, merged};
use crate::Wire;
use crate::script::{Turn, halves};

pub(super) fn reply(exchange: &Exchange, turn: &Turn) -> Answer {
    let usage = json!({
        "input_tokens": turn.usage.input, "cache_read_input_tokens": turn.usage.cache_read,
        "cache_creation_input_tokens": turn.usage.cache_write, "output_tokens": 1,
    });
    let message = json!({
        "id": format!("msg_{}", turn.id), "type": "message", "role": "assistant", "model": turn.model, "content": [],
        "stop_reason": null, "stop_sequence": null, "usage": usage,
    });
    let mut events = vec![json!({"type": "message_start", "message": message}), json!({"type": "ping"})];
    let mut content = Vec::new();
    let mut block = |start: Value, deltas: Vec<Value>, filled: Value| {
        let index = content.len();
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events
            .extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        events.push(json!({"type": "content_block_stop", "index": index}));
        content.push(merged(&start, filled));
    };

    if let Some(thought) = &turn.thinking {
        let signature = exchange.account.sign(thought);
        let mut deltas = halves(thought).map(|half| json!({"type": "thinking_delta", "thinking": half})).to_vec();
        deltas.push(json!({"type": "signature_delta", "signature": signature}));
        let start = json!({"type": "thinking", "thinking": "", "signature": ""});
        block(start, deltas, json!({"thinking": thought, "signature": signature}));
    }
    if !turn.text.is_empty() {
        let deltas = turn.text.iter().map(|piece| json!({"type": "text_delta", "text": piece})).collect();
        block(json!({"type": "text", "text": ""}), deltas, json!({"text": turn.text.concat()}));
    }
    for (index, call) in turn.calls.iter().enumerate() {
        let start =
            json!({"type": "tool_use", "id": format!("toolu_{}_{index}", turn.id), "name": call.name, "input": {}});
        let deltas = halves(&call.arguments).map(|half| json!({"type": "input_json_delta", "partial_json": half}));
        let input = serde_json::from_str(&call.arguments).unwrap_or_else(|_| json!({}));
        block(start, deltas.to_vec(), json!({"input": input}));
    }

    let stop = if turn.calls.is_empty() { "end_turn" } else { "tool_use" };
    let output = json!({"output_tokens": turn.usage.output});
    events
        .push(json!({"type": "message_delta", "delta": {"stop_reason": stop, "stop_sequence": null}, "usage": output}));
    events.push(json!({"type": "message_stop"}));
    let whole = merged(&message, json!({"content": content, "stop_reason": stop, "usage": merged(&usage, output)}));
    exchange.answer(turn, &whole, Events::named(&events, 2, &Refusal::overloaded(Wire::Messages).body(Wire::Messages)))
}
