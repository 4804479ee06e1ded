//! The flat reply of `/api/complete`.

use crate::Usage;
use crate::json::{Json, Text, obj, to_vec};

pub struct Served<'a> {
    pub provider: &'a str,
    pub model: &'a str,
    pub usage: Usage,
    pub latency_ms: u32,
    pub fallback_from: Option<&'a str>,
}

pub fn flatten_completion(chat_reply: &[u8], served: &Served<'_>) -> Vec<u8> {
    let choice = Json::new(chat_reply.trim_ascii_start()).get("choices").items().next().unwrap_or_default();
    let [content, refusal, calls] = choice.get("message").fields(["content", "refusal", "tool_calls"]);
    let parts = content.records(["text"]).map(|(_, [text])| text);
    let text = parts.chain([content.or(refusal)]).map(|text| text.text().escaped()).collect::<Vec<_>>().concat();
    let Usage { input, output, cache_read, cache_write, .. } = served.usage;
    let tokens = obj! {
        "input": input,
        "output": output,
        "total": input.saturating_add(output),
        "cache_read_tokens": (cache_read > 0).then_some(cache_read),
        "cache_write_tokens": (cache_write > 0).then_some(cache_write),
    };
    to_vec(obj! {
        "content": Text::new(&text),
        "tool_calls": calls.has_items().then_some(calls),
        "provider": served.provider,
        "model": served.model,
        "tokens": tokens,
        "latencyMs": u64::from(served.latency_ms),
        "fallbackFrom": served.fallback_from,
    })
}
