//! Forgetting old calls. Daily totals are kept for good.

use crate::database::Transaction;
use crate::sql::{Sql, sql};
use crate::window::{DAY_MS, HOUR_MS, MINUTE_MS, floor};
use crate::{Error, Ledger};

/// Each deletes a little, so that batches get their turn in between.
const DELETE_CALLS: &str = "DELETE FROM calls WHERE rowid IN (SELECT rowid FROM calls WHERE started_ms < ? LIMIT 5000)";
const DELETE_ROLLUPS: &str =
    "DELETE FROM rollups WHERE rowid IN (SELECT rowid FROM rollups WHERE start_ms < ? AND span_ms = ? LIMIT 200)";

pub async fn horizon(db: &mut Transaction) -> sqlx::Result<i64> {
    db.number(sql("SELECT horizon_ms FROM retention")).await
}

pub fn advance(horizon_ms: i64) -> Sql {
    sql("UPDATE retention SET horizon_ms = ? WHERE horizon_ms < ?").bind(horizon_ms).bind(horizon_ms)
}

impl Ledger {
    /// Deletes the calls of the days that had ended by `before_ms`, and returns how many there were.
    pub async fn prune(&self, before_ms: i64) -> Result<u64, Error> {
        let horizon_ms = floor(before_ms, DAY_MS);
        // The horizon moves first, so that no query counts a half-deleted day from its parts.
        self.db.execute(advance(horizon_ms)).await?;
        for span_ms in [MINUTE_MS, HOUR_MS] {
            while self.db.execute(sql(DELETE_ROLLUPS).bind(horizon_ms).bind(span_ms)).await? > 0 {}
        }
        let mut deleted = 0;
        loop {
            match self.db.execute(sql(DELETE_CALLS).bind(horizon_ms)).await? {
                0 => return Ok(deleted),
                more => deleted += more,
            }
        }
    }
}
