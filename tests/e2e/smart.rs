//! The virtual models: what they read, what they choose, what they refuse and what they learn.

use serde_json::{Value, json};
use turnout_tests::*;

use crate::fallback::routing_with;
use crate::keys::with_keys;
use crate::ledger::request_id;

pub const EASY: &str = "fix the typo in the README";
pub const ROUTINE: &str = "write unit tests for the date parser";
pub const HARD: &str = "design a plugin architecture with sandboxing, versioned APIs and hot reload";

/// A provider's three models as economy, balanced and premium, each ten times as dear as the one before.
pub fn tiers(name: &str, [small, medium, high]: [&str; 3]) -> String {
    let model = |band: &str, tier: &str, price: f64, more: &str| {
        let price = format!("{{ input: {price}, output: {price}, cache_read: {} }}", price / 10.0);
        format!("{name}-{band}: {{ auto_eligible: true, quality_tier: {tier}, price: {price}, {more} }}")
    };
    let models = [
        model("small", "economy", 0.1, small),
        model("medium", "balanced", 1.0, medium),
        model("high", "premium", 10.0, high),
    ];
    format!("model_info: {{ {} }}", models.join(", "))
}

fn smart(alpha: &Provider, models: [&str; 3], settings: &str) -> String {
    let routing = routing_with(&[(alpha, &tiers("alpha", models))]);
    format!("{routing}smart_routing: {{ enabled: true, {settings} }}\n")
}

/// What was recorded of a smart-routed call, once it meets the condition.
pub async fn decision_when(router: &Router, reply: &Reply, ready: impl Fn(&Value) -> bool) -> Value {
    let read = router.get(&format!("/api/llm/smart/calls/{}", request_id(reply))).bearer(&router.operator_token());
    let found =
        async || Some(read.clone().send().await).filter(|it| it.status == 200).map(|it| it.json()).filter(&ready);
    eventually_some("the decision", found).await
}

pub async fn decision(router: &Router, reply: &Reply) -> Value {
    decision_when(router, reply, |_| true).await
}

#[track_caller]
pub fn assert_noted(decision: &Value, note: &str) {
    assert!(decision["routing_reasoning"].as_str().unwrap().split(' ').any(|it| it == note), "{decision:#}");
}

pub async fn rate(router: &Router, token: &str, id: &str, signal: &str) -> u16 {
    router
        .post("/api/me/feedback")
        .bearer(token)
        .json(json!({ "request_id": id, "signal": signal }))
        .send()
        .await
        .status
}

