//! Requests across wires: what is adapted, and what is refused.

use crate::support::*;
use crate::test;

fn unfit(caller: Wire, provider: Wire, more: Value) -> Unfit {
    to(provider)
        .prepare(&scan(caller, hello(caller, more.clone())))
        .err()
        .unwrap_or_else(|| panic!("translated: {more}"))
}

fn saying(part: Value) -> Value {
    json!([{"role": "user", "content": [part]}])
}

#[test]
fn what_would_change_the_answer_skips_the_candidate_with_a_reason() {
    let own_tool = json!({"type": "function", "name": "read"});
    let cases = [
        (Responses, Chat, json!({"previous_response_id": "resp_1"}), "previous_response_id"),
        (Responses, Chat, json!({"background": true}), "a background response"),
        (Responses, Chat, json!({"input": [{"type": "item_reference", "id": "a"}]}), "a reference to a stored item"),
        (Responses, Chat, json!({"input": [{"type": "compaction"}]}), "an input item of type compaction"),
        (Responses, Messages, json!({"tools": [{"type": "web_search"}]}), "the hosted tool web_search"),
        (Responses, Messages, json!({"tools": [own_tool, {"type": "file_search"}]}), "the hosted tool file_search"),
        (
            Responses,
            Chat,
            json!({"tools": [own_tool], "tool_choice": {"type": "web_search"}}),
            "a tool_choice of web_search",
        ),
        (
            Messages,
            Chat,
            json!({"tools": [{"type": "web_search_20250305", "name": "s"}]}),
            "the hosted tool web_search_20250305",
        ),
        (Messages, Chat, json!({"mcp_servers": [{}]}), "the field mcp_servers"),
        (Messages, Chat, json!({"stop_sequences": ["a", "b", "c", "d", "e"]}), "more than 4 stop sequences"),
        (Messages, Chat, json!({"messages": [{"role": "assistant", "content": "{"}]}), "a prefilled answer"),
        (
            Messages,
            Chat,
            json!({"messages": saying(json!({"type": "image", "source": {"type": "file"}}))}),
            "an uploaded file",
        ),
        (Chat, Responses, json!({"stop": "END"}), "stop sequences"),
        (Chat, Messages, json!({"n": 2}), "the field n"),
        (Chat, Messages, json!({"logprobs": true}), "the field logprobs"),
        (Chat, Messages, json!({"web_search_options": {}}), "the field web_search_options"),
        (Chat, Messages, json!({"messages": saying(json!({"type": "input_audio"}))}), "content of type input_audio"),
    ];
    for (caller, provider, more, reason) in cases {
        assert_eq!(unfit(caller, provider, more), Unfit::Untranslatable(reason.into()));
    }
}

#[test]
fn what_is_optional_is_left_out_and_named() {
    let left_out = |caller, body: String| to(Messages).prepare(&scan(caller, body)).unwrap().left_out;
    assert_eq!(left_out(Responses, given(Responses).request.into()), ["web_search"]);
    assert_eq!(left_out(Responses, hello(Responses, json!({"text": {"verbosity": "low"}})).to_string()), ["verbosity"]);
    let tuned =
        hello(Chat, json!({"seed": 7, "n": 1, "presence_penalty": 0, "temperature": 0.5, "reasoning_effort": "low"}));
    assert_eq!(left_out(Chat, tuned.to_string()), ["temperature", "seed"]);
}

#[test]
fn a_malformed_conversation_is_the_callers_error() {
    for messages in [json!([7]), json!([{"role": "user", "content": 7}]), json!([{"role": "tool", "content": "a"}])] {
        assert!(
            matches!(unfit(Chat, Messages, json!({"messages": messages})), Unfit::Invalid(error) if error.status == 400)
        );
    }
}

