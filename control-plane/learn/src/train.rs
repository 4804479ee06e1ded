//! From labelled cases to weights. The same cases always give the same weights.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde_json::json;
use turnout_signals::{Assessment, Features, Head, Tier, Weights};

use crate::fit::{Example, Loss, fit, fit_calibrated, zeros};
use crate::{Case, Label};

/// One prompt's gain is mostly luck, and a tier is not, so gains are trusted far less.
const GAIN_PENALTY: f32 = 10.0;
const TIER_PENALTY: f32 = 0.1;
/// What a cue word counts for beside a whole ask.
const CUE_WEIGHT: f32 = 0.3;

/// Learns from the built-in asks and from `cases`. With no scored case among them, what the shipped weights learned
/// from scored prompts is kept.
pub fn train(cases: &[&Case]) -> Result<Weights> {
    let (asks, cues) = (Case::parse_all(include_str!("../corpus/asks.jsonl"))?, cues()?);
    let labelled = asks.iter().chain(cases.iter().copied()).filter_map(|case| Some((case.features()?, case.label?)));
    let labelled: Vec<_> = labelled.collect();

    let tier_head = |from: Tier, above: Tier| {
        let target = |label| match label {
            Label::Tier(tier) if tier >= from => Some(f32::from(tier > above)),
            _ => None,
        };
        fit_calibrated(&examples(&labelled, 1.0, target), &examples(&cues, CUE_WEIGHT, target), TIER_PENALTY)
    };
    let gains = examples(&labelled, 1.0, |label| match label {
        Label::Scores { weak, strong } => Some((strong - weak) as f32),
        Label::Tier(_) => None,
    });
    let prior = |head| if gains.is_empty() { Weights::shipped().head(head) } else { zeros() };

    // The kinds are told apart by their words alone, as a long ask is still an ask, and they count equally.
    let worded: Vec<_> = labelled.iter().map(|(features, label)| (words_of(features.clone()), *label)).collect();
    let is_scored = |label| matches!(label, Label::Scores { .. });
    let mut kinds = examples(&worded, 1.0, |label| (!is_scored(label)).then_some(0.0));
    let balance = kinds.len() as f32 / gains.len().max(1) as f32;
    kinds.extend(examples(&worded, balance, |label| is_scored(label).then_some(1.0)));

    Ok(Weights::from_heads(&[
        tier_head(Tier::Simple, Tier::Simple),
        tier_head(Tier::Medium, Tier::Medium),
        fit(prior(Head::Gain), &gains, Loss::Squared, GAIN_PENALTY),
        fit(prior(Head::Scored), &kinds, Loss::Logistic, TIER_PENALTY),
    ]))
}

fn examples(rows: &[(Features, Label)], weight: f32, target: impl Fn(Label) -> Option<f32>) -> Vec<Example<'_>> {
    rows.iter().filter_map(|(features, label)| Some(Example { features, target: target(*label)?, weight })).collect()
}

fn words_of(features: Features) -> Features {
    Features { measures: Vec::new(), ..features }
}

/// Single words that suggest a tier. They cover vocabulary that a few hundred asks cannot.
fn cues() -> Result<Vec<(Features, Label)>> {
    let mut cues = Vec::new();
    for (tier, words) in include_str!("../corpus/cues.txt").lines().filter_map(|line| line.split_once(' ')) {
        let label = Label::Tier(Tier::from_name(tier).context("a line of cues must start with a tier")?);
        for word in words.split(' ') {
            let features = Case::parse(&json!({ "prompt": word }).to_string())?.features();
            cues.extend(features.map(|features| (words_of(features), label)));
        }
    }
    Ok(cues)
}

/// Assesses each case with weights that were trained on the other folds.
pub fn cross_validate(cases: &[Case], folds: usize, seed: u64, progress: impl Fn()) -> Result<Vec<Assessment>> {
    let mut assigned: Vec<usize> = (0..folds).cycle().take(cases.len()).collect();
    fastrand::Rng::with_seed(seed).shuffle(&mut assigned);
    hold_out(cases, &assigned, progress)
}

/// Assesses each case with weights that saw nothing of its source.
pub fn leave_sources_out(cases: &[Case], progress: impl Fn()) -> Result<Vec<Assessment>> {
    hold_out(cases, &cases.iter().map(|case| &case.group).collect::<Vec<_>>(), progress)
}

fn hold_out<T: Ord>(cases: &[Case], parts: &[T], progress: impl Fn()) -> Result<Vec<Assessment>> {
    let mut assessments = vec![Assessment::default(); cases.len()];
    for held in parts.iter().collect::<BTreeSet<_>>() {
        let kept: Vec<_> = cases.iter().zip(parts).filter(|(_, part)| *part != held).map(|(case, _)| case).collect();
        let weights = train(&kept)?;
        for index in (0..cases.len()).filter(|index| parts[*index] == *held) {
            assessments[index] = cases[index].assess(&weights);
        }
        progress();
    }
    Ok(assessments)
}
