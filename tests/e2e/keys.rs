//! Turnout keys and operator tokens: what each may reach, spend and read.

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use turnout_tests::*;

use crate::fallback::routing_with;
use crate::ledger::{CALL_USD, priced_routing, request_id, sqlite, story, usage_of};

/// A router with these keys, each given as its name and its limits. The token of the key `a` is `token-a`.
pub fn with_keys(routing: &str, fallback: &str, keys: &[(&str, &str)]) -> RouterBuilder {
    let variable = |name: &str| format!("TOKEN_{}", name.to_uppercase());
    let entries =
        keys.iter().map(|(name, limits)| format!("  {name}: {{ token_env: {}, {limits} }}\n", variable(name)));
    let builder = Router::builder(&format!("{routing}keys:\n{}", entries.collect::<String>()), fallback);
    keys.iter().fold(builder, |builder, (name, _)| builder.env(&variable(name), format!("token-{name}")))
}

pub async fn spent_usd(router: &Router, name: &str) -> f64 {
    let keys = router.cli(&["keys", "list", "--json"]).await.ok().json();
    keys.as_array().unwrap().iter().find(|key| key["name"] == name).unwrap()["spent_usd"].as_f64().unwrap()
}

#[track_caller]
pub fn assert_budget_spent(reply: &Reply) {
    assert_eq!((reply.status, &reply.json()["error"]["code"]), (429, &json!("insufficient_quota")), "{reply:?}");
}

/// How many calls are served, one after another, before one is refused; and the refusal.
async fn served_until_refused(call: &Call) -> (usize, Reply) {
    for served in 0..1000 {
        let reply = call.clone().send().await;
        if reply.status != 200 {
            return (served, reply);
        }
    }
    panic!("nothing was refused");
}