pub async fn exported(router: &Router, query: &str) -> Vec<Value> {
    let reply = router.get(&format!("/api/routing/export/dataset?{query}")).bearer(&router.operator_token());
    reply.send().await.ok().raw().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn assert_refused(reply: &Reply, status: u16, code: &str) {
    assert_eq!((reply.status, &reply.error()["code"]), (status, &json!(code)), "{reply:?}");
}

fn picture(ask: &str) -> Value {
    let image = json!({ "type": "image_url", "image_url": { "url": "data:image/png;base64,AAAA" } });
    json!([{ "role": "user", "content": [{ "type": "text", "text": ask }, image] }])
}

/// Where `auto` would send this ask, with nothing explored.
async fn previewed(router: &Router, ask: &str, query: &str) -> Value {
    let preview = router.call(Wire::Chat).model("auto").ask(ask).path(&format!("/api/llm/routing/resolve{query}"));
    preview.bearer(&router.operator_token()).send().await.ok().json()
}

#[tokio::test]
async fn each_mode_picks_a_tier_by_the_real_ask_and_says_why() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let router = Router::start(&smart(&alpha, ["", "supports_images: true", ""], "diagnostics: true"), "").await;
    let listed = router.get("/v1/models").send().await.ok().json();
    for name in ["auto", "fast", "best"] {
        assert!(listed["data"].as_array().unwrap().iter().any(|it| it["id"] == name && it["provider"] == "routing"));
    }
    for (mode, ask, band) in [
        ("auto", EASY, "small"),
        ("AUTO", ROUTINE, "medium"),
        ("auto", HARD, "high"),
        ("fast", ROUTINE, "small"),
        ("fast", HARD, "medium"),
        ("Best", EASY, "high"),
    ] {
        for wire in Wire::ALL {
            let reply =
                router.call(wire).model(mode).ask(ask).header("x-session-id", &wire.to_string().repeat(ask.len()));
            assert_eq!(reply.send().await.ok().served_by(), format!("alpha/alpha-{band}"), "{mode} on {wire}: {ask}");
        }
    }

    let reminder =
        json!({ "type": "text", "text": format!("<system-reminder>{}</system-reminder>", HARD.repeat(300)) });
    let wrapped = json!([{ "role": "user", "content": [reminder, { "type": "text", "text": "hi" }, reminder] }]);
    let reply = router.call(Wire::Messages).model("auto").tools().set("messages", wrapped).send().await.ok();
    let recorded = decision(&router, &reply).await;
    assert_eq!(
        (&recorded["routing_tier"], &recorded["resolved_model"]),
        (&json!("SIMPLE"), &json!("alpha/alpha-small"))
    );
    assert!(recorded["routing_savings"].as_f64() > Some(0.0) && recorded["prompt"].is_null(), "{recorded:#}");
    let routing = &recorded["routing"];
    assert_eq!((routing["scorecards"].as_array().unwrap().len(), &routing["weights"]["metadata"]), (3, &json!(0.5)));
    assert_eq!(routing["signal_votes"]["structural"]["confidence"], recorded["routing_confidence"]);

    let json =
        router.call(Wire::Chat).model("auto").ask("hello").set("response_format", json!({ "type": "json_object" }));
    let vision = router.call(Wire::Chat).model("auto").set("messages", picture("thanks!"));
    for (call, note) in [(json, "floor=structured-output"), (vision, "floor=vision")] {
        let reply = call.send().await.ok();
        assert_eq!(reply.served_by(), "alpha/alpha-medium");
        assert_noted(&decision(&router, &reply).await, note);
    }

    let calls = alpha.calls();
    let explained = previewed(&router, HARD, "").await;
    assert_eq!(
        (&explained["smart"]["routing_tier"], &explained["route"]["model"]),
        (&json!("COMPLEX"), &json!("alpha-high"))
    );
    let seeded = async |seed| {
        previewed(&router, "ls", &format!("?seed={seed}")).await["smart"]["routing"]["scorecards"][0].clone()
    };
    assert_ne!(seeded(1).await["exploration_bonus"], seeded(2).await["exploration_bonus"]);
    assert_eq!(alpha.calls(), calls);

    alpha.fail_next(1, Fault::Status(500));
    let reply = router.call(Wire::Chat).model("auto").ask("git status").send().await.ok();
    assert_eq!((reply.served_by(), reply.attempts()), ("alpha/alpha-medium", 2));
    router.assert_vm_never_restarted().await;
}

#[tokio::test]
async fn hard_gates_refuse_with_their_codes_and_only_preferences_degrade() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let models = ["context_length: 2000, routing_assignments: [auto]"; 3];
    let keys = [
        ("all", ""),
        ("mid", "allow: [alpha/alpha-medium]"),
        ("none", "allow: [alpha/other]"),
        ("poor", "max_cost: 0.00000001"),
    ];
    let router = with_keys(&smart(&alpha, models, ""), "", &keys).start().await;
    let written = std::fs::read_to_string(router.config_dir().join("llm-routing.yaml")).unwrap();
    let call = |key: &str| router.call(Wire::Chat).model("auto").ask(EASY).bearer(&format!("token-{key}"));
    let (long, unassigned) = (call("all").set("max_tokens", 4000), call("all").model("fast"));

    assert_eq!(call("mid").send().await.ok().served_by(), "alpha/alpha-medium");
    assert_refused(&long.clone().send().await, 400, "no_available_models");
    assert_refused(&unassigned.clone().send().await, 400, "routing_constraints_unmet");
    let embeddings = router.post("/v1/embeddings").bearer("token-all").json(json!({ "model": "auto", "input": "x" }));
    assert_refused(&embeddings.send().await, 400, "virtual_model_not_supported");

    router.edit(&written.replace("enabled: true,", "enabled: true, graceful_degradation: true"), "").await;
    assert_noted(&decision(&router, &long.send().await.ok()).await, "degraded=context-window");
    assert_noted(&decision(&router, &unassigned.send().await.ok()).await, "degraded=mode-assignment");
    assert_refused(&call("all").ask(&"word ".repeat(4000)).send().await, 400, "no_available_models");
    assert_refused(&call("all").set("messages", picture(EASY)).send().await, 400, "no_available_models");
    assert_refused(&call("none").send().await, 403, "allowlist_exhausted");
    assert_refused(&call("poor").send().await, 429, "budget_exceeded");

    router.edit(&written.replace("auto_eligible: true", "auto_eligible: false"), "").await;
    assert_refused(&call("all").send().await, 400, "no_eligible_models");
    router.edit(&written.replace("enabled: true,", ""), "").await;
    assert_refused(&call("all").send().await, 400, "smart_routing_disabled");
}

