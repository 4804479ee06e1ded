//! A key's rates and budget, as one Envoy counts them: its own calls at once, and the others' as it hears of them.

use crate::{Budget, Key, nano_usd};

const MINUTE_US: u64 = 60_000_000;

/// What was poured into the buckets of requests and of tokens, as the microseconds that it takes to drain.
pub type Used = [i64; 2];

/// Rates are leaky buckets that hold one minute's worth, each kept as the time at which it will be empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Meter {
    /// Requests, then tokens.
    empty_us: [u64; 2],
    /// Spend in this period that the control plane has counted, from every Envoy.
    reported: u64,
    /// The same at the least, with what other Envoys have yet to report.
    floor: u64,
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
        self.budget.is_some() || self.has_rates()
    }

    pub fn has_rates(&self) -> bool {
        self.rpm.is_some() || self.tpm.is_some()
    }
}

impl Meter {
    /// Counts a call and its expected tokens, or counts nothing and says why it may not start.
    pub fn admit(&mut self, key: &Key, demand: Demand, now_ms: u64) -> Result<Used, Throttled> {
        self.roll_over(now_ms);
        if let Some(budget) = key.budget.filter(|budget| demand.billable && self.left(*budget) == 0) {
            return Err(Throttled::Budget(budget));
        }
        let now_us = now_ms.saturating_mul(1000);
        for ((limit, unit), empty_us) in [(key.rpm, "requests"), (key.tpm, "tokens")].into_iter().zip(self.empty_us) {
            let Some(limit) = limit else { continue };
            // A call's size is not known yet, so room for one more unit lets it in.
            let over_us = empty_us.saturating_sub(now_us).saturating_add(drain_us(1, limit)).saturating_sub(MINUTE_US);
            if over_us > 0 {
                return Err(Throttled::Rate { limit, unit, wait_ms: over_us.div_ceil(1000) });
            }
        }
        let used = [exchange(0, 1, key.rpm), exchange(0, demand.tokens, key.tpm)];
        self.absorb(used, now_ms);
        Ok(used)
    }

    /// Replaces what a finished call was expected to take with what it took.
    pub fn settle(&mut self, key: &Key, demand: Demand, tokens: u64, charge: u64, now_ms: u64) -> Used {
        self.charge(if key.budget.is_some() { charge } else { 0 }, now_ms);
        let used = [0, exchange(demand.tokens, tokens, key.tpm)];
        self.absorb(used, now_ms);
        used
    }

    pub fn charge(&mut self, nano_usd: u64, now_ms: u64) {
        self.roll_over(now_ms);
        self.unreported = self.unreported.saturating_add(nano_usd);
    }

    pub fn spent(&self) -> u64 {
        self.reported.max(self.floor).saturating_add(self.unreported)
    }

    pub fn left(&self, budget: Budget) -> u64 {
        nano_usd(budget.usd).saturating_sub(self.spent())
    }

    /// Takes the control plane's total, which now includes `acknowledged` of the spend here.
    pub fn reconcile(&mut self, total: Option<(u64, u64)>, acknowledged: u64, now_ms: u64) {
        self.roll_over(now_ms);
        self.unreported = self.unreported.saturating_sub(acknowledged);
        if let Some((reported, resets_ms)) = total.filter(|(_, resets_ms)| *resets_ms > now_ms) {
            (self.reported, self.resets_ms) = (reported, resets_ms);
        }
    }

    /// What other Envoys have spent in the period that ends at `resets_ms`, while the ledger is behind.
    pub fn spent_at_least(&mut self, floor: u64, resets_ms: u64) {
        if resets_ms == self.resets_ms {
            self.floor = self.floor.max(floor);
        }
    }

    /// The control plane's last total, the spend here that is not in it, and the end of their period.
    pub fn backlog(&self) -> [u64; 3] {
        [self.reported, self.unreported, self.resets_ms]
    }

    pub fn absorb(&mut self, used: Used, now_ms: u64) {
        for (empty_us, us) in self.empty_us.iter_mut().zip(used) {
            let from_us = if us > 0 { now_ms.saturating_mul(1000).max(*empty_us) } else { *empty_us };
            *empty_us = from_us.saturating_add_signed(us);
        }
    }

