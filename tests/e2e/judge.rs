//! The routing judge and the prompt classifier: when they are asked, when they are obeyed, and what they cost.

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::http::Uri;
use serde_json::{Value, json};
use tokio::sync::watch;
use turnout_tests::*;

use crate::fallback::routing_with;
use crate::keys::{spent_usd, with_keys};
use crate::ledger::{request_id, story};
use crate::smart::{EASY, HARD, assert_noted, decision, decision_when, exported, rate, tiers};

/// Serves `/v1/systemone` and `/classify` with whatever it was last told to say, and never answers while that is null.
#[derive(Clone)]
pub struct Oracle {
    pub url: String,
    says: watch::Sender<Value>,
    asked: Arc<Mutex<Vec<Value>>>,
}

impl Oracle {
    pub async fn start(says: Value) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let oracle = Self { url, says: watch::Sender::new(says), asked: Arc::default() };
        let served = oracle.clone();
        let answer = axum::routing::post(async move |uri: Uri, Json(question): Json<Value>| {
            served.asked.lock().unwrap().push(json!({ "path": uri.path(), "body": question }));
            let said = served.says.subscribe().wait_for(|says| !says.is_null()).await.unwrap().clone();
            Json(said)
        });
        let routes = axum::Router::new().route("/v1/systemone", answer.clone()).route("/classify", answer);
        tokio::spawn(axum::serve(listener, routes).into_future());
        oracle
    }

    fn say(&self, says: Value) {
        self.says.send_replace(says);
    }

    pub fn asked(&self) -> Vec<Value> {
        self.asked.lock().unwrap().clone()
    }

    fn yaml(&self, more: &str) -> String {
        format!(
            "providers:\n  oracle: {{ base_url: '{}', model_info: {{ one: {{ supports_systemone: true }} }}, {more} }}\n",
            self.url
        )
    }
}

pub fn verdict(choice: &str, mass: f64) -> Value {
    let tier = json!({ "choice": choice, "probabilities": { choice: mass, "medium": 1.0 - mass }, "confidence": 0.01 });
    let usage = json!({ "input_tokens": 300, "output_tokens": 0, "cost": 0.25 });
    json!({ "answers": { "tier": tier, "escalate": { "noul": 0.2 } }, "usage": usage })
}

pub fn judged(alpha: &Provider, oracle: &Oracle, judge: &str) -> String {
    let routing = routing_with(&[(alpha, &tiers("alpha", ["", "", ""]))]).replace("providers:\n", &oracle.yaml(""));
    format!("{routing}smart_routing: {{ enabled: true, judge: {{ enabled: true, model: oracle/one, {judge} }} }}\n")
}

async fn heard(router: &Router, reply: &Reply) -> Value {
    decision_when(router, reply, |it| it["routing"]["judge"]["answered"].is_boolean()).await
}

async fn warmed_up(router: &Router, times: usize) {
    let done = async || {
        router.api("/api/llm/calls?judge=true").await["calls"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["job"] == "warm-up")
            .count()
            == times
    };
    eventually("the warm-up", done).await;
}

