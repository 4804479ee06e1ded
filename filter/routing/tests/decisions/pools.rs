//! Pools, subagents and breakers.

use std::path::Path;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use turnout_routing::*;
use turnout_wire::FailureClass::{self, *};
use turnout_wire::Operation;

const ROUTING: &str = "
providers:
  a:
    base_url: https://a.test
    credentials: [{ label: one, api_key_env: A1 }, { label: two, api_key_env: A2 }]
    models: { small: own }
    model_info: { own: { context_length: 1000 }, 'm1': { context_length: 1000 } }
  b: { base_url: 'https://b.test', models: { small: own }, model_info: { own: { context_length: 2000 } } }
routes: { bg-bound: { provider: b, complexity: small } }
defaults: { fg-chat: { provider: a, complexity: small }, background: { provider: a, complexity: small } }
pools: { p: [a/m1, b/m2, b/m3, a/m4, b/m5], q: [b/q] }
subagents: { haiku: b/pinned, default: pool/q }
offload: { claude: { enabled: true }, codex: { enabled: true, scope: all } }
";
const MINUTE: u64 = 60_000;

fn snapshot() -> Arc<Snapshot> {
    turnout_config::parse(Path::new("."), ROUTING, Some("chains: { a: [{ provider: b }] }")).unwrap().snapshot
}

fn asking(model: &str) -> Facts {
    Facts { job: "fg-chat".into(), model: Some(model.into()), ..Facts::default() }
}

/// From `provider/model#slot`.
fn circuit(text: &str) -> Circuit {
    let (spec, slot) = text.split_once('#').unwrap_or((text, ""));
    let (provider, model) = spec.split_once('/').unwrap();
    Circuit { provider: provider.into(), model: model.into(), credential: slot.into() }
}

/// Each recovers later than the one before.
fn cooling(class: FailureClass, circuits: &[&str]) -> Live {
    let cooldowns = circuits.iter().zip(1..).map(|(it, until_ms)| (circuit(it), Cooldown { until_ms, class }));
    Live { cooling: Cooling(cooldowns.collect()), ..Live::assumed(&snapshot()) }
}

/// The whole chain, after checking that the recorded influences alone repeat the decision.
fn chain(live: &Live, facts: &Facts) -> String {
    let snapshot = snapshot();
    let (head, mut recalled) = (decide(&snapshot, live, facts), Live::assumed(&snapshot));
    recalled.recall(serde_json::from_value(serde_json::json!(head.influences)).unwrap());
    assert_eq!(decide(&snapshot, &recalled, facts), head);
    let mut whole = head.clone();
    whole.unfold(&snapshot, live, facts);
    assert!(whole.chain.starts_with(&head.chain));
    let link = |it: &Candidate| it.slots.iter().fold(it.to_string(), |text, slot| format!("{text}#{slot}"));
    whole.refusal.map_or_else(|| whole.chain.iter().map(link).collect::<Vec<_>>().join(" "), |it| it.status().1.into())
}

#[test]
fn a_pool_moves_what_is_cooling_to_the_back_and_a_route_skips_it() {
    let live = cooling(QuotaExhausted, &["b/m2", "a/m1#two", "a/m1#one", "a/m4#one", "a/own#one", "a/own#two"]);
    assert_eq!(chain(&live, &asking("pool/p")), "b/m3 a/m4#two b/m5 b/m2 a/m1#two");
    assert_eq!(chain(&live, &asking("any")), "b/own");
    let skipped = &decide(&snapshot(), &live, &asking("any")).skipped[0].reason;
    assert_eq!((skipped.code(), skipped.kind()), ("cooling_down", SkipKind::Runtime));

    let mut live = Live::assumed(&snapshot());
    live.reachable.insert("a".into(), false);
    assert_eq!(chain(&live, &asking("pool/p")), "b/m2 b/m3 b/m5 a/m1#one#two a/m4#one#two");
}

