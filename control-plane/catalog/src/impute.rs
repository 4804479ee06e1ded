//! Estimates a model's missing dimension from the models that have both it and the model's other dimensions.

use crate::calibration::{mean, quantile};

const RIDGE: f64 = 0.01;
const FEWEST_ROWS: usize = 12;

/// A model's measured dimensions, each from 0 to 1.
pub(crate) type Measured = [Option<f64>; 3];

pub(crate) struct Estimator {
    intercept: f64,
    /// Zero for a dimension that the estimate does not use.
    slopes: [f64; 3],
    /// R²: the share of the dimension's variance that the estimate explains.
    pub quality: f64,
}

impl Estimator {
    /// A ridge regression of `target` on the `known` dimensions; with too few models, the median.
    pub fn fit(models: &[Measured], known: [bool; 3], target: usize) -> Self {
        let row = |model: &Measured| {
            let inputs = [0, 1, 2].map(|at| if known[at] { model[at] } else { Some(0.0) });
            Some(([inputs[0]?, inputs[1]?, inputs[2]?], model[target]?))
        };
        let rows: Vec<([f64; 3], f64)> = models.iter().filter_map(row).collect();
        if rows.len() < FEWEST_ROWS {
            let mut values: Vec<f64> = models.iter().filter_map(|model| model[target]).collect();
            values.sort_by(f64::total_cmp);
            let intercept = if values.is_empty() { 0.5 } else { quantile(&values, 0.5) };
            return Self { intercept, slopes: [0.0; 3], quality: 0.0 };
        }

        // Centring leaves the intercept out of the penalty, and the two other dimensions make a 2 by 2 system.
        let (a, b) = ((target + 1) % 3, (target + 2) % 3);
        let columns = rows.iter().map(|(inputs, output)| [inputs[a], inputs[b], *output]);
        let means = [0, 1, 2].map(|at| mean(columns.clone().map(|row| row[at])).unwrap_or_default());
        let sum =
            |i: usize, j: usize| columns.clone().map(|row| (row[i] - means[i]) * (row[j] - means[j])).sum::<f64>();
        let (aa, bb, ab, ay, by) = (sum(0, 0) + RIDGE, sum(1, 1) + RIDGE, sum(0, 1), sum(0, 2), sum(1, 2));
        let determinant = aa * bb - ab * ab;
        let mut slopes = [0.0; 3];
        (slopes[a], slopes[b]) = ((ay * bb - by * ab) / determinant, (by * aa - ay * ab) / determinant);
        let intercept = means[2] - slopes[a] * means[0] - slopes[b] * means[1];
        let mut estimator = Self { intercept, slopes, quality: 0.0 };
        let residual: f64 =
            rows.iter().map(|(inputs, output)| (output - estimator.estimate(inputs.map(Some))).powi(2)).sum();
        if sum(2, 2) > f64::EPSILON {
            estimator.quality = (1.0 - residual / sum(2, 2)).clamp(0.0, 1.0);
        }
        estimator
    }

    pub fn estimate(&self, model: Measured) -> f64 {
        let terms = self.slopes.iter().zip(model).map(|(slope, value)| slope * value.unwrap_or_default());
        (self.intercept + terms.sum::<f64>()).clamp(0.0, 1.0)
    }
}
