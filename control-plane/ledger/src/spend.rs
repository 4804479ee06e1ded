//! What each key took from its budget, by UTC day. Every budget period is a whole number of those.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use crate::database::Transaction;
use crate::report::LARGEST;
use crate::sql::{Row, Sql, sql};
use crate::window::{DAY_MS, floor};
use crate::{Call, Error, Ledger, Window};

/// They cover any period that has not ended.
pub const RECENT_DAYS: i64 = 62;

pub fn within(days: Window) -> Sql {
    let select = sql("SELECT key, day_ms, nano_usd, revision FROM spend WHERE day_ms >= ? AND day_ms < ?");
    select.bind(days.since_ms).bind(days.until_ms)
}

#[derive(Clone, Default)]
pub struct Spending(HashMap<String, BTreeMap<i64, i64>>);

/// All spend, and the order in which keys last changed.
#[derive(Default)]
pub struct Standing {
    spending: Spending,
    changes: BTreeMap<u64, String>,
    last_changes: HashMap<String, u64>,
}

fn charges(calls: &[Call]) -> impl Iterator<Item = &Call> {
    calls.iter().filter(|call| call.charge_nano_usd > 0 && !call.key.is_empty() && call.is_billable())
}

impl Standing {
    pub fn charge(&mut self, calls: &[Call]) {
        self.spending.charge(calls);
        charges(calls).map(|call| &*call.key).collect::<HashSet<_>>().into_iter().for_each(|key| self.touch(key));
    }

    fn touch(&mut self, key: &str) {
        let change = self.changes.last_key_value().map_or(1, |(last, _)| last + 1);
        if let Some(before) = self.last_changes.insert(key.to_owned(), change) {
            self.changes.remove(&before);
        }
        self.changes.insert(change, key.to_owned());
    }
}

impl Spending {
    /// The rows of [`within`].
    pub fn read(rows: &[Row]) -> sqlx::Result<Self> {
        let mut spending = Self::default();
        for row in rows {
            spending.add(row.get(0)?, row.get(1)?, row.get(2)?);
        }
        Ok(spending)
    }

    fn of(&self, key: &str, day_ms: i64) -> i64 {
        self.0.get(key).and_then(|days| days.get(&day_ms)).copied().unwrap_or(0)
    }

    pub fn charge(&mut self, calls: &[Call]) {
        for call in charges(calls) {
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
        if self.is_empty() {
            return Ok(());
        }
        let revision = db.number(sql("UPDATE spend_revision SET revision = revision + 1 RETURNING revision")).await?;
        let sum = "spend.nano_usd + excluded.nano_usd";
        let add = format!(
            "ON CONFLICT (day_ms, key) DO UPDATE SET revision = excluded.revision, \
             nano_usd = CASE WHEN {sum} < {LARGEST} THEN {sum} ELSE {LARGEST} END"
        );
        let rows = self.0.iter().flat_map(|(key, days)| days.iter().map(move |(day_ms, total)| (key, *day_ms, *total)));
        let rows: Vec<_> = rows.collect();
        let insert = db.insert(["INSERT INTO spend", &add], &rows, |&(key, day_ms, total), values| {
            values.extend([day_ms.into(), key.into(), total.into(), revision.into()]);
        });
        insert.await
    }
}

impl Ledger {
    /// Takes in what other processes have recorded for today and that many days before. `revision` starts at 0.
    pub async fn reload_spend(&self, days: i64, revision: &mut i64) -> Result<(), Error> {
        let since_ms = floor(jiff::Timestamp::now().as_millisecond(), DAY_MS) - days * DAY_MS;
        // No batch is between its commit and its charge meanwhile.
        let books = self.books.lock().await;
        let rows = self.db.rows(within(Window { since_ms, ..Window::ALL }).then(" AND revision > ?").bind(*revision));
        let (rows, mut standing) = (rows.await?, self.spending.lock().await);
        for row in &rows {
            let (key, day_ms, saved): (&str, i64, i64) = (row.get(0)?, row.get(1)?, row.get(2)?);
            let missing = saved + books.unsaved_spending.of(key, day_ms) - standing.spending.of(key, day_ms);
            if missing != 0 {
                standing.spending.add(key, day_ms, missing);
                standing.touch(key);
            }
            *revision = row.get::<i64>(3)?.max(*revision);
        }
        Ok(())
    }

    /// The keys whose spend has changed since `seen`, which starts at 0.
    pub async fn spenders(&self, seen: &mut u64) -> Vec<String> {
        let standing = self.spending.lock().await;
        let changes = standing.changes.range(*seen + 1..);
        changes.inspect(|(change, _)| *seen = **change).map(|(_, key)| key.clone()).collect()
    }

    /// What each key has been charged from a midnight on, in billionths of a dollar. Calls whose rows could not be
    /// written count too.
    pub async fn spent(&self, keys: &[(&str, i64)]) -> Vec<u64> {
        let spending = &self.spending.lock().await.spending;
        let spent = |(key, since_ms): &(&str, i64)| {
            let days = spending.0.get(*key).into_iter().flat_map(|days| days.range(since_ms..));
            days.fold(0u64, |total, (_, nano_usd)| total.saturating_add(nano_usd.unsigned_abs()))
        };
        keys.iter().map(spent).collect()
    }
}