#[tokio::test]
async fn a_revoked_key_stops_within_a_second_and_nothing_brings_it_back() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let mut router = with_keys(&routing(&[&alpha]), "", &[("other", "")]).workers(2).start().await;
    let token = router.cli(&["keys", "create", "team"]).await.ok().stdout.trim().to_owned();
    let (team, other) = (router.call(Wire::Chat).bearer(&token), router.call(Wire::Chat).bearer("token-other"));
    eventually("the new key to work", async || team.clone().send().await.status == 200).await;
    let good = std::fs::read_to_string(router.config_dir().join("llm-routing.yaml")).unwrap();

    // Neither a broken edit nor a ledger that takes no writes is in the way.
    router.write("providers: [", "");
    eventually("the edit to be refused", async || !router.api("/api/llm/routing").await["error"].is_null()).await;
    let mut ledger = sqlite(&router.state_dir().join("ledger.sqlite")).await;
    sqlx::raw_sql("BEGIN IMMEDIATE").execute(&mut ledger).await.unwrap();
    team.clone().send().await.ok();
    eventually("a batch to wait", async || router.admin().stat("turnout.queued_reports").await > 0).await;
    router.cli(&["keys", "revoke", "team"]).await.ok();
    let refused =
        async || join_all([(); 8].map(|()| team.clone().send())).await.iter().all(|reply| reply.status == 401);
    within(Duration::from_secs(1), "the key to stop on every worker", refused).await;
    drop(ledger);
    assert_eq!(router.get("/api/llm/calls").bearer(&token).send().await.status, 401);

    router.edit(&good.replace("team:", "renamed:"), "").await;
    assert!(refused().await);
    router.write(&good, "");
    router.restart().await;
    assert!(refused().await);
    other.send().await.ok();
    let listed = router.cli(&["keys", "list"]).await.ok().stdout;
    assert!(listed.contains("team   revoked") && listed.contains("other  active"), "{listed}");
    assert!(router.cli(&["keys", "revoke", "taem"]).await.stderr.contains(r#"there is no key named "taem""#));
}

#[tokio::test]
async fn a_spent_budget_refuses_calls_and_survives_a_restart() {
    const IN_FLIGHT: usize = 8;
    let alpha = Provider::start("alpha", Wire::Chat);
    let routing = priced_routing(&[&alpha]) + "routes: { bg-unpriced: { provider: alpha, complexity: small } }\n";
    let keys = [
        ("serial", "budget: { usd: 0.005, per: month }"),
        ("parallel", "budget: { usd: 0.05, per: month }"),
        ("unpriced", "budget: { usd: 0.005, per: month }"),
        ("quitter", "budget: { usd: 0.000001, per: month }"),
    ];
    let mut router = with_keys(&routing, "", &keys).workers(2).start().await;
    let calls = keys.map(|(name, _)| router.call(Wire::Chat).bearer(&format!("token-{name}")));
    let [serial, parallel, unpriced, quitter] = &calls;

    let (served, refusal) = served_until_refused(serial).await;
    assert_budget_spent(&refusal);
    assert_eq!(served, 5);
    let served: usize = join_all([parallel; IN_FLIGHT].map(served_until_refused)).await.iter().map(|it| it.0).sum();
    assert!((50..=50 + IN_FLIGHT).contains(&served), "{served} calls on a budget of 50");
    story(&router, &request_id(&parallel.clone().send().await)).await;
    eventually("the spend", async || (spent_usd(&router, "parallel").await - served as f64 * CALL_USD).abs() < 1e-9)
        .await;

    let (served, refusal) = served_until_refused(&unpriced.clone().header("x-process", "unpriced")).await;
    assert_budget_spent(&refusal);
    assert_eq!(served, 3, "an unpriced model is charged as a dear one");
    story(&router, &request_id(&refusal)).await;
    assert_eq!(router.api("/api/llm/usage?key=unpriced").await["totals"]["cost_usd"], json!(null));

    alpha.fail_next(1, Fault::Silence(At::AfterContent));
    let mut stream = quitter.clone().streamed().open().await;
    stream.first_text().await;
    let id = request_id(&stream.seen);
    drop(stream);
    let row = story(&router, &id).await;
    assert_eq!(json!([row["outcome"], row["tokens_estimated"]]), json!(["abandoned", true]));

    router.restart().await;
    let before = alpha.calls();
    for call in &calls {
        assert_budget_spent(&call.clone().send().await);
    }
    assert_eq!(router.call(Wire::Messages).header("x-api-key", "token-serial").send().await.status, 429);
    assert_eq!(alpha.calls(), before);

    let text = std::fs::read_to_string(router.config_dir().join("llm-routing.yaml")).unwrap();
    router.edit(&text.replacen("usd: 0.005", "usd: 0.007", 1), "").await;
    eventually("the higher budget", async || serial.clone().send().await.status == 200).await;
    assert_eq!(served_until_refused(serial).await.0, 1, "what was spent still counts");
}

#[tokio::test]
async fn small_charges_to_a_large_budget_all_count_and_every_worker_sees_a_large_one_at_once() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let keys = [("team", "budget: { usd: 100, per: month }")];
    let mut router = with_keys(&priced_routing(&[&alpha]), "", &keys).separate().workers(2).start().await;
    // Two open connections are on two workers.
    let [first, second] = [(); 2].map(|()| Call::on(&client(), &router.url(), Wire::Chat).bearer("token-team"));
    // Envoy is left to count by itself.
    router.kill_control_plane();

    for call in [&first, &second].repeat(50) {
        call.clone().send().await.ok();
    }
    eventually("their reports", async || router.admin().stat("turnout.queued_reports").await == 100).await;
    second.clone().send().await.ok();

    // At $10 for a million, this leaves enough for two and a half calls.
    let left_usd = 100.0 - (101.0 + 1.0 + 2.5) * CALL_USD;
    alpha.set_usage(Usage { output: Usage::DEFAULT.output + (left_usd * 1e5).round() as u64, ..Usage::DEFAULT });
    first.send().await.ok();
    alpha.set_usage(Usage::DEFAULT);
    let (served, refusal) = served_until_refused(&second).await;
    assert_budget_spent(&refusal);
    assert_eq!(served, 3);
}