#[tokio::test]
async fn a_verdict_that_clears_the_bar_owns_the_tier_of_a_first_turn_and_is_charged_to_its_key() {
    let (alpha, oracle) = (Provider::start("alpha", Wire::Chat), Oracle::start(verdict("complex", 0.9)).await);
    let judge = "shadow: false, deadline_s: 2, always: true, apply_min_confidence: 0.9";
    let keys = [("a", "budget: { usd: 100, per: day }"), ("narrow", "allow: ['alpha/*']")];
    let router = with_keys(&judged(&alpha, &oracle, judge), "", &keys).start().await;
    warmed_up(&router, 1).await;
    let call = |session: &str| {
        router.call(Wire::Chat).model("auto").ask(EASY).bearer("token-a").header("x-session-id", session)
    };

    let secret = json!([{ "role": "system", "content": "house rules" }, { "role": "user", "content": EASY }]);
    let first = call("1").set("messages", secret).tools();
    let reply = first.clone().send().await.ok();
    assert_eq!(reply.served_by(), "alpha/alpha-high");
    let question = oracle.asked().pop().unwrap();
    assert!(question["body"]["state"]["current_request"] == EASY && !question.to_string().contains("house rules"));
    let recorded = heard(&router, &reply).await;
    assert_noted(&recorded, "judge=COMPLEX");
    let judge = &recorded["routing"]["judge"];
    assert_eq!(
        json!([judge["gate"], judge["confidence"], judge["cost"], judge["cost_source"]]),
        json!(["gate:open", 0.9, 0.25, "provider"])
    );
    assert_ne!(recorded["routing_confidence"], 0.9);
    let row = story(&router, &format!("{}-judge", request_id(&reply))).await;
    assert_eq!(
        json!([row["operation"], row["key"], row["input_tokens"], row["task_id"]]),
        json!(["judge", "a", 300, request_id(&reply)])
    );
    router.call_row(&reply).await;
    assert!(spent_usd(&router, "a").await > 0.25);
    assert_eq!(router.api("/api/llm/usage").await["totals"]["calls"], 1);

    let asked = oracle.asked().len();
    for (call, gate) in [
        (first.answering(&reply, "ok"), "not-first-turn"),
        (call("2").model("fast"), "mode-not-judged"),
        (call("3").set("background", true), "background-call"),
    ] {
        assert_eq!(decision(&router, &call.send().await).await["routing"]["judge"]["gate"], gate);
    }
    let narrow = call("4").bearer("token-narrow").send().await.ok();
    assert_eq!(heard(&router, &narrow).await["routing"]["judge"]["error"], "not_allowed");
    assert_eq!(oracle.asked().len(), asked);

    let json = call("7").ask(HARD).set("response_format", json!({ "type": "json_object" }));
    for (says, call, band, note) in [
        (verdict("complex", 0.6), call("5"), "small", "judge-held=COMPLEX"),
        (verdict("ambiguous", 0.9), call("6"), "small", "judge=abstained"),
        (verdict("simple", 0.9), json, "medium", "floor=structured-output"),
    ] {
        oracle.say(says);
        let reply = call.send().await.ok();
        assert_eq!(reply.served_by(), format!("alpha/alpha-{band}"));
        assert_noted(&heard(&router, &reply).await, note);
    }
    router.assert_vm_never_restarted().await;
}

#[tokio::test]
async fn the_gate_the_modes_the_escalation_bar_and_the_budgets_are_the_operators() {
    let (alpha, oracle) = (Provider::start("alpha", Wire::Chat), Oracle::start(verdict("simple", 0.6)).await);
    let routing = |more: &str| {
        judged(&alpha, &oracle, &format!("shadow: false, deadline_s: 2, {more}"))
            .replace("smart_routing: {", "smart_routing: { record_prompts: true,")
    };
    let router = Router::start(&routing(""), "").await;
    let gate = async |mode: &str, ask: &str| {
        let reply = router.call(Wire::Chat).model(mode).ask(ask).send().await.ok();
        decision(&router, &reply).await["routing"]["judge"]["gate"].clone()
    };
    assert_eq!(gate("auto", HARD).await, "gate-not-fired");

    router.edit(&routing("not_low_anchor: true, apply_min_escalation: 0.5"), "").await;
    assert_eq!([gate("auto", "thanks").await, gate("best", HARD).await], ["gate-not-fired", "gate:not-low-anchor"]);
    let hard = router.call(Wire::Chat).model("auto").ask(HARD);
    assert_noted(&heard(&router, &hard.send().await.ok()).await, "judge-held=SIMPLE");

    let judge = "always: true, modes: [fast], apply_min_escalation: 0.2, ask_chars: 200, context_turns: 1";
    router.edit(&routing(judge), "").await;
    assert_eq!(gate("auto", HARD).await, "mode-not-judged");
    let asks = ["first", "second", &HARD.repeat(20)].map(|ask| json!({ "role": "user", "content": ask }));
    let reply = router.call(Wire::Chat).model("fast").set("messages", json!(asks)).send().await.ok();
    let recorded = heard(&router, &reply).await;
    assert_noted(&recorded, "judge=SIMPLE");
    let mut shown = oracle.asked().into_iter().map(|question| question["body"]["state"].clone());
    let shown = shown.find(|state| state["earlier_user_turns"] == json!(["second"])).unwrap();
    assert!((200..210).contains(&shown["current_request"].as_str().unwrap().len()), "{shown:#}");
    assert_eq!(recorded["prompt"], shown["current_request"]);
}

