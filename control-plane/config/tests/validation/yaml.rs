use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use turnout_config::{FALLBACK_FILE, ROUTING_FILE, load};

use crate::{DEFAULTS, errors, file, only, parse, valid};

const MISTAKES: &str = "\
# Größe: comments, and text outside ASCII, count towards no line but their own.
providers:
  acme:
    impl: groq
    timeout_ms: 20
    modles: { small: s }
    models:
      medium: m
      high: h
routes:
  bg-a:
    provider: acne
defaults:
  fg-chat: { provider: acme, complexity: high }
  background: { provider: acme, complexity: small }
";

#[test]
fn all_errors_come_at_once_with_file_line_and_path() {
    let expected = "\
llm-routing.yaml:5: providers.acme.timeout_ms: 20 is under 1000, the least; this is in milliseconds, not seconds
llm-routing.yaml:6: providers.acme.modles: unknown key; did you mean \"models\"?
llm-routing.yaml:12: routes.bg-a.provider: there is no provider \"acne\"; did you mean \"acme\"?
llm-routing.yaml:15: defaults.background.complexity: \"acme\" has no small model; set providers.acme.models.small
llm-fallback.yaml:3: retry_on[1]: refusal never advances a chain: the request itself is at fault";
    for text in [MISTAKES.to_owned(), format!("\u{feff}{}", MISTAKES.replace('\n', "\r\n"))] {
        assert_eq!(parse(&text, "retry_on:\n  - timeout\n  - refusal\n").unwrap_err().to_string(), expected);
    }
}

