//! Signed reasoning returns to its issuer exactly as it was, and to no one else.

use crate::support::*;
use crate::test;

fn thinking(wire: Wire) -> Value {
    hello(
        wire,
        match wire {
            Chat => json!({"reasoning_effort": "low"}),
            Responses => json!({"reasoning": {"effort": "low"}, "store": false}),
            Messages => json!({"thinking": {"type": "enabled", "budget_tokens": 2048}}),
        },
    )
}

/// The request after the provider's plain `reply`, with a result for each call. A Chat caller echoes only what all do.
fn next_turn(caller: Wire, mut request: Value, issuer: &To, reply: &str) -> Value {
    let reply = issuer.answers(caller, &request, reply).json();
    let items = |list: &Value| list.as_array().unwrap().clone();
    let more: Vec<_> = match caller {
        Chat => {
            let mut message = reply["choices"][0]["message"].clone();
            let calls = message["tool_calls"].as_array_mut().unwrap();
            calls.iter_mut().for_each(|call| drop(call.as_object_mut().unwrap().remove("extra_content")));
            let results: Vec<_> =
                calls.iter().map(|call| json!({"role": "tool", "tool_call_id": call["id"], "content": "ok"})).collect();
            [message].into_iter().chain(results).collect()
        }
        Responses => {
            let calls = items(&reply["output"]).into_iter().filter(|item| item["call_id"].is_string());
            let results =
                calls.map(|call| json!({"type": "function_call_output", "call_id": call["call_id"], "output": "ok"}));
            items(&reply["output"]).into_iter().chain(results).collect()
        }
        Messages => {
            let calls = items(&reply["content"]).into_iter().filter(|block| block["type"] == "tool_use");
            let results: Value = calls.map(|call| json!({"type": "tool_result", "tool_use_id": call["id"]})).collect();
            vec![json!({"role": "assistant", "content": reply["content"]}), json!({"role": "user", "content": results})]
        }
    };
    request[list(caller)].as_array_mut().unwrap().extend(more);
    request
}

fn gemini() -> To {
    to(Chat).of(Dialect::Gemini, "gemini-3-pro")
}

