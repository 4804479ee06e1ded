use serde_json::{Value, json};
use turnout_routing::{Band, Claims, Facts, Live, Network, OffloadSkip, Snapshot, decide, explain};

use crate::edited;

const LAPTOP_ON: (&str, &str) = ("public, enabled: false", "public, enabled: true");

fn ask(snapshot: &Snapshot, live: &Live, question: Value) -> Value {
    explain(snapshot, live, &serde_json::from_value(question).unwrap()).unwrap()
}

fn resolve_with(edits: &[(&str, &str)], question: Value) -> Value {
    let snapshot = edited(edits);
    ask(&snapshot, &Live::assumed(&snapshot), question)
}

fn resolve(question: Value) -> Value {
    resolve_with(&[], question)
}

/// The chain's providers, and then `provider:reason` for each one skipped.
fn outline(answer: &Value) -> String {
    let list = |key: &str| answer[key].as_array().unwrap().iter();
    let chain = list("chain").map(|link| link["provider"].to_string());
    let skipped = list("skipped").map(|skip| format!("{}:{}", skip["provider"], skip["code"]));
    chain.chain(skipped).collect::<Vec<_>>().join(" ").replace('"', "")
}

fn refusal(answer: &Value) -> (u64, &str) {
    (answer["refusal"]["status"].as_u64().unwrap(), answer["refusal"]["code"].as_str().unwrap())
}

#[test]
fn a_fallback_lands_on_the_next_providers_own_small_model() {
    assert_eq!(
        resolve(json!({"job": "bg-observation-writer"}))["summary"],
        "bg-observation-writer (step 2) -> gh-copilot/claude-haiku-4.5 > claude-code-max/claude-haiku-4.5 \
         > groq/llama-3.1-8b-instant > openai/gpt-4o-mini"
    );
}

#[test]
fn lookup_takes_job_and_agent_then_job_then_the_class_default() {
    for (job, agent, key, step, model) in [
        ("bg-observation-writer", "pi", "bg-observation-writer/pi", 1, "gpt-4o"),
        ("bg-observation-writer", "codex", "bg-observation-writer", 2, "claude-haiku-4.5"),
        ("bg-observation", "pi", "defaults.background", 3, "claude-sonnet-4.6"),
        ("bg-observation-writer/pi", "", "defaults.background", 3, "claude-sonnet-4.6"),
        ("fg-chat", "codex", "defaults.fg-chat", 3, "claude-sonnet-5"),
        ("fg-review", "pi", "defaults.fg-chat", 3, "claude-sonnet-5"),
    ] {
        let route = &resolve(json!({"job": job, "agent": agent}))["route"];
        assert_eq!([&route["matchedKey"], &route["step"], &route["model"]], [&json!(key), &json!(step), &json!(model)]);
    }
}

#[test]
fn only_a_from_caller_route_takes_the_callers_band() {
    let band = |question| {
        let route = &resolve(question)["route"];
        format!("{} by {}", route["complexity"], route["complexitySource"]).replace('"', "")
    };
    assert_eq!(band(json!({"agent": "pi", "complexity": "low"})), "small by caller");
    assert_eq!(band(json!({"agent": "pi"})), "high by defaults.fg-chat (the caller declared none)");
    assert_eq!(band(json!({"job": "bg-review"})), "medium by defaults.background (the caller declared none)");
    assert_eq!(band(json!({"job": "bg-audit", "complexity": "high"})), "small by route bg-audit");
    assert_eq!(band(json!({"agent": "codex", "complexity": "small"})), "high by defaults.fg-chat");
}

#[test]
fn the_strongest_valid_spelling_of_the_band_wins() {
    let band = |body_complexity, header_complexity, effort| {
        Claims { body_complexity, header_complexity, effort, ..Claims::default() }.band()
    };
    assert_eq!(band(Some(" High "), Some("medium"), Some("low")), Some(Band::High));
    assert_eq!(band(Some("low"), Some("medium"), Some("low")), Some(Band::Medium));
    assert_eq!(band(None, Some("xhigh"), Some("minimal")), Some(Band::Small));
    assert_eq!(band(None, None, Some("enormous")), None);
}

