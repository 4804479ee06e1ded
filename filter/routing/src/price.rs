use serde::{Deserialize, Serialize};
use turnout_wire::Usage;

/// Dollars per million tokens. Cache traffic with no price of its own costs as much as fresh input.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

impl Price {
    /// What budgets and `max_cost` assume of a model with no known price: a frontier model's.
    pub const STAND_IN: Self = Self { input: 5.0, output: 25.0, cache_read: Some(0.5), cache_write: Some(6.25) };

    /// In billionths of a dollar, so that totals are exact sums.
    pub fn cost(&self, usage: &Usage) -> u64 {
        let per_million = usage.input as f64 * self.input
            + usage.output as f64 * self.output
            + usage.cache_read as f64 * self.cache_read.unwrap_or(self.input)
            + usage.cache_write as f64 * self.cache_write.unwrap_or(self.input);
        nano_usd(per_million / 1e6)
    }
}

pub fn nano_usd(dollars: f64) -> u64 {
    (dollars * 1e9).round() as u64
}