#[test]
fn a_later_turn_begins_with_the_bytes_of_the_earlier_one() {
    for (caller, provider) in directions().filter(|(caller, provider)| caller != provider) {
        let earlier: Value = serde_json::from_str(given(caller).request).unwrap();
        let mut later = earlier.clone();
        let more = [json!({"role": "assistant", "content": "Fine."}), json!({"role": "user", "content": "More."})];
        later[list(caller)].as_array_mut().unwrap().extend(more);
        let [earlier, later] = [earlier, later].map(|body| {
            to(provider).bytes(&scan(caller, body)).replace(r#","cache_control":{"type":"ephemeral"}"#, "")
        });
        let shared = earlier.bytes().zip(later.bytes()).take_while(|(a, b)| a == b).count();
        assert!(earlier[shared..].starts_with("],\""), "{earlier}\n{later}");
    }
}

#[test]
fn a_message_reads_the_same_with_or_without_its_cache_marker() {
    let marked =
        json!({"messages": saying(json!({"type": "text", "text": "Hello", "cache_control": {"type": "ephemeral"}}))});
    for provider in [Chat, Responses] {
        assert_eq!(
            to(provider).gets(Messages, hello(Messages, marked.clone())),
            to(provider).gets(Messages, hello(Messages, json!({})))
        );
    }
}

#[test]
fn cache_markers_are_kept_on_every_kind_of_block_and_none_is_added_beside_them() {
    let marker = json!({"type": "ephemeral", "ttl": "1h"});
    let call = json!({"id": "call_1", "function": {"name": "read", "arguments": "{}"}, "cache_control": marker});
    let messages = json!([
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "https://a.example"}, "cache_control": marker}]},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_1", "content": "a", "cache_control": marker},
        {"role": "user", "content": "b"},
    ]);
    let sent = to(Messages).gets(Chat, json!({"messages": messages}));
    assert!((0..3).all(|at| sent["messages"][at]["content"][0]["cache_control"] == marker), "{sent}");
    assert_eq!(sent.to_string().matches("cache_control").count(), 3);

    let sent = to(Chat).of(Dialect::OpenRouter, "anthropic/claude-opus-5").gets(Messages, sent);
    assert_eq!(sent["messages"][2]["content"][0], json!({"type": "text", "text": "a", "cache_control": marker}));
}

#[test]
fn a_messages_provider_gets_a_conversation_that_it_accepts() {
    let call = json!({"role": "assistant", "content": " ", "tool_calls": [{"id": "fn.read:0", "function": {"name": "read", "arguments": "{oops"}}]});
    let result = json!({"role": "tool", "tool_call_id": "fn.read:0", "content": ""});
    let messages = json!([call, {"role": "system", "content": "Hurry."}, result, call, result, {"role": "assistant", "content": "Done."}]);
    let sent = to(Messages).gets(Chat, json!({"messages": messages, "temperature": 1.7}));
    let turns = sent["messages"].as_array().unwrap();
    let roles: Vec<_> = turns.iter().map(|turn| turn["role"].as_str().unwrap()).collect();
    assert_eq!(roles, ["user", "assistant", "user", "assistant", "user", "assistant", "user"]);
    let id = |at: usize, field| turns[at]["content"][0][field].as_str().unwrap();
    assert!(id(1, "id") == id(2, "tool_use_id") && id(3, "id") == id(4, "tool_use_id") && id(1, "id") != id(3, "id"));
    assert!(!id(1, "id").contains(['.', ':']));
    assert_eq!(turns[1]["content"][0]["input"], json!({"invalid_arguments": "{oops"}));
    assert_eq!((&sent["temperature"], &sent["max_tokens"]), (&json!(1), &json!(8192)));
}

#[test]
fn tool_choice_is_kept_and_a_forced_call_turns_thinking_off() {
    let tools = json!([{"type": "function", "function": {"name": "read"}}]);
    let forced = json!({"type": "function", "function": {"name": "read"}});
    let asked = hello(Chat, json!({"tools": tools, "tool_choice": forced, "reasoning_effort": "high"}));
    let messages = to(Messages).gets(Chat, &asked);
    assert_eq!(
        (&messages["tool_choice"], &messages["thinking"]),
        (&json!({"type": "tool", "name": "read"}), &Value::Null)
    );
    let responses = to(Responses).gets(Messages, messages);
    assert_eq!(responses["tool_choice"], json!({"type": "function", "name": "read"}));
    assert_eq!(to(Chat).gets(Responses, responses)["tool_choice"], forced);
}