#[test]
fn only_the_account_that_is_written_first_is_taken_for_it() {
    let leader_is_first = |live: &Live, facts: &Facts| {
        let Decision { chain, choice, .. } = decide(&snapshot(), live, facts);
        chain[0].is_written_first(chain[0].slots.first(), &choice, &snapshot())
    };
    let well = Live::assumed(&snapshot());
    for (name, model) in [("any", "own"), ("pool/p", "m1")] {
        let (one, two) = (format!("a/{model}#one"), format!("a/{model}#two"));
        assert!(leader_is_first(&well, &asking(name)));
        assert!(leader_is_first(&cooling(QuotaExhausted, &[&two]), &asking(name)));
        assert!(!leader_is_first(&cooling(QuotaExhausted, &[&one]), &asking(name)));
        assert!(!leader_is_first(&cooling(QuotaExhausted, &[&one, &two]), &asking(name)));
    }
    let seat = Some(Seat { provider: "b".into(), model: "m2".into(), slot: None });
    assert!(!leader_is_first(&well, &Facts { seat, ..asking("pool/p") }));
}

#[test]
fn when_all_are_cooling_the_first_to_recover_is_tried() {
    let live = cooling(Gateway5xx, &["a/own#two", "b/own", "a/own#one", "b/m5", "b/m2", "b/m3"]);
    assert_eq!(chain(&live, &asking("any")), "a/own#two");
    let live = cooling(Gateway5xx, &["b/m5", "b/m2", "b/m3", "a/m1#one", "a/m1#two", "a/m4#one", "a/m4#two"]);
    assert_eq!(chain(&live, &asking("pool/p")), "b/m5");
}

#[test]
fn a_refused_key_moves_a_pool_on_and_never_a_route() {
    let live = cooling(AuthFailed, &["a/own#one", "a/own#two", "a/m1#one", "a/m1#two"]);
    assert_eq!(chain(&live, &asking("any")), "a/own#one b/own");
    assert!(chain(&live, &asking("pool/p")).starts_with("b/m2"));
    let (snapshot, live) = (snapshot(), Live::assumed(&snapshot()));
    for (model, next) in [("pool/p", Some(1)), ("any", None)] {
        let decision = decide(&snapshot, &live, &asking(model));
        let (walk, last_slot) =
            (Walk { chain: &decision.chain, policy: &snapshot.fallback }, Step { slot: 1, ..Step::default() });
        assert_eq!(walk.after(last_slot, AuthFailed).map(|step| step.position), next);
        assert_eq!(walk.after(last_slot, BadRequest), None);
    }
}

#[test]
fn a_ceiling_gates_only_a_prompt_that_is_clearly_over_it_and_never_the_last_candidate() {
    let live = Live::assumed(&snapshot());
    for (input_tokens, expected) in [(1100, "a/own#one#two b/own"), (1200, "b/own"), (9000, "b/own")] {
        assert_eq!(chain(&live, &Facts { input_tokens, ..asking("any") }), expected);
    }
    assert_eq!(chain(&live, &Facts { input_tokens: 1200, ..asking("pool/p") }), "b/m2 b/m3 a/m4#one#two b/m5");
}

#[test]
fn a_conversation_keeps_its_seat_while_that_is_healthy() {
    let seat = Some(Seat { provider: "a".into(), model: "m4".into(), slot: Some("two".into()) });
    let facts = Facts { seat, ..asking("pool/p") };
    assert_eq!(chain(&cooling(Timeout, &[]), &facts), "a/m4#two#one a/m1#one#two b/m2 b/m3 b/m5");
    assert!(chain(&cooling(Timeout, &["a/m4#two"]), &facts).starts_with("a/m4#one a/m1"));
    assert!(chain(&cooling(Timeout, &["a/m4#two", "a/m4#one"]), &facts).starts_with("a/m1"));
}

