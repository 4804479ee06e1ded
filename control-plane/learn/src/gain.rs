//! How much of a strong model's lead is recovered by sending it only the prompts that score highest.

use std::collections::BTreeMap;

use serde::Serialize;
use turnout_signals::Assessment;

use crate::statistics::{mean, resample};
use crate::{Case, Estimate, Label};

#[derive(Debug, Serialize)]
pub struct Gains {
    /// Never pooled: the largest source would drown the others.
    pub sources: BTreeMap<String, SourceGain>,
    pub mean_apgr: Estimate,
}

#[derive(Debug, Serialize)]
pub struct SourceGain {
    pub cases: usize,
    /// The performance gap recovered when 0%, 10%, … 100% of the prompts go to the strong model.
    pub pgr: [f64; 11],
    /// The area under that curve. Chance gives 0.5.
    pub apgr: Estimate,
}

impl Gains {
    /// `None` if no case is scored.
    pub fn measure(cases: &[Case], assessments: &[Assessment], seed: u64) -> Option<Self> {
        let mut scored = BTreeMap::<&str, Vec<(f64, f64)>>::new();
        for (case, assessment) in cases.iter().zip(assessments) {
            if let Some(Label::Scores { weak, strong }) = case.label {
                scored.entry(&case.group).or_default().push((assessment.complexity(None), strong - weak));
            }
        }
        let (mut sources, mut resamples) = (BTreeMap::new(), Vec::new());
        for (seed, (source, mut rows)) in (0..).map(|nth| seed.wrapping_add(nth)).zip(scored) {
            // Ties must not fall in the order of the file.
            fastrand::Rng::with_seed(seed).shuffle(&mut rows);
            rows.sort_by(|a, b| b.0.total_cmp(&a.0));
            let gains: Vec<f64> = rows.iter().map(|(_, gain)| *gain).collect();
            let resampled = resample(&gains, seed, apgr);
            let apgr = Estimate::new(apgr(&gains), resampled.clone());
            sources.insert(source.to_owned(), SourceGain { cases: gains.len(), pgr: pgr(&gains), apgr });
            resamples.push(resampled);
        }
        let means = (0..resamples.first()?.len()).map(|nth| mean(resamples.iter().map(|source| source[nth])));
        let mean_apgr = Estimate::new(mean(sources.values().map(|source| source.apgr.value)), means.collect());
        Some(Self { sources, mean_apgr })
    }
}

/// `gains` are in the order in which their prompts would go to the strong model.
fn pgr(gains: &[f64]) -> [f64; 11] {
    let gap: f64 = gains.iter().sum();
    std::array::from_fn(|tenths| gains[..(gains.len() * tenths + 5) / 10].iter().sum::<f64>() / gap)
}

fn apgr(gains: &[f64]) -> f64 {
    mean(pgr(gains).windows(2).map(|pair| (pair[0] + pair[1]) / 2.0))
}

#[cfg(test)]
mod tests {
    use super::apgr;

    #[test]
    fn an_even_spread_scores_a_half_and_a_perfect_order_the_most() {
        let mut gains = [0.0; 10];
        gains[..2].fill(1.0);
        assert!((apgr(&gains) - 0.9).abs() < 1e-9);
        assert!((apgr(&[1.0; 10]) - 0.5).abs() < 1e-9);
    }
}