#[test]
fn anchors_and_nested_merge_keys_apply_with_the_nearest_value_winning() {
    let text = format!(
        "# ünïcödé
x-base: &base {{ impl: groq, timeout_ms: 5000, account: \"bäse\" }}
x-models: &models
  <<: *base
  timeout_ms: 7000
  models: {{ medium: m, high: h }}
x-tools: &tools {{ capabilities: {{ tools: true }}, timeout_ms: 9000 }}
providers:
  acme:
    <<: [*models, *tools]
    account: own
{DEFAULTS}"
    );
    let acme = valid(&text, "x-note: anything").snapshot.providers["acme"].clone();
    assert_eq!((&*acme.preset, &*acme.account, acme.timeouts.default, acme.tools), ("groq", "own", 7000, true));
    let errors = errors(&text.replace("7000", "7"), "");
    only(&errors, "providers.acme.timeout_ms", "under 1000");
    assert_eq!(errors[0].line, Some(5));
}

#[test]
fn a_flow_list_may_close_at_the_margin_of_its_key() {
    let provider = "p:\n    impl: groq\n    available_models: [\n      s,\n    ]\n    models: {\n      small: s\n    }";
    assert_eq!(valid(&file(provider, ""), "").snapshot.providers["p"].available_models.len(), 1);
}

#[test]
fn what_is_not_one_plain_document_is_refused_with_its_line() {
    for (sections, line, words) in [
        (
            "routes:\n  bg-a: { provider: acme }\n  bg-a: { provider: acme }",
            7,
            "routes.bg-a: this key is written twice",
        ),
        ("routes:\n  bg-a: {}\n bg-b: {}", 7, "not valid YAML"),
        ("routes:\n  bg-a:\u{a0}x\n  bg-b: {}", 7, "line 6 holds a no-break space"),
        ("routes: *nothing", 5, "unknown anchor"),
        ("x-loop: &loop [*loop]", 5, "inside its own anchor"),
        (
            "# größer — ünd\nx-a: &a \"é\" # é\nx-b: &a 2\nx-c: &c 3\nx-d: *a",
            7,
            "an anchor of this name is defined above",
        ),
        ("---\nroutes: {}", 5, "only one YAML document"),
        ("routes: !include other.yaml", 5, "found a YAML tag"),
        ("routes:\n  7: { provider: acme }", 6, "a key must be text"),
    ] {
        let errors = errors(&file("", sections), "");
        assert!(
            matches!(&errors[..], [one] if one.line == Some(line) && one.to_string().contains(words)),
            "{errors:?}"
        );
    }
}

#[test]
fn what_is_too_large_or_too_deep_is_refused_before_it_is_expanded() {
    let levels = (1..30).map(|n| format!("x-{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", ")));
    let laughs = format!("x-0: &a0 ha\n{}", levels.collect::<String>());
    let long_text = format!("x-0: &a {}\nx-1: [*a, *a, *a, *a]", "a".repeat(1 << 20));
    for sections in [laughs, long_text, format!("# {}", "a".repeat(4 << 20))] {
        assert!(errors(&file("", &sections), "")[0].reason.contains("limit of 4 MiB"));
    }
    let nested: String = (0..40).map(|depth| format!("{}x-a:\n", " ".repeat(depth))).collect();
    only(&errors(&file("", &nested), ""), "", "limit of 32 levels");
    assert_eq!(errors(&file("", &format!("x-a: {}", "[".repeat(1 << 20))), "").len(), 1);
    let chained: String = (1..1000).map(|n| format!("x-{n}: &a{n} [*a{}]\n", n - 1)).collect();
    assert_eq!(errors(&file("", &format!("x-0: &a0 a\n{chained}")), "").len(), 1);
}

#[test]
fn a_large_fleet_loads_whole() {
    let providers =
        (0..1000).map(|n| format!("p{n}: {{ base_url: 'https://h{n}.example/v1', models: {{ medium: m }} }}"));
    let routes: String = (0..10_000).map(|n| format!("  bg-{n}: {{ provider: p{} }}\n", n % 1000)).collect();
    let keys: String =
        (0..10_000).map(|n| format!("  k{n}: {{ token_sha256: 'f{n:063x}', allow: ['p1/*'] }}\n")).collect();
    let text = file(&providers.collect::<Vec<_>>().join("\n  "), &format!("routes:\n{routes}keys:\n{keys}"));
    let config = valid(&text, "");
    assert_eq!((config.upstreams.len(), config.snapshot.routes.len(), config.tokens.len()), (1001, 10_000, 10_000));
    assert_eq!(errors(&text.replace("provider: p", "provider: q"), "").len(), 10_000);
}

#[test]
fn the_version_follows_the_text_of_both_files() {
    let version = |routing: &str, fallback| valid(&file("", routing), fallback).snapshot.version.clone();
    assert_eq!(version("", ""), version("", ""));
    assert_ne!(version("", ""), version("# note", ""));
    assert_ne!(version("", ""), version("", "# note"));
}

#[test]
fn a_blank_fallback_file_is_a_warning() {
    only(&valid(&file("", ""), "\n").warnings, "", "llm-fallback.yaml:1: the file is empty");
}

#[test]
fn only_the_fallback_file_may_be_absent() {
    let dir = tempfile::tempdir().unwrap();
    let error = || load(dir.path()).unwrap_err().to_string();
    assert!(error().contains("turnout init"));
    std::fs::write(dir.path().join(ROUTING_FILE), b"# one\n# caf\xe9\n").unwrap();
    assert!(error().starts_with("llm-routing.yaml:2: this is not UTF-8"));
    std::fs::write(dir.path().join(ROUTING_FILE), file("", "")).unwrap();
    assert!(load(dir.path()).unwrap().snapshot.fallback.chains.is_empty());
    std::os::unix::fs::symlink("gone.yaml", dir.path().join(FALLBACK_FILE)).unwrap();
    assert!(error().starts_with("llm-fallback.yaml: cannot be read"));
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    /// A damaged file is refused with a reason, or else every reference in it holds.
    #[test]
    fn damage_is_refused_or_harmless(
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..12usize, "[-:,#&*!?|>'\"\\[\\]{}<\n\t é0a]{0,3}"), 1..3),
    ) {
        let mut text: Vec<char> = crate::examples::ACCOUNTS.chars().collect();
        for (at, cut, insert) in edits {
            let at = at.index(text.len());
            text.splice(at..(at + cut).min(text.len()), insert.chars());
        }
        match parse(&text.iter().collect::<String>(), "") {
            Err(problems) => {
                prop_assert!(!problems.0.is_empty());
                prop_assert_eq!(problems.to_string().lines().count(), problems.0.len());
            }
            Ok(config) => {
                let snapshot = &config.snapshot;
                for route in snapshot.routes.values().chain([&snapshot.defaults.fg_chat, &snapshot.defaults.background]) {
                    let provider = &snapshot.providers[&route.provider];
                    prop_assert!(provider.enabled && !provider.models.is_empty());
                    prop_assert!(config.upstreams.contains_key(&provider.endpoint.cluster));
                }
            }
        }
    }
}
