//! Failure classes, and what the caller is told.

use turnout_wire::FailureClass::*;

use crate::support::*;
use crate::test;

fn fails(to: &To, caller: Wire, status: u16, body: impl ToString) -> Failure {
    let reply = to.reply(&scan(caller, hello(caller, json!({}))), status, "");
    feed(reply, body.to_string().as_bytes().chunks(16)).failure.unwrap()
}

fn error(code: impl Into<Value>, message: &str) -> Value {
    json!({"error": {"code": code.into(), "message": message}})
}

fn typed(kind: &str, message: &str) -> Value {
    json!({"type": "error", "error": {"type": kind, "message": message}})
}

#[test]
fn failures_are_classed_by_status_and_body_together() {
    let gemini = |code, status, message| json!([{"error": {"code": code, "status": status, "message": message}}]);
    let cases = [
        (429, error("rate_limit_exceeded", "Request too large for TPM"), QuotaExhausted),
        (400, typed("invalid_request_error", "Your credit balance is too low to use the API"), QuotaExhausted),
        (400, typed("invalid_request_error", "You have reached your specified API usage limits"), QuotaExhausted),
        (402, typed("billing_error", "Pay"), QuotaExhausted),
        (413, error("rate_limit_exceeded", "Request too large; reduce your message size"), QuotaExhausted),
        (400, error("blocked_api_access", "Blocked"), QuotaExhausted),
        (403, error(403, "Key limit exceeded"), QuotaExhausted),
        (429, gemini(429, "RESOURCE_EXHAUSTED", "Slow down"), QuotaExhausted),
        (529, typed("overloaded_error", "Overloaded"), ProviderUnavailable),
        (503, error("slow_down", "Busy"), ProviderUnavailable),
        (498, error("capacity_exceeded", "Full"), ProviderUnavailable),
        (404, typed("not_found_error", "model: gone"), ProviderUnavailable),
        (400, error("model_decommissioned", "Gone"), ProviderUnavailable),
        (400, error("model_not_supported", "No"), ProviderUnavailable),
        (400, error(400, "a/b is not a valid model ID"), ProviderUnavailable),
        (400, error("invalid_request_error", "Model Not Exist"), ProviderUnavailable),
        (400, error(Value::Null, "Please reduce the length of the messages or completion."), ContextExceeded),
        (413, typed("request_too_large", "Too many bytes"), ContextExceeded),
        (401, error("invalid_api_key", "Wrong key"), AuthFailed),
        (403, typed("permission_error", "Not yours"), AuthFailed),
        (400, gemini(400, "INVALID_ARGUMENT", "API key not valid."), AuthFailed),
        (400, error("cyber_policy", "Flagged"), Refusal),
        (400, error("invalid_request_error", "Content Exists Risk"), Refusal),
        (403, json!({"error": {"code": 403, "message": "Flagged", "metadata": {"reasons": ["a"]}}}), Refusal),
        (400, error("invalid_value", "temperature is too high"), BadRequest),
        (422, json!({"detail": [{"msg": "field required"}]}), BadRequest),
        (404, error(Value::Null, "Item with id 'rs_1' not found."), BadRequest),
        (408, error(408, "Timed out"), Timeout),
        (500, json!("boom"), Gateway5xx),
        (307, json!(""), Gateway5xx),
    ];
    for (status, body, class) in cases {
        assert_eq!(fails(&to(Chat), Chat, status, &body).class, class, "{status} {body}");
    }
    let copilot = to(Chat).of(Dialect::Copilot, "gpt-5");
    assert_eq!([503, 422].map(|status| fails(&copilot, Chat, status, "plain text").class), [QuotaExhausted, Refusal]);
}

#[test]
fn a_callers_words_quoted_in_an_error_do_not_blame_the_provider() {
    for message in ["Unknown parameter: 'credit balance is too low'.", "rate limit: Extra inputs are not permitted"] {
        assert_eq!(fails(&to(Chat), Chat, 400, error(Value::Null, message)).class, BadRequest);
    }
}

