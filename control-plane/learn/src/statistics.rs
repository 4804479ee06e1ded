//! Intervals and percentiles.

use std::fmt;

use serde::Serialize;

const RESAMPLES: usize = 1000;

/// A figure with its 95% bootstrap interval. It is not a number where there was nothing to measure.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    pub(crate) fn new(value: f64, resampled: Vec<f64>) -> Self {
        let [low, high] = quantiles(resampled, [0.025, 0.975]);
        Self { value, low, high }
    }

    /// The share of the trials that hold.
    pub(crate) fn share(trials: impl IntoIterator<Item = bool>, seed: u64) -> Self {
        let trials: Vec<bool> = trials.into_iter().collect();
        let of = |trials: &[bool]| share(trials.iter().copied());
        Self::new(of(&trials), resample(&trials, seed, of))
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.value.is_nan() { Ok(()) } else { write!(f, "{:.3} [{:.3}, {:.3}]", self.value, self.low, self.high) }
    }
}

/// The statistic of each resample of whole cases. A resample keeps the cases' order.
pub(crate) fn resample<T: Copy>(cases: &[T], seed: u64, statistic: impl Fn(&[T]) -> f64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut draw = || {
        let (mut copies, mut ends) = (vec![0; cases.len()], vec![0; cases.len() + 1]);
        (0..cases.len()).for_each(|_| copies[random.usize(..cases.len())] += 1);
        // A loop over each case's copies would be mispredicted at every case. So count the cases that end at each place.
        copies.into_iter().scan(0, running_sum).for_each(|end| ends[end] += 1);
        ends[..cases.len()].iter().copied().scan(0, running_sum).map(|index| cases[index]).collect::<Vec<_>>()
    };
    (0..RESAMPLES).map(|_| statistic(&draw())).collect()
}

fn running_sum(sum: &mut usize, count: usize) -> Option<usize> {
    *sum += count;
    Some(*sum)
}

pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

pub(crate) fn share(trials: impl IntoIterator<Item = bool>) -> f64 {
    mean(trials.into_iter().map(f64::from))
}

/// Interpolated between neighbours.
pub(crate) fn quantiles<const N: usize>(mut values: Vec<f64>, at: [f64; N]) -> [f64; N] {
    values.retain(|value| value.is_finite());
    values.sort_by(f64::total_cmp);
    at.map(|share| {
        let place = share * values.len().saturating_sub(1) as f64;
        let neighbours = values.get(place.floor() as usize).zip(values.get(place.ceil() as usize));
        neighbours.map_or(f64::NAN, |(below, above)| below + (above - below) * place.fract())
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Percentiles {
    pub p50: f64,
    pub p95: f64,
    pub p99: f64,
}

impl Percentiles {
    pub fn of(values: Vec<f64>) -> Self {
        let [p50, p95, p99] = quantiles(values, [0.5, 0.95, 0.99]);
        Self { p50, p95, p99 }
    }
}
