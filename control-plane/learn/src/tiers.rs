//! How often the tier that was chosen is the one that was expected.

use std::collections::BTreeMap;

use serde::Serialize;
use turnout_signals::{Assessment, Tier};

use crate::statistics::{mean, share};
use crate::{Case, Estimate};

/// What a call costs in each tier, against the dearest. Each tier is taken to cost five times the one below.
const COSTS: [f64; 3] = [0.04, 0.2, 1.0];
const CONFIDENCE_BINS: f64 = 10.0;

#[derive(Debug, Serialize)]
pub struct Tiers {
    pub all: TierFigures,
    pub subsets: BTreeMap<String, TierFigures>,
    /// The mean gap between confidence and accuracy, over ten bins of confidence.
    pub calibration_error: f64,
    /// Where a router would stand that always chose one tier, from simple to complex.
    pub fixed: [Point; 3],
}

#[derive(Debug, Serialize)]
pub struct TierFigures {
    pub cases: usize,
    pub accuracy: Estimate,
    pub under_tiered: usize,
    pub over_tiered: usize,
    pub small_precision: Estimate,
    pub small_recall: Estimate,
    pub point: Point,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Point {
    pub cost: f64,
    /// The share of cases that got the expected tier or a higher one.
    pub quality: f64,
}

#[derive(Clone, Copy)]
pub(crate) struct Outcome {
    pub expected: Tier,
    pub chosen: Tier,
}

impl Point {
    fn of(outcomes: impl Iterator<Item = Outcome> + Clone) -> Self {
        Self {
            cost: mean(outcomes.clone().map(|it| it.chosen.pick(COSTS))),
            quality: share(outcomes.map(|it| it.chosen >= it.expected)),
        }
    }
}

impl TierFigures {
    pub(crate) fn of(outcomes: &[Outcome], seed: u64) -> Self {
        let right_among = |among: fn(&Outcome) -> bool| {
            Estimate::share(outcomes.iter().filter(|it| among(it)).map(|it| it.chosen == it.expected), seed)
        };
        Self {
            cases: outcomes.len(),
            accuracy: right_among(|_| true),
            under_tiered: outcomes.iter().filter(|it| it.chosen < it.expected).count(),
            over_tiered: outcomes.iter().filter(|it| it.chosen > it.expected).count(),
            small_precision: right_among(|it| it.chosen == Tier::Simple),
            small_recall: right_among(|it| it.expected == Tier::Simple),
            point: Point::of(outcomes.iter().copied()),
        }
    }
}

impl Tiers {
    /// `None` if no case has an expected tier.
    pub fn measure(cases: &[Case], assessments: &[Assessment], seed: u64) -> Option<Self> {
        let (mut all, mut subsets) = (Vec::new(), BTreeMap::<&str, Vec<Outcome>>::new());
        let mut gaps = BTreeMap::<u8, f64>::new();
        for (case, assessment) in cases.iter().zip(assessments) {
            let Some(expected) = case.expected_tier() else { continue };
            let (chosen, confidence) = (Tier::of(assessment.complexity(None)), assessment.ensemble.confidence);
            all.push(Outcome { expected, chosen });
            subsets.entry(&case.group).or_default().push(Outcome { expected, chosen });
            *gaps.entry((confidence * CONFIDENCE_BINS) as u8).or_default() +=
                confidence - f64::from(chosen == expected);
        }
        subsets.remove("");
        (!all.is_empty()).then(|| Self {
            all: TierFigures::of(&all, seed),
            subsets: subsets.into_iter().map(|(name, it)| (name.to_owned(), TierFigures::of(&it, seed))).collect(),
            calibration_error: gaps.values().map(|gap| gap.abs()).sum::<f64>() / all.len() as f64,
            fixed: Tier::ALL.map(|chosen| Point::of(all.iter().map(move |it| Outcome { chosen, ..*it }))),
        })
    }
}
