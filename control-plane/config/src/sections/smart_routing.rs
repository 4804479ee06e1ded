//! `smart_routing`: the virtual models, and their judge.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use sha2::{Digest, Sha256};
use turnout_routing::{Judging, Mode, Name, Provider, SmartRouting, Spec};
use turnout_signals::{Bar, Budgets, Gate, Protocol, Weights};

use super::{Providers, embeddings, entries};
use crate::yaml::{Fields, Node};

pub(super) const MODES: [(&str, Mode); 3] = [("fast", Mode::Fast), ("auto", Mode::Auto), ("best", Mode::Best)];

const KEYS: [&str; 7] =
    ["enabled", "graceful_degradation", "diagnostics", "record_prompts", "mode_weights", "weights", "judge"];
const JUDGE_KEYS: [&str; 17] = [
    "enabled",
    "model",
    "impl",
    "logprobs",
    "modes",
    "deadline_s",
    "confidence_below",
    "complexity_between",
    "not_low_anchor",
    "always",
    "apply_min_confidence",
    "apply_min_escalation",
    "context_turns",
    "context_chars",
    "ask_chars",
    "shadow",
    "shadow_sample_rate",
];

pub(super) fn read(section: &Node<'_>, providers: &Providers, dir: &Path) -> Option<SmartRouting> {
    let (fields, mut settings) = (section.fields(&KEYS)?, SmartRouting::default());
    settings.enabled = fields.flag("enabled", false);
    settings.graceful_degradation = fields.flag("graceful_degradation", false);
    settings.diagnostics = fields.flag("diagnostics", false);
    settings.record_prompts = fields.flag("record_prompts", false);
    settings.weights = fields.get("weights").and_then(|node| weights(node, dir));
    if let Some(weights) = fields.get("mode_weights").and_then(|node| node.fields(&MODES.map(|(name, _)| name))) {
        for ((mode, _), weight) in MODES.iter().zip(&mut settings.mode_weights) {
            *weight = share(&weights, mode).unwrap_or(*weight);
        }
    }
    if let Some(fields) = fields.get("judge").and_then(|node| node.fields(&JUDGE_KEYS)) {
        settings.budgets = budgets(&fields);
        settings.judge = judge(&fields, providers).filter(|_| settings.enabled);
    }

    let eligible = |provider: &Provider| -> Vec<Name> {
        provider.model_info.iter().filter(|(_, info)| info.auto_eligible).map(|(model, _)| model.clone()).collect()
    };
    let enabled = providers.by_id.values().filter(|provider| provider.enabled && settings.enabled);
    settings.members = enabled.map(|it| (it.id.clone(), eligible(it))).filter(|(_, it)| !it.is_empty()).collect();
    if settings.enabled && settings.members.is_empty() {
        section.warn("no enabled provider has a model with auto_eligible: true, so auto, fast and best will fail");
    }
    Some(settings)
}

/// The digest makes new weights a new configuration, with a version of its own.
fn weights(node: &Node<'_>, dir: &Path) -> Option<Weights> {
    let fields = node.fields(&["file", "sha256"])?;
    let (file, digest) = (fields.require("file"), fields.require("sha256"));
    let (file, digest) = (file?, digest?);
    let path = dir.join(&*file.id()?);
    let mut bytes = Vec::new();
    let read = |file: File| file.take(Weights::BYTES as u64 + 1).read_to_end(&mut bytes);
    if !path.is_file() || File::open(&path).and_then(read).is_err() {
        return file.refuse(format!("cannot read {}", path.display()));
    }
    let weights = Weights::from_bytes(bytes).map_err(|error| file.error(error.to_string())).ok()?;
    let found = hex::encode(Sha256::digest(weights.as_bytes()));
    if !digest.text()?.eq_ignore_ascii_case(&found) {
        return digest.refuse(format!("the file's SHA-256 is {found}"));
    }
    Some(weights)
}

fn budgets(fields: &Fields<'_>) -> Budgets {
    let usual = Budgets::default();
    let count = |key, range, usual| fields.get(key).and_then(|node| node.whole(range)).unwrap_or(usual);
    Budgets {
        ask_chars: count("ask_chars", 100..=32_000, usual.ask_chars),
        context_turns: count("context_turns", 0..=20, usual.context_turns),
        context_chars: count("context_chars", 0..=32_000, usual.context_chars),
    }
}

