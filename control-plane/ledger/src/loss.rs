//! Calls that were served, and have no row.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sqlx::SqliteConnection;

use crate::column::words;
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

    pub async fn save(&self, db: &mut SqliteConnection) -> sqlx::Result<()> {
        for ((instance, cause, noticed_ms), calls) in &self.0 {
            let sql = "INSERT INTO losses VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET calls = calls + excluded.calls";
            let query = sqlx::query(sql).bind(instance).bind(cause.name()).bind(noticed_ms);
            query.bind(calls.cast_signed()).execute(&mut *db).await?;
        }
        Ok(())
    }
}

impl Ledger {
    /// The losses that were noticed in a window, including those that are not on disk yet.
    pub async fn lost(&self, window: Window) -> Result<Lost, Error> {
        let books = self.books.lock().await;
        let sql = "SELECT cause, sum(calls) FROM losses WHERE noticed_ms >= ? AND noticed_ms < ? GROUP BY cause";
        let query = sqlx::query_as::<_, (String, u64)>(sql).bind(window.since_ms).bind(window.until_ms);
        let mut lost = Lost::default();
        for (cause, calls) in query.fetch_all(&self.readers).await? {
            lost.add(cause.parse().unwrap_or_default(), calls);
        }
        for ((_, cause, _), calls) in books.unsaved_losses.0.iter().filter(|((.., ms), _)| window.contains(*ms)) {
            lost.add(*cause, *calls);
        }
        Ok(lost)
    }

    /// How many reports an Envoy instance is on record as having dropped.
    pub(crate) async fn saved_overflow(&self, instance: &str) -> sqlx::Result<u64> {
        let query = sqlx::query_scalar("SELECT coalesce(sum(calls), 0) FROM losses WHERE instance = ? AND cause = ?");
        query.bind(instance).bind(Cause::QueueFull.name()).fetch_one(&self.readers).await
    }
}