#[tokio::test]
async fn a_conversation_keeps_its_model_and_mode_weights_trade_quality_for_cost() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let routing = |settings: &str, cheap: f64| {
        let model = |tier: &str, price: f64| {
            format!("{{ auto_eligible: true, {tier} price: {{ input: {price}, output: {price} }} }}")
        };
        let (small, medium, high) = (model("", cheap), model("", 1.0), model("quality_tier: premium,", 5.0));
        let models = format!("model_info: {{ alpha-small: {small}, alpha-medium: {medium}, alpha-high: {high} }}");
        format!("{}smart_routing: {{ enabled: true, {settings} }}\n", routing_with(&[(&alpha, &models)]))
    };
    let router = Router::start(&routing("", 0.01), "").await;
    let call = router.call(Wire::Chat).model("auto").ask(EASY).header("x-session-id", "one");
    let reply = call.clone().send().await.ok();
    let recorded = decision(&router, &reply).await;
    assert_eq!(reply.served_by(), "alpha/alpha-small");
    assert!(recorded["routing_cost_estimate"].as_f64() > Some(0.0), "{recorded:#}");
    assert!(recorded["routing"]["scorecards"].is_null(), "{recorded:#}");

    // Its model is now a little dearer than a peer. Only a new conversation goes to the peer.
    router.edit(&routing("diagnostics: true", 1.05), "").await;
    assert_eq!(previewed(&router, "git status", "").await["route"]["model"], "alpha-medium");
    let reply = call.send().await.ok();
    assert_eq!(reply.served_by(), "alpha/alpha-small");
    assert_noted(&decision(&router, &reply).await, "continuity");

    // A model with no tier is economy, and so below the quality gate for a hard ask, however little quality weighs.
    router.edit(&routing("diagnostics: true, mode_weights: { auto: 0 }", 0.01), "").await;
    let cards = previewed(&router, HARD, "").await["smart"]["routing"]["scorecards"].clone();
    assert_eq!(json!([cards[0]["model"], cards[1]["below_quality_gate"]]), json!(["alpha/alpha-high", true]));
    assert!(cards[0]["total"].as_f64() < cards[1]["total"].as_f64(), "{cards:#}");
}

#[tokio::test]
async fn a_tool_loop_stays_on_one_model_and_a_title_takes_no_seat() {
    let alpha = Provider::builder("alpha", Wire::Chat).rounds(40).start();
    let router = Router::builder(&smart(&alpha, ["", "", ""], ""), "").workers(2).start().await;
    let session = || router.call(Wire::Chat).model("auto").header("x-session-id", "one");
    let title = session().ask(&format!("Generate a title for this conversation: {HARD}"));

    let mut call = session().ask(HARD).tools();
    for step in 0..30 {
        assert_eq!(title.clone().send().await.ok().served_by(), "alpha/alpha-small");
        let reply = call.clone().send().await.ok();
        assert_eq!(reply.served_by(), "alpha/alpha-high", "step {step}");
        call = call.answering(&reply, if step % 3 == 0 { "error: 2 tests failed" } else { "ok" });
    }
    let recorded = decision(&router, &call.send().await.ok()).await;
    assert_noted(&recorded, "held=tool-loop");
    assert_noted(&recorded, "cap=routine-success");
    let learned = router.api("/api/llm/smart/experience").await;
    assert_eq!(learned["models"][0]["model"], "alpha/alpha-high");
    assert!((learned["models"][0]["cache_affinity"].as_f64().unwrap() - 0.8).abs() < 0.01, "{learned:#}");

    let easy = router.call(Wire::Chat).model("auto").ask(EASY).tools();
    let reply = easy.clone().send().await.ok();
    assert_eq!(reply.served_by(), "alpha/alpha-small");
    let reply = easy.answering(&reply, "Final verification FAILED").send().await.ok();
    assert_eq!(reply.served_by(), "alpha/alpha-high");
    assert_noted(&decision(&router, &reply).await, "floor=final-verification");
}