#[test]
fn a_profile_picks_the_model_on_the_routes_own_provider_only() {
    let answer = resolve(json!({"job": "bg-review", "model": "house"}));
    assert_eq!([&answer["chain"][0]["model"], &answer["chain"][1]["model"]], ["gpt-4o", "claude-sonnet-5"]);
    assert_eq!(answer["route"]["modelProfile"], "house");
    let other_band = resolve(json!({"job": "bg-review", "model": "house", "complexity": "high"}));
    assert_eq!(other_band["route"]["model"], "claude-sonnet-5");
}

#[test]
fn a_chain_is_flat_and_a_fallback_without_the_band_uses_its_lowest() {
    assert_eq!(outline(&resolve(json!({"job": "bg-audit"}))), "groq openai");
    let answer = resolve(json!({"job": "bg-observation-writer", "agent": "pi"}));
    assert_eq!(answer["chain"][2]["model"], "qwen-mini");
}

#[test]
fn a_guard_that_fails_skips_its_candidate_and_the_chain_goes_on() {
    assert_eq!(outline(&resolve(json!({"network": "corporate"}))), "gh-copilot groq openai claude-code-max:guard");
}

#[test]
fn an_unknown_network_satisfies_no_guard_and_no_target() {
    let snapshot = edited(&[LAPTOP_ON]);
    let live = Live { network: None, ..Live::assumed(&snapshot) };
    let answer = ask(&snapshot, &live, json!({"agent": "pi", "complexity": "small"}));
    assert_eq!(outline(&answer), "gh-copilot groq openai claude-code-max:guard");
    assert_eq!(answer["skipped"][0]["kind"], "runtime");
}

#[test]
fn tools_land_only_on_a_capable_provider_or_fail_loudly() {
    let gated = "gh-copilot openai claude-code-max:lacks_tools groq:lacks_tools";
    assert_eq!(outline(&resolve(json!({"tools": true}))), gated);
    let question = json!({"job": "bg-audit", "tools": true});
    assert_eq!(outline(&resolve(question.clone())), "openai groq:lacks_tools");
    let alone = resolve_with(&[("groq: [{ provider: openai }]", "")], question.clone());
    assert_eq!(refusal(&alone), (400, "NO_TOOL_CAPABLE_PROVIDER"));
    assert_eq!(alone["summary"], "bg-audit (step 2) -> NO ELIGIBLE PROVIDER");
    let unenforced = resolve_with(&[("enforce_capabilities: true", "enforce_capabilities: false")], question);
    assert_eq!(outline(&unenforced), "groq openai");
}

#[test]
fn an_offload_goes_in_front_of_the_routes_own_chain() {
    assert_eq!(
        resolve(json!({"job": "bg-observation-writer", "network": "corporate"}))["summary"],
        "bg-observation-writer (step 2, offloaded from gh-copilot) -> qwen-local/qwen-fast \
         > gh-copilot/claude-haiku-4.5 > groq/llama-3.1-8b-instant > openai/gpt-4o-mini"
    );
}

#[test]
fn each_reason_not_to_offload_is_told_apart() {
    let no_laptop = ("- { provider: qwen-laptop, require_network: public, enabled: false, scope: [fg] }", "");
    let narrowed =
        [("offload_bands: [small]", "offload_bands: [small, medium]"), ("scope: [fg, bg]", "offload_bands: [small]")];
    let writer = json!({"job": "bg-observation-writer"});
    for (edits, question, reason) in [
        (&[][..], json!({"job": "bg-audit", "network": "corporate"}), "the route sets offload: false"),
        (&[], json!({"network": "corporate"}), "band \"high\" is not in offload_bands"),
        (&[no_laptop], writer.clone(), "no offload target for network public (targets: qwen-local on corporate)"),
        (&[], writer.clone(), "the offload target for network public is switched off: qwen-laptop (off)"),
        (&[LAPTOP_ON], writer, "target \"qwen-laptop\" serves scope [fg] and this is bg work"),
        (
            &narrowed,
            json!({"job": "bg-x", "network": "corporate"}),
            "target \"qwen-local\" takes bands [small] and this call is medium",
        ),
    ] {
        let route = &resolve_with(edits, question)["route"];
        assert_eq!((&route["offloadSkipped"], &route["offloadedFrom"]), (&json!(reason), &Value::Null));
    }
}