#[tokio::test]
async fn a_slow_broken_or_absent_judge_fails_no_call() {
    let (alpha, oracle) = (Provider::start("alpha", Wire::Chat), Oracle::start(verdict("complex", 1.0)).await);
    let routing = judged(&alpha, &oracle, "shadow: false, deadline_s: 1, confidence_below: 1");
    let mut router = Router::builder(&routing, "").separate().start().await;
    warmed_up(&router, 1).await;
    let call = router.call(Wire::Chat).model("auto").ask("rename the helper, would you");
    let unjudged = call.clone().model("fast").send().await.ok().served_by().to_owned();
    let served = async || {
        let reply = call.clone().send().await.ok();
        assert_eq!(reply.served_by(), unjudged);
        reply
    };

    for (says, error) in [
        (json!("junk"), "unparseable"),
        (Value::Null, "deadline"),
        (json!({}), "unparseable"),
        (verdict("complex", 1.0), "circuit_open"),
    ] {
        oracle.say(says);
        let reply = served().await;
        assert_eq!(heard(&router, &reply).await["routing"]["judge"]["error"], error);
        assert!(router.call_row(&reply).await["attempt_trail"]["attempts"][0]["after_ms"].as_u64() < Some(2000));
    }
    assert_eq!(oracle.asked().len(), 4);

    router.kill_control_plane();
    let reply = served().await;
    router.launch().await;
    assert_eq!(decision(&router, &reply).await["routing"]["judge"]["error"], "control_plane_unreachable");
    router.assert_vm_never_restarted().await;
}

#[tokio::test]
async fn shadow_mode_waits_for_nothing_changes_nothing_and_fills_the_export() {
    let (alpha, oracle) = (Provider::start("alpha", Wire::Chat), Oracle::start(Value::Null).await);
    let routing = judged(&alpha, &oracle, "deadline_s: 2, complexity_between: [0.67, 1], shadow_sample_rate: 1");
    let router = Router::start(&routing, "").await;
    let call = router.call(Wire::Chat).model("auto");

    // The judge speaks only once both calls are over.
    let (sampled, gated) = (call.clone().ask(EASY).send().await.ok(), call.clone().ask(HARD).send().await.ok());
    oracle.say(verdict("simple", 0.9));
    assert_eq!([sampled.served_by(), gated.served_by()], ["alpha/alpha-small", "alpha/alpha-high"]);
    assert_eq!(heard(&router, &sampled).await["routing"]["judge"]["gate"], "shadow-sample");
    let recorded = heard(&router, &gated).await;
    assert_noted(&recorded, "judge-shadow=SIMPLE");
    assert_eq!(recorded["routing"]["judge"]["gate"], "gate:complexity");

    assert_eq!(rate(&router, &router.operator_token(), &request_id(&gated), "strong").await, 200);
    let rows = exported(&router, "format=judge_shadow").await;
    let row = rows.iter().find(|row| row["request_id"] == request_id(&gated)).unwrap();
    assert_eq!(
        json!([row["ensemble_tier"], row["judge"]["tier"], row["signal"], row["prompt"]]),
        json!(["COMPLEX", "SIMPLE", "strong", null])
    );
    assert_eq!((rows.len(), exported(&router, "").await.len()), (2, 3));

    warmed_up(&router, 1).await;
    router.edit(&routing.replace("shadow_sample_rate: 1", "shadow_sample_rate: 0"), "").await;
    warmed_up(&router, 2).await;
    let reply = call.clone().ask(EASY).send().await.ok();
    assert_eq!(decision(&router, &reply).await["routing"]["judge"]["gate"], "gate-not-fired");

    let asked = oracle.asked().len();
    router.edit(&routing.replace(&oracle.yaml(""), &oracle.yaml("networks: [corporate]")), "").await;
    let reply = call.ask(HARD).send().await.ok();
    assert_eq!(heard(&router, &reply).await["routing"]["judge"]["error"], "wrong_network");
    assert_eq!(oracle.asked().len(), asked);
}

