//! From labelled cases to weights. The same cases always give the same weights.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::repeat;

use anyhow::{Context, Result};
use serde_json::json;
use turnout_signals::{Assessment, Features, Head, Tier, Weights};

use crate::fit::{Example, Loss, fit, fit_calibrated, zeros};
use crate::{Case, Label};

/// One prompt's gain is mostly luck, and a tier is not, so gains are trusted far less.
const GAIN_PENALTY: f32 = 25.0;
const TIER_PENALTY: f32 = 0.1;
/// The share of what the strong model missed that counts as gain.
const HEADROOM: f64 = 0.25;
/// What a cue word counts for beside a whole ask.
const CUE_WEIGHT: f32 = 0.3;

struct Row<'a> {
    features: Features,
    label: Label,
    source: &'a str,
}

/// Learns from the built-in asks and from `cases`. With no scored case among them, what the shipped weights learned
/// from scored prompts is kept.
pub fn train(cases: &[&Case]) -> Result<Weights> {
    let (asks, cues) = (Case::built_in()?, cues()?);
    let rows = asks.iter().chain(cases.iter().copied());
    let rows = rows.filter_map(|it| Some(Row { features: it.features()?, label: it.label?, source: &it.group }));
    let (tiered, scored): (Vec<_>, Vec<_>) = rows.partition(|row| matches!(row.label, Label::Tier(_)));

    let tier_head = |from: Tier| {
        let target = |row: &Row<'_>| match row.label {
            Label::Tier(tier) if tier >= from => Some(f32::from(tier > from)),
            _ => None,
        };
        let (asks, cues) = (examples(&tiered, repeat(1.0), target), examples(&cues, repeat(CUE_WEIGHT), target));
        fit_calibrated(&asks, &cues, TIER_PENALTY)
    };
    let prior = |head| if scored.is_empty() { Weights::shipped().head(head) } else { zeros() };
    let gains = examples(&scored, evened(&scored, 0.25, scored.len()), gain);

    // The kinds are told apart by their words alone, as a long ask is still an ask, and they count equally.
    let worded = |row: &Row<'_>| Row { features: row.features.clone().without_measures(), source: "", ..*row };
    let [tiered_words, scored_words] = [&tiered, &scored].map(|rows| rows.iter().map(worded).collect::<Vec<_>>());
    let mut kinds = examples(&tiered_words, repeat(1.0), |_| Some(0.0));
    kinds.extend(examples(&scored_words, evened(&scored, 0.5, tiered.len()), |_| Some(1.0)));

    Ok(Weights::from_heads(&[
        tier_head(Tier::Simple),
        tier_head(Tier::Medium),
        fit(prior(Head::Gain), &gains, Loss::Squared, GAIN_PENALTY),
        fit(prior(Head::Scored), &kinds, Loss::Logistic, TIER_PENALTY),
    ]))
}

/// An open question that both models failed is hard, and a yet stronger model may answer it. Among options, a wrong
/// answer key is as likely, so there it earns nothing.
fn gain(row: &Row<'_>) -> Option<f32> {
    let Label::Scores { weak, strong } = row.label else { return None };
    let headroom = if row.features.has_options { 0.0 } else { HEADROOM * (1.0 - strong) };
    Some((strong - weak + headroom) as f32)
}

/// Weights that add up to `total`, so that the largest source does not drown the others. At a `power` of 0 every row
/// would count the same, and at 1 every source.
fn evened(rows: &[Row<'_>], power: f32, total: usize) -> Vec<f32> {
    let mut sizes = BTreeMap::<&str, f32>::new();
    rows.iter().for_each(|row| *sizes.entry(row.source).or_default() += 1.0);
    let sum: f32 = sizes.values().map(|size| size.powf(1.0 - power)).sum();
    rows.iter().map(|row| sizes[row.source].powf(-power) * total as f32 / sum).collect()
}

fn examples<'a>(
    rows: &'a [Row<'_>],
    weights: impl IntoIterator<Item = f32>,
    target: impl Fn(&Row<'_>) -> Option<f32>,
) -> Vec<Example<'a>> {
    let weighted = rows.iter().zip(weights);
    weighted
        .filter_map(|(row, weight)| Some(Example { features: &row.features, target: target(row)?, weight }))
        .collect()
}

/// Single words that suggest a tier. They cover vocabulary that so few asks cannot.
fn cues() -> Result<Vec<Row<'static>>> {
    let mut cues = Vec::new();
    for (tier, words) in include_str!("../corpus/cues.txt").lines().filter_map(|line| line.split_once(' ')) {
        let label = Label::Tier(Tier::from_name(tier).context("a line of cues must start with a tier")?);
        for word in words.split(' ') {
            let features = Case::unlabelled(&json!({ "prompt": word }).to_string())?.features();
            cues.extend(features.map(|features| Row { features: features.without_measures(), label, source: "" }));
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

#[cfg(test)]
mod tests {
    use super::*;

    /// The other two heads need the scored prompts, which are not in the repository.
    #[test]
    fn the_shipped_tier_heads_are_what_the_built_in_asks_give() {
        let trained = train(&[]).unwrap();
        for head in [Head::Hard, Head::Complex] {
            let pairs = trained.head(head).into_iter().zip(Weights::shipped().head(head));
            let drift = pairs.map(|(trained, shipped)| (trained - shipped).abs()).sum::<f32>();
            assert!(drift < 1.0, "{head:?} is off by {drift}: retrain, as docs/evaluation.md says");
        }
    }

    #[test]
    fn no_held_out_ask_is_trained_on() {
        let text = |case: &Case| case.request.asks().next_back().map(|ask| ask.escaped().to_ascii_lowercase());
        let trained: BTreeSet<_> = Case::built_in().unwrap().iter().map(text).collect();
        assert!(Case::held_out().unwrap().iter().all(|case| !trained.contains(&text(case))));
    }
}
