//! What a judge would add under each gate and each consumption bar.

use std::collections::BTreeMap;

use serde::Serialize;
use turnout_signals::{Assessment, Bar, Gate, Tier, Verdict};

use crate::statistics::{quantiles, share};
use crate::tiers::Outcome;
use crate::{Percentiles, TierFigures};

/// A case with an expected tier.
pub struct Trial<'a> {
    pub expected: Tier,
    pub assessment: &'a Assessment,
    /// `None` where the router would never ask, or there is no judge.
    pub heard: Option<Heard>,
    /// A first turn, and not a background call.
    pub judgeable: bool,
}

#[derive(Clone, Copy)]
pub struct Heard {
    /// Or the class of what went wrong.
    pub verdict: Result<Verdict, &'static str>,
    pub latency_ms: f64,
}

#[derive(Debug, Serialize)]
pub struct JudgeFigures {
    pub calls: usize,
    /// By class.
    pub errors: BTreeMap<&'static str, usize>,
    pub abstentions: usize,
    /// Over the calls in which it chose a tier.
    pub decided: TierFigures,
    /// Failed calls included.
    pub latency_ms: Percentiles,
}

impl JudgeFigures {
    /// `None` if no judge was asked.
    pub fn measure(trials: &[Trial<'_>], seed: u64) -> Option<Self> {
        let heard: Vec<_> = trials.iter().filter_map(|trial| Some((trial.expected, trial.heard?))).collect();
        let decided = heard
            .iter()
            .filter_map(|(expected, it)| Some(Outcome { expected: *expected, chosen: it.verdict.ok()?.tier? }));
        let decided: Vec<_> = decided.collect();
        let mut errors = BTreeMap::new();
        heard.iter().filter_map(|(_, it)| it.verdict.err()).for_each(|class| *errors.entry(class).or_default() += 1);
        (!heard.is_empty()).then(|| Self {
            calls: heard.len(),
            abstentions: heard.len() - errors.values().sum::<usize>() - decided.len(),
            errors,
            decided: TierFigures::of(&decided, seed),
            latency_ms: Percentiles::of(heard.iter().map(|(_, it)| it.latency_ms).collect()),
        })
    }
}

#[derive(Debug, Serialize)]
pub struct Policy {
    /// Both as they would be written under `smart_routing.judge`.
    pub gate: String,
    pub bar: String,
    pub call_rate: f64,
    /// The share of all cases in which a verdict is obeyed.
    pub applied_rate: f64,
    pub figures: TierFigures,
}

impl Policy {
    /// `bars` holds the two thresholds to try, apart and together.
    pub fn compare(trials: &[Trial<'_>], confidence_below: f64, bars: Bar, seed: u64) -> Vec<Self> {
        let Bar { min_confidence, min_escalation } = bars;
        let mut bars = vec![("obey all".to_owned(), Bar::default())];
        if trials.iter().any(|trial| trial.heard.is_some()) {
            let named = |key: &str, bar: Option<f64>| format!("apply_min_{key}: {}", bar.unwrap_or_default());
            bars.push((named("confidence", min_confidence), Bar { min_confidence, min_escalation: None }));
            bars.push((named("escalation", min_escalation), Bar { min_confidence: None, min_escalation }));
            bars.push(("either".to_owned(), Bar { min_confidence, min_escalation }));
        }
        let gates = gates(trials, confidence_below);
        gates.iter().flat_map(|gate| bars.iter().map(move |bar| Self::of(trials, gate, bar, seed))).collect()
    }

    fn of(trials: &[Trial<'_>], gate: &(String, Gate), bar: &(String, Bar), seed: u64) -> Self {
        let asks = |trial: &Trial<'_>| trial.judgeable && gate.1.fires(trial.assessment.ensemble).is_some();
        let obeyed = |trial: &Trial<'_>| bar.1.obeyed(&trial.heard.filter(|_| asks(trial))?.verdict.ok()?);
        let outcome = |trial: &Trial<'_>| Outcome {
            expected: trial.expected,
            chosen: Tier::of(trial.assessment.complexity(obeyed(trial))),
        };
        Self {
            gate: gate.0.clone(),
            bar: bar.0.clone(),
            call_rate: share(trials.iter().map(asks)),
            applied_rate: share(trials.iter().map(|trial| obeyed(trial).is_some())),
            figures: TierFigures::of(&trials.iter().map(outcome).collect::<Vec<_>>(), seed),
        }
    }
}

/// Beside the confidence that was asked for, those under which a tenth, a quarter and half of the cases fall.
fn gates(trials: &[Trial<'_>], confidence_below: f64) -> Vec<(String, Gate)> {
    let closed = Gate::default();
    let confidences = trials.iter().map(|trial| trial.assessment.ensemble.confidence).collect();
    let mut bars = quantiles(confidences, [0.1, 0.25, 0.5]).map(|bar| (bar * 100.0).round() / 100.0).to_vec();
    bars.push(confidence_below);
    bars.sort_by(f64::total_cmp);
    bars.dedup();
    let unsure = |bar| (format!("confidence_below: {bar}"), Gate { confidence_below: Some(bar), ..closed });
    let others = [
        ("complexity_between: [0.33, 0.67]", Gate { complexity_between: Some([0.33, 0.67]), ..closed }),
        ("not_low_anchor", Gate { not_low_anchor: true, ..closed }),
        ("always", Gate { always: true, ..closed }),
    ];
    bars.into_iter().map(unsure).chain(others.map(|(name, gate)| (name.to_owned(), gate))).collect()
}
