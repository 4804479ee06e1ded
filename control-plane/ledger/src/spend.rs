//! What each key took from its budget, by UTC day. Every budget period is a whole number of those.

use std::collections::BTreeMap;

use foldhash::HashMap;
use sqlx::{QueryBuilder, SqliteConnection, SqlitePool};

use crate::report::LARGEST;
use crate::window::{DAY_MS, floor};
use crate::{Call, Ledger};

#[derive(Clone, Default)]
pub struct Spending(HashMap<String, BTreeMap<i64, i64>>);

impl Spending {
    /// Every key's latest 62 days, which cover any period that has not ended.
    pub async fn load(db: &SqlitePool) -> sqlx::Result<Self> {
        let since_ms = jiff::Timestamp::now().as_millisecond() - 62 * DAY_MS;
        let query = sqlx::query_as("SELECT key, day_ms, nano_usd FROM spend WHERE day_ms >= ?").bind(since_ms);
        let rows: Vec<(String, i64, i64)> = query.fetch_all(db).await?;
        let mut spending = Self::default();
        rows.iter().for_each(|(key, day_ms, nano_usd)| spending.add(key, *day_ms, *nano_usd));
        Ok(spending)
    }

    pub fn charge(&mut self, calls: &[Call]) {
        for call in calls.iter().filter(|call| call.charge_nano_usd > 0 && !call.key.is_empty() && call.is_billable()) {
            self.add(&call.key, floor(call.started_ms, DAY_MS), call.charge_nano_usd);
        }
    }

    fn add(&mut self, key: &str, day_ms: i64, nano_usd: i64) {
        let days = match self.0.get_mut(key) {
            Some(days) => days,
            None => self.0.entry(key.to_owned()).or_default(),
        };
        let total = days.entry(day_ms).or_default();
        *total = (*total + nano_usd).min(LARGEST);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds this to the totals on disk.
    pub async fn save(&self, db: &mut SqliteConnection) -> sqlx::Result<()> {
        let rows = self.0.iter().flat_map(|(key, days)| days.iter().map(move |(day_ms, total)| (day_ms, key, total)));
        for chunk in rows.collect::<Vec<_>>().chunks(1000) {
            let mut query = QueryBuilder::new("INSERT INTO spend ");
            query.push_values(chunk, |mut row, (day_ms, key, total)| {
                row.push_bind(day_ms).push_bind(key).push_bind(total);
            });
            query.push(format_args!(
                " ON CONFLICT DO UPDATE SET nano_usd = min(nano_usd + excluded.nano_usd, {LARGEST})"
            ));
            query.build().persistent(chunk.len() <= 8).execute(&mut *db).await?;
        }
        Ok(())
    }
}

impl Ledger {
    /// What each key has been charged from a midnight on, in billionths of a dollar. Calls whose rows could not be
    /// written count too.
    pub async fn spent(&self, keys: &[(&str, i64)]) -> Vec<u64> {
        let spending = self.spending.lock().await;
        let spent = |(key, since_ms): &(&str, i64)| {
            let days = spending.0.get(*key).into_iter().flat_map(|days| days.range(since_ms..));
            days.fold(0u64, |total, (_, nano_usd)| total.saturating_add(nano_usd.unsigned_abs()))
        };
        keys.iter().map(spent).collect()
    }
}