#[tokio::test]
async fn ratings_and_failures_steer_later_calls_and_outlast_a_restart() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let routing = smart(&alpha, ["", "", ""], "record_prompts: true");
    let mut router = with_keys(&routing, "", &[("a", ""), ("b", "allow: [alpha/alpha-high]")]).start().await;
    let call = router.call(Wire::Chat).bearer("token-a").ask(EASY);
    let plain = request_id(&call.clone().send().await.ok());
    let mut ids = Vec::new();
    for _ in 0..4 {
        ids.push(request_id(&call.clone().model("auto").send().await.ok()));
    }
    assert_eq!(rate(&router, "token-a", &plain, "ok").await, 422);
    assert_eq!(rate(&router, "token-b", &ids[0], "ok").await, 404);
    assert_eq!(rate(&router, "token-a", &ids[0], "great").await, 400);
    for id in &ids {
        assert_eq!(rate(&router, "token-a", id, "weak").await, 200);
    }
    assert_eq!(rate(&router, &router.operator_token(), &ids[0], "ok").await, 409);

    alpha.fail_next(6, Fault::Status(500));
    for _ in 0..6 {
        assert_eq!(call.clone().model("auto").bearer("token-b").send().await.status, 500);
    }
    for restart in [true, false] {
        for ask in ["git status", HARD] {
            let moved = async || previewed(&router, ask, "").await["route"]["model"] == "alpha-medium";
            eventually("traffic to move", moved).await;
        }
        if restart {
            router.restart().await;
        }
    }

    let first = exported(&router, "format=feedback&limit=3").await;
    let rest = exported(&router, &format!("format=all&since={}", first[2]["created_at"].as_str().unwrap())).await;
    let swept: Vec<_> = first.iter().chain(&rest[1..]).map(|row| row["request_id"].as_str().unwrap()).collect();
    assert_eq!((swept, &rest[0]), (ids.iter().map(String::as_str).collect(), &first[2]));
    assert_eq!([&first[0]["prompt"], &first[0]["signal"], &first[0]["tier"]], [EASY, "weak", "SIMPLE"]);
    assert_eq!(router.get("/api/routing/export/dataset").bearer("token-a").send().await.status, 403);

    // These two go elsewhere only because of what was learned, so replay needs it too.
    for ask in ["git status", HARD] {
        router.call_row(&call.clone().model("auto").ask(ask).send().await.ok()).await;
    }
    let replayed =
        router.cli(&["replay", "--config", router.config_dir().to_str().unwrap(), "--json"]).await.ok().json();
    assert_eq!([&replayed["calls"], &replayed["unrepeated"]], [13, 0], "{replayed:#}");
}

#[tokio::test]
async fn weights_trained_on_an_export_are_pushed_with_the_configuration() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let router = Router::start(&smart(&alpha, ["", "", ""], ""), "").await;
    let ask = "show me the ledger";
    assert_eq!(previewed(&router, ask, "").await["smart"]["routing_tier"], "SIMPLE");

    let [export, weights] = ["export.jsonl", "ours.bin"].map(|name| router.config_dir().join(name));
    let row = json!({ "request_id": "r", "prompt": ask, "signal": "weak", "tier": "MEDIUM" });
    std::fs::write(&export, format!("{row}\n").repeat(20)).unwrap();
    let trained = router.cli(&["train", export.to_str().unwrap(), "--out", weights.to_str().unwrap()]).await.ok();
    let setting = trained.stdout.lines().last().unwrap();
    router.edit(&smart(&alpha, ["", "", ""], setting), "").await;
    assert_eq!(router.call(Wire::Chat).model("auto").ask(ask).send().await.ok().served_by(), "alpha/alpha-high");
    assert_eq!(previewed(&router, EASY, "").await["smart"]["routing_tier"], "SIMPLE");
}
