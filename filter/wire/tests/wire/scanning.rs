//! What the one pass over a request finds, and what it refuses.

use crate::support::*;
use crate::test;

fn refusal(body: &str) -> String {
    let error = Request::scan(Operation::Chat, body.into()).err().unwrap_or_else(|| panic!("accepted: {body}"));
    assert_eq!(error.status, 400);
    error.message
}

const HI: &str = r#""messages":[{"role":"user","content":"hi"}]"#;

#[test]
fn malformed_requests_are_refused_with_the_cause() {
    let cases = [
        (" ".to_owned(), "is empty"),
        ("[]".to_owned(), "not a JSON object"),
        (format!("{{{HI},}}"), "not valid JSON"),
        (format!("{{{HI}}} x"), "not valid JSON"),
        (format!("{{{HI},\"a\":\"line\nbreak\"}}"), "not valid JSON"),
        (format!("{{{HI},\"a\":01}}"), "not valid JSON"),
        (r#"{"model":"m"}"#.to_owned(), "`messages`"),
        (r#"{"messages":[]}"#.to_owned(), "`messages`"),
        (format!(r#"{{{HI},"stream":"true"}}"#), "`stream`"),
        (format!(r#"{{{HI},"model":["a"]}}"#), "`model`"),
        (format!("{{{}{HI}}}", r#""a":1,"#.repeat(2000)), "1024 top-level fields"),
    ];
    for (body, cause) in cases {
        assert!(refusal(&body).contains(cause), "{body}");
    }
}

#[test]
fn nesting_is_allowed_to_a_depth_of_256() {
    let nested = |depth: usize| format!(r#"{{{HI},"a":{}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1));
    scan(Chat, nested(256));
    assert!(refusal(&nested(257)).contains("256"));
    assert!(refusal(&format!(r#"{{"messages":[{}"#, r#"{"content":["#.repeat(100_000))).contains("256"));
}

#[test]
fn no_spelling_of_a_key_gets_a_second_value_past_the_router() {
    for key in ["model", r"mod\u0065l", "Model", "MODEL", r"model\u0000x", "meſſages", r"tas\u212a_id", "Provider"] {
        refusal(&format!(r#"{{"model":"a",{HI},"{key}":"b"}}"#));
    }
    let request = scan(Chat, format!(r#"{{"\u0070rocess":"job","mod\u0065l":"a\u002fb",{HI}}}"#));
    assert_eq!((request.summary().process.as_deref(), request.summary().model.as_deref()), (Some("job"), Some("a/b")));
    assert_eq!(to(Chat).bytes(&request), format!(r#"{{"mod\u0065l":"target",{HI}}}"#));
}

#[test]
fn a_word_is_the_same_with_any_one_letter_escaped() {
    for word in ["image", "image_url", "input_image", "computer_screenshot"] {
        for (at, letter) in word.char_indices() {
            let escaped = format!("{}\\u{:04x}{}", &word[..at], u32::from(letter), &word[at + 1..]);
            let altered = format!("{}X{}", &word[..at], &word[at + 1..]);
            let is_image = |kind| scan(Chat, format!(r#"{{"messages":[{{"type":"{kind}"}}]}}"#)).summary().images;
            assert!(is_image(escaped) && !is_image(altered), "{word} at {at}");
        }
    }
}

#[test]
fn a_count_may_be_any_number_that_is_not_negative() {
    let limit = |number| scan(Chat, format!(r#"{{{HI},"max_tokens":{number}}}"#)).summary().max_output;
    let numbers = ["0", "4096", "4096.5", "4e3", "99999999999999999999999", "-1", "null", r#""7""#];
    assert_eq!(numbers.map(limit), [Some(0), Some(4096), Some(4096), Some(4000), Some(u64::MAX), None, None, None]);
}

#[test]
fn a_byte_order_mark_is_accepted_and_not_sent_on() {
    assert_eq!(to(Chat).bytes(&scan(Chat, format!("\u{FEFF}{{{HI}}}"))), format!(r#"{{"model":"target",{HI}}}"#));
}

#[test]
fn tools_are_found_wherever_a_wire_keeps_them() {
    assert!(!scan(Messages, hello(Messages, json!({"tools": []}))).summary().tools);
    assert!(scan(Messages, hello(Messages, json!({"tools": [{"name": "a"}]}))).summary().tools);
    let in_input = |tools| scan(Responses, json!({"input": [{"type": "additional_tools", "tools": tools}]}));
    assert!(in_input(json!([{"type": "function"}])).summary().tools && !in_input(json!([])).summary().tools);
}

#[test]
fn every_spelling_of_effort_is_read() {
    let budget = |tokens| json!({"thinking": {"type": "enabled", "budget_tokens": tokens}});
    let cases = [
        (Chat, json!({"reasoning_effort": "small"}), Some("small")),
        (Responses, json!({"reasoning": {"effort": "xhigh"}}), Some("xhigh")),
        (Messages, json!({"thinking": {"type": "adaptive"}, "output_config": {"effort": "max"}}), Some("max")),
        (Messages, json!({"thinking": {"type": "disabled"}}), Some("none")),
        (Messages, budget(2048), Some("low")),
        (Messages, budget(8192), Some("medium")),
        (Messages, budget(31999), Some("high")),
        (Messages, json!({"thinking": {"type": "adaptive"}}), None),
        (Chat, json!({}), None),
    ];
    for (wire, fields, effort) in cases {
        assert_eq!(scan(wire, hello(wire, fields)).summary().effort.as_deref(), effort);
    }
}

#[test]
fn media_are_seen_in_tool_results_and_not_counted_as_text() {
    let image = json!({"source": {"type": "base64", "data": "A".repeat(1 << 20)}, "type": "image"});
    let result = json!({"type": "tool_result", "tool_use_id": "a", "content": [image]});
    let request = scan(Messages, json!({"messages": [{"role": "user", "content": [result]}]}));
    assert!(request.summary().images);
    assert!((1500..1600).contains(&request.summary().input_tokens));
    assert!((1500..1600).contains(&request.estimate_tokens()));
}

#[test]
fn the_token_estimate_is_near_one_for_each_short_word() {
    let text = "the quick brown fox jumps over a lazy dog ".repeat(100);
    let request = scan(Messages, json!({"messages": [{"role": "user", "content": text}]}));
    assert!((850..1000).contains(&request.estimate_tokens()));
}

#[test]
fn errors_come_in_the_callers_format() {
    let body = |error: &ApiError, operation| serde_json::from_slice::<Value>(&error.body(operation)).unwrap();
    let error = ApiError::new(429, "budget_exceeded", "a \"quoted\"\nline");
    let (code, message) = ("budget_exceeded", "a \"quoted\"\nline");
    let openai = json!({"error": {"message": message, "type": "insufficient_quota", "param": null, "code": code}});
    assert_eq!(body(&error, Operation::Responses), openai);
    let anthropic = json!({"type": "error", "error": {"type": "rate_limit_error", "message": message, "code": code}});
    assert_eq!(body(&error, Operation::CountTokens), anthropic);
    assert_eq!(body(&error, Operation::Complete), json!({"error": message, "type": code}));
}

#[test]
fn what_a_request_can_grow_into_is_bounded_and_counted() {
    let calls = |count| format!(r#"{{"messages":[{{"tool_calls":[{}{{}}]}}]}}"#, "{},".repeat(count));
    assert!(refusal(&calls(250_000)).contains("250000 items"));
    scan(Chat, calls(249_000));
    let tokens = format!(r#"{{"input":[{}1]}}"#, "1,".repeat(300_000));
    assert!(Request::scan(Operation::Embeddings, tokens.into()).is_ok());

    let tiny = format!(r#"{{"messages":[{}{{}}]}}"#, r#"{"id":1},"#.repeat(1000));
    assert!(scan(Chat, &tiny).held() > 3 * tiny.len());
}
