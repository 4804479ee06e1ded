//! Calls that were served, and have no row.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::column::words;
use crate::database::Transaction;
use crate::sql::sql;
use crate::{Error, Ledger, Window};

words! {
    pub enum Cause {
        QueueFull = "queue_full",
        WriteFailed = "write_failed",
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lost {
    /// Dropped by an Envoy whose queue of reports was full.
    pub queue_full: u64,
    /// Received, but the ledger could not be written.
    pub write_failed: u64,
}

impl Lost {
    pub fn calls(self) -> u64 {
        self.queue_full + self.write_failed
    }

    fn add(&mut self, cause: Cause, calls: u64) {
        match cause {
            Cause::QueueFull => self.queue_full += calls,
            Cause::WriteFailed => self.write_failed += calls,
        }
    }
}

/// Counts by Envoy instance, cause, and the second in which the loss was noticed.
#[derive(Default)]
pub struct Losses(BTreeMap<(String, Cause, i64), u64>);

impl Losses {
    pub fn add(&mut self, instance: &str, cause: Cause, now_ms: i64, calls: u64) {
        if calls > 0 {
            *self.0.entry((instance.to_owned(), cause, crate::window::floor(now_ms, 1000))).or_default() += calls;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub async fn save(&self, db: &mut Transaction) -> sqlx::Result<()> {
        for ((instance, cause, noticed_ms), calls) in &self.0 {
            let add = "INSERT INTO losses VALUES (?, ?, ?, ?) ON CONFLICT (instance, cause, noticed_ms) \
                       DO UPDATE SET calls = losses.calls + excluded.calls";
            db.execute(sql(add).bind(instance).bind(cause.name()).bind(*noticed_ms).bind(calls.cast_signed())).await?;
        }
        Ok(())
    }
}

impl Ledger {
    /// The losses that were noticed in a window, including those that are not on disk yet.
    pub async fn lost(&self, window: Window) -> Result<Lost, Error> {
        let books = self.books.lock().await;
        let select = "SELECT cause, CAST(sum(calls) AS BIGINT) FROM losses \
                      WHERE noticed_ms >= ? AND noticed_ms < ? GROUP BY cause";
        let mut lost = Lost::default();
        for row in self.db.rows(sql(select).bind(window.since_ms).bind(window.until_ms)).await? {
            lost.add(row.get::<&str>(0)?.parse().unwrap_or_default(), row.get::<i64>(1)?.unsigned_abs());
        }
        for ((_, cause, _), calls) in books.unsaved_losses.0.iter().filter(|((.., ms), _)| window.contains(*ms)) {
            lost.add(*cause, *calls);
        }
        Ok(lost)
    }

    /// How many reports an Envoy instance is on record as having dropped.
    pub(crate) async fn saved_overflow(&self, instance: &str) -> sqlx::Result<u64> {
        let select = sql("SELECT CAST(sum(calls) AS BIGINT) FROM losses WHERE instance = ? AND cause = ?");
        let select = select.bind(instance).bind(Cause::QueueFull.name());
        Ok(self.db.snapshot().await?.number(select).await?.unsigned_abs())
    }
}
