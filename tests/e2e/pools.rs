//! Pools, affinity, context ceilings and subagents, through Envoy.

use serde_json::json;
use turnout_tests::*;

use crate::breakers::{candidate, two_slots};
use crate::fallback::always_tried;

#[tokio::test]
async fn a_pool_walks_every_member_and_a_pin_never_fails_over() {
    let alpha = Provider::builder("alpha", Wire::Chat).any_model().start();
    let beta = Provider::start("beta", Wire::Responses);
    let members: String = (0..12).map(|member| format!("alpha/m{member}, ")).collect();
    let routing = routing(&[&alpha, &beta]).replace("complexity: high", "complexity: high, caller_models: any")
        + &format!("benchmark_sort: false\npools: {{ p: [{members}beta/beta-small], empty: {{ include: free }} }}\n");
    let router = Router::start(&routing, &chain(&[&alpha, &beta])).await;
    let call = router.call(Wire::Messages).model("pool/p").streamed();

    let summary = "defaults.fg-chat (step 3, pool/p named by the caller) -> alpha/m0 > alpha/m1 > alpha/m2 > ...";
    let explained = router.api("/api/llm/routing/resolve?model=pool/p").await;
    assert_eq!((&explained["summary"], explained["chain"].as_array().unwrap().len()), (&json!(summary), 13));
    assert_eq!(call.clone().send().await.ok().served_by(), "alpha/m0");
    router.wait_for_log(summary).await;
    assert_eq!(router.get("/v1/models").send().await.json()["data"][1]["id"], "pool/p");
    for (model, status) in [("pool/none", 400), ("pool/empty", 503)] {
        assert_eq!(call.clone().model(model).send().await.status, status);
    }

    alpha.fail_next(1, Fault::Status(400));
    assert_eq!(call.clone().send().await.status, 400);
    alpha.fail(Fault::Status(401));
    let reply = call.clone().send().await.ok();
    assert_eq!((reply.served_by(), reply.attempts(), reply.text()), ("beta/beta-small", 13, beta.text()));
    assert_eq!(call.clone().ask("Another conversation").send().await.ok().attempts(), 1);

    alpha.fail(Fault::Status(503));
    let reply = call.model("alpha/pinned").send().await;
    assert_eq!((reply.status, reply.attempts()), (503, 1));
    router.assert_vm_never_restarted().await;
}

#[tokio::test]
async fn a_conversation_stays_on_its_member_and_credential_while_they_are_healthy() {
    let pool = "pools: { p: { members: [alpha/first, alpha/second, beta/beta-small], benchmark_sort: false } }\n";
    let (alpha, _beta, router) = two_slots(&always_tried(pool.to_owned())).await;
    let router = router.workers(2).start().await;
    let call = router.call(Wire::Chat).model("pool/p").header("connection", "close");
    let seat = async |call: &Call| {
        let reply = call.clone().send().await.ok();
        (reply.served_by().to_owned(), if alpha.last_request().mentions("first-key") { "one" } else { "two" })
    };
    let turns = |first: &str, rest: &[&str]| {
        let roles = ["user", "assistant"].into_iter().cycle();
        let messages =
            roles.zip([&[first], rest].concat()).map(|(role, text)| json!({ "role": role, "content": text }));
        call.clone().set("messages", messages.collect::<Vec<_>>())
    };
    let session = call.clone().header("x-session-id", "ses_1");

    alpha.fail_next(3, Fault::RateLimit { retry_after: 5 });
    assert_eq!(seat(&session).await, ("alpha/second".into(), "two"));
    alpha.fail_next(1, Fault::Status(503));
    assert_eq!(seat(&turns("Opening", &[])).await.0, "alpha/second");

    assert_eq!(seat(&call.clone().header("x-session-id", "ses_2")).await, ("alpha/first".into(), "one"));
    assert_eq!(seat(&turns("Another opening", &[])).await.0, "alpha/first");
    for _ in 0..4 {
        assert_eq!(seat(&session.clone().ask("Go on")).await, ("alpha/second".into(), "two"));
        assert_eq!(seat(&turns("Opening", &["Yes?", "Go on"])).await.0, "alpha/second");
    }
    alpha.fail_next(1, Fault::Status(503));
    assert_eq!(seat(&session).await.0, "alpha/first");
    assert_eq!(seat(&session).await.0, "alpha/first");
}

