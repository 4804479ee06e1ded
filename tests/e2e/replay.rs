//! Real calls are recorded, and then replayed through drafts.

use std::fs;

use serde_json::{Value, json};
use turnout_tests::*;

use crate::editing::token;
use crate::fallback::routing_with;

/// The exit status and the report.
async fn replay(router: &Router, routing: &str, fallback: &str, args: &[&str]) -> (i32, Value) {
    let draft = router.config_dir().with_file_name("draft");
    fs::create_dir_all(&draft).unwrap();
    fs::write(draft.join("llm-routing.yaml"), routing).unwrap();
    fs::write(draft.join("llm-fallback.yaml"), fallback).unwrap();
    let output = router.cli(&[&["replay", "--config", "draft", "--json"], args].concat()).await;
    (output.code.unwrap(), serde_json::from_str(&output.stdout).unwrap_or_else(|_| output.stderr.into()))
}

/// Waits until the ledger has them all, and asserts that the live configuration repeats every decision.
async fn assert_repeats(router: &Router, calls: u64) {
    let live = async || router.cli(&["replay", "--config", "config", "--json", "--max-moved", "0"]).await.ok().json();
    eventually("the calls to be recorded", async || live().await["calls"] == calls).await;
    let report = live().await;
    assert_eq!([&report["unchanged"], &report["unrepeated"]], [calls, 0], "{report}");
    assert_eq!(report["cost"]["changeUsd"], 0.0);
}

fn changes(report: &Value) -> Vec<String> {
    let words = |it: &Value| ["kind", "route", "from", "to"].map(|key| it[key].as_str().unwrap().to_owned()).join(" ");
    report["changes"].as_array().unwrap().iter().map(|it| format!("{} {}", it["calls"], words(it))).collect()
}

fn priced(name: &str, dollars: u32) -> String {
    let price = format!("{{ price: {{ input: {dollars}, output: {dollars} }} }}");
    format!("model_info: {{ {name}-small: {price}, {name}-high: {price} }}")
}

#[tokio::test]
async fn a_draft_shows_what_moves_what_is_refused_and_what_it_costs() {
    let [alpha, beta, keyless] = ["alpha", "beta", "keyless"].map(|name| Provider::start(name, Wire::Chat));
    let accounts = [(&alpha, &*priced("alpha", 1)), (&beta, &priced("beta", 3)), (&keyless, "api_key_env: UNSET")];
    let routing = routing_with(&accounts) + "routes:\n  bg-title: { provider: alpha, complexity: small }\n";
    let fallback = chain(&[&alpha, &keyless, &beta]);
    let router = Router::start(&routing, &fallback).await;
    let title = router.call(Wire::Chat).header("x-process", "title");
    for call in [title.clone(), title.clone().streamed(), title, router.call(Wire::Messages).tools()] {
        call.send().await.ok();
    }
    alpha.fail_next(1, Fault::Quota);
    assert_eq!(router.call(Wire::Responses).send().await.ok().served_by(), "beta/beta-high");
    assert_eq!(router.call(Wire::Chat).model("beta/beta-small").send().await.status, 403);
    assert_eq!(router.call(Wire::Chat).raw("{").send().await.status, 400);
    assert_repeats(&router, 6).await;
    let sent = [alpha.calls(), beta.calls()];

    // Each call has 1270 tokens. Four were served at $1 a million, and one at $3.
    let moved = routing.replace("bg-title: { provider: alpha", "bg-title: { provider: beta");
    let (status, report) = replay(&router, &moved, &fallback, &[]).await;
    assert_eq!((status, changes(&report)), (0, vec!["3 moved bg-title alpha/alpha-small beta/beta-small".into()]));
    assert_eq!([&report["cost"]["beforeUsd"], &report["cost"]["afterUsd"]], [0.00889, 0.01651]);
    let example =
        router.api(&format!("/api/llm/calls/{}", report["changes"][0]["examples"][0].as_str().unwrap())).await;
    assert_eq!(example["job"], "bg-title");
    for (gate, limit, status) in [
        ("--max-moved", "3", 0),
        ("--max-moved", "2", 3),
        ("--max-cost-increase", "86", 0),
        ("--max-cost-increase", "85%", 3),
        ("--min-calls", "7", 3),
    ] {
        assert_eq!(replay(&router, &moved, &fallback, &[gate, limit]).await.0, status, "{gate} {limit}");
    }
    let unpriced = routing.replace("complexity: small", "complexity: medium");
    assert_eq!(replay(&router, &unpriced, &fallback, &["--max-cost-increase", "1000"]).await.0, 3);

    let (status, report) = replay(&router, &routing.replace("tools: true", "tools: false"), "", &[]).await;
    let expected = [
        "1 refused defaults.fg-chat alpha/alpha-high NO_TOOL_CAPABLE_PROVIDER",
        "1 refused defaults.fg-chat beta/beta-high quota_exhausted",
    ];
    assert_eq!((status, changes(&report)), (3, expected.map(String::from).to_vec()));
    let (_, report) =
        replay(&router, &routing.replace("high }\n", "high, caller_models: any }\n"), &fallback, &[]).await;
    assert_eq!(changes(&report), ["1 admitted defaults.fg-chat model_not_allowed beta/beta-small"]);
    assert_eq!(replay(&router, &format!("{routing}keys: {{}}"), &fallback, &[]).await.1["refused"], 5);
    let (status, error) = replay(&router, &routing.replace("complexity: small", "complexity: smol"), "", &[]).await;
    assert!(status == 1 && error.as_str().unwrap().contains("routes.bg-title.complexity"), "{error}");
    assert_eq!(replay(&router, &moved, &fallback, &["--since", "2d", "--until", "1d"]).await.1["calls"], 0);

    let reader = token(&router, "eye", "read").await;
    let patch = json!({ "patch": { "merge": { "routing": { "providers": { "alpha": { "drain": true } } } } } });
    assert_eq!(router.post("/api/llm/routing/replay").json(patch.clone()).send().await.status, 401);
    assert_eq!(router.post("/api/llm/routing/replay").bearer(&reader).json(patch).send().await.ok().json()["moved"], 4);
    assert_eq!([alpha.calls(), beta.calls()], sent);

    router.edit(&moved, &fallback).await;
    assert_repeats(&router, 6).await;
}

