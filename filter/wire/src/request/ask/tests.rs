use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::{Operation, Request};

fn scan(operation: Operation, body: Value) -> Request {
    Request::scan(operation, body.to_string().into_bytes()).unwrap()
}

fn asks(request: &Request) -> Vec<String> {
    request.asks().map(|ask| ask.excerpt(1000)).collect()
}

fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

#[test]
fn the_ask_is_found_among_reminders_and_never_in_a_tool_result() {
    let reminder = "<system-reminder>\nbe careful\n</system-reminder>\n";
    let result = json!({ "type": "tool_result", "content": [text("exit 1")], "is_error": true, "tool_use_id": "a" });
    let messages = json!([
        { "role": "user", "content": [text(reminder), text("fix the build"), text(reminder)] },
        { "role": "assistant", "content": [text("done")] },
        { "role": "user", "content": format!("{reminder}now the docs\n{reminder}") },
        { "role": "assistant", "content": [{ "type": "tool_use", "id": "a", "input": { "text": "no" } }] },
        { "role": "user", "content": [result, text(reminder)] },
    ]);
    let request = scan(Operation::Messages, json!({ "messages": messages }));
    assert_eq!(asks(&request), ["fix the build", "now the docs"]);
    let turn = request.turn();
    assert_eq!((turn.first, turn.steps, turn.result_failed), (false, 1, true));
    assert_eq!(turn.result.unwrap().excerpt(100), "exit 1");
}

#[test]
fn project_instructions_and_the_environment_are_not_turns() {
    let context =
        [text("# AGENTS.md instructions for /p\n\nrules"), text("<environment_context>x</environment_context>")];
    let mut input =
        vec![json!({ "role": "user", "content": context }), json!({ "role": "user", "content": [text("hi")] })];
    let request = scan(Operation::Responses, json!({ "input": input }));
    assert_eq!(asks(&request), ["hi"]);
    assert!(request.turn().first);

    input.push(json!({ "type": "function_call_output", "call_id": "c", "output": "ok" }));
    let request = scan(Operation::Responses, json!({ "input": input }));
    assert_eq!((request.turn().steps, request.turn().result.unwrap().excerpt(9).as_str()), (1, "ok"));
    assert_eq!(asks(&scan(Operation::Responses, json!({ "input": "plain" }))), ["plain"]);
}

#[test]
fn each_agents_title_request_is_told_from_other_structured_output() {
    let format = |field: &str| json!({ "type": "json_schema", "schema": { "properties": { field: {} } } });
    let said = |ask: &str| json!([{ "role": "user", "content": ask }]);
    for (operation, body, title) in [
        (Operation::Messages, json!({ "messages": said("x"), "output_config": { "format": format("title") } }), true),
        (Operation::Responses, json!({ "input": said("x"), "text": { "format": format("title") } }), true),
        (Operation::Chat, json!({ "messages": said("Generate a title for this conversation:\n") }), true),
        (Operation::Responses, json!({ "input": said("x"), "text": { "format": format("price") } }), false),
    ] {
        assert_eq!(scan(operation, body.clone()).turn().title, title, "{body}");
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_excerpt_is_a_head_and_a_tail_of_the_text(ask in "a([a-z]|é|語|😀|\n|\"|\\\\a|\u{1}){0,80}z", budget in 0..200usize) {
        let request = scan(Operation::Chat, json!({ "messages": [{ "role": "user", "content": ask }] }));
        let excerpt = request.asks().next().unwrap().excerpt(budget);
        let (head, tail) = excerpt.split_once("\n…\n").unwrap_or((&excerpt, ""));
        prop_assert!(ask.starts_with(head) && ask.ends_with(tail), "{excerpt:?}");
    }
}