#[test]
fn a_target_fails_closed_and_another_account_does_not() {
    let snapshot = edited(&[]);
    let facts = Facts { job: "bg-observation-writer".to_owned(), ..Facts::default() };
    for reachable in [vec![], vec![("qwen-local".into(), false)]] {
        let live =
            Live { network: Some(Network::Corporate), reachable: reachable.into_iter().collect(), ..Live::default() };
        let decision = decide(&snapshot, &live, &facts);
        assert_eq!(&*decision.chain[0].provider.id, "gh-copilot");
        std::assert_matches!(decision.offload_skipped, Some(OffloadSkip::TargetSkipped { .. }));
    }
}

#[test]
fn each_candidate_waits_for_its_own_timeout() {
    let timeouts = |edits: &[_], question| {
        let chain = &resolve_with(edits, question)["chain"];
        [0, 1].map(|position| chain[position]["timeoutMs"].as_u64().unwrap())
    };
    assert_eq!(timeouts(&[LAPTOP_ON], json!({"agent": "pi", "complexity": "small"})), [20_000, 120_000]);
    let wider = [("offload_bands: [small]", "offload_bands: [small, medium]")];
    for (band, ms) in [("small", 60_000), ("medium", 150_000)] {
        assert_eq!(timeouts(&wider, json!({"agent": "pi", "complexity": band, "network": "corporate"})), [ms, 120_000]);
    }
}

#[test]
fn foreground_claude_passes_through_and_skips_a_fallback_without_a_transport() {
    let answer = resolve(json!({"agent": "claude", "tools": true, "model": "claude-next"}));
    assert_eq!(
        answer["summary"],
        "fg-chat/claude (step 1) -> claude-code-max/claude-next > anthropic-api/claude-opus-5"
    );
    assert_eq!(outline(&answer), "claude-code-max anthropic-api gh-copilot:no_fg_transport");
    assert_eq!([&answer["chain"][0]["passthrough"], &answer["chain"][1]["passthrough"]], [true, false]);
}

#[test]
fn foreground_claude_is_not_offloaded_to_a_target_without_a_transport() {
    let small = [("claude-code-max, complexity: high", "claude-code-max, complexity: small")];
    let route = &resolve_with(&small, json!({"agent": "claude", "network": "corporate"}))["route"];
    assert_eq!(route["provider"], "claude-code-max");
    assert!(route["offloadSkipped"].as_str().unwrap().contains("fg_transport"));
}

#[test]
fn foreground_claude_on_a_default_without_a_transport_is_a_501() {
    let unrouted = [("fg-chat/claude: { provider: claude-code-max, complexity: high }", "")];
    let answer = resolve_with(&unrouted, json!({"agent": "claude"}));
    assert_eq!(refusal(&answer), (501, "ROUTE_NOT_IMPLEMENTED"));
    assert!(answer["refusal"]["message"].as_str().unwrap().contains("\"gh-copilot\" by defaults.fg-chat"));
}

#[test]
fn a_pin_needs_leave_and_never_fails_over() {
    let pinned = resolve(json!({"job": "bg-audit", "model": "groq/openai/gpt-oss-120b"}));
    assert_eq!(pinned["summary"], "bg-audit (step 2, named by the caller) -> groq/openai/gpt-oss-120b");
    assert_eq!(refusal(&resolve(json!({"model": "groq/m"}))), (403, "model_not_allowed"));
    assert_eq!(refusal(&resolve(json!({"agent": "pi", "model": "auto"}))), (403, "model_not_allowed"));
    assert_eq!(refusal(&resolve(json!({"model": "pool/none"}))), (400, "unknown_pool"));
    assert_eq!(refusal(&resolve(json!({"job": "bg-audit", "model": "gh-copilot/opus"}))), (404, "model_not_found"));
    assert_eq!(resolve(json!({"model": "meta/llama"}))["route"]["model"], "claude-sonnet-5");
}

#[test]
fn a_keys_allow_list_gates_offload_and_fallback_by_the_model_sent() {
    let answer = resolve(json!({"job": "bg-observation-writer", "key": "team", "network": "corporate"}));
    assert_eq!(outline(&answer), "gh-copilot openai qwen-local:not_allowed claude-code-max:guard groq:not_allowed");
}

#[test]
fn embeddings_take_no_route_and_no_other_model() {
    let answer = resolve(json!({"wire": "embeddings", "model": "search", "job": "bg-audit"}));
    assert_eq!(answer["summary"], "embeddings.search -> openai/embed-3 > groq/embed-3");
    assert_eq!(refusal(&resolve(json!({"wire": "embeddings", "model": "embed-4"}))), (404, "model_not_found"));
}
