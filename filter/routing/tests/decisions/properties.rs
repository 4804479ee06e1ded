use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};
use turnout_routing::{Band, Candidate, Facts, Fallback, Live, Name, Network, Snapshot, Step, Walk, decide};
use turnout_wire::{FailureClass, Operation};

use crate::edited;

static SNAPSHOTS: LazyLock<Vec<Arc<Snapshot>>> = LazyLock::new(|| {
    let slots = "impl: groq\n    credentials: [{ label: a, api_key_env: A }, { label: b, api_key_env: B }]";
    vec![
        edited(&[]),
        edited(&[("public, enabled: false", "public, enabled: true"), ("impl: groq", slots)]),
        edited(&[
            ("offload_bands: [small]", "offload_bands: [small, medium, high]"),
            ("    api_key_env: MAX_KEY\n", ""),
        ]),
        edited(&[("impl: copilot", "impl: copilot\n    networks: [corporate]"), ("impl: groq", slots)]),
    ]
});

fn maybe<T: Clone + std::fmt::Debug + 'static>(values: &[T]) -> impl Strategy<Value = Option<T>> + use<T> {
    prop::option::weighted(0.7, select(values.to_vec()))
}

prop_compose! {
    fn facts()(
        operation in select(vec![Operation::Chat, Operation::Responses, Operation::Messages, Operation::Complete]),
        job in select(vec!["fg-chat", "bg-observation-writer", "bg-audit", "bg-review", "bg-other"]),
        agent in maybe(&["claude", "pi", "opencode", "codex"]),
        model in maybe(&["default", "default", "house", "meta/llama", "auto", "groq/m", "qwen-local/m", "gaia/m"]),
        band in maybe(&Band::ALL),
        (tools, own_credentials, keyed) in any::<(bool, bool, bool)>(),
    ) -> Facts {
        let (job, agent, model) = (job.to_owned(), agent.map(str::to_owned), model.map(str::to_owned));
        Facts { operation, job, agent, model, band, tools, own_credentials, key: keyed.then(|| "team".into()), ..Facts::default() }
    }
}

prop_compose! {
    fn live()(
        network in maybe(&Network::ALL),
        up in subsequence(vec!["qwen-local", "qwen-laptop", "groq"], 0..=3),
        keyless in subsequence(vec!["gh-copilot", "openai", "claude-code-max"], 0..=2),
    ) -> Live {
        Live {
            network,
            reachable: up.into_iter().map(|id| (id.into(), true)).collect(),
            missing_keys: keyless.into_iter().map(|id| (id.into(), ["default".into()].into())).collect(),
            ..Live::default()
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_candidate_gets_past_a_gate(which in 0..4usize, facts in facts(), live in live()) {
        let snapshot = &SNAPSHOTS[which];
        let decision = decide(snapshot, &live, &facts);
        prop_assert_eq!(decision.chain.is_empty(), decision.refusal.is_some());
        let offered: Vec<&Name> =
            decision.chain.iter().map(|it| &it.provider.id).chain(decision.skipped.iter().map(|it| &it.provider)).collect();
        prop_assert_eq!(offered.iter().collect::<BTreeSet<_>>().len(), offered.len());
        for candidate in &decision.chain {
            let provider = &candidate.provider;
            prop_assert!(provider.enabled);
            prop_assert!(provider.networks.as_ref().is_none_or(|own| own.iter().any(|it| Some(*it) == live.network)));
            prop_assert!(!provider.offload_target || live.reachable.contains_key(&provider.id));
            prop_assert!(facts.key.is_none() || &*provider.id == "gh-copilot" || candidate.model.ends_with("-mini"));
            if candidate.passthrough {
                prop_assert!(facts.own_credentials && facts.agent.as_deref() == Some("claude") && candidate.slots.is_empty());
            } else {
                let missing = live.missing_keys.get(&provider.id);
                prop_assert!(candidate.slots.iter().all(|label| missing.is_none_or(|labels| !labels.contains(label))));
                prop_assert_eq!(candidate.slots.is_empty(), provider.slots.is_empty());
                prop_assert!(provider.tools || !facts.tools);
                // Only a route that allows pins sends a model that the operator did not write for this provider.
                let own = provider.models.values().chain(&provider.available_models).any(|it| *it == candidate.model);
                prop_assert!(own || facts.job == "bg-audit" && decision.chain.len() == 1);
            }
        }
    }

    #[test]
    fn an_offload_only_ever_adds_to_the_front(which in 0..4usize, facts in facts(), live in live()) {
        let mut without = Snapshot::clone(&SNAPSHOTS[which]);
        without.semantic_routing.enabled = false;
        let (decision, plain) = (decide(&SNAPSHOTS[which], &live, &facts), decide(&without, &live, &facts));
        let (front, rest) = decision.chain.split_at(usize::from(decision.offloaded_from.is_some()));
        let expected = plain.chain.iter().filter(|it| front.iter().all(|front| front.provider != it.provider));
        let named = |candidate: &Candidate| (candidate.to_string(), candidate.slots.clone(), candidate.timeout_ms);
        prop_assert_eq!(rest.iter().map(named).collect::<Vec<_>>(), expected.map(named).collect::<Vec<_>>());
    }

    #[test]
    fn a_walk_ends_in_time_and_advances_only_on_a_listed_class(
        which in 0..4usize,
        facts in facts(),
        retry_on in subsequence(FailureClass::ALL.to_vec(), 0..=9),
        same_provider_retries in 0..3u8,
        failures in prop::collection::vec((select(FailureClass::ALL.to_vec()), any::<bool>()), 40),
    ) {
        let snapshot = &SNAPSHOTS[which];
        let chain = decide(snapshot, &Live::assumed(snapshot), &facts).chain;
        let policy = Fallback { retry_on: retry_on.into_iter().collect(), same_provider_retries, ..Fallback::default() };
        let walk = Walk { chain: &chain, policy: &policy };
        let (mut step, mut attempts) = (Step::default(), 1);
        for (class, dropped) in failures {
            if let Some(again) = walk.after_drop(step).filter(|_| dropped) {
                (step, attempts) = (again, attempts + 1);
                prop_assert!(attempts <= walk.most_attempts());
                continue;
            }
            let listed = policy.retry_on.contains(&class) && !class.blames_caller();
            let Some(next) = walk.after(step, class) else {
                prop_assert!(!listed || step.position + 1 >= chain.len());
                break;
            };
            attempts += 1;
            prop_assert!(attempts <= walk.most_attempts() && !class.blames_caller());
            prop_assert!(next.slot < chain[next.position].slots.len().max(1));
            if next.position != step.position {
                prop_assert_eq!((listed, next.position, next.slot, next.retries), (true, step.position + 1, 0, 0));
            } else if next.slot == step.slot {
                prop_assert!(class == FailureClass::NetworkError && next.retries <= same_provider_retries);
            }
            step = next;
        }
    }
}
