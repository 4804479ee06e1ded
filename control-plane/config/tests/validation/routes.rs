use turnout_routing::{Band, CallerModels, Class, Complexity, Network};
use turnout_wire::FailureClass;

use crate::{ACME, errors, file, only, valid};

const OTHERS: &str = "local: { impl: ollama, available_models: [s, e], models: { small: s } }
  rack: { impl: ollama, models: { small: s, medium: m } }
  off: { enabled: false }";

fn with(sections: &str) -> String {
    file(OTHERS, sections)
}

fn offload(targets: &str) -> String {
    with(&format!(
        "network: {{ mode: public }}\nsemantic_routing: {{ enabled: true, offload_bands: [small, medium], targets: [{targets}] }}"
    ))
}

#[test]
fn a_route_is_medium_and_binding_unless_it_says_otherwise() {
    let snapshot = valid(&with("routes: { bg-a: { provider: acme }, fg-chat/pi: { provider: acme } }"), "").snapshot;
    assert_eq!(snapshot.routes["bg-a"].complexity, Complexity::Fixed(Band::Medium));
    assert_eq!(snapshot.routes["fg-chat/pi"].caller_models, CallerModels::None);
    assert_eq!(snapshot.defaults.background.caller_models, CallerModels::None);
    assert_eq!(snapshot.defaults.fg_chat.caller_models, CallerModels::Published);
    assert_eq!(snapshot.network, Some(Network::Public));
}

#[test]
fn each_mistake_in_a_route_is_one_error_at_its_key() {
    for (route, path, words) in [
        ("bg-a: { provider: acne }", "bg-a.provider", "no provider \"acne\"; did you mean \"acme\""),
        ("bg-a: { provider: off }", "bg-a.provider", "disabled"),
        ("bg-a: { complexity: small }", "bg-a", "\"provider\" is missing"),
        ("bg-a: { provider: local, complexity: high }", "bg-a.complexity", "providers.local.models.high"),
        ("bg-a: { provider: local }", "bg-a", "no medium model"),
        ("bg-a: { provider: acme, complexity: from_caller }", "bg-a.complexity", "did you mean \"from-caller\""),
        ("bg-a: { provider: acme, caller_models: all }", "bg-a.caller_models", "none, published, any"),
        ("bg-a: { provider: acme, max_cost: -1 }", "bg-a.max_cost", "dollars"),
        ("bg-*: { provider: acme }", "bg-*", "not a valid name"),
        ("a/b/c: { provider: acme }", "a/b/c", "not a valid name"),
        ("fg-chat/claude: { provider: acme }", "fg-chat/claude", "providers.acme.fg_transport"),
        (
            "bg-a: { provider: local, complexity: small, model_profiles: { x: { small: y } } }",
            "bg-a.model_profiles.x.small",
            "available_models",
        ),
    ] {
        only(&errors(&with(&format!("routes: {{ {route} }}")), ""), &format!("routes.{path}"), words);
    }
}

#[test]
fn both_defaults_are_needed_and_neither_is_from_caller() {
    let defaults = |text: &str| errors(&format!("providers: {{ {ACME} }}\n{text}"), "");
    only(&defaults(""), "", "\"defaults\" is missing");
    only(&defaults("defaults: { fg-chat: { provider: acme } }"), "defaults", "\"background\" is missing");
    let from_caller =
        "defaults: { fg-chat: { provider: acme, complexity: from-caller }, background: { provider: acme } }";
    only(&defaults(from_caller), "defaults.fg-chat.complexity", "cannot be from-caller");
}

#[test]
fn a_route_that_no_call_can_take_is_a_warning() {
    let route = "routes: { writer: { provider: acme } }";
    only(&valid(&with(route), "").warnings, "routes.writer", "no call has the job");
    assert_eq!(valid(&with(&format!("{route}\nkeys: {{ k: {{ token_env: K, job: writer }} }}")), "").warnings, []);
}

