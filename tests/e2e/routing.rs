//! Who serves a call: identity, bands, gates, chains and pins.

use serde_json::json;
use turnout_tests::{Call, Fault, Provider, Router, Wire, body, chain, routing};

use crate::fallback::{always_tried, routing_with};

const WIRES: [Wire; 3] = [Wire::Chat, Wire::Responses, Wire::Messages];

fn chat_providers<const N: usize>(names: [&str; N]) -> [Provider; N] {
    names.map(|name| Provider::start(name, Wire::Chat))
}

async fn served_by(call: Call) -> String {
    call.send().await.ok().served_by().to_owned()
}

#[tokio::test]
async fn the_strongest_claim_names_the_agent_and_the_job() {
    let [alpha] = chat_providers(["alpha"]);
    let keys =
        ["fg-chat/pi", "fg-chat/codex", "fg-chat/opencode", "fg-chat/own", "bg-writer", "bg-writer/pi", "bg-unknown"];
    let routes: String = keys.iter().map(|key| format!("  {key}: {{ provider: alpha }}\n")).collect();
    let callers = "keys:\n  free: { token_env: FREE }\n  fixed: { token_env: FIXED, agent: pi, job: bg-writer }\n";
    let config = format!("{}routes:\n{routes}{callers}", routing(&[&alpha]));
    let router = Router::builder(&config, "").env("FREE", "free-token").env("FIXED", "fixed-token").start().await;

    let plain = router.call(Wire::Chat).bearer("free-token");
    let by_user_agent = plain.clone().header("user-agent", "opencode/1.19.5 ai-sdk/provider-utils/4.0");
    let by_body = by_user_agent.clone().set("agent", "own");
    let by_path = by_body.clone().path("/v1/pi/chat/completions");
    let by_header = by_path.clone().header("x-agent", "codex");
    for (call, route) in [
        (plain.clone(), "defaults.fg-chat"),
        (by_user_agent, "fg-chat/opencode"),
        (by_body, "fg-chat/own"),
        (by_path.clone(), "fg-chat/pi"),
        (by_header.clone(), "fg-chat/codex"),
        (by_header.set("process", "other").bearer("fixed-token"), "bg-writer/pi"),
        (plain.clone().header("x-process", "writer"), "bg-writer"),
        (by_path.set("process", "writer"), "bg-writer/pi"),
        (plain.clone().header("x-process", "writer").set("process", "other"), "defaults.background"),
        (plain.clone().set("process", "writer/pi"), "defaults.background"),
        (plain.clone().path("/api/complete"), "bg-unknown"),
        (plain.path("/api/complete").set("process", "writer"), "bg-writer"),
    ] {
        assert_eq!(call.send().await.ok().header("x-turnout-route"), Some(route));
    }
}

#[tokio::test]
async fn a_caller_cannot_move_its_call_and_the_routers_fields_reach_no_provider() {
    let [alpha, beta] = chat_providers(["alpha", "beta"]);
    let router = Router::start(&routing(&[&alpha, &beta]), "").await;
    let fields =
        [("provider", "beta"), ("subscription", "beta"), ("complexity", "small"), ("agent", "a"), ("process", "p")];
    let call =
        fields.iter().fold(router.call(Wire::Chat).model("beta-small"), |call, (key, value)| call.set(key, *value));
    assert_eq!(served_by(call).await, "alpha/alpha-medium");
    let mut expected = body(Wire::Chat, "Hello");
    expected["model"] = "alpha-medium".into();
    assert_eq!(alpha.last_request().json(), expected);
}