fn gemini_reply() -> String {
    let signed = r#""extra_content": {"google": {"thought_signature": "GEMINI=="}}, "id": "call_first_01""#;
    given(Chat).reply.replace(r#""id": "call_first_01""#, signed)
}

#[test]
fn a_thinking_block_returns_to_its_issuer_through_any_caller() {
    for caller in WIRES {
        let sent = to(Messages).gets(caller, next_turn(caller, thinking(caller), &to(Messages), given(Messages).reply));
        let content = &sent["messages"][1]["content"];
        assert_eq!(content[0], json!({"type": "thinking", "thinking": "Read it.", "signature": "SIGNED=="}));
        assert_eq!((&content[2]["id"], &sent["thinking"]["type"]), (&json!("call_first_01"), &json!("enabled")));
        assert_eq!(sent["messages"][2]["content"][0]["tool_use_id"], "call_first_01");
    }
}

#[test]
fn encrypted_reasoning_returns_to_its_issuer_through_any_caller() {
    let original: Value = serde_json::from_str(given(Responses).reply).unwrap();
    for caller in WIRES {
        let sent =
            to(Responses).gets(caller, next_turn(caller, thinking(caller), &to(Responses), given(Responses).reply));
        assert_eq!(sent["input"][1], original["output"][0]);
    }
}

#[test]
fn stored_reasoning_that_has_only_an_id_returns_to_its_issuer_alone() {
    let reply = given(Responses).reply.replace(r#", "encrypted_content": "SEALED==""#, "");
    let issuer = to(Responses).elsewhere();
    let request = next_turn(Responses, hello(Responses, json!({})), &issuer, &reply);
    assert_eq!(
        issuer.gets(Responses, &request)["input"][1],
        serde_json::from_str::<Value>(&reply).unwrap()["output"][0]
    );
    assert!(!to(Responses).gets(Responses, &request).to_string().contains("rs_1"));
}

#[test]
fn a_gemini_signature_returns_on_the_same_call_through_any_caller() {
    for (caller, request) in WIRES.into_iter().flat_map(|wire| [(wire, thinking(wire)), (wire, hello(wire, json!({})))])
    {
        let sent = gemini().gets(caller, next_turn(caller, request, &gemini(), &gemini_reply()));
        let calls = &sent["messages"][1]["tool_calls"];
        assert_eq!(calls[0]["extra_content"]["google"]["thought_signature"], "GEMINI==", "{sent}");
        assert_eq!((&calls[0]["id"], &calls[1]["extra_content"]), (&json!("call_first_01"), &Value::Null));
        assert_eq!(sent["messages"][2]["tool_call_id"], "call_first_01");
    }
}

#[test]
fn no_other_account_sees_a_signature_or_a_tag() {
    let issuers = [
        (to(Messages), given(Messages).reply.into()),
        (to(Responses), given(Responses).reply.into()),
        (gemini(), gemini_reply()),
    ];
    for (caller, provider) in directions() {
        for (issuer, reply) in &issuers {
            let request = next_turn(caller, thinking(caller), issuer, reply);
            let other_account = To { takes_untagged: true, ..to(provider).elsewhere() };
            let other_wire = (provider != issuer.wire).then(|| to(provider));
            for target in [other_account].into_iter().chain(other_wire) {
                let sent = target.gets(caller, &request).to_string();
                assert!(!["SIGNED", "SEALED", "GEMINI", "tnsig"].iter().any(|secret| sent.contains(secret)), "{sent}");
                assert_eq!(sent.matches("call_first_01").count(), 2, "{sent}");
            }
        }
    }
}

#[test]
fn thinking_is_turned_off_for_a_tool_loop_that_another_account_began() {
    for caller in WIRES {
        let mut request = next_turn(caller, thinking(caller), &to(Messages), given(Messages).reply);
        assert_eq!(to(Messages).elsewhere().gets(caller, &request)["thinking"], Value::Null);
        let next_ask = [json!({"role": "assistant", "content": "Done."}), json!({"role": "user", "content": "More."})];
        request[list(caller)].as_array_mut().unwrap().extend(next_ask);
        assert_eq!(to(Messages).elsewhere().gets(caller, &request)["thinking"]["type"], "enabled");
    }
}

#[test]
fn reasoning_text_returns_to_deepseek_and_the_field_is_never_missing() {
    let deepseek = to(Chat).of(Dialect::DeepSeek, "deepseek-reasoner");
    for caller in WIRES {
        let request = next_turn(caller, thinking(caller), &deepseek, given(Chat).reply);
        assert_eq!(deepseek.gets(caller, &request)["messages"][1]["reasoning_content"], "Read it.");
        assert_eq!(
            to(Chat).of(Dialect::Groq, "qwen").gets(caller, &request)["messages"][1]["reasoning_content"],
            Value::Null
        );
        let unthinking =
            next_turn(caller, thinking(caller), &deepseek, &given(Chat).reply.replace("reasoning_content", "other"));
        assert_eq!(deepseek.gets(caller, unthinking)["messages"][1]["reasoning_content"], "");
    }
}

#[test]
fn gemini_is_told_when_a_call_is_not_its_own() {
    for caller in WIRES {
        let request = next_turn(caller, thinking(caller), &to(Messages), given(Messages).reply);
        let call = &gemini().elsewhere().gets(caller, request)["messages"][1]["tool_calls"][0];
        assert_eq!(call["extra_content"]["google"]["thought_signature"], "skip_thought_signature_validator");
    }
}

#[test]
fn untagged_reasoning_goes_only_to_the_first_choice_on_its_own_wire() {
    for (caller, provider) in directions().filter(|(caller, _)| *caller != Chat) {
        let request = scan(caller, given(caller).request);
        assert_eq!(to(provider).bytes(&request).contains("untagged"), caller == provider);
        assert!(!to(provider).elsewhere().bytes(&request).contains("untagged"));
    }
}

#[test]
fn items_lose_their_ids_with_the_reasoning_that_came_before_them() {
    let sent = to(Responses).elsewhere().gets(Responses, given(Responses).request).to_string();
    assert!(!sent.contains("fc_1") && !sent.contains("ctc_1") && sent.contains("msg_1"), "{sent}");
}

#[test]
fn a_history_that_another_account_compacted_is_not_sent_without_it() {
    let reply = json!({"id": "resp_1", "output": [{"type": "compaction", "encrypted_content": "SEALED"}]});
    let request = json!({"input": to(Responses).answers(Responses, thinking(Responses), reply).json()["output"]});
    assert_eq!(to(Responses).gets(Responses, &request)["input"][0]["encrypted_content"], "SEALED");
    assert!(matches!(to(Responses).elsewhere().prepare(&scan(Responses, request)), Err(Unfit::Untranslatable(_))));
}

#[test]
fn a_signature_that_comes_in_pieces_is_tagged_once() {
    let stream = given(Messages).stream;
    let piece = stream.split_inclusive("\n\n").find(|event| event.contains("signature_delta")).unwrap();
    let got = to(Messages).streams(Messages, stream.replace(piece, &piece.repeat(2)));
    assert_eq!(got.joined("/delta/signature"), "tnsig1s0000aaaa_SIGNED==SIGNED==");
}

#[test]
fn a_messages_caller_that_did_not_ask_for_thinking_gets_the_text_first() {
    let reply = to(Chat).answers(Messages, hello(Messages, json!({})), given(Chat).reply).json();
    assert_eq!(reply["content"][0]["type"], "text");
}

#[test]
fn openrouters_reasoning_details_return_to_their_issuer_alone() {
    let details = r#""reasoning_details": [{"type": "reasoning.encrypted", "data": "SEALED"}], "role""#;
    let issuer = to(Chat).of(Dialect::OpenRouter, "a/b").elsewhere();
    let request = next_turn(Chat, thinking(Chat), &issuer, &given(Chat).reply.replace(r#""role""#, details));
    assert_eq!(issuer.gets(Chat, &request)["messages"][1]["reasoning_details"][0]["data"], "SEALED");
    assert_eq!(to(Chat).gets(Chat, &request)["messages"][1]["reasoning_details"], Value::Null);
}
