//! Tool calls in translated replies.

use crate::support::*;
use crate::test;

fn call(index: impl Into<Value>, id: &str, name: &str, arguments: &str) -> Value {
    json!({"tool_calls": [{"index": index.into(), "id": id, "function": {"name": name, "arguments": arguments}}]})
}

/// The name and arguments of each call in a Responses stream.
fn finished_calls(got: &Got) -> Vec<String> {
    let items = got.each("/response/output").pop().unwrap();
    items
        .as_array()
        .unwrap()
        .iter()
        .map(|item| format!("{} {}", item["name"].as_str().unwrap(), item["arguments"].as_str().unwrap()))
        .collect()
}

#[test]
fn arguments_come_exactly_once_whichever_event_carries_them() {
    const ARGUMENTS: &str = r#"{"a":1}"#;
    let item = |arguments| json!({"type": "function_call", "call_id": "call_first_01", "name": "read", "arguments": arguments});
    let added = json!({"type": "response.output_item.added", "output_index": 0, "item": item("")});
    let delta = json!({"type": "response.function_call_arguments.delta", "output_index": 0, "delta": ARGUMENTS});
    let done = json!({"type": "response.function_call_arguments.done", "output_index": 0, "arguments": ARGUMENTS});
    let closed = json!({"type": "response.output_item.done", "output_index": 0, "item": item(ARGUMENTS)});
    let completed = json!({"type": "response.completed", "response": {"output": [item(ARGUMENTS)]}});
    for events in
        [vec![&added, &delta, &done, &closed], vec![&added, &done], vec![&added, &closed], vec![&closed], vec![]]
    {
        let got = to(Responses).streams(Messages, sse(events.into_iter().chain([&completed]).cloned()));
        assert_eq!(
            (got.joined("/delta/partial_json"), got.joined("/content_block/name")),
            (ARGUMENTS.into(), "read".into())
        );
    }
    let in_one_chunk = to(Chat).streams(Messages, chat_stream([call(0, "call_first_01", "read", ARGUMENTS)], "stop"));
    assert_eq!(in_one_chunk.joined("/delta/partial_json"), ARGUMENTS);
    assert_eq!(in_one_chunk.joined("/delta/stop_reason"), "tool_use");
}

#[test]
fn each_tool_use_block_gets_its_own_call_index_from_zero() {
    let calls = to(Messages).streams(Chat, given(Messages).stream).each("/choices/0/delta/tool_calls/0");
    let opened: Vec<_> = calls.iter().filter(|call| call["id"].is_string()).map(|call| call["index"].clone()).collect();
    assert_eq!(opened, [0, 1]);
}

#[test]
fn a_call_without_arguments_gets_an_empty_object_in_replies_and_in_history() {
    let got = to(Messages).streams(Chat, given(Messages).stream);
    assert!(got.joined("/choices/0/delta/tool_calls/0/function/arguments").ends_with("\"}{}"));
    assert_eq!(to(Messages).gets(Chat, given(Chat).request)["messages"][1]["content"][2]["input"], json!({}));
    assert_eq!(to(Responses).gets(Chat, given(Chat).request)["input"][3]["arguments"], "{}");
}

