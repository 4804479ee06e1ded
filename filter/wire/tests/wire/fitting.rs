//! Requests on their own wire: what is spliced, and that nothing else changes.

use crate::support::*;
use crate::test;

fn headers(to: &To, caller: Wire, given: &[(&str, &str)]) -> Value {
    let prepared = to.prepare(&scan(caller, hello(caller, json!({})))).unwrap();
    prepared.headers(given).into_iter().map(|(name, value)| (name, json!(value))).collect()
}

#[test]
fn unknown_items_and_fields_stay_byte_for_byte() {
    let rest = r#" "input" : [ {"type":"additional_tools","tools":[{"type":"x","n":1.50}]}, {"type":"new","role":"r\u006fbot"} ], "z":1e3 }"#;
    let sent = to(Responses).bytes(&scan(Responses, format!(r#"{{"agent":"a", "model":"m",{rest}"#)));
    assert_eq!(sent, format!(r#"{{ "model":"target",{rest}"#));
}

#[test]
fn every_attempt_is_built_from_the_original_without_copying_the_conversation() {
    let request =
        scan(Chat, format!(r#"{{"model":"m","messages":[{{"role":"user","content":"{}"}}]}}"#, "x".repeat(1 << 20)));
    let first = to(Chat).bytes(&request);
    to(Messages).bytes(&request);
    assert_eq!(to(Chat).bytes(&request), first);
    let body = to(Chat).prepare(&request).unwrap().body;
    assert_eq!(body.pieces(&request).map(<[u8]>::len).collect::<Vec<_>>(), [17, first.len() - 17]);
}

#[test]
fn the_output_limit_is_clamped_and_named_as_the_provider_needs() {
    let asked = |field: &str| hello(Chat, json!({field: 200_000}));
    let openai = to(Chat).of(Dialect::OpenAi, "gpt-4o-mini").gets(Chat, asked("max_tokens"));
    assert_eq!((&openai["max_tokens"], &openai["max_completion_tokens"]), (&Value::Null, &json!(16384)));
    let mistral = to(Chat).of(Dialect::Mistral, "mistral-large").gets(Chat, asked("max_completion_tokens"));
    assert_eq!((&mistral["max_tokens"], &mistral["max_completion_tokens"]), (&json!(200_000), &Value::Null));
    let traits = ModelTraits { max_output: Some(512), drop_params: vec!["seed".into()], ..ModelTraits::default() };
    let stated = To { traits, ..to(Chat) }.gets(Chat, hello(Chat, json!({"max_tokens": 9000, "seed": 1})));
    assert_eq!(stated, hello(Chat, json!({"model": "target", "max_tokens": 512})));
}

#[test]
fn effort_and_sampling_follow_the_model() {
    let sent = |model, effort: &str| {
        let asked = hello(Chat, json!({"reasoning_effort": effort, "temperature": 0.2}));
        let sent = to(Chat).of(Dialect::OpenAi, model).gets(Chat, asked);
        (sent["reasoning_effort"].clone(), sent["temperature"].clone())
    };
    assert_eq!(sent("gpt-4.1", "high"), (Value::Null, json!(0.2)));
    assert_eq!(sent("o3-mini", "xhigh"), (json!("high"), Value::Null));
    assert_eq!(sent("gpt-5", "none"), (json!("minimal"), Value::Null));
    assert_eq!(sent("gpt-5.1", "none"), (json!("none"), json!(0.2)));
    assert_eq!(sent("gpt-5.1", "off").0, "none");
    assert_eq!(sent("unheard-of", "small"), (json!("low"), json!(0.2)));
    let plain = to(Responses).of(Dialect::OpenAi, "gpt-4.1").gets(Responses, given(Responses).request);
    assert_eq!((&plain["reasoning"], &plain["include"]), (&Value::Null, &json!([])));
}

#[test]
fn the_developer_role_stays_only_for_openai() {
    let role = |to: To| to.gets(Chat, given(Chat).request)["messages"][0]["role"].clone();
    assert_eq!((role(to(Chat)), role(to(Chat).of(Dialect::OpenAi, "gpt-5"))), (json!("system"), json!("developer")));
}

#[test]
fn a_request_for_a_new_claude_is_fitted_to_an_older_one() {
    let asked = given(Messages).request.replace("32000", "128000");
    let sent = to(Messages).of(Dialect::Anthropic, "claude-haiku-4-5").gets(Messages, asked);
    assert_eq!((&sent["max_tokens"], &sent["output_config"]), (&json!(64000), &Value::Null));
    assert_eq!(sent["thinking"], json!({"type": "enabled", "budget_tokens": 8192}));
    assert_eq!(sent["messages"][1], json!({"role": "user", "content": "The shell is bash."}));

    let sent = to(Messages).of(Dialect::Anthropic, "claude-3-5-haiku-latest").gets(Messages, given(Messages).request);
    assert_eq!((&sent["thinking"], &sent["context_management"]["edits"]), (&Value::Null, &json!([])));
}

#[test]
fn a_thinking_budget_becomes_an_effort_on_a_model_that_has_no_budgets() {
    let asked = hello(Messages, json!({"thinking": {"type": "enabled", "budget_tokens": 2048}, "temperature": 1}));
    let sent = to(Messages).of(Dialect::Anthropic, "claude-opus-4-7").gets(Messages, asked);
    let fitted =
        json!({"model": "claude-opus-4-7", "thinking": {"type": "adaptive"}, "output_config": {"effort": "low"}});
    assert_eq!(sent, hello(Messages, fitted));
}

#[test]
fn the_billing_line_and_the_users_identity_go_to_anthropic_alone() {
    let asked = given(Messages).request.replace(r#""stream""#, r#""safeguards": {"cwd": "/private"}, "stream""#);
    for private in ["billing-header", "device-1", "/private"] {
        assert!(to(Messages).of(Dialect::Anthropic, "claude-opus-5").bytes(&scan(Messages, &asked)).contains(private));
        assert!(WIRES.iter().all(|&wire| !to(wire).bytes(&scan(Messages, &asked)).contains(private)), "{private}");
    }
}

#[test]
fn a_passthrough_changes_nothing_but_the_routers_fields() {
    let passthrough = To { passthrough: true, ..to(Messages).of(Dialect::Anthropic, "claude-3-haiku") };
    let asked = given(Messages).request;
    assert_eq!(passthrough.bytes(&scan(Messages, asked.replacen('{', r#"{"project":"p","#, 1))), asked);
    assert_eq!(passthrough.answers(Messages, asked, given(Messages).stream).body, given(Messages).stream);
}

#[test]
fn beta_flags_go_and_stay_with_their_fields() {
    let given = [
        ("anthropic-beta", "oauth-2025-04-20, effort-1,dangerous-tool-use-2,odd-3"),
        ("anthropic-version", "2026-10-21"),
    ];
    let anthropic = headers(&to(Messages).of(Dialect::Anthropic, "claude-opus-5"), Messages, &given);
    assert_eq!(anthropic["anthropic-beta"], "effort-1,dangerous-tool-use-2,odd-3");
    assert_eq!(anthropic["anthropic-version"], "2026-10-21");
    let traits = ModelTraits { drop_params: vec!["odd-3".into()], ..ModelTraits::default() };
    assert_eq!(headers(&To { traits, ..to(Messages) }, Messages, &given)["anthropic-beta"], "effort-1");
    assert_eq!(
        headers(&to(Chat), Messages, &given),
        json!({"accept": "application/json", "content-type": "application/json"})
    );
    assert_eq!(headers(&to(Messages), Chat, &given)["anthropic-version"], "2023-06-01");
}

#[test]
fn the_callers_credentials_are_never_among_the_headers() {
    let private = ["authorization", "x-api-key", "x-turnout-key", "cookie", "x-agent", "x-envoy-a", ":path", "x-hop"];
    let given: Vec<_> =
        private.map(|name| (name, "secret")).into_iter().chain([("connection", "X-Hop"), ("x-own", "1")]).collect();
    for (caller, provider) in directions() {
        assert!(!headers(&to(provider), caller, &given).to_string().contains("secret"));
    }
    let passed = headers(&To { passthrough: true, ..to(Messages) }, Messages, &given);
    assert!(!passed.to_string().contains("secret") && passed["x-own"] == "1", "{passed}");
}

#[test]
fn openrouter_is_not_asked_for_models_that_the_router_did_not_choose() {
    let sent =
        to(Chat).of(Dialect::OpenRouter, "a/b").gets(Chat, hello(Chat, json!({"models": ["c/d"], "provider": {}})));
    assert_eq!(sent, hello(Chat, json!({"model": "a/b"})));
}

#[test]
fn token_counting_goes_to_its_own_path_and_is_not_billed() {
    let request = Request::scan(
        Operation::CountTokens,
        json!({"messages": [{"role": "user", "content": "a"}]}).to_string().into(),
    );
    let request = request.unwrap();
    assert_eq!(to(Messages).prepare(&request).unwrap().path, "/messages/count_tokens");
    let got = feed(to(Messages).reply(&request, 200, ""), [br#"{"input_tokens":9}"#.as_slice()]);
    assert_eq!((got.body.as_str(), got.usage), (r#"{"input_tokens":9}"#, None));
    assert!(matches!(to(Chat).prepare(&request), Err(Unfit::Untranslatable(_))));
}

#[test]
fn a_stored_responses_id_is_sealed_on_the_way_out_and_replaced_on_the_way_in() {
    let own = To { previous_response_id: Some("resp_0"), ..to(Responses) };
    let asked = hello(Responses, json!({"previous_response_id": "sealed-resp_0"}));
    assert_eq!(own.gets(Responses, &asked)["previous_response_id"], "resp_0");
    let reply =
        own.answers(Responses, &asked, json!({"id": "resp_1", "previous_response_id": "resp_0", "output": []})).json();
    assert_eq!((&reply["id"], &reply["previous_response_id"]), (&json!("sealed-resp_1"), &json!("sealed-resp_0")));
    assert_eq!(own.streams(Responses, given(Responses).stream).each("/response/id"), ["sealed-resp_1"; 2]);
    let unstored = own.answers(Responses, hello(Responses, json!({"store": false})), given(Responses).reply);
    assert_eq!(unstored.json()["id"], "resp_1");
}
