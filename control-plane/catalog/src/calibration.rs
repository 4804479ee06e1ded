//! Puts each signal on one scale: its percentile among the values that were published when it was first seen.

use serde::{Deserialize, Serialize};

const QUANTILES: [f64; 7] = [0.0, 0.1, 0.25, 0.5, 0.75, 0.9, 1.0];

/// A signal's values at [`QUANTILES`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Anchors([f64; 7]);

impl Anchors {
    /// `None` unless the values differ, since one value is no scale.
    pub(crate) fn of(mut values: Vec<f64>) -> Option<Self> {
        values.sort_by(f64::total_cmp);
        (values.first()? < values.last()?).then(|| Self(QUANTILES.map(|share| quantile(&values, share))))
    }

    /// From 0 to 1.
    pub(crate) fn percentile(&self, value: f64) -> f64 {
        let value = value.max(self.0[0]).min(self.0[6]);
        let points = || self.0.into_iter().zip(QUANTILES);
        let tied = mean(points().filter(|(anchor, _)| *anchor == value).map(|(_, share)| share));
        let between = || {
            let ((low, from), (high, to)) = points().zip(points().skip(1)).find(|(_, (high, _))| *high > value)?;
            Some(from + (to - from) * (value - low) / (high - low))
        };
        tied.or_else(between).unwrap_or(1.0)
    }
}

/// `sorted` is not empty.
pub(crate) fn quantile(sorted: &[f64], share: f64) -> f64 {
    let place = share * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    below + (above - below) * place.fract()
}

pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0_u32), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / f64::from(count))
}