    /// What is in the buckets. That needs no common clock, and a newcomer can [`Self::raise`] its own to it.
    pub fn levels(&self, now_ms: u64) -> Used {
        self.empty_us.map(|empty_us| signed(empty_us.saturating_sub(now_ms.saturating_mul(1000))))
    }

    pub fn raise(&mut self, [requests, tokens]: Used, now_ms: u64) {
        let [own_requests, own_tokens] = self.levels(now_ms);
        self.absorb([requests.saturating_sub(own_requests).max(0), tokens.saturating_sub(own_tokens).max(0)], now_ms);
    }

    fn roll_over(&mut self, now_ms: u64) {
        if self.resets_ms != 0 && now_ms >= self.resets_ms {
            *self = Self { reported: 0, floor: 0, unreported: 0, resets_ms: 0, ..*self };
        }
    }

    pub fn to_words(self) -> [u64; 6] {
        let [requests, tokens] = self.empty_us;
        [requests, tokens, self.reported, self.floor, self.unreported, self.resets_ms]
    }

    pub fn from_words([requests, tokens, reported, floor, unreported, resets_ms]: [u64; 6]) -> Self {
        Self { empty_us: [requests, tokens], reported, floor, unreported, resets_ms }
    }
}

fn drain_us(amount: u64, per_minute: u64) -> u64 {
    amount.saturating_mul(MINUTE_US).checked_div(per_minute).unwrap_or(u64::MAX)
}

/// What it takes to count `taken` in place of `expected`, which was counted before.
fn exchange(expected: u64, taken: u64, per_minute: Option<u64>) -> i64 {
    let us = per_minute.map_or(0, |per_minute| signed(drain_us(taken.abs_diff(expected), per_minute)));
    if taken < expected { -us } else { us }
}

fn signed(us: u64) -> i64 {
    i64::try_from(us).unwrap_or(i64::MAX)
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
        assert!(meter.admit(&key, CALL, NOW + 20_000).is_ok());
    }

    #[test]
    fn tokens_that_a_call_did_not_use_come_back() {
        let (key, mut meter) = (Key { tpm: Some(100), ..Key::default() }, Meter::default());
        assert!(meter.admit(&key, CALL, NOW).is_ok());
        assert!(meter.admit(&key, CALL, NOW).is_err());
        meter.settle(&key, CALL, 10, 0, NOW);
        assert!(meter.admit(&key, CALL, NOW).is_ok());
    }

    #[test]
    fn what_one_envoy_takes_and_gives_back_counts_on_the_others() {
        let key = Key { rpm: Some(3), tpm: Some(100), ..Key::default() };
        let [mut one, mut other, mut newcomer] = [Meter::default(); 3];
        other.absorb(one.admit(&key, CALL, NOW).unwrap(), NOW);
        std::assert_matches!(other.admit(&key, CALL, NOW), Err(Throttled::Rate { unit: "tokens", .. }));
        other.absorb(one.settle(&key, CALL, 10, 0, NOW), NOW);
        assert_eq!(other.levels(NOW), [20_000_000, 6_000_000]);
        (0..2).for_each(|_| newcomer.raise(other.levels(NOW), 5));
        assert_eq!(newcomer.levels(5), one.levels(NOW));
    }

    #[test]
    fn acknowledged_spend_counts_once_and_ends_with_its_period() {
        let budget = Budget { usd: 1.0, per: Period::Day };
        let (key, mut meter) = (Key { budget: Some(budget), ..Key::default() }, Meter::default());
        meter.settle(&key, CALL, 0, nano_usd(0.6), NOW);
        meter.reconcile(Some((nano_usd(0.6), NOW + 10)), nano_usd(0.6), NOW);
        assert!(meter.admit(&key, CALL, NOW).is_ok());
        meter.settle(&key, CALL, 0, nano_usd(0.4), NOW);
        assert_eq!(meter.admit(&key, CALL, NOW), Err(Throttled::Budget(budget)));
        assert!(meter.admit(&key, CALL, NOW + 10).is_ok());
    }
}