#[test]
fn a_schema_is_strict_only_where_openai_would_accept_that() {
    let strict = |required: Value| {
        let schema =
            json!({"type": "object", "properties": {"a": {}}, "required": required, "additionalProperties": false});
        let asked = hello(Messages, json!({"output_config": {"format": {"type": "json_schema", "schema": schema}}}));
        to(Chat).gets(Messages, asked)["response_format"]["json_schema"]["strict"].clone()
    };
    assert_eq!((strict(json!(["a"])), strict(json!([]))), (json!(true), json!(false)));
}

#[test]
fn effort_becomes_the_form_of_thinking_that_the_model_has() {
    let sent =
        |model| to(Messages).of(Dialect::Anthropic, model).gets(Chat, hello(Chat, json!({"reasoning_effort": "high"})));
    assert_eq!(sent("claude-sonnet-4-5")["thinking"], json!({"type": "enabled", "budget_tokens": 16384}));
    let newer = sent("claude-opus-5-6");
    assert_eq!((&newer["thinking"]["type"], &newer["output_config"]["effort"]), (&json!("adaptive"), &json!("high")));
    assert_eq!(sent("claude-3-5-sonnet-20241022")["thinking"], Value::Null);
    let most = hello(Messages, json!({"output_config": {"effort": "max"}}));
    assert_eq!(to(Chat).gets(Messages, &most)["reasoning_effort"], "high");
    assert_eq!(to(Responses).of(Dialect::OpenAi, "gpt-5.5").gets(Messages, &most)["reasoning"]["effort"], "xhigh");
}

#[test]
fn changes_of_tools_in_mid_conversation_take_effect() {
    let change = |kind: &str, name: &str| json!({"type": kind, "tool": {"type": "tool_reference", "name": name}});
    let messages = json!([
        {"role": "user", "content": "a"},
        {"role": "system", "content": [change("tool_addition", "late"), change("tool_removal", "early")]},
        {"role": "system", "content": "Only for now.", "clear_at": "next_user_message"},
        {"role": "assistant", "content": "b"},
        {"role": "user", "content": "c"},
    ]);
    let sent = to(Responses).gets(
        Messages,
        json!({"messages": messages, "tools": [{"name": "early"}, {"name": "late", "defer_loading": true}]}),
    );
    assert_eq!((sent["tools"].as_array().unwrap().len(), &sent["tools"][0]["name"]), (1, &json!("late")));
    assert_eq!(sent["input"].as_array().unwrap().len(), 3);
}

#[test]
fn every_deferred_tool_is_sent_when_the_provider_was_to_search_for_them() {
    let tools =
        json!([{"name": "late", "defer_loading": true}, {"type": "tool_search_tool_bm25_20251119", "name": "search"}]);
    let sent = to(Responses).gets(Messages, hello(Messages, json!({"tools": tools})));
    assert_eq!((sent["tools"].as_array().unwrap().len(), &sent["tools"][0]["name"]), (1, &json!("late")));
}

#[test]
fn documents_take_the_form_that_the_providers_wire_has() {
    let file = |data: &str| json!({"input": saying(json!({"type": "input_file", "filename": "a", "file_data": data}))});
    let sent = to(Messages).gets(Responses, file("data:text/csv;base64,YSwiYiI="));
    let source = json!({"type": "text", "media_type": "text/plain", "data": "a,\"b\""});
    assert_eq!(sent["messages"][0]["content"][0]["source"], source);
    std::assert_matches!(
        unfit(Responses, Messages, file("data:application/zip;base64,AAAA")),
        Unfit::Untranslatable(_)
    );

    let linked =
        json!({"messages": saying(json!({"type": "document", "source": {"type": "url", "url": "https://a.example"}}))});
    assert_eq!(to(Responses).gets(Messages, &linked)["input"][0]["content"][0]["file_url"], "https://a.example");
    assert_eq!(unfit(Messages, Chat, linked), Unfit::Untranslatable("a document given by URL".into()));
}

#[test]
fn a_request_for_any_json_object_is_put_in_words_for_messages() {
    let asked = hello(Chat, json!({"response_format": {"type": "json_object"}}));
    assert!(to(Messages).gets(Chat, &asked)["system"][0]["text"].as_str().unwrap().contains("JSON object"));
    assert_eq!(to(Responses).gets(Chat, &asked)["text"], json!({"format": {"type": "json_object"}}));
}
