//! Budgets run by the UTC calendar.

use std::sync::Arc;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use turnout_config::Config;
use turnout_ledger::DAY_MS;
use turnout_proto::Spend;
use turnout_routing::{Budget, Key, Name, Period, Snapshot};

use super::{Accounts, now_ms};

/// How far a key is through its budget.
pub struct Standing {
    pub key: Name,
    pub budget: Budget,
    pub nano_usd: u64,
    pub resets: Timestamp,
}

/// How far one Envoy's knowledge of spend has come.
#[derive(Default)]
pub struct Told {
    /// The configuration and the day of which it was told in full.
    whole: Option<(Arc<Config>, i64)>,
    change: u64,
}

impl Accounts {
    /// The budgets' spend in their current periods, where that is news. It never waits for the disk.
    pub async fn spend(&self, config: &Arc<Config>, told: &mut Told) -> Vec<Spend> {
        let (spenders, today) = (self.ledger.spenders(&mut told.change).await, now_ms() / DAY_MS);
        let before = told.whole.replace((config.clone(), today));
        let standings = if before.is_some_and(|(known, day)| Arc::ptr_eq(&known, config) && day == today) {
            self.standings_of(spenders.iter().filter_map(|key| config.snapshot.keys.get(&**key)).collect()).await
        } else {
            self.standings(&config.snapshot).await
        };
        let spend = standings.into_iter().map(|standing| Spend {
            key: standing.key.to_string(),
            nano_usd: standing.nano_usd,
            resets_ms: standing.resets.as_millisecond().unsigned_abs(),
        });
        spend.collect()
    }

    /// Of the keys that have a budget.
    pub async fn standings(&self, snapshot: &Snapshot) -> Vec<Standing> {
        self.standings_of(snapshot.keys.values().collect()).await
    }

    async fn standings_of(&self, keys: Vec<&Arc<Key>>) -> Vec<Standing> {
        let now = Timestamp::now();
        let periods = [Period::Day, Period::Week, Period::Month].map(|period| (period, edges(period, now)));
        let budgets = keys.iter().filter_map(|key| {
            let budget = key.budget?;
            Some((&key.name, budget, periods.iter().find(|(period, _)| *period == budget.per)?.1))
        });
        let starts: Vec<_> = budgets.clone().map(|(key, _, [start, _])| (&**key, start.as_millisecond())).collect();
        let spent = budgets.zip(self.ledger.spent(&starts).await);
        spent
            .map(|((key, budget, [_, resets]), nano_usd)| Standing { key: key.clone(), budget, nano_usd, resets })
            .collect()
    }
}

/// The start of the period that holds `now`, and of the next.
fn edges(period: Period, now: Timestamp) -> [Timestamp; 2] {
    let today = now.to_zoned_datetime(TimeZone::UTC).date();
    let (start, length) = match period {
        Period::Day => (today, 1.day()),
        Period::Week => (today - today.weekday().to_monday_zero_offset().days(), 1.week()),
        Period::Month => (today.first_of_month(), 1.month()),
    };
    [start, start + length]
        .map(|date| date.to_zoned_datetime(TimeZone::UTC).map_or(Timestamp::MAX, |day| day.timestamp()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_follow_the_calendar_and_weeks_start_on_monday() {
        for (period, now, start, end) in [
            (Period::Day, "2028-02-28T23:59:59.999Z", "2028-02-28", "2028-02-29"),
            (Period::Day, "2028-02-29T00:00:00Z", "2028-02-29", "2028-03-01"),
            (Period::Week, "2027-01-03T23:00:00Z", "2026-12-28", "2027-01-04"),
            (Period::Week, "2027-01-04T00:00:00Z", "2027-01-04", "2027-01-11"),
            (Period::Month, "2026-12-31T12:00:00Z", "2026-12-01", "2027-01-01"),
        ] {
            let expected = [start, end].map(|date| format!("{date}T00:00:00Z").parse().unwrap());
            assert_eq!(edges(period, now.parse().unwrap()), expected, "{now}");
        }
    }
}
