use super::{Desk, ROUTING, patch, push, writer};
use crate::{Change, Edit, Error};

fn assert_needs_admin(desk: &Desk, edit: &Edit, key: &str) {
    match desk.refusal(&writer(), edit) {
        Error::AdminOnly(keys) => assert!(keys.iter().any(|it| it.starts_with(key)), "{keys:?} lacks {key}"),
        other => panic!("{key}: {other}"),
    }
}

#[test]
fn a_write_token_changes_policy() {
    let routing = "{routes: {bg-new: {provider: local}, bg-title: null}, providers: {acme: {timeout_ms: 5000}}}";
    let saved = Desk::new().editor.save(&writer(), &patch(routing, "{retry_on: [timeout], chains: null}")).unwrap();
    assert_eq!(saved.changes, ["providers.acme.timeout_ms", "routes.bg-title", "routes.bg-new", "chains", "retry_on"]);
}

#[test]
fn a_write_token_cannot_patch_where_a_key_goes_or_what_runs() {
    let desk = Desk::new();
    for field in [
        "base_url: 'https://other.test/v1'",
        "api_key_env: OTHER",
        "api_key_file: other, api_key_env: null",
        "api_key_command: 'true', api_key_env: null",
        "credentials: [{label: a, api_key_env: OTHER}], api_key_env: null",
        "headers: {x-org: other}",
        "headers: null",
        "proxy: 'http://other.test:1'",
        "ca_file: other.pem",
        "impl: openai",
        "auth_header: api-key",
        "wire: messages",
        "fg_transport: bridge",
        "networks: [public]",
    ] {
        let key = format!("providers.acme.{}", field.split(':').next().unwrap());
        assert_needs_admin(&desk, &patch(&format!("providers: {{acme: {{{field}}}}}"), ""), &key);
    }
    for (change, key) in [
        ("providers: {new: {impl: openai, models: {small: m}}}", "providers.new"),
        ("auth: external", "auth"),
        ("providers: {acme: {enabled: true}}", "providers.acme.enabled"),
        ("ladder: [{id: a, kind: cli, command: c, args: ['{task}']}]", "ladder.0.command"),
        ("cli_lane: {command: c, args: ['{spec}', '{task}']}", "cli_lane.command"),
        ("smart_routing: {judge: {enabled: true, model: acme/j}}", "smart_routing.judge.model"),
        ("classifier: {impl: service}", "classifier.impl"),
        ("mcp: {allowed_roots: [/]}", "mcp.allowed_roots"),
        ("smart_routing: {record_prompts: true}", "smart_routing.record_prompts"),
        ("keys: {}", "keys"),
        ("keys: {mine: {token_env: ACME_KEY}}", "keys.mine.token_env"),
        ("network: {mode: corporate}", "network.mode"),
        ("ledger: {retention_days: 1}", "ledger"),
        ("semantic_routing: null", "providers.local.networks"),
        ("semantic_routing: {targets: [{provider: local, require_network: public}]}", "providers.local.networks"),
    ] {
        assert_needs_admin(&desk, &patch(change, ""), key);
    }
}

#[test]
fn a_write_token_gets_no_further_by_a_push_an_anchor_or_a_rollback() {
    let desk = Desk::new();
    assert_needs_admin(&desk, &push(&ROUTING.replace("acme.test", "other.test")), "providers.acme.base_url");
    assert_needs_admin(&desk, &push(&ROUTING.replace("sk-anchored", "other")), "providers.acme.headers.x-auth");
    let merged = ROUTING.replace("  local:\n", "  local:\n    <<: { proxy: 'http://other.test:1' }\n");
    assert_needs_admin(&desk, &push(&merged), "providers.local.proxy");

    desk.save(&patch("providers: {acme: {base_url: 'https://moved.test/v1'}}", ""));
    assert_needs_admin(&desk, &Change::Rollback(None).into(), "providers.acme.base_url");
}

#[test]
fn a_write_token_cannot_adopt_a_refused_edit_that_lies_on_disk() {
    let desk = Desk::new();
    desk.editor.notice(&desk.files()).unwrap();
    let moved = ROUTING.replace("acme.test", "other.test");
    std::fs::write(desk.path("llm-routing.yaml"), format!("{moved}typo: 1\n")).unwrap();
    assert_needs_admin(&desk, &push(&moved), "providers.acme.base_url");
}
