//! Breakers: what opens one, what it does to later calls, and what closes it.

use std::time::Duration;

use serde_json::{Value, json};
use turnout_tests::*;

/// The row of `GET /candidates` for this model and credential.
pub async fn candidate(router: &Router, spec: &str, credential: &str) -> Value {
    let rows = router.api("/candidates?all=true").await["candidates"].take();
    let found =
        rows.as_array().unwrap().iter().find(|it| it["spec"] == spec && it["credential"]["label"] == credential);
    found.cloned().unwrap_or_default()
}

/// Alpha, with the keys `first-key` and `second-key` in the slots `one` and `two`, falls back to beta.
pub async fn two_slots(rest: &str) -> (Provider, Provider, RouterBuilder) {
    let alpha = Provider::builder("alpha", Wire::Chat).keys(&["first-key", "second-key"]).any_model().start();
    let beta = Provider::start("beta", Wire::Chat);
    let slots = "credentials: [{ label: one, api_key_env: ONE }, { label: two, api_key_env: TWO }]";
    let routing = routing(&[&alpha, &beta]).replace(&alpha.yaml(), &alpha.yaml_with(slots)) + rest;
    let router = Router::builder(&routing, &chain(&[&alpha, &beta])).env("ONE", "first-key").env("TWO", "second-key");
    (alpha, beta, router)
}

async fn skipped(router: &Router) -> Value {
    router.api("/api/llm/routing/resolve").await["skipped"][0]["code"].take()
}

#[tokio::test]
async fn after_one_429_calls_go_straight_to_the_next_slot_until_the_reset() {
    let pool = "pools: { p: [alpha/alpha-high] }\nprobes: { interval_ms: 100 }\nbreakers: { cooldown_ms: 100 }\n";
    let (alpha, _beta, router) = two_slots(pool).await;
    let router = router.workers(2).start().await;
    let call = router.call(Wire::Chat).header("connection", "close");

    alpha.fail_next(1, Fault::RateLimit { retry_after: 1 });
    assert_eq!(call.clone().send().await.ok().attempts(), 2);
    eventually("the first slot to be back", async || {
        call.clone().send().await.ok();
        alpha.last_request().mentions("first-key")
    })
    .await;

    alpha.fail_next(1, Fault::RateLimit { retry_after: 600 });
    assert_eq!(call.clone().send().await.ok().attempts(), 2);
    let probes = alpha.probes().len();
    for round in 0..12 {
        // Routes and pools share the breaker, every worker sees it at once, and no good probe ends it.
        let reply = call.clone().model(["default", "pool/p"][round % 2]).send().await.ok();
        assert_eq!((reply.attempts(), alpha.last_request().mentions("second-key")), (1, true));
        if round == 6 {
            eventually("more probes", async || alpha.probes().len() > probes + 4).await;
        }
    }
    let breaker = candidate(&router, "alpha/alpha-high", "one").await["breaker"].take();
    assert_eq!((&breaker["open"], &breaker["cooldownSource"]), (&json!(true), &json!("provider")));

    call.header("x-process", "writer").send().await.ok();
    assert!(alpha.last_request().mentions("first-key"), "another model on that key is not affected");
}

#[tokio::test]
async fn only_a_providers_own_failures_open_a_breaker_and_its_recovery_closes_it() {
    let (alpha, beta) = (Provider::start("alpha", Wire::Messages), Provider::start("beta", Wire::Messages));
    let routing = routing(&[&alpha, &beta]) + "breakers: { cooldown_ms: 3600000 }\nprobes: { interval_ms: 86400000 }\n";
    let router = Router::start(&routing, &chain(&[&alpha, &beta])).await;
    let call = router.call(Wire::Messages);

    alpha.fail_next(12, Fault::Status(400));
    for _ in 0..12 {
        assert_eq!(call.clone().send().await.status, 400);
    }
    let oversized =
        json!({ "error": { "type": "rate_limit_error", "message": "Request too large on tokens per min" } });
    alpha.fail_next(2, Fault::reply(429, oversized));
    for _ in 0..2 {
        assert_eq!(call.clone().send().await.ok().attempts(), 2);
    }
    alpha.fail_next(3, Fault::Status(500));
    for _ in 0..3 {
        let body = json!({ "model": "default", "messages": [{ "role": "user", "content": "Hi" }] });
        call.clone().path("/v1/messages/count_tokens").json(body).send().await.ok();
    }
    for at in [At::BeforeHeaders, At::AfterPreamble] {
        alpha.fail(Fault::Silence(at));
        for _ in 0..3 {
            let calls = alpha.calls();
            let waiting = tokio::spawn(call.clone().streamed().send());
            eventually("the call to reach alpha", async || alpha.calls() > calls).await;
            waiting.abort();
            eventually("the hang-up to reach alpha", async || alpha.open_replies() == 0).await;
        }
    }
    alpha.heal();
    for _ in 0..3 {
        alpha.fail_next(1, Fault::Status(500));
        assert_eq!(call.clone().send().await.ok().attempts(), 2);
        assert_eq!(call.clone().send().await.ok().served_by(), "alpha/alpha-high", "a success ends the streak");
    }

    alpha.stop();
    for attempts in [2, 2, 1] {
        assert_eq!(call.clone().send().await.ok().attempts(), attempts);
    }
    assert_eq!(skipped(&router).await, "cooling_down");
    router.wait_for_log("alpha is unreachable").await;
    alpha.restart();
    eventually("alpha to be back in use", async || call.clone().send().await.served_by() == "alpha/alpha-high").await;
    router.assert_vm_never_restarted().await;
}