#[test]
fn a_target_is_off_by_default_and_confined_to_its_network_even_then() {
    let config = valid(&offload("{ provider: rack, require_network: corporate }"), "");
    only(&config.warnings, "semantic_routing", "no target is");
    let target = &config.snapshot.semantic_routing.targets[0];
    assert!(!target.enabled);
    assert_eq!(target.takes[&Band::Medium], [Class::Foreground, Class::Background].into());
    let rack = &config.snapshot.providers["rack"];
    assert!(rack.offload_target);
    assert_eq!(rack.networks, Some([Network::Corporate].into()));
}

#[test]
fn a_target_may_narrow_each_bands_scope() {
    let config =
        valid(&offload("{ provider: rack, enabled: true, offload_bands: { small: [fg, bg], medium: [bg] } }"), "");
    assert_eq!(config.snapshot.semantic_routing.targets[0].takes[&Band::Medium], [Class::Background].into());
    assert_eq!(config.snapshot.providers["rack"].networks, None);
}

#[test]
fn each_mistake_in_an_offload_is_one_error_at_its_key() {
    for (targets, path, words) in [
        ("{ provider: rack, require_network: public }, { provider: local, require_network: public }", "[1]", "never"),
        ("{ provider: rack }, { provider: local, require_network: public }", "[1]", "claims every network"),
        ("{ provider: rack, require_network: vpn }", "[0].require_network", "not one of public, corporate"),
        ("{ provider: rack, scope: [] }", "[0].scope", "empty"),
        ("{ provider: rack, offload_bands: [] }", "[0].offload_bands", "empty"),
        ("{ provider: rack, offload_bands: [high] }", "[0].offload_bands", "may only narrow"),
        ("{ provider: rack, scope: [fg], offload_bands: { small: [bg] } }", "[0].offload_bands.small", "outside"),
        ("{ provider: local, enabled: true }", "[0]", "no medium model"),
        ("{ provider: nobody }", "[0].provider", "no provider"),
    ] {
        only(&errors(&offload(targets), ""), &format!("semantic_routing.targets{path}"), words);
    }
    for old in ["local_provider", "require_network"] {
        let errors = errors(&with(&format!("semantic_routing: {{ {old}: x }}")), "");
        only(&errors, &format!("semantic_routing.{old}"), "write targets");
    }
    only(&errors(&with("semantic_routing: { enabled: true }"), ""), "semantic_routing", "at least one band");
    let elsewhere = "semantic_routing: { targets: [{ provider: p, require_network: public }] }";
    let errors = errors(&file("p: { impl: ollama, networks: [corporate], models: { small: s } }", elsewhere), "");
    only(&errors, "semantic_routing.targets[0]", "providers.p.networks leaves out");
}

#[test]
fn every_class_but_the_callers_and_a_bad_key_advances_by_default() {
    let fallback = valid(&with(""), "").snapshot.fallback.clone();
    assert_eq!(fallback.retry_on.len(), 6);
    assert!(!fallback.retry_on.contains(&FailureClass::AuthFailed));
    assert_eq!((fallback.same_provider_retries, fallback.enforce_capabilities), (0, true));
    assert!(valid(&with(""), "retry_on: []").snapshot.fallback.retry_on.is_empty());
}

#[test]
fn each_mistake_in_the_fallback_file_is_one_error_at_its_key() {
    for (fallback, path, words) in [
        ("version: 2", "version", "only version 1"),
        ("chain: {}", "chain", "did you mean \"chains\""),
        ("chains: { nobody: [] }", "chains.nobody", "no provider"),
        ("chains: { acme: [{ provider: rak }] }", "chains.acme[0].provider", "did you mean \"rack\""),
        ("chains: { acme: [{ provider: acme }] }", "chains.acme[0].provider", "already in this chain"),
        ("chains: { acme: [{ provider: rack }, { provider: rack }] }", "chains.acme[1].provider", "already"),
        (
            "chains: { acme: [{ provider: rack, when: { network: [public], vpn: true } }] }",
            "chains.acme[0].when.vpn",
            "network",
        ),
        ("chains: { acme: [{ provider: rack, when: { network: [] } }] }", "chains.acme[0].when.network", "empty"),
        ("retry_on: [timeouts]", "retry_on[0]", "did you mean \"timeout\""),
        ("retry_on: [bad_request]", "retry_on[0]", "never advances"),
        ("same_provider_retries: -1", "same_provider_retries", "from 0 to 5"),
    ] {
        let errors = errors(&with(""), fallback);
        only(&errors, path, words);
        assert_eq!(errors[0].file, "llm-fallback.yaml");
    }
    only(&errors(&with("chains: {}"), ""), "chains", "belongs in llm-fallback.yaml");
}

