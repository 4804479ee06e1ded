//! What is recorded of a smart-routed call, and what `/resolve` says of one.

use serde::Serialize;
use turnout_signals::{Guardrail, Tier, Trigger, Votes};

use super::{Mode, Scorecard};
use crate::{Choice, Decision, Facts, Snapshot};

#[derive(Debug, Serialize)]
pub struct Account<'a> {
    routing_complexity: f64,
    /// The signals' own. A judge's confidence is never this.
    routing_confidence: f64,
    routing_tier: Tier,
    routing_reasoning: String,
    /// In dollars, as are the savings against a frontier model.
    routing_cost_estimate: Option<f64>,
    routing_savings: Option<f64>,
    resolved_model: Option<String>,
    routing: Detail<'a>,
}

#[derive(Debug, Serialize)]
struct Detail<'a> {
    mode: Mode,
    seed: Option<u32>,
    ensemble_complexity: f64,
    judge: Judge<'a>,
    #[serde(flatten)]
    diagnostics: Option<Diagnostics<'a>>,
}

/// The filter's side of a consultation. The control plane adds what the judge said.
#[derive(Debug, Serialize)]
struct Judge<'a> {
    gate: Trigger,
    shadow: bool,
    owns_tier: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
}

#[derive(Debug, Serialize)]
struct Diagnostics<'a> {
    signal_votes: Votes,
    weights: Weights,
    guardrails: &'a [Guardrail],
    scorecards: Vec<Card<'a>>,
}

#[derive(Debug, Serialize)]
struct Weights {
    metadata: f64,
    structural: f64,
    quality: f64,
}

#[derive(Debug, Serialize)]
struct Card<'a> {
    model: String,
    #[serde(flatten)]
    card: &'a Scorecard,
}

impl<'a> Account<'a> {
    /// `None` unless a virtual model was resolved. `judge_error` says why no verdict came.
    pub fn of(
        snapshot: &Snapshot,
        decision: &'a Decision,
        facts: &'a Facts,
        judge_error: Option<&'a str>,
    ) -> Option<Self> {
        let (Choice::Smart { mode, .. }, Some(selection)) = (&decision.choice, &decision.smart) else { return None };
        let (settings, signals) = (&snapshot.smart_routing, facts.smart.as_ref());
        let guardrails = signals.map_or(&[][..], |it| &it.assessment.guardrails);
        let ensemble = signals.map(|it| it.assessment.ensemble);
        let ensemble_complexity = ensemble.map_or(selection.complexity, |it| it.complexity);
        let head = decision.chain.first();
        let scored = head.and_then(|head| {
            selection.scorecards.iter().find(|(it, _)| it.model == head.model && it.provider == head.provider.id)
        });
        let cost = scored.map(|(_, card)| card.predicted_cost);

        let mut reasoning = ["mode=", mode.name(), " ensemble=", Tier::of(ensemble_complexity).name()].concat();
        let continuity = scored.filter(|(_, card)| card.continuity_bias > 0.0).map(|_| "continuity");
        for note in guardrails.iter().map(|it| it.note()).chain(selection.notes.iter().copied()).chain(continuity) {
            reasoning.extend([" ", note]);
        }
        let diagnostics = settings.diagnostics.then(|| Diagnostics {
            signal_votes: signals.map(|it| it.assessment.votes).unwrap_or_default(),
            weights: Weights {
                metadata: Votes::METADATA_WEIGHT,
                structural: Votes::STRUCTURAL_WEIGHT,
                quality: selection.quality_weight,
            },
            guardrails,
            scorecards: selection.scorecards.iter().map(|(it, card)| Card { model: it.to_string(), card }).collect(),
        });
        let judge = Judge {
            gate: signals.and_then(|it| it.trigger).unwrap_or(Trigger::JudgeDisabled),
            shadow: settings.judge.as_ref().is_some_and(|judge| judge.shadow),
            owns_tier: signals.is_some_and(|it| it.verdict.is_some()),
            error: judge_error,
        };
        let dollars = |dollars: f64| (dollars * 1e9).round() / 1e9;
        Some(Self {
            routing_complexity: selection.complexity,
            routing_confidence: ensemble.map_or(1.0, |it| it.confidence),
            routing_tier: Tier::of(selection.complexity),
            routing_reasoning: reasoning,
            routing_cost_estimate: cost.map(dollars),
            routing_savings: cost.map(|cost| dollars(selection.baseline_cost - cost)),
            resolved_model: head.map(ToString::to_string),
            routing: Detail {
                mode: *mode,
                seed: signals.and_then(|it| it.seed),
                ensemble_complexity,
                judge,
                diagnostics,
            },
        })
    }
}
