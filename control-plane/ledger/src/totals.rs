use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::Attempt;

/// Calls, and the billable work of their attempts. A call counts where its last attempt went, and each attempt's
/// work counts on its own account.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Totals {
    #[prost(uint64, tag = "1")]
    pub calls: u64,
    #[prost(uint64, tag = "2")]
    pub fallback_calls: u64,
    #[prost(uint64, tag = "3")]
    pub offloaded_calls: u64,
    #[prost(uint64, tag = "4")]
    pub input_tokens: u64,
    #[prost(uint64, tag = "5")]
    pub output_tokens: u64,
    #[prost(uint64, tag = "6")]
    pub cache_read_tokens: u64,
    #[prost(uint64, tag = "7")]
    pub cache_write_tokens: u64,
    #[prost(uint64, tag = "8")]
    pub reasoning_tokens: u64,
    /// Of the priced attempts alone.
    #[prost(uint64, tag = "9")]
    pub cost_nano_usd: u64,
    #[prost(uint64, tag = "10")]
    pub priced_attempts: u64,
    #[prost(uint64, tag = "11")]
    pub unpriced_attempts: u64,
    /// Each is counted once, with its last unpriced attempt.
    #[prost(uint64, tag = "12")]
    pub unpriced_calls: u64,
    #[prost(uint64, tag = "13")]
    pub estimated_attempts: u64,
}

pub fn usd(nano_usd: u64) -> f64 {
    nano_usd as f64 / 1e9
}

impl Totals {
    pub(crate) fn of(attempt: &Attempt) -> Self {
        let Some(tokens) = attempt.tokens else { return Self::default() };
        Self {
            input_tokens: tokens.input.unsigned_abs(),
            output_tokens: tokens.output.unsigned_abs(),
            cache_read_tokens: tokens.cache_read.unsigned_abs(),
            cache_write_tokens: tokens.cache_write.unsigned_abs(),
            reasoning_tokens: tokens.reasoning.unsigned_abs(),
            cost_nano_usd: attempt.cost_nano_usd.unwrap_or(0).unsigned_abs(),
            priced_attempts: attempt.cost_nano_usd.is_some().into(),
            unpriced_attempts: attempt.cost_nano_usd.is_none().into(),
            estimated_attempts: tokens.estimated.into(),
            ..Self::default()
        }
    }

    pub fn add(&mut self, other: &Self) {
        macro_rules! add {
            ($($field:ident)*) => { *self = Self { $($field: self.$field.saturating_add(other.$field)),* } };
        }
        add!(calls fallback_calls offloaded_calls input_tokens output_tokens cache_read_tokens cache_write_tokens
            reasoning_tokens cost_nano_usd priced_attempts unpriced_attempts unpriced_calls estimated_attempts);
    }

    /// What was consumed, cache traffic included.
    pub fn all_tokens(&self) -> u64 {
        [self.output_tokens, self.cache_read_tokens, self.cache_write_tokens]
            .into_iter()
            .fold(self.input_tokens, u64::saturating_add)
    }

    /// `None` when there was billable work and none of it has a price.
    pub fn cost_usd(&self) -> Option<f64> {
        (self.priced_attempts > 0 || self.unpriced_attempts == 0).then(|| usd(self.cost_nano_usd))
    }
}

impl Serialize for Totals {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (name, count) in [
            ("calls", self.calls),
            ("fallback_calls", self.fallback_calls),
            ("offloaded_calls", self.offloaded_calls),
            ("input_tokens", self.input_tokens),
            ("output_tokens", self.output_tokens),
            ("cache_read_tokens", self.cache_read_tokens),
            ("cache_write_tokens", self.cache_write_tokens),
            ("reasoning_tokens", self.reasoning_tokens),
            ("tokens", self.all_tokens()),
            ("unpriced_calls", self.unpriced_calls),
            ("unpriced_attempts", self.unpriced_attempts),
            ("estimated_attempts", self.estimated_attempts),
        ] {
            map.serialize_entry(name, &count)?;
        }
        map.serialize_entry("cost_usd", &self.cost_usd())?;
        map.end()
    }
}
