//! Keeping roll-ups, and reading a window from them.
//!
//! A batch only appends its own small tally, in the transaction that holds its rows. Folding later merges those into
//! the minute, hour and day, so a batch never pays for rewriting a large roll-up.

use std::collections::BTreeMap;

use futures::TryStreamExt;
use prost::Message;

use crate::database::Transaction;
use crate::sql::{Sql, sql};
use crate::tally::{Rollup, Tally};
use crate::window::{MINUTE_MS, SPANS, floor};
use crate::{Call, Error, Ledger, Window, calls, retention};

/// Bounds the memory of one fold, and how long it keeps batches waiting.
const FOLDED_AT_ONCE: usize = 512;

fn by_minute<'a>(minutes: &'a mut BTreeMap<i64, Tally>, call: &Call) -> &'a mut Tally {
    minutes.entry(floor(call.started_ms, MINUTE_MS)).or_default()
}

pub async fn append(db: &mut Transaction, calls: &[Call]) -> sqlx::Result<()> {
    let mut minutes = BTreeMap::new();
    calls.iter().for_each(|call| by_minute(&mut minutes, call).add(call));
    for (start_ms, tally) in minutes {
        let insert = sql("INSERT INTO pending_rollups VALUES (?, ?)");
        db.execute(insert.bind(start_ms).bind(tally.into_rollup().encode_to_vec())).await?;
    }
    Ok(())
}

/// The roll-ups of one length that start in a window: when, and the tally.
pub fn stored(span_ms: i64, window: Window) -> Sql {
    let select = sql("SELECT start_ms, tally FROM rollups WHERE span_ms = ? AND start_ms >= ? AND start_ms < ?");
    select.bind(span_ms).bind(window.since_ms).bind(window.until_ms)
}

impl Ledger {
    /// Merges recent batches into the roll-ups. Answers are the same without it, but slower; run it often.
    pub async fn fold(&self) -> Result<(), Error> {
        loop {
            let mut db = self.db.write().await?;
            let take = "DELETE FROM pending_rollups WHERE rowid IN (SELECT rowid FROM pending_rollups LIMIT ?) \
                        RETURNING start_ms, tally";
            let pending = db.rows(sql(take).bind(FOLDED_AT_ONCE as i64)).await?;
            let parts = pending.iter().map(|row| Ok((row.get(0)?, Rollup::read(row.get(1)?)?)));
            let mut parts = parts.collect::<Result<Vec<_>, Error>>()?;
            for span_ms in SPANS.into_iter().rev() {
                parts = merged(parts, span_ms);
                for (start_ms, part) in &parts {
                    add_to_stored(&mut db, span_ms, *start_ms, part).await?;
                }
            }
            db.commit().await?;
            if pending.len() < FOLDED_AT_ONCE {
                return Ok(());
            }
        }
    }

    /// Shows `visit` each call of the window once, in roll-ups of at most `longest_ms`, with the time at which each
    /// starts. Where only whole days are still known it gets those, and the window that is returned is wider.
    pub(crate) async fn read(
        &self,
        window: Window,
        longest_ms: i64,
        mut visit: impl FnMut(i64, &Rollup),
    ) -> Result<Window, Error> {
        // One transaction, so that a fold cannot move calls between the tables meanwhile.
        let mut db = self.db.snapshot().await?;
        let horizon_ms = retention::horizon(&mut db).await?;
        let window = window.widened_before(horizon_ms);
        let mut queries = Vec::new();
        if let (Some(minutes), _) = window.split(MINUTE_MS) {
            let pending = "SELECT start_ms, tally FROM pending_rollups WHERE start_ms >= ? AND start_ms < ?";
            queries.push(sql(pending).bind(minutes.since_ms).bind(minutes.until_ms));
        }
        let kept_since_ms = horizon_ms.max(window.since_ms).min(window.until_ms);
        let mut uncovered = vec![Window { until_ms: kept_since_ms, ..window }];
        for span_ms in SPANS {
            uncovered.extend((span_ms == longest_ms).then_some(Window { since_ms: kept_since_ms, ..window }));
            for (whole, edges) in std::mem::take(&mut uncovered).into_iter().map(|part| part.split(span_ms)) {
                queries.extend(whole.map(|whole| stored(span_ms, whole)));
                uncovered.extend(edges);
            }
        }
        for query in queries {
            let mut rows = db.stream(query);
            while let Some(row) = rows.try_next().await? {
                visit(row.get(0)?, &Rollup::read(row.get(1)?)?);
            }
        }
        let mut minutes = BTreeMap::new();
        for edge in uncovered {
            let mut rows = db.stream(calls::within(edge));
            while let Some(row) = rows.try_next().await? {
                let call = Call::read(&row)?;
                by_minute(&mut minutes, &call).add(&call);
            }
        }
        minutes.into_iter().for_each(|(start_ms, tally)| visit(start_ms, &tally.into_rollup()));
        Ok(window)
    }
}

fn merged(parts: Vec<(i64, Rollup)>, span_ms: i64) -> Vec<(i64, Rollup)> {
    let mut tallies = BTreeMap::<i64, Tally>::new();
    for (start_ms, part) in parts {
        tallies.entry(floor(start_ms, span_ms)).or_default().merge(&part, Some);
    }
    tallies.into_iter().map(|(start_ms, tally)| (start_ms, tally.into_rollup())).collect()
}

pub async fn add_to_stored(db: &mut Transaction, span_ms: i64, start_ms: i64, part: &Rollup) -> Result<(), Error> {
    let bytes = match db.rows(stored(span_ms, Window { since_ms: start_ms, until_ms: start_ms + 1 })).await?.pop() {
        None => part.encode_to_vec(),
        Some(stored) => {
            let mut tally = Tally::default();
            tally.merge(&Rollup::read(stored.get(1)?)?, Some);
            tally.merge(part, Some);
            tally.into_rollup().encode_to_vec()
        }
    };
    let store =
        "INSERT INTO rollups VALUES (?, ?, ?) ON CONFLICT (span_ms, start_ms) DO UPDATE SET tally = excluded.tally";
    db.execute(sql(store).bind(span_ms).bind(start_ms).bind(bytes)).await?;
    Ok(())
}
