//! A key's rates and budget, as one Envoy counts them.

use crate::{Budget, Key, nano_usd};

const MINUTE_US: u64 = 60_000_000;

/// Rates are leaky buckets that hold one minute's worth, each kept as the time at which it will be empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Meter {
    requests_empty_us: u64,
    tokens_empty_us: u64,
    /// Spend in this period that the control plane has counted, from every Envoy.
    reported: u64,
    /// Spend here that it has not acknowledged yet.
    unreported: u64,
    /// When the period ends; 0 if the control plane has not said.
    resets_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Throttled {
    #[error("this key's rate limit of {limit} {unit} per minute is reached")]
    Rate { limit: u64, unit: &'static str, wait_ms: u64 },
    #[error("this key's budget of ${} per {} is spent", .0.usd, .0.per.name())]
    Budget(Budget),
}

/// What a call is expected to take from its key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Demand {
    pub tokens: u64,
    pub billable: bool,
}

impl Key {
    pub fn is_metered(&self) -> bool {
        self.budget.is_some() || self.rpm.is_some() || self.tpm.is_some()
    }
}

impl Meter {
    /// Counts a call and its expected tokens, or counts nothing and says why it may not start.
    pub fn admit(&mut self, key: &Key, demand: Demand, now_ms: u64) -> Result<(), Throttled> {
        self.roll_over(now_ms);
        let spent = self.reported.saturating_add(self.unreported);
        if let Some(budget) = key.budget.filter(|budget| demand.billable && spent >= nano_usd(budget.usd)) {
            return Err(Throttled::Budget(budget));
        }
        let now_us = now_ms.saturating_mul(1000);
        let rates = [(key.rpm, "requests", self.requests_empty_us), (key.tpm, "tokens", self.tokens_empty_us)];
        for (limit, unit, empty_us) in rates {
            let Some(limit) = limit else { continue };
            // A call's size is not known yet, so room for one more unit lets it in.
            let over_us = empty_us.saturating_sub(now_us).saturating_add(drain_us(1, limit)).saturating_sub(MINUTE_US);
            if over_us > 0 {
                return Err(Throttled::Rate { limit, unit, wait_ms: over_us.div_ceil(1000) });
            }
        }
        fill(&mut self.requests_empty_us, 1, key.rpm, now_us);
        fill(&mut self.tokens_empty_us, demand.tokens, key.tpm, now_us);
        Ok(())
    }

    /// Replaces what a finished call was expected to take with what it took.
    pub fn settle(&mut self, key: &Key, demand: Demand, tokens: u64, charge: u64, now_ms: u64) {
        self.roll_over(now_ms);
        if key.budget.is_some() {
            self.unreported = self.unreported.saturating_add(charge);
        }
        let refund = key.tpm.map_or(0, |limit| drain_us(demand.tokens.saturating_sub(tokens), limit));
        self.tokens_empty_us = self.tokens_empty_us.saturating_sub(refund);
        fill(&mut self.tokens_empty_us, tokens.saturating_sub(demand.tokens), key.tpm, now_ms.saturating_mul(1000));
    }

    /// Takes the control plane's total, which now includes `acknowledged` of the spend here.
    pub fn reconcile(&mut self, total: Option<(u64, u64)>, acknowledged: u64, now_ms: u64) {
        self.roll_over(now_ms);
        self.unreported = self.unreported.saturating_sub(acknowledged);
        if let Some((reported, resets_ms)) = total.filter(|(_, resets_ms)| *resets_ms > now_ms) {
            (self.reported, self.resets_ms) = (reported, resets_ms);
        }
    }

    fn roll_over(&mut self, now_ms: u64) {
        if self.resets_ms != 0 && now_ms >= self.resets_ms {
            *self = Self { reported: 0, unreported: 0, resets_ms: 0, ..*self };
        }
    }

    pub fn to_words(self) -> [u64; 5] {
        [self.requests_empty_us, self.tokens_empty_us, self.reported, self.unreported, self.resets_ms]
    }

    pub fn from_words([requests_empty_us, tokens_empty_us, reported, unreported, resets_ms]: [u64; 5]) -> Self {
        Self { requests_empty_us, tokens_empty_us, reported, unreported, resets_ms }
    }
}

fn drain_us(amount: u64, per_minute: u64) -> u64 {
    amount.saturating_mul(MINUTE_US).checked_div(per_minute).unwrap_or(u64::MAX)
}

fn fill(empty_us: &mut u64, amount: u64, per_minute: Option<u64>, now_us: u64) {
    if let Some(per_minute) = per_minute {
        *empty_us = now_us.max(*empty_us).saturating_add(drain_us(amount, per_minute));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Period;

    const NOW: u64 = 1_000_000;
    const CALL: Demand = Demand { tokens: 100, billable: true };

    #[test]
    fn a_request_rate_allows_a_minutes_worth_at_once_and_then_refills() {
        let (key, mut meter) = (Key { rpm: Some(3), ..Key::default() }, Meter::default());
        assert!((0..3).all(|_| meter.admit(&key, CALL, NOW).is_ok()));
        assert_eq!(meter.admit(&key, CALL, NOW), Err(Throttled::Rate { limit: 3, unit: "requests", wait_ms: 20_000 }));
        assert_eq!(meter.admit(&key, CALL, NOW + 20_000), Ok(()));
    }

    #[test]
    fn tokens_that_a_call_did_not_use_come_back() {
        let (key, mut meter) = (Key { tpm: Some(100), ..Key::default() }, Meter::default());
        assert_eq!(meter.admit(&key, CALL, NOW), Ok(()));
        assert!(meter.admit(&key, CALL, NOW).is_err());
        meter.settle(&key, CALL, 10, 0, NOW);
        assert_eq!(meter.admit(&key, CALL, NOW), Ok(()));
    }

    #[test]
    fn acknowledged_spend_counts_once_and_ends_with_its_period() {
        let budget = Budget { usd: 1.0, per: Period::Day };
        let (key, mut meter) = (Key { budget: Some(budget), ..Key::default() }, Meter::default());
        meter.settle(&key, CALL, 0, nano_usd(0.6), NOW);
        meter.reconcile(Some((nano_usd(0.6), NOW + 10)), nano_usd(0.6), NOW);
        assert_eq!(meter.admit(&key, CALL, NOW), Ok(()));
        meter.settle(&key, CALL, 0, nano_usd(0.4), NOW);
        assert_eq!(meter.admit(&key, CALL, NOW), Err(Throttled::Budget(budget)));
        assert_eq!(meter.admit(&key, CALL, NOW + 10), Ok(()));
    }
}