#[tokio::test]
async fn the_live_configuration_repeats_what_pools_breakers_and_probes_decided() {
    let [alpha, beta, gamma, local] = ["alpha", "beta", "gamma", "local"].map(|name| Provider::start(name, Wire::Chat));
    local.fail_models(500);
    let routing = routing(&[&alpha, &beta, &gamma, &local])
        + "pools: { mixed: { members: [alpha/alpha-high, beta/beta-high, gamma/gamma-high, gamma/gamma-small], benchmark_sort: false } }\n\
           semantic_routing: { enabled: true, offload_bands: [medium], targets: [{ provider: local, enabled: true }] }\n";
    let fallback = chain(&[&alpha, &beta]);
    let router = Router::start(&routing, &fallback).await;
    let pooled = |ask: &str| router.call(Wire::Chat).model("pool/mixed").ask(ask);
    let served = async |call: Call| {
        let reply = call.send().await.ok();
        format!("{} {}", reply.served_by(), reply.attempts())
    };
    assert_eq!(served(router.call(Wire::Chat).header("x-process", "notes")).await, "alpha/alpha-medium 1");
    assert_eq!(served(pooled("one")).await, "alpha/alpha-high 1");
    alpha.fail(Fault::RateLimit { retry_after: 600 });
    assert_eq!(served(pooled("two")).await, "beta/beta-high 2");
    assert_eq!(served(pooled("three")).await, "beta/beta-high 1");
    assert_eq!(served(router.call(Wire::Chat)).await, "beta/beta-high 1");
    assert_repeats(&router, 5).await;

    let (_, report) = replay(&router, &routing.replace(" beta/beta-high,", ""), &fallback, &[]).await;
    assert_eq!(changes(&report), ["2 moved defaults.fg-chat beta/beta-high gamma/gamma-high"]);
}

#[tokio::test]
async fn the_live_configuration_repeats_what_smart_routing_explored_and_learned() {
    let [alpha, beta] = ["alpha", "beta"].map(|name| Provider::start(name, Wire::Chat));
    let eligible = |name: &str| {
        let model = |band, tier, dollars| {
            format!(
                "{name}-{band}: {{ auto_eligible: true, quality_tier: {tier}, price: {{ input: {dollars}, output: {dollars} }} }}"
            )
        };
        format!("model_info: {{ {}, {} }}", model("small", "economy", 1), model("high", "premium", 9))
    };
    let routing = routing_with(&[(&alpha, &eligible("alpha")), (&beta, &eligible("beta"))])
        + "smart_routing: { enabled: true }\n";
    let router = Router::start(&routing, "").await;
    let (mut calls, mut on_beta) = (0, 0);
    for failing in [&alpha, &beta, &alpha] {
        let learned = async || router.api("/api/llm/smart/experience").await["version"].clone();
        let before = learned().await;
        failing.fail(Fault::Status(503));
        for (number, model) in ["auto", "fast", "best"].repeat(4).into_iter().enumerate() {
            let ask =
                format!("{} {calls}", ["What is 2 + 2?", "Redesign the scheduler to end its deadlock."][number % 2]);
            let reply = router.call(Wire::Chat).model(model).ask(&ask).send().await.ok();
            (calls, on_beta) = (calls + 1, on_beta + u64::from(reply.served_by().starts_with("beta/")));
        }
        failing.heal();
        eventually("the failures to be learned", async || learned().await != before).await;
    }
    assert_repeats(&router, calls).await;
    let (_, report) = replay(&router, &routing.replace("beta: {", "beta: { drain: true,"), "", &[]).await;
    // With fewer candidates the draws fall otherwise, so a call may also move between alpha's models.
    let calls = |end: &str| {
        let changes = report["changes"].as_array().unwrap().iter();
        let of_beta = changes.filter(|change| change[end].as_str().unwrap().starts_with("beta/"));
        of_beta.map(|change| change["calls"].as_u64().unwrap()).sum::<u64>()
    };
    assert_eq!((calls("from"), calls("to")), (on_beta, 0), "{report}");
}
