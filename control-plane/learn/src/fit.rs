//! One linear head, fitted with an L2 penalty by stochastic dual coordinate ascent. It has no learning rate to tune.

use rayon::prelude::*;
use turnout_signals::{BUCKETS, Features, MEASURE_SLOTS, sigmoid};

const EPOCHS: usize = 30;
const CALIBRATION_FOLDS: usize = 5;

#[derive(Clone, Copy)]
pub struct Example<'a> {
    pub features: &'a Features,
    pub target: f32,
    pub weight: f32,
}

#[derive(Clone, Copy)]
pub enum Loss {
    Squared,
    Logistic,
}

pub fn zeros() -> Vec<f32> {
    vec![0.0; BUCKETS + MEASURE_SLOTS]
}

fn entries(features: &Features) -> impl Iterator<Item = (usize, f32)> {
    let bags = features.bags().into_iter();
    let words = bags.flat_map(|(bag, value)| bag.iter().map(move |bucket| (usize::from(*bucket), value)));
    words.chain(features.measures.iter().map(|(slot, value)| (BUCKETS + usize::from(*slot), *value)))
}

fn output(weights: &[f32], features: &Features) -> f32 {
    entries(features).map(|(index, value)| weights[index] * value).sum()
}

/// The penalty pulls towards `prior`, so with no examples that is the result.
pub fn fit(prior: Vec<f32>, examples: &[Example<'_>], loss: Loss, penalty: f32) -> Vec<f32> {
    let (mut weights, mut random) = (prior, fastrand::Rng::with_seed(0));
    let norm = |example: &Example<'_>| entries(example.features).map(|(_, value)| value * value).sum::<f32>();
    let mut duals: Vec<_> = examples.iter().map(|example| (example, norm(example), 0.0)).collect();
    for _ in 0..EPOCHS {
        random.shuffle(&mut duals);
        for (example, norm, dual) in &mut duals {
            let output = output(&weights, example.features);
            let (prediction, curvature) = match loss {
                Loss::Squared => (output, 1.0),
                Loss::Logistic => (sigmoid(output.into()) as f32, 0.25),
            };
            let reach = example.weight / penalty;
            let step = (example.target - prediction - *dual) / (1.0 + curvature * *norm * reach);
            *dual += step;
            entries(example.features).for_each(|(index, value)| weights[index] += step * reach * value);
        }
    }
    weights
}

/// A logistic head, scaled so that its probabilities hold on examples that it was not fitted to.
/// `hints` are always fitted to, and never count as a test.
pub fn fit_calibrated(examples: &[Example<'_>], hints: &[Example<'_>], penalty: f32) -> Vec<f32> {
    let without = |fold: usize| {
        let kept = examples.iter().enumerate().filter(|(index, _)| index % CALIBRATION_FOLDS != fold);
        let kept: Vec<_> = kept.map(|(_, example)| example).chain(hints).copied().collect();
        fit(zeros(), &kept, Loss::Logistic, penalty)
    };
    let mut folds: Vec<_> = (0..=CALIBRATION_FOLDS).into_par_iter().map(without).collect();
    let with_all = folds.pop().unwrap_or_default();
    let margin = |(example, weights): (&Example<'_>, &Vec<f32>)| {
        output(weights, example.features) * (2.0 * example.target - 1.0)
    };
    let margins: Vec<f32> = examples.iter().zip(folds.iter().cycle()).map(margin).collect();
    let surprise = |scale: &f32| margins.iter().map(|margin| (-margin * scale).exp().ln_1p()).sum::<f32>();
    let scales = (5..=60u8).map(|tenths| f32::from(tenths) / 10.0);
    let scale = scales.min_by(|a, b| surprise(a).total_cmp(&surprise(b))).unwrap_or(1.0);
    with_all.into_iter().map(|weight| weight * scale).collect()
}