#[tokio::test]
async fn rates_and_a_fixed_identity_hold_whatever_the_caller_says() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let routing = routing(&[&alpha]) + "routes: { bg-nightly/robot: { provider: alpha, complexity: small } }\n";
    let keys = [("slow", "rpm: 2"), ("terse", "tpm: 100"), ("fixed", "agent: robot, job: bg-nightly")];
    let router = with_keys(&routing, "", &keys).workers(2).start().await;
    let [slow, terse, fixed] = keys.map(|(name, _)| router.call(Wire::Chat).bearer(&format!("token-{name}")));

    let replies = join_all([(); 12].map(|()| slow.clone().send())).await;
    assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), 2);
    for (call, expected, unit) in [(&slow, 0, "requests per minute"), (&terse, 1, "tokens per minute")] {
        let (served, refusal) = served_until_refused(call).await;
        assert_eq!((served, refusal.status), (expected, 429));
        assert!(refusal.raw().contains(unit) && refusal.header("retry-after").is_some(), "{refusal:?}");
    }

    let claiming = fixed.path("/v1/pi/chat/completions").header("x-agent", "codex").header("x-process", "other");
    let reply = claiming.set("agent", "opencode").set("process", "another").send().await.ok();
    assert_eq!(reply.header("x-turnout-route"), Some("bg-nightly/robot"));
    let row = story(&router, &request_id(&reply)).await;
    assert_eq!([&row["key"], &row["agent"], &row["job"]], ["fixed", "robot", "bg-nightly"]);
}