#[tokio::test]
async fn a_stated_ceiling_is_learned_kept_and_used_and_the_agent_still_hears_of_an_overflow() {
    let (alpha, beta) = (Provider::start("alpha", Wire::Chat), Provider::start("beta", Wire::Chat));
    let mut router = Router::start(&routing(&[&alpha, &beta]), &chain(&[&alpha, &beta])).await;
    let overflow = |tokens: u32| {
        let message =
            format!("This model's maximum context length is {tokens} tokens. However, you requested 9000 tokens.");
        Fault::reply(400, json!({ "error": { "message": message, "code": "context_length_exceeded" } }))
    };
    let long = router.call(Wire::Messages).ask(&"many words ".repeat(3000));
    alpha.fail_next(1, overflow(2000));
    assert_eq!(long.clone().send().await.ok().attempts(), 2);
    let resolve = "/api/llm/routing/resolve?input_tokens=8000";
    eventually("the ceiling to gate", async || router.api(resolve).await["skipped"][0]["code"] == "too_long").await;

    router.restart().await;
    let reply = long.clone().send().await.ok();
    assert_eq!((reply.served_by(), reply.attempts()), ("beta/beta-high", 1));
    assert_eq!(router.call(Wire::Messages).send().await.ok().served_by(), "alpha/alpha-high");
    let context = candidate(&router, "alpha/alpha-high", "default").await["context"].take();
    assert_eq!(context, json!({ "value": 2000, "source": "observed", "reference": false }));

    beta.fail(overflow(4000));
    for _ in 0..2 {
        let reply = long.clone().send().await;
        assert_eq!(
            (reply.status, &reply.error()["message"]),
            (400, &json!("prompt is too long: 9000 tokens > 4000 maximum"))
        );
        let learned = async || candidate(&router, "beta/beta-high", "default").await["context"]["value"] == 4000;
        eventually("the second ceiling", learned).await;
    }
}

#[tokio::test]
async fn subagents_follow_their_directive_or_their_clients_offload_rule() {
    let main = Provider::builder("main", Wire::Messages).keys(&["routers", "subscription"]).any_model().start();
    let cheap = Provider::start("cheap", Wire::Chat);
    let routing = routing(&[&main, &cheap])
        .replace(&main.yaml(), &main.yaml_with("fg_transport: anthropic-passthrough"))
        + "pools: { low: [cheap/cheap-small], medium: [cheap/cheap-medium], high: [cheap/cheap-high] }\n\
           subagents: { haiku: pool/low, default: pool/medium }\n\
           offload: false # for now\n";
    let router = Router::start(&routing, "").await;
    let claude =
        router.call(Wire::Messages).model("claude-opus-5").header("user-agent", "claude-cli/2").bearer("subscription");
    let subagent = claude.clone().header("x-claude-code-agent-id", "a1");
    let served = async |call: Call| call.send().await.ok().served_by().to_owned();
    let directed = "Find it.\n@relay: pool/high\nBe brief.";

    assert_eq!(served(subagent.clone()).await, "main/claude-opus-5");
    assert_eq!(served(claude.clone().ask(directed)).await, "main/claude-opus-5");
    assert_eq!(served(subagent.clone().ask(directed)).await, "cheap/cheap-high");
    assert_eq!(cheap.last_request().json()["messages"][0]["content"], "Find it.\nBe brief.");
    let call =
        json!({ "role": "assistant", "content": [{ "type": "tool_use", "id": "t1", "name": "read", "input": {} }] });
    let result =
        json!({ "role": "user", "content": [{ "type": "tool_result", "tool_use_id": "t1", "content": directed }] });
    let quoted = subagent.clone().set("messages", json!([{ "role": "user", "content": "Read it." }, call, result]));
    assert_eq!(served(quoted).await, "main/claude-opus-5");
    for (spec, status) in [("pool/none", 400), ("nobody", 400), ("cheap/cheap-high", 403)] {
        assert_eq!(subagent.clone().ask(&format!("@relay: {spec}\nGo")).send().await.status, status, "{spec}");
    }

    assert_eq!(router.post("/offload").json(json!({ "enabled": true })).send().await.status, 401);
    router.cli(&["offload", "claude", "on"]).await.ok();
    let codex =
        router.call(Wire::Responses).header("user-agent", "codex_exec/1").header("x-openai-subagent", "collab_spawn");
    let opencode = router.call(Wire::Chat).header("user-agent", "opencode/1").header("x-parent-session-id", "ses_1");
    assert_eq!(served(subagent.clone().model("claude-haiku-4-5")).await, "cheap/cheap-small");
    assert_eq!(
        served(claude.clone().set("system", "x-anthropic-billing-header: cc_is_subagent=true;")).await,
        "cheap/cheap-medium"
    );
    assert_eq!(served(claude.clone()).await, "main/claude-opus-5");
    assert_eq!(served(codex.clone()).await, "main/main-high");

    router.cli(&["offload", "on"]).await.ok();
    router.cli(&["offload", "claude", "on", "--scope", "all"]).await.ok();
    for call in [codex, opencode, claude] {
        assert_eq!(served(call).await, "cheap/cheap-medium");
    }
    assert!(cheap.requests().iter().all(|request| !request.mentions("subscription") && !request.mentions("@relay")));
    assert_eq!(router.cli(&["offload", "off", "--json"]).await.ok().json()["enabled"], false);
    assert_eq!(served(subagent).await, "main/claude-opus-5");
    assert!(router.cli(&["offload", "claud", "off"]).await.ok().stderr.contains("is not one of claude"));
    assert!(router.cli(&["offload", "claude"]).await.ok().stdout.contains("haiku -> pool/low"));
}