#[test]
fn a_disabled_fallback_and_a_guard_without_a_sensor_are_warnings() {
    only(&valid(&with(""), "chains: { acme: [{ provider: off }] }").warnings, "chains.acme[0].provider", "disabled");
    let guarded = "chains: { acme: [{ provider: rack, when: { network: [corporate] } }] }";
    only(&valid(&with(""), guarded).warnings, "", "always public");
}

#[test]
fn an_embeddings_entry_holds_one_model() {
    let config = valid(&file("e: { impl: openrouter }", "embeddings: { search: [acme/e-3, e/maker/e-3] }"), "");
    assert_eq!(config.snapshot.embeddings["search"][1].to_string(), "e/maker/e-3");
    for (specs, path, words) in [
        ("acme/e, rack/other", "[1]", "not the same model"),
        ("acme/e, acme/e", "[1]", "twice"),
        ("e", "[0]", "not provider/model"),
        ("nobody/e", "[0]", "no provider"),
        ("local/x", "[0]", "available_models"),
        ("", "", "at least one"),
    ] {
        only(&errors(&with(&format!("embeddings: {{ s: [{specs}] }}")), ""), &format!("embeddings.s{path}"), words);
    }
}

#[test]
fn the_classifier_is_checked_and_warned_of_when_it_cannot_work() {
    let classifier = |keys: &str| with(&format!("classifier: {{ {keys} }}"));
    only(
        &valid(&classifier("enabled: true, impl: service, bands: [small]"), "").warnings,
        "classifier",
        "names no model",
    );
    only(&valid(&classifier("impl: local-llm"), "").warnings, "classifier", "not enabled");
    assert_eq!(valid(&classifier("enabled: false, timeout_ms: 2000, max_request_bytes: 20000"), "").warnings, []);
    only(&errors(&classifier("timeout_ms: 50"), ""), "classifier.timeout_ms", "from 100 to 10000");
    for (typo, key) in
        [("enable", "enabled"), ("implementation", "impl"), ("timeout", "timeout_ms"), ("allowed_bands", "bands")]
    {
        let errors = errors(&classifier(&format!("{typo}: 1")), "");
        only(&errors, &format!("classifier.{typo}"), &format!("did you mean \"{key}\""));
    }
}

#[test]
fn smart_routing_is_checked_also_while_its_judge_is_off() {
    let smart = |keys: &str| with(&format!("smart_routing: {{ {keys} }}"));
    only(&valid(&smart("enabled: true"), "").warnings, "smart_routing", "auto_eligible: true");
    for (keys, path, reason) in [
        ("mode_weights: { auto: 1.5 }", "mode_weights.auto", "from 0 to 1"),
        ("judge: { enabled: true }", "judge", "\"model\" is missing"),
        ("judge: { deadline_s: 500 }", "judge.deadline_s", "from 0.01 to 2"),
        ("judge: { complexity_between: [0.7, 0.3] }", "judge.complexity_between", "the lower first"),
        ("weights: { file: absent.bin, sha256: x }", "weights.file", "cannot read"),
        ("weights: { file: ../outside.bin, sha256: x }", "weights.file", "not a valid name"),
    ] {
        only(&errors(&smart(keys), ""), &format!("smart_routing.{path}"), reason);
    }
}