#[tokio::test]
async fn a_key_reaches_no_model_outside_its_list() {
    let [alpha, beta, laptop] = ["alpha", "beta", "laptop"].map(|name| Provider::start(name, Wire::Chat));
    let max = Provider::builder("max", Wire::Messages).any_model().keys(&["subscription"]).start();
    let routing = routing_with(&[
        (&alpha, ""),
        (&beta, ""),
        (&laptop, ""),
        (&max, "fg_transport: anthropic-passthrough"),
    ]) + "routes:\n  bg-small: { provider: alpha, complexity: small }\n  bg-dear: { provider: beta }\n  \
           bg-pins: { provider: alpha, caller_models: any }\n  fg-chat/claude: { provider: max, complexity: small }\n\
           semantic_routing: { enabled: true, offload_bands: [small], targets: [{ provider: laptop, enabled: true }] }\n";
    let keys = [("narrow", r#"allow: ["alpha/*", max/max-small]"#), ("wide", "")];
    let router = with_keys(&routing, &chain(&[&alpha, &beta]), &keys).start().await;
    let [narrow, wide] = keys.map(|(name, _)| router.call(Wire::Chat).bearer(&format!("token-{name}")));

    // Each way out is open to a key with no list.
    let small = wide.clone().header("x-process", "small");
    eventually("offloading", async || small.clone().send().await.served_by() == "laptop/laptop-small").await;
    assert_eq!(
        wide.clone().header("x-process", "pins").model("beta/beta-high").send().await.ok().served_by(),
        "beta/beta-high"
    );
    alpha.fail_next(1, Fault::Status(503));
    assert_eq!(wide.send().await.ok().served_by(), "beta/beta-high");
    let before = [beta.calls(), laptop.calls()];

    assert_eq!(narrow.clone().header("x-process", "small").send().await.ok().served_by(), "alpha/alpha-small");
    alpha.fail_next(1, Fault::Status(503));
    assert_eq!(narrow.clone().send().await.status, 503);
    assert_eq!(narrow.clone().header("x-process", "dear").send().await.status, 403);
    assert_eq!(narrow.clone().header("x-process", "pins").model("beta/beta-high").send().await.status, 403);
    let clusters = router.admin().get("/clusters").await;
    let cluster =
        clusters.lines().find(|line| line.contains(&beta.addr().to_string())).unwrap().split("::").next().unwrap();
    let forged = [
        ("x-turnout-hop-cluster", cluster),
        ("x-turnout-next", cluster),
        ("x-turnout-served-by", "beta/beta-high"),
        ("x-turnout-route", "bg-dear"),
        ("x-turnout-key", "wide"),
        ("x-envoy-max-retries", "5"),
        ("x-envoy-retry-on", "5xx"),
    ];
    let forging = forged.iter().fold(narrow.set("provider", "beta"), |call, (name, value)| call.header(name, value));
    assert_eq!(forging.clone().send().await.ok().served_by(), "alpha/alpha-high");
    alpha.fail_next(1, Fault::Status(503));
    assert_eq!(forging.send().await.status, 503);
    assert_eq!([beta.calls(), laptop.calls()], before);

    // A passthrough is judged by the model that is really sent.
    let claude = router.call(Wire::Messages).header("x-agent", "claude").header("x-turnout-key", "token-narrow");
    let claude = claude.header("x-api-key", "subscription");
    assert_eq!(claude.clone().model("max-high").send().await.status, 403);
    claude.model("max-small").send().await.ok();
    assert_eq!(max.calls(), 1);
}

#[tokio::test]
async fn a_key_reads_only_its_own_calls_and_an_operator_what_its_role_allows() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let mut router = with_keys(&routing(&[&alpha]), "", &[("mine", ""), ("theirs", "")]).start().await;
    let mine = request_id(&router.call(Wire::Chat).bearer("token-mine").send().await.ok());
    let theirs = request_id(&router.call(Wire::Chat).bearer("token-theirs").send().await.ok());
    usage_of(&router, 2, "key").await;

    for (header, value) in
        [("authorization", "Bearer token-mine"), ("x-api-key", "token-mine"), ("x-turnout-key", "token-mine")]
    {
        let get = async |path: &str| router.get(path).header(header, value).send().await;
        assert_eq!(get(&format!("/api/llm/calls/{mine}")).await.ok().json()["key"], "mine");
        let (another, none) = (get(&format!("/api/llm/calls/{theirs}")).await, get("/api/llm/calls/none").await);
        assert_eq!((another.status, another.body), (404, none.body));
        let listed = get("/api/llm/calls").await.ok().json();
        assert_eq!((listed["calls"].as_array().unwrap().len(), &listed["calls"][0]["id"]), (1, &json!(mine)));
        for path in
            ["/api/llm/calls?key=theirs", "/api/llm/usage", "/api/llm/routing/behaviour", "/api/llm/keys", "/metrics"]
        {
            assert_eq!(get(path).await.status, 403, "{path}");
        }
    }
    assert_eq!(router.get("/api/llm/routing/behaviour").send().await.status, 401);

    let mut tokens = Vec::new();
    for role in ["read", "write"] {
        tokens.push(router.cli(&["tokens", "create", role, "--role", role]).await.ok().stdout.trim().to_owned());
    }
    for name in ["read", "admin", "a b"] {
        assert_eq!(router.cli(&["tokens", "create", name]).await.code, Some(1), "{name}");
    }
    let statuses = async |router: &Router, token: &str| {
        let revoke = router.post("/api/llm/keys/revoke").json(json!({"name": "theirs"}));
        let create = router.post("/api/llm/tokens").json(json!({"name": "more", "role": "admin"}));
        let calls = [router.get(&format!("/api/llm/calls/{theirs}")), revoke, create, router.call(Wire::Chat)];
        join_all(calls.map(async |call| call.bearer(token).send().await.status)).await
    };
    assert_eq!(statuses(&router, "token-mine").await, [404, 403, 403, 200]);
    assert_eq!(statuses(&router, &tokens[0]).await, [200, 403, 403, 401]);
    assert_eq!(statuses(&router, &tokens[1]).await, [200, 200, 403, 401]);
    router.cli(&["tokens", "revoke", "write"]).await.ok();
    assert_eq!(statuses(&router, &tokens[1]).await, [401; 4]);
    router.restart().await;
    assert_eq!([statuses(&router, &tokens[0]).await[0], statuses(&router, &tokens[1]).await[0]], [200, 401]);
    let listed = router.cli(&["tokens", "list", "--json"]).await.ok().json();
    assert!(listed[0]["revoked_ms"].is_null() && listed[1]["revoked_ms"].is_u64(), "{listed}");
    assert_eq!(router.api("/api/llm/keys").await["keys"][1]["revoked_by"], "write");
}
