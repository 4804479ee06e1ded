//! Token counts.

use crate::support::*;
use crate::test;

const USAGE: Usage =
    Usage { input: 200, output: 20, cache_read: 1000, cache_write: 50, reasoning: 0, estimated: false };

#[test]
fn one_reply_costs_the_same_on_every_wire_streamed_or_plain() {
    for (caller, provider) in directions() {
        let plain = to(provider).answers(caller, hello(caller, json!({})), given(provider).reply);
        let asked = hello(caller, json!({"stream": true, "stream_options": {"include_usage": true}}));
        let streamed = to(provider).answers(caller, asked, given(provider).stream);
        assert_eq!((plain.usage, streamed.usage), (Some(USAGE), Some(USAGE)));
        // What the caller is told adds up to the same again.
        assert_eq!(to(caller).answers(caller, hello(caller, json!({})), plain.body).usage, Some(USAGE));
        assert_eq!(to(caller).streams(caller, streamed.body).usage, Some(USAGE));
    }
}

#[test]
fn a_later_count_replaces_an_earlier_one() {
    let stream = given(Messages)
        .stream
        .replace(r#""usage":{"output_tokens":20}"#, r#""usage":{"input_tokens":300,"output_tokens":20}"#);
    assert_eq!(to(Messages).streams(Messages, stream).usage, Some(Usage { input: 300, ..USAGE }));
}

#[test]
fn usage_is_asked_for_and_the_extra_chunk_is_hidden() {
    let options = |given: Value| {
        to(Chat).gets(Chat, hello(Chat, json!({"stream": true, "stream_options": given})))["stream_options"].clone()
    };
    assert_eq!(options(Value::Null), json!({"include_usage": true}));
    assert_eq!(options(json!({"include_usage": false, "a": 1})), json!({"include_usage": true, "a": 1}));
    for provider in WIRES {
        let got = to(provider).streams(Chat, given(provider).stream);
        assert_eq!((got.each("/usage").len(), got.usage), (0, Some(USAGE)));
        assert!(got.body.ends_with("data: [DONE]\n\n"));
    }
}

#[test]
fn a_caller_that_hangs_up_is_charged_a_marked_estimate() {
    for (caller, provider) in directions() {
        let request = scan(caller, hello(caller, json!({"stream": true})));
        let mut reply = to(provider).reply(&request, 200, "");
        reply.feed((preamble(provider) + &text_event(provider, "word").repeat(500)).as_bytes(), false);
        let usage = reply.usage().unwrap();
        assert!(usage.estimated && usage.input == request.summary().input_tokens && usage.output == 500, "{usage:?}");
    }
}

#[test]
fn each_providers_own_counts_are_read() {
    let usage = |fields: Value| {
        let mut reply = json!({"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]});
        reply.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let usage = to(Chat).answers(Chat, hello(Chat, json!({})), reply).usage.unwrap();
        (usage.input, usage.cache_read, usage.output)
    };
    assert_eq!(
        usage(json!({"usage": {"prompt_tokens": 10, "prompt_cache_hit_tokens": 4, "completion_tokens": 2}})),
        (6, 4, 2)
    );
    assert_eq!(usage(json!({"x_groq": {"usage": {"prompt_tokens": 10, "completion_tokens": 2}}})), (10, 0, 2));
    assert_eq!(usage(json!({"usage": {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 50}})), (10, 0, 40));
}

#[test]
fn absurd_counts_overflow_nothing() {
    let usage = json!({"input_tokens": 1e30, "cache_read_input_tokens": u64::MAX, "output_tokens": u64::MAX});
    let got = to(Messages).answers(
        Chat,
        hello(Chat, json!({})),
        json!({"content": [], "stop_reason": "end_turn", "usage": usage}),
    );
    assert_eq!(got.json()["usage"]["total_tokens"], u64::MAX);
}

#[test]
fn embeddings_pass_unchanged_and_count_their_input() {
    let request = Request::scan(Operation::Embeddings, br#"{"model":"a","input":[[1,2]]}"#.into()).unwrap();
    assert_eq!(to(Responses).bytes(&request), r#"{"model":"target","input":[[1,2]]}"#);
    let answer = br#"{"data":[{"embedding":[0.5]}],"usage":{"prompt_tokens":2,"total_tokens":2}}"#;
    let mut reply = to(Responses).reply(&request, 200, "");
    assert_eq!((reply.feed(answer, true), reply.usage()), (Step::Pass, Some(Usage { input: 2, ..Usage::default() })));
}

#[test]
fn a_completion_is_flattened() {
    let served =
        Served { provider: "acme", model: "a-std", usage: USAGE, latency_ms: 12, fallback_from: Some("first") };
    let flat: Value = serde_json::from_slice(&flatten_completion(given(Chat).reply.as_bytes(), &served)).unwrap();
    let tokens = json!({"input": 200, "output": 20, "total": 220, "cache_read_tokens": 1000, "cache_write_tokens": 50});
    assert_eq!((&flat["content"], &flat["tokens"]), (&json!("Opening 日本語.txt 😀"), &tokens));
    assert_eq!((&flat["tool_calls"][1]["id"], &flat["fallbackFrom"]), (&json!("call_second_02"), &json!("first")));
}
