//! What a `write` token may change. The documents are compared as the loader reads them, after aliases and merge keys,
//! and every key that is not listed here needs `admin`.

use turnout_config::Config;
use turnout_routing::Network;

use crate::path::{self, Difference};

/// These choose among the servers that an admin set up. None names an address, a secret or a program, or lets anyone in.
const POLICY: &[&str] = &[
    "version",
    "providers.*.account",
    "providers.*.description",
    "providers.*.drain",
    "providers.*.capabilities",
    "providers.*.timeout_ms",
    "providers.*.models",
    "providers.*.available_models",
    "providers.*.model_info",
    "routes",
    "defaults",
    "embeddings",
    "semantic_routing",
    "classifier.enabled",
    "classifier.bands",
    "classifier.timeout_ms",
    "classifier.max_request_bytes",
    "pools",
    "benchmark_sort",
    "breakers",
    "subagents",
    "offload",
    "smart_routing.enabled",
    "smart_routing.graceful_degradation",
    "smart_routing.diagnostics",
    "smart_routing.mode_weights",
    "smart_routing.weights",
    "smart_routing.judge.logprobs",
    "smart_routing.judge.modes",
    "smart_routing.judge.deadline_s",
    "smart_routing.judge.confidence_below",
    "smart_routing.judge.complexity_between",
    "smart_routing.judge.not_low_anchor",
    "smart_routing.judge.always",
    "smart_routing.judge.apply_min_confidence",
    "smart_routing.judge.apply_min_escalation",
    "smart_routing.judge.context_turns",
    "smart_routing.judge.context_chars",
    "smart_routing.judge.ask_chars",
    "smart_routing.judge.shadow",
    "smart_routing.judge.shadow_sample_rate",
    "keys.*.allow",
    "keys.*.agent",
    "keys.*.job",
    "keys.*.budget",
    "keys.*.rpm",
    "keys.*.tpm",
    "keys.*.max_cost",
    "probes",
    "chains",
    "retry_on",
    "same_provider_retries",
    "enforce_capabilities",
];

/// The keys among the differences that are not policy.
pub(crate) fn admin_only(differences: &[Difference<'_>], before: &Config, after: &Config) -> Vec<String> {
    let mut keys = Vec::new();
    for Difference { path, before, after } in differences {
        for value in [before, after].into_iter().flatten() {
            path::leaves(value, &mut path.clone(), &mut |leaf, _| {
                if !POLICY.iter().any(|pattern| path::is_under(leaf, pattern)) {
                    keys.push(leaf.join("."));
                }
            });
        }
    }
    // An offload target's `require_network` is all that keeps its key off other networks.
    for (id, was) in &before.snapshot.providers {
        let networks = Network::ALL.map(Some).into_iter().chain([None]);
        let mut closed = networks.filter(|network| !was.serves_network(*network));
        if after.snapshot.providers.get(id).is_some_and(|now| closed.any(|network| now.serves_network(network))) {
            keys.push(format!("providers.{id}.networks"));
        }
    }
    keys.sort();
    keys.dedup();
    keys
}