#[test]
fn a_directive_outranks_the_mapping_which_needs_the_clients_offload_rule() {
    let live = Live::assumed(&snapshot());
    let call = |agent: &str, subagent, model| Facts { agent: Some(agent.into()), subagent, ..asking(model) };
    let directed = |facts| Facts { directive: true, ..facts };
    let own = "a/own#one#two b/own";
    for (facts, expected) in [
        (call("claude", true, "claude-opus-5"), "b/q"),
        (call("claude", true, "Claude-Haiku-4"), "b/pinned"),
        (call("claude", true, "pool/p"), "b/q"),
        (call("claude", false, "claude-haiku-4"), "ROUTE_NOT_IMPLEMENTED"),
        (Facts { operation: Operation::Messages, subagent: true, ..asking("x") }, "b/q"),
        (call("opencode", true, "x"), own),
        (call("codex", false, "x"), "b/q"),
        (Facts { job: "bg-bound".into(), ..call("codex", false, "x") }, "b/own"),
        (directed(call("opencode", true, "pool/q")), "b/q"),
        (directed(call("claude", true, "pool/none")), "unknown_pool"),
        (directed(call("claude", true, "nobody/m")), "unknown_directive"),
        (directed(call("claude", true, "b/m2")), "model_not_allowed"),
        (Facts { job: "bg-bound".into(), ..directed(call("claude", true, "pool/p")) }, "model_not_allowed"),
    ] {
        assert_eq!(chain(&live, &facts), expected, "{facts:?}");
    }
}

fn fail(breakers: &mut Breakers, class: FailureClass, status: u16, retry_after_ms: Option<u64>, now_ms: u64) -> u64 {
    let setback = Setback { class, status, retry_after_ms, local: false };
    breakers.fail(&circuit("a/m"), setback, BreakerPolicy::default(), now_ms);
    breakers.get(&circuit("a/m")).map_or(0, |breaker| breaker.until_ms.saturating_sub(now_ms))
}

#[test]
fn cooldowns_grow_with_each_failure_in_a_row() {
    for (class, status, minutes) in [
        (QuotaExhausted, 429, [2, 10, 60, 1440, 1440]),
        (QuotaExhausted, 402, [60, 60, 60, 1440, 1440]),
        (Gateway5xx, 500, [0, 1, 10, 60, 360]),
        (AuthFailed, 401, [5; 5]),
        (BadRequest, 400, [0; 5]),
        (ContextExceeded, 400, [0; 5]),
        (FailureClass::Refusal, 200, [0; 5]),
    ] {
        let (mut breakers, mut now_ms) = (Breakers::default(), 1);
        for expected in minutes {
            assert_eq!(fail(&mut breakers, class, status, None, now_ms), expected * MINUTE, "{class:?}");
            now_ms += expected * MINUTE + 1;
        }
    }
}

#[test]
fn a_stated_reset_wins_and_calls_in_flight_neither_lengthen_nor_end_it() {
    for (stated, wait) in [(0, 1000), (7000, 7000), (u64::MAX, 15 * MINUTE)] {
        assert_eq!(fail(&mut Breakers::default(), QuotaExhausted, 429, Some(stated), 100), wait);
    }
    let mut breakers = Breakers::default();
    (0..9).for_each(|_| assert_eq!(fail(&mut breakers, QuotaExhausted, 429, None, 100), 2 * MINUTE));
    assert!(!breakers.succeed(&circuit("a/m"), 99, 200));
    assert!(breakers.succeed(&circuit("a/m"), 150, 200));
    assert_eq!(breakers.cooling(200), Cooling::default());
    assert_eq!(fail(&mut breakers, QuotaExhausted, 429, None, 300), 2 * MINUTE);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn two_tables_agree_once_they_have_met(events in prop::collection::vec((0..2_usize, 0..3, 0..5000_u64, any::<bool>()), 0..30)) {
        let mut tables = [Breakers::default(), Breakers::default()];
        for (table, model, now_ms, succeeds) in events {
            let (table, circuit) = (&mut tables[table], circuit(&format!("a/{model}")));
            let setback = Setback { class: Timeout, status: 0, retry_after_ms: None, local: false };
            if succeeds { table.succeed(&circuit, now_ms, now_ms) } else { table.fail(&circuit, setback, BreakerPolicy::default(), now_ms) };
        }
        let [mut one, mut other] = tables.clone();
        one.merge(&tables[1], 5000);
        other.merge(&tables[0], 5000);
        prop_assert!(one == other && !one.merge(&other, 5000));
    }
}