#[tokio::test]
async fn an_ordinary_model_on_any_wire_can_judge() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let judges = Wire::ALL.map(|wire| Provider::builder(&format!("on-{wire}"), wire).text(["Complex."]).start());
    let routing = |judge: &Provider| {
        let (providers, name) = (routing_with(&[(&alpha, &tiers("alpha", ["", "", ""])), (judge, "")]), judge.name());
        let judge = format!("enabled: true, model: {name}/{name}-small, shadow: false, always: true, deadline_s: 2");
        format!("{providers}smart_routing: {{ enabled: true, judge: {{ {judge} }} }}\n")
    };
    let router = Router::start(&routing_with(&[(&alpha, "")]), "").await;
    for judge in &judges {
        router.edit(&routing(judge), "").await;
        let reply = router.call(Wire::Messages).model("auto").ask(EASY).streamed().send().await.ok();
        let recorded = heard(&router, &reply).await;
        assert_noted(&recorded, "judge=COMPLEX");
        assert_eq!(
            (reply.served_by(), &recorded["routing"]["judge"]["input_tokens"]),
            ("alpha/alpha-high", &json!(200))
        );
    }

    judges[2].fail(Fault::Status(500));
    let reply = router.call(Wire::Chat).model("auto").ask("git status").send().await.ok();
    assert_eq!(reply.served_by(), "alpha/alpha-small");
    assert_eq!(heard(&router, &reply).await["routing"]["judge"]["error"], "http_error");
}

#[tokio::test]
async fn the_classifier_only_lowers_only_from_caller_and_only_after_its_vetoes() {
    let (alpha, oracle) = (Provider::start("alpha", Wire::Chat), Oracle::start(json!({ "band": "small" })).await);
    let routing = |classifier: &str| {
        let routes = "routes: { fg-chat/pi: { provider: alpha, complexity: from-caller } }";
        format!(
            "{}{routes}\nclassifier: {{ enabled: true, {classifier} }}\n",
            routing(&[&alpha]).replace("providers:\n", &oracle.yaml("models: { small: one }"))
        )
    };
    let builder = Router::builder(&routing("impl: http, bands: [small, medium], model: oracle/one"), "");
    let router = builder.env("CLASSIFIER_BASE_URL", &oracle.url).start().await;
    let pi = router.call(Wire::Chat).header("x-agent", "pi").ask("how many r's in strawberry");
    let outcome = async |call: Call| {
        let row = router.call_row(&call.send().await.ok()).await;
        json!([row["model"], row["attempt_trail"]["classifier"]])
    };

    let reply = pi.clone().tools().send().await.ok();
    let row = router.call_row(&reply).await;
    assert_eq!([&row["model"], &row["band_source"]], ["alpha-small", "classifier"]);
    assert_eq!(oracle.asked(), [json!({ "path": "/classify", "body": { "text": "how many r's in strawberry" } })]);
    let replayed = router.api("/api/llm/routing/resolve?agent=pi&complexity=small&classified=true").await;
    assert_eq!((&replayed["summary"], &replayed["route"]["complexitySource"]), (&row["summary"], &json!("classifier")));

    for (call, note) in [
        (pi.clone().header("x-agent", "other"), None),
        (pi.clone().tools().answering(&reply, "3"), Some("veto:tool-results")),
        (pi.clone().ask("what is in src/main.rs"), Some("veto:path")),
        (pi.clone().ask("what is ```x```"), Some("veto:code")),
        (pi.clone().ask("count them, then say it"), Some("veto:multi-step")),
    ] {
        assert_eq!(outcome(call).await, json!(["alpha-high", note]));
    }
    assert_eq!(oracle.asked().len(), 1);

    oracle.say(json!({ "band": "high" }));
    assert_eq!(outcome(pi.clone().header("x-complexity", "medium")).await, json!(["alpha-medium", "kept:high"]));
    oracle.say(Value::Null);
    router.edit(&routing("impl: service, timeout_ms: 1000"), "").await;
    assert_eq!(outcome(pi.clone()).await, json!(["alpha-high", "error:deadline"]));
    oracle.say(json!({ "band": "medium" }));
    assert_eq!(outcome(pi.clone()).await, json!(["alpha-high", "kept:medium"]));

    router.edit(&routing("impl: builtin"), "").await;
    assert_eq!(outcome(pi.clone()).await, json!(["alpha-small", "lowered:small"]));
    assert_eq!(outcome(pi.ask("prove this terminates")).await, json!(["alpha-high", "kept:high"]));
}