/// All of it is checked, also while it is switched off.
fn judge(fields: &Fields<'_>, providers: &Providers) -> Option<Judging> {
    let gate = Gate {
        confidence_below: share(fields, "confidence_below"),
        complexity_between: fields.get("complexity_between").and_then(band),
        not_low_anchor: fields.flag("not_low_anchor", false),
        always: fields.flag("always", false),
    };
    let bar = Bar {
        min_confidence: share(fields, "apply_min_confidence"),
        min_escalation: share(fields, "apply_min_escalation"),
    };
    let (enabled, shadow) = (fields.flag("enabled", false), fields.flag("shadow", true));
    let shadow_sample_rate = share(fields, "shadow_sample_rate").unwrap_or(0.05);
    let deadline_s = fields.get("deadline_s").and_then(|node| node.number(0.01..=2.0)).unwrap_or(0.5);
    let modes = fields.get("modes").and_then(|node| node.choices(&MODES)).unwrap_or([Mode::Auto, Mode::Best].into());
    let logprobs = fields.flag("logprobs", false);
    let [chat, local] = [false, true].map(|local| Protocol::Chat { logprobs, local });
    let protocols =
        [("systemone", Protocol::SystemOne), ("chat", chat), ("local-llm", local), ("http", Protocol::Service)];
    let named = fields.get("impl").and_then(|node| node.choice(&protocols));

    let written = if enabled { fields.require("model") } else { fields.get("model") };
    let (provider, model) = advisor(written?, providers).filter(|_| enabled)?;
    let marked = provider.model_info.get(&model.model).is_some_and(|info| info.supports_systemone);
    let protocol = named.unwrap_or(if marked { Protocol::SystemOne } else { chat });
    if bar != Bar::default() && matches!(protocol, Protocol::Service | Protocol::Chat { logprobs: false, .. }) {
        fields
            .node
            .warn("this judge gives no probabilities, so no verdict clears the bar; a chat judge needs logprobs");
    }
    if gate == Gate::default() && !shadow {
        fields.node.warn("its gate is closed and shadow is off, so it is never asked");
    }
    let deadline_ms = (deadline_s * 1000.0).round() as u32;
    Some(Judging { model, protocol, modes, deadline_ms, gate, bar, shadow, shadow_sample_rate })
}

/// The model that a judge or a classifier asks.
pub(super) fn advisor<'a>(node: &Node<'_>, providers: &'a Providers) -> Option<(&'a Provider, Spec)> {
    let spec = embeddings::spec(node)?;
    let provider = providers.find(node, &spec.provider)?;
    providers.catalogue(provider).require(node, &spec.model);
    if !provider.enabled {
        node.warn(format!("\"{}\" is disabled, so it is never asked", provider.id));
    }
    Some((provider, spec))
}

/// A provider that is there only to be asked needs no bands.
pub(super) fn advising_providers<'a>(section: Option<&Node<'a>>, classifier: Option<&Node<'a>>) -> Vec<&'a str> {
    let member = |node: Option<&Node<'a>>, key: &str| {
        entries(node.filter(|node| node.is_map())).into_iter().find(|(name, _)| *name == key).map(|(_, node)| node)
    };
    let models = [member(member(section, "judge").as_ref(), "model"), member(classifier, "model")];
    models.iter().flatten().filter_map(|node| Some(node.value_or_blank().split_once('/')?.0)).collect()
}

fn share(fields: &Fields<'_>, key: &str) -> Option<f64> {
    fields.get(key)?.number(0.0..=1.0)
}

fn band(node: &Node<'_>) -> Option<[f64; 2]> {
    let ends: Option<Vec<f64>> = node.items()?.iter().map(|end| end.number(0.0..=1.0)).collect();
    match ends?[..] {
        [low, high] if low < high => Some([low, high]),
        _ => node.refuse("expected two numbers, the lower first, such as [0.33, 0.67]"),
    }
}