#[test]
fn a_failure_is_unchanged_on_its_wire_and_keeps_status_and_message_across_wires() {
    let body = typed("authentication_error", "Wrong \"key\"");
    assert_eq!(fails(&to(Messages), Messages, 401, &body).body, body.to_string().as_bytes());
    let across = fails(&to(Messages), Chat, 401, &body);
    let restated: Value = serde_json::from_slice(&across.body).unwrap();
    assert_eq!(
        (across.status, &restated["error"]["message"], &restated["type"]),
        (401, &json!("Wrong \"key\""), &Value::Null)
    );
    assert_eq!(fails(&to(Chat), Chat, 302, "").status, 502);
}

#[test]
fn context_overflow_is_restated_in_the_callers_dialect_with_its_sizes() {
    let llama = json!({"error": {"code": 500, "type": "exceed_context_size_error", "message": "No", "n_ctx": 8192, "n_prompt_tokens": 9000}});
    let overflows = [
        typed("invalid_request_error", "prompt is too long: 9000 tokens > 8192 maximum"),
        error(400, "The input token count (9000) exceeds the maximum number of tokens allowed (8192)."),
        error(400, "The maximum context length is 8192 tokens. However, you requested about 9000 tokens"),
        error("model_max_prompt_tokens_exceeded", "prompt token count of 9000 exceeds the limit of 8192"),
        json!({"object": "error", "code": 400, "message": "The maximum context length is 8,192 tokens; you requested 9,000"}),
        llama,
    ];
    for (caller, body) in WIRES.into_iter().flat_map(|caller| overflows.iter().map(move |body| (caller, body))) {
        let failure = fails(&to(Chat), caller, 400, body);
        assert_eq!(
            (failure.class, failure.status, failure.context_limit),
            (ContextExceeded, 400, Some(8192)),
            "{body}"
        );
        let error = &serde_json::from_slice::<Value>(&failure.body).unwrap()["error"];
        let wording = match caller {
            Messages => "prompt is too long: 9000 tokens > 8192 maximum",
            _ => "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.",
        };
        assert_eq!((&error["message"], &error["code"]), (&json!(wording), &json!("context_length_exceeded")));
    }
}

#[test]
fn a_200_that_holds_no_answer_is_a_failure() {
    for (caller, provider) in directions() {
        for answer in ["", " \n", "<html>", "{\"choices\":", "{}", "[]", "data: [DONE]\n\n"] {
            for stream in [false, true] {
                let got = to(provider).answers(caller, hello(caller, json!({"stream": stream})), answer);
                assert_eq!((got.class(), got.usage), (Some(Gateway5xx), None), "{answer:?}");
            }
        }
        let got = to(provider).answers(caller, hello(caller, json!({})), format!("\n\n{}", error(429, "Slow down")));
        assert_eq!(got.failure.map(|failure| (failure.class, failure.status)), Some((QuotaExhausted, 429)));
    }
}

#[test]
fn a_refusal_reaches_the_caller_and_is_recorded_as_one() {
    let filtered = json!({"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]});
    let got = to(Chat).answers(Messages, hello(Messages, json!({})), filtered);
    assert_eq!((&got.json()["stop_reason"], got.outcome), (&json!("refusal"), Some(Err(Refusal))));
}

#[test]
fn replies_past_the_limits_are_refused_without_waiting_for_their_end() {
    let megabyte = vec![b'a'; 1 << 20];
    for (stream, start, limit) in [(true, "data: \"", 16), (false, "{\"a\":\"", 64)] {
        let mut reply = to(Chat).reply(&scan(Chat, hello(Chat, json!({"stream": stream}))), 200, "");
        assert_eq!(reply.feed(start.as_bytes(), false), Step::Hold);
        (1..limit).for_each(|_| assert_eq!(reply.feed(&megabyte, false), Step::Hold));
        let Step::Failed(failure) = reply.feed(&megabyte, false) else { panic!("held past the limit") };
        assert!(failure.message.contains(&format!("{limit} MiB")) && reply.held() == 0);
    }
}