#[tokio::test]
async fn every_spelling_of_effort_picks_the_band_on_every_wire() {
    for wire in WIRES {
        let alpha = Provider::start("alpha", wire);
        let routes = "routes: { fg-chat/pi: { provider: alpha, complexity: from-caller } }";
        // The default band is then none of the answers for the small and the high words.
        let config = routing(&[&alpha]).replace("complexity: high", "complexity: medium") + routes;
        let router = Router::start(&config, "").await;
        let pi = router.call(wire).header("x-agent", "pi");
        let effort = |call: Call, word: &str| match wire {
            Wire::Chat => call.set("reasoning_effort", word),
            Wire::Responses => call.set("reasoning", json!({"effort": word})),
            Wire::Messages => call.set("output_config", json!({"effort": word})),
        };
        let small = ["off", "none", "minimal", "low", "small"].map(|word| (effort(pi.clone(), word), "small"));
        let high = ["high", "xhigh", "max"].map(|word| (effort(pi.clone(), word), "high"));
        let low = effort(pi.clone(), "low");
        let mut cases = vec![
            (pi.clone(), "medium"),
            (effort(pi.clone(), "medium"), "medium"),
            (low.clone().header("x-complexity", "high"), "high"),
            (low.clone().header("x-complexity", "enormous"), "small"),
            (low.clone().header("x-complexity", "medium").set("complexity", "High"), "high"),
            (effort(router.call(wire), "low"), "medium"),
        ];
        if wire == Wire::Messages {
            let budget = |tokens: u32| {
                pi.clone()
                    .set("max_tokens", 32_000)
                    .set("thinking", json!({"type": "enabled", "budget_tokens": tokens}))
            };
            cases.extend([(budget(2048), "small"), (budget(31_999), "high")]);
        }
        for (index, (call, band)) in cases.into_iter().chain(small).chain(high).enumerate() {
            // A provider may reject a word that is not its own. The band shows in the model all the same.
            let before = alpha.calls();
            call.send().await;
            assert_eq!(alpha.calls(), before + 1);
            assert_eq!(alpha.last_request().json()["model"], format!("alpha-{band}"), "{wire} case {index}");
        }
    }
}

#[tokio::test]
async fn tools_skip_an_incapable_provider_wherever_the_request_keeps_them() {
    for wire in WIRES {
        let [alpha, beta] = ["alpha", "beta"].map(|name| Provider::start(name, wire));
        let config = routing_with(&[(&alpha, "capabilities: { tools: false }"), (&beta, "")]);
        let router = Router::start(&config, &chain(&[&alpha, &beta])).await;
        assert_eq!(served_by(router.call(wire).tools()).await, "beta/beta-high");
        if wire == Wire::Responses {
            let tool =
                json!({"type": "function", "name": "get_time", "parameters": {"type": "object", "properties": {}}});
            let tools = json!([{"type": "namespace", "name": "functions", "description": "Tools", "tools": [tool]}]);
            let input = json!([{"type": "additional_tools", "role": "developer", "tools": tools}, {"role": "user", "content": "Hi"}]);
            assert_eq!(served_by(router.call(wire).set("input", input)).await, "beta/beta-high");
        }
        assert_eq!(alpha.calls(), 0);
        router.call(wire).set("tools", json!([])).send().await;
        assert_eq!(alpha.calls(), 1);

        router.edit(&config, "").await;
        let refused = router.call(wire).tools().send().await;
        assert!(refused.status == 400 && refused.raw().contains("NO_TOOL_CAPABLE_PROVIDER"), "{refused:?}");
        router.edit(&config, "enforce_capabilities: false").await;
        assert_eq!(served_by(router.call(wire).tools()).await, "alpha/alpha-high");
    }
}

#[tokio::test]
async fn a_chain_is_guarded_and_flat_and_keeps_the_band() {
    let all = chat_providers(["alpha", "guarded", "beta", "gamma"]);
    let [alpha, guarded, beta, gamma] = &all;
    let chains = "chains:
  alpha: [{ provider: guarded, when: { network: [public] } }, { provider: beta }]
  beta: [{ provider: gamma }]";
    let on = |network: &str| format!("{}network: {{ mode: {network} }}\n", always_tried(routing(&all.each_ref())));
    let router = Router::start(&on("corporate"), chains).await;
    let call = router.call(Wire::Chat).set("process", "writer");
    alpha.fail(Fault::Quota);
    assert_eq!(served_by(call.clone()).await, "beta/beta-medium");
    router
        .wait_for_log("route defaults.background (step 3) -> alpha/alpha-medium > beta/beta-medium [network=corporate]")
        .await;
    beta.fail(Fault::Status(503));
    assert_eq!(call.clone().send().await.status, 503);
    assert_eq!([guarded.calls(), gamma.calls()], [0, 0]);

    router.edit(&on("public"), chains).await;
    assert_eq!(served_by(call).await, "guarded/guarded-medium");
}

