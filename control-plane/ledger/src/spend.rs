//! What each key took from its budget, by UTC day. Every budget period is a whole number of those.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::database::Transaction;
use crate::report::LARGEST;
use crate::sql::{Row, Sql, sql};
use crate::window::{DAY_MS, floor};
use crate::{Call, Error, Ledger, Window};

/// They cover any period that has not ended.
pub const RECENT_DAYS: i64 = 62;

pub fn within(days: Window) -> Sql {
    let select = sql("SELECT key, day_ms, nano_usd FROM spend WHERE day_ms >= ? AND day_ms < ?");
    select.bind(days.since_ms).bind(days.until_ms)
}

#[derive(Clone, Default)]
pub struct Spending(HashMap<String, BTreeMap<i64, i64>>);

impl Spending {
    /// The rows of [`within`].
    pub fn read(rows: &[Row]) -> sqlx::Result<Self> {
        let mut spending = Self::default();
        for row in rows {
            spending.add(row.get(0)?, row.get(1)?, row.get(2)?);
        }
        Ok(spending)
    }

    fn rows(&self) -> impl Iterator<Item = (&str, i64, i64)> {
        self.0.iter().flat_map(|(key, days)| days.iter().map(|(day_ms, total)| (key.as_str(), *day_ms, *total)))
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
    pub async fn save(&self, db: &mut Transaction) -> sqlx::Result<()> {
        let sum = "spend.nano_usd + excluded.nano_usd";
        let add = format!(
            "ON CONFLICT (day_ms, key) DO UPDATE SET nano_usd = CASE WHEN {sum} < {LARGEST} THEN {sum} ELSE {LARGEST} END"
        );
        let rows: Vec<_> = self.rows().collect();
        let insert = db.insert(["INSERT INTO spend", &add], &rows, |&(key, day_ms, total), values| {
            values.extend([day_ms.into(), key.into(), total.into()]);
        });
        insert.await
    }
}

impl Ledger {
    /// Takes in what other processes have recorded for today, and for that many days before.
    pub async fn reload_spend(&self, days: i64) -> Result<(), Error> {
        let since_ms = floor(jiff::Timestamp::now().as_millisecond(), DAY_MS) - days * DAY_MS;
        // No batch is between its commit and its charge meanwhile.
        let books = self.books.lock().await;
        let saved = Spending::read(&self.db.rows(within(Window { since_ms, ..Window::ALL })).await?)?;
        let mut spending = self.spending.lock().await;
        spending.0.values_mut().for_each(|days| drop(days.split_off(&since_ms)));
        for (key, day_ms, total) in saved.rows().chain(books.unsaved_spending.rows()).filter(|row| row.1 >= since_ms) {
            spending.add(key, day_ms, total);
        }
        Ok(())
    }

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