#[tokio::test]
async fn when_all_are_cooling_one_is_tried_and_the_caller_waits_a_minute_at_most() {
    let (alpha, beta) = (Provider::start("alpha", Wire::Chat), Provider::start("beta", Wire::Chat));
    let router = Router::start(&routing(&[&alpha, &beta]), &chain(&[&alpha, &beta])).await;
    let call = router.call(Wire::Chat);
    alpha.fail(Fault::RateLimit { retry_after: 800 });
    beta.fail(Fault::RateLimit { retry_after: 300 });
    assert_eq!(call.clone().send().await.header("retry-after"), Some("300"));
    for fault in [Fault::RateLimit { retry_after: 300 }, Fault::Status(503)] {
        beta.fail(fault);
        let reply = call.clone().send().await;
        assert_eq!((reply.status, reply.header("retry-after"), reply.attempts()), (429, Some("60"), 1), "{reply:?}");
    }
    beta.heal();
    assert_eq!(call.send().await.ok().served_by(), "beta/beta-high");
    assert_eq!(alpha.calls(), 1);
}

#[tokio::test]
async fn one_passthrough_callers_429_cools_that_caller_alone() {
    let max = Provider::builder("max", Wire::Messages).keys(&["routers", "ann", "bob"]).any_model().start();
    let bridge = Provider::start("bridge", Wire::Messages);
    let routing = routing(&[&max, &bridge])
        .replace(&max.yaml(), &max.yaml_with("fg_transport: anthropic-passthrough"))
        .replace(&bridge.yaml(), &bridge.yaml_with("fg_transport: bridge"));
    let router = Router::start(&routing, &chain(&[&max, &bridge])).await;
    max.fail_key("ann", Fault::RateLimit { retry_after: 600 });
    for (caller, first, attempts) in [("ann", "bridge", 2), ("bob", "max", 1), ("ann", "bridge", 1)] {
        let call = router.call(Wire::Messages).model("claude-opus-5").header("x-agent", "claude").bearer(caller);
        let reply = call.send().await.ok();
        assert!(reply.served_by().starts_with(first) && reply.attempts() == attempts, "{caller}: {reply:?}");
        let explained = router.get("/api/llm/routing/resolve?agent=claude&model=claude-opus-5").bearer(caller);
        assert_eq!(explained.send().await.json()["route"]["provider"], first);
    }
}

#[tokio::test]
async fn a_spent_quota_is_avoided_before_it_refuses_and_a_new_envoy_knows_of_it() {
    let (alpha, _beta, router) = two_slots("").await;
    let mut router = router.separate().start().await;
    let limits = [("limit", "30"), ("remaining", "0"), ("reset", "9m30s")];
    let headers = limits.map(|(field, value)| (format!("x-ratelimit-{field}-requests"), value.to_owned()));
    alpha.fail_next(1, Fault::Headers(headers.into()));
    router.call(Wire::Chat).send().await.ok();
    let slots = async |router: &Router| router.api("/api/llm/routing/resolve").await["chain"][0]["credentials"].take();
    eventually("the first slot to be left out", async || slots(&router).await == json!(["two"])).await;
    let quota = candidate(&router, "alpha/alpha-high", "one").await["quota"][0].take();
    assert_eq!([&quota["kind"], &quota["limit"], &quota["remaining"]], [&json!("requests"), &json!(30), &json!(0)]);

    // A breaker opens without the control plane, which learns of both on its return and tells the next Envoy.
    router.kill_control_plane();
    alpha.fail_next(1, Fault::RateLimit { retry_after: 600 });
    for attempts in [2, 1] {
        assert_eq!(router.call(Wire::Chat).send().await.ok().attempts(), attempts);
    }
    router.launch().await;
    let is_open = async || candidate(&router, "alpha/alpha-high", "two").await["breaker"]["open"] == true;
    within(Duration::from_secs(60), "the control plane to learn of the breaker", is_open).await;
    router.kill_envoy();
    router.launch().await;
    eventually("the new Envoy to know", async || skipped(&router).await == "cooling_down").await;
}

#[tokio::test]
async fn candidates_can_be_read_while_reports_change_breakers_and_quotas() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let router = Router::start(&routing(&[&alpha]), "").await;
    let limits = [("remaining", "0"), ("reset", "9m")];
    alpha.fail(Fault::Headers(limits.map(|(field, it)| (format!("x-ratelimit-{field}-requests"), it.into())).into()));
    let call = async |_| {
        for _ in 0..200 {
            router.call(Wire::Chat).send().await.ok();
        }
    };
    let read = async {
        loop {
            assert!(router.api("/candidates").await["candidates"][0].is_object());
        }
    };
    tokio::select! {
        _ = futures::future::join_all([(); 8].map(call)) => {}
        () = read => {}
    }
    crate::ledger::usage_of(&router, 1600, "account").await;
    assert_eq!(candidate(&router, "alpha/alpha-high", "default").await["quota"][0]["remaining"], 0);
}