#[tokio::test]
async fn only_the_classes_in_retry_on_advance_the_chain() {
    let [alpha, beta] = chat_providers(["alpha", "beta"]);
    let (config, chain) = (always_tried(routing(&[&alpha, &beta])), chain(&[&alpha, &beta]));
    let router = Router::start(&routing(&[&alpha]), "").await;
    let faults = [Fault::Status(400), Fault::Status(401), Fault::Quota, Fault::Status(502), Fault::ContextOverflow];
    for (retry_on, statuses) in [
        ("", [400, 401, 200, 200, 200]),
        ("retry_on: [auth_failed, gateway_5xx]", [400, 200, 429, 200, 400]),
        ("retry_on: []", [400, 401, 429, 502, 400]),
    ] {
        router.edit(&config, &format!("{chain}{retry_on}")).await;
        for (fault, status) in faults.iter().zip(statuses) {
            let before = beta.calls();
            alpha.fail_next(1, fault.clone());
            let reply = router.call(Wire::Chat).send().await;
            assert_eq!(
                (reply.status, beta.calls() - before),
                (status, usize::from(status == 200)),
                "{retry_on} {fault:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_pin_is_served_only_where_caller_models_allows_and_never_fails_over() {
    let [alpha, beta] = chat_providers(["alpha", "beta"]);
    let routes = "routes: { bg-evals: { provider: alpha, caller_models: any } }";
    let router = Router::start(&(routing(&[&alpha, &beta]) + routes), &chain(&[&beta, &alpha])).await;
    let (conversation, service) = (router.call(Wire::Chat), router.call(Wire::Chat).set("process", "other"));
    for (call, status, words) in [
        (conversation.clone().model("beta/beta-small"), 403, "caller_models: published"),
        (service.model("pool/cheap"), 403, "caller_models: none"),
        (conversation.clone().model("pool/cheap"), 400, "no pool"),
        (conversation.clone().model("auto"), 400, "smart routing"),
    ] {
        let reply = call.send().await;
        assert!(reply.status == status && reply.error()["message"].as_str().unwrap().contains(words), "{reply:?}");
    }
    let pinned = router.call(Wire::Chat).set("process", "evals").model("beta/beta-small");
    assert_eq!(served_by(pinned.clone()).await, "beta/beta-small");
    beta.fail(Fault::Quota);
    assert_eq!(pinned.send().await.status, 429);
    assert_eq!(alpha.calls(), 0);
    assert_eq!(served_by(conversation.model("maker/model")).await, "alpha/alpha-high");
}

#[tokio::test]
async fn embeddings_fall_back_only_within_their_entry() {
    let [routed, alpha, beta] = chat_providers(["routed", "alpha", "beta"]);
    let config = routing(&[&routed, &alpha, &beta]) + "embeddings: { search: [alpha/embed, beta/embed] }";
    let router = Router::start(&config, &chain(&[&alpha, &routed])).await;
    let embed = |model: &str| router.post("/v1/embeddings").json(json!({"model": model, "input": "text"}));
    assert_eq!(served_by(embed("search")).await, "alpha/embed");
    alpha.fail(Fault::Quota);
    assert_eq!(served_by(embed("search")).await, "beta/embed");
    beta.fail(Fault::Quota);
    assert_eq!(embed("search").send().await.status, 429);
    assert_eq!(embed("embed").send().await.status, 404);
    assert_eq!(routed.calls(), 0);
}