#[test]
fn interleaved_calls_are_sorted_out() {
    let deltas = [
        call(0, "call_first_01", "a", "{\"x\""),
        call(1, "call_second_02", "b", "{\"y\""),
        call(0, "", "", ":1}"),
        call(1, "", "", ":2}"),
    ];
    let got = to(Chat).streams(Responses, chat_stream(deltas, "tool_calls"));
    assert_eq!(got.joined("/delta"), r#"{"x":1}{"y":2}"#);
    assert_eq!(finished_calls(&got), [r#"a {"x":1}"#, r#"b {"y":2}"#]);
}

#[test]
fn calls_are_told_apart_without_an_index_and_get_ids_when_they_have_none() {
    for (index, ids) in [(Value::Null, ["", ""]), (json!(0), ["call_0", "call_1"])] {
        let deltas = [call(index.clone(), ids[0], "a", "{}"), call(index, ids[1], "b", "{}")];
        let got = to(Chat).streams(Responses, chat_stream(deltas, "stop"));
        assert_eq!(finished_calls(&got), ["a {}", "b {}"]);
        let ids = got.each("/item/call_id");
        assert!(ids[0] != ids[2] && ids[0].as_str().unwrap().len() > 9, "{ids:?}");
    }
}

#[test]
fn long_tool_names_are_shortened_apart_in_history_too_and_restored() {
    let [first, second] = ["one", "two"].map(|end| format!("mcp__{}__{end}", "server".repeat(12)));
    let messages = json!([
        {"role": "user", "content": "a"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "toolu_1", "name": second, "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_1"}]},
    ]);
    let asked = json!({"messages": messages, "tools": [{"name": first}, {"name": second}], "stream": true});
    let sent = to(Chat).gets(Messages, &asked);
    let [a, b] = [0, 1].map(|at| sent["tools"][at]["function"]["name"].as_str().unwrap());
    assert!(a.len() == 64 && b.len() == 64 && a != b);
    assert_eq!(sent["messages"][1]["tool_calls"][0]["function"]["name"], b);
    let got = to(Chat).answers(Messages, &asked, chat_stream([call(0, "call_first_01", b, "{}")], "tool_calls"));
    assert_eq!(got.joined("/content_block/name"), second);
}

#[test]
fn a_flattened_name_never_takes_another_tools() {
    let inner = json!({"type": "namespace", "name": "a", "tools": [{"type": "function", "name": "b"}]});
    let sent =
        to(Messages).gets(Responses, hello(Responses, json!({"tools": [inner, {"type": "function", "name": "a__b"}]})));
    assert!(sent["tools"][0]["name"] != "a__b" && sent["tools"][1]["name"] == "a__b", "{sent}");
}

#[test]
fn a_freeform_call_comes_back_as_text_in_its_namespace() {
    let deltas = [call(0, "call_first_01", "shell__run", r#"{"input":"echo \"#), call(0, "", "", r#""hi\"\n"}"#)];
    let got = to(Chat).answers(Responses, given(Responses).request, chat_stream(deltas, "tool_calls"));
    let item = got.each("/item").pop().unwrap();
    let fields = ["type", "namespace", "name", "input"].map(|field| item[field].as_str().unwrap());
    assert_eq!(fields, ["custom_tool_call", "shell", "run", "echo \"hi\"\n"]);
    assert_eq!(got.joined("/delta"), "echo \"hi\"\n");
}

#[test]
fn a_clients_tool_search_works_as_a_function_and_loads_what_it_finds() {
    let mut asked =
        hello(Responses, json!({"stream": true, "tools": [{"type": "tool_search", "execution": "client"}]}));
    let stream = chat_stream([call(0, "call_first_01", "tool_search", "{\n\"query\":\"goals\"}")], "tool_calls");
    let item = to(Chat).answers(Responses, &asked, stream).each("/item").pop().unwrap();
    assert_eq!((&item["type"], &item["arguments"]), (&json!("tool_search_call"), &json!({"query": "goals"})));
    let found = json!({"type": "tool_search_output", "call_id": "call_first_01", "tools": [{"type": "function", "name": "set_goal"}]});
    asked["input"].as_array_mut().unwrap().extend([item, found]);
    let sent = to(Chat).gets(Responses, asked);
    assert_eq!(sent["tools"][1]["function"]["name"], "set_goal");
    assert_eq!(sent["messages"][2]["content"], "This tool can now be called: \"set_goal\"");
}

#[test]
fn white_space_before_a_call_makes_no_block_of_its_own() {
    let stream = chat_stream([json!({"content": "\n\n"}), call(0, "call_first_01", "read", "{}")], "tool_calls");
    let got = to(Chat).streams(Messages, stream);
    assert_eq!((got.each("/content_block/type"), got.each("/index")[0].clone()), (vec![json!("tool_use")], json!(0)));
}

#[test]
fn mistral_gets_call_ids_of_nine_letters_and_digits_that_still_match() {
    for caller in WIRES {
        let sent = to(Chat).of(Dialect::Mistral, "mistral-large").gets(caller, given(caller).request);
        let id = sent["messages"][2]["tool_calls"][0]["id"].as_str().unwrap();
        assert!(id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()), "{id}");
        assert_eq!((&sent["messages"][3]["tool_call_id"], &sent["stream_options"]), (&json!(id), &Value::Null));
    }
}

#[test]
fn arguments_with_an_escape_that_json_lacks_never_go_out_as_json() {
    for arguments in [r#"{"input":"\d+"}"#, r#"{"input":"\u12"}"#, r#"{"\x":1}"#] {
        let (mut message, kept) =
            (call(0, "call_first_01", "grep", arguments), json!({"invalid_arguments": arguments}));
        let reply = json!({"choices": [{"message": message, "finish_reason": "tool_calls"}]});
        let got = to(Chat).answers(Messages, hello(Messages, json!({})), &reply);
        assert_eq!(got.json()["content"][0]["input"], kept);

        let freeform = hello(Responses, json!({"tools": [{"type": "custom", "name": "grep"}]}));
        assert_eq!(to(Chat).answers(Responses, freeform, &reply).json()["output"][0]["input"], arguments);

        message["role"] = json!("assistant");
        let sent = to(Messages).gets(Chat, json!({"messages": [message]}));
        assert_eq!(sent["messages"][1]["content"][0]["input"], kept);
    }
}
