use crate::*;

fn relay_lanes(host: &str) -> [Lane; 2] {
    let ladder = view(json!({ "host": host })).ladder;
    [ladder[3].clone(), ladder[4].clone()]
}

#[test]
fn a_host_is_routed_only_in_a_claude_session_that_points_at_the_router() {
    let router = "https://llm.acme.example".parse().unwrap();
    for (session, base, host) in [
        (Some("1"), Some("http://127.0.0.1:12435"), Host::Routed),
        (Some("1"), Some("http://[::1]:12435"), Host::Routed),
        (Some("1"), Some("https://llm.acme.example/v1/claude"), Host::Routed),
        (Some("1"), Some("https://api.anthropic.com"), Host::Bypassed),
        (Some("1"), Some("http://localhost.acme.example"), Host::Bypassed),
        (Some("1"), None, Host::Bypassed),
        (None, Some("http://127.0.0.1:12435"), Host::Unknown),
    ] {
        let variable = |name: &str| if name == "CLAUDECODE" { session } else { base }.map(str::to_owned);
        assert_eq!(Host::classify(variable, &router), host, "{session:?} {base:?}");
    }
}

#[test]
fn a_routed_host_gets_relay_rungs_as_targets_with_a_hint_while_offload_is_off() {
    let [pool, primary] = relay_lanes("routed");
    assert_eq!((pool.invoke, pool.requires_directive, primary.requires_directive), (None, Some(true), None));
    let survey = view(json!({})).survey(Platform::Posix);
    assert!(survey.contains("target: pool/medium") && survey.contains("`@relay: pool/medium`"), "{survey}");
    let offloaded = view(json!({ "client": "codex" }));
    assert!(offloaded.offload && !offloaded.survey(Platform::Posix).contains("@relay"));
}

#[test]
fn a_bypassed_host_gets_commands_and_no_hint_and_keeps_the_passthrough() {
    let [pool, primary] = relay_lanes("bypassed");
    assert!(pool.transposed && !primary.transposed && primary.invoke.is_none());
    let survey = view(json!({ "host": "bypassed", "task": "say hi" })).survey(Platform::Posix);
    assert!(survey.contains("run: env -u CLAUDECODE WINDOW=1048576 claude -p 'say hi' --model pool/medium </dev/null"));
    assert!(survey.contains("target: max/opus") && !survey.contains("@relay"), "{survey}");
}

#[test]
fn a_host_with_no_harness_gets_every_relay_rung_as_a_command() {
    assert!(relay_lanes("unknown").iter().all(|lane| lane.transposed && lane.invoke.is_some()));
}

#[test]
fn without_cli_lane_an_unreachable_rung_is_marked_and_skipped() {
    let dispatch = Dispatch { cli_lane: None, ..dispatch() };
    let view = look(&dispatch, &Cooldowns::default(), json!({ "host": "bypassed", "after": "sonnet" }));
    assert_eq!(view.order, ["primary"]);
    assert!(view.survey(Platform::Posix).contains("4. pool [unreachable]\n   reason: no subagent here reaches"));
    let answering = look(&dispatch, &Cooldowns::default(), json!({ "host": "unknown", "mode": "answer" }));
    assert_eq!(answering.ladder[3].state, LaneState::Ready);
}

#[test]
fn a_known_window_is_shown_with_its_source_and_its_gaps() {
    let line = "context: 1,048,576 tokens (published by the serving provider; pool members unmeasured: 2)";
    assert!(view(json!({ "host": "bypassed" })).survey(Platform::Posix).contains(line));
}

#[test]
fn an_unknown_window_is_omitted_and_never_guessed() {
    let mut dispatch = dispatch();
    let extra = ["--window", CONTEXT_WINDOW, "--limit={contextWindow}", "--last"];
    dispatch.cli_lane.as_mut().unwrap().args.extend(extra.map(String::from));
    let survey = look(&dispatch, &Cooldowns::default(), json!({ "host": "bypassed", "tier": "low" }));
    let survey = survey.survey(Platform::Posix);
    assert!(
        survey.contains("run: env -u CLAUDECODE claude -p '{task}' --model pool/low --last </dev/null"),
        "{survey}"
    );
    assert!(survey.contains("context: not published anywhere"));
}
