//! Copying a state folder's stores into others, which may be in use. Doing it again takes only what is new.

use futures::TryStreamExt;
use serde::Serialize;

use crate::database::{Database, Transaction};
use crate::sql::{Row, Value, sql};
use crate::tally::Rollup;
use crate::{Call, DAY_MS, Error, Ledger, SmartStore, StateStore, Window, calls, retention, rollup, spend};

const ROWS_AT_ONCE: usize = 2048;

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Moved {
    pub calls: u64,
    pub already_moved: u64,
    /// Days of which only the totals were still kept.
    pub days: u64,
}

impl Ledger {
    /// `source` is a SQLite ledger, and loses nothing. `progress` is told how many calls are done.
    pub async fn take_from(&self, source: &Self, mut progress: impl FnMut(u64)) -> Result<Moved, Error> {
        source.fold().await?;
        let mut from = source.db.snapshot().await?;
        // The moment of its creation tells a ledger from every other, whatever its file is called.
        let origin = sql("SELECT installed_on || ' ' || execution_time FROM _sqlx_migrations WHERE version = 1");
        let origin: String = from.rows(origin).await?.pop().ok_or(sqlx::Error::RowNotFound)?.get(0)?;
        let mark = |until_ms: i64| {
            let mark = "INSERT INTO moved VALUES (?, ?) ON CONFLICT (origin) \
                        DO UPDATE SET until_ms = excluded.until_ms WHERE moved.until_ms < excluded.until_ms";
            sql(mark).bind(&origin).bind(until_ms)
        };
        let kept_since_ms = retention::horizon(&mut from).await?;

        let mut db = self.db.write().await?;
        let taken_until_ms = db.number(sql("SELECT until_ms FROM moved WHERE origin = ?").bind(&origin)).await?;
        let days = take_days(&mut from, &mut db, Window { since_ms: taken_until_ms, until_ms: kept_since_ms }).await?;
        // Calls that were taken, and have since been pruned here, can no longer be known by their ids.
        let since_ms = kept_since_ms.max(taken_until_ms.min(retention::horizon(&mut db).await?));
        db.execute(mark(kept_since_ms)).await?;
        db.commit().await?;

        let (mut moved, mut rest) = (Moved { days, ..Moved::default() }, Window { since_ms, ..Window::ALL });
        while let Some((page, after)) = source.first_page(rest).await? {
            let rows = from.rows(calls::within(page)).await?;
            let mut calls = rows.iter().map(Call::read).collect::<Result<Vec<_>, _>>()?;
            let last_ms = calls.iter().map(|call| call.started_ms).max();
            let mut db = self.db.write().await?;
            calls::add(&mut db, &mut calls, spend::Spending::default()).await?;
            db.execute(mark(last_ms.map_or(0, |ms| ms + 1))).await?;
            db.commit().await?;
            self.fold().await?;
            moved.calls += calls.len() as u64;
            moved.already_moved += (rows.len() - calls.len()) as u64;
            progress(moved.calls + moved.already_moved);
            rest = after;
        }
        drop(from);
        copy(&source.db, &self.db, "losses", "ttii").await?;
        copy(&source.db, &self.db, "imported", "iit").await?;
        Ok(moved)
    }
}

async fn take_days(from: &mut Transaction, db: &mut Transaction, days: Window) -> Result<u64, Error> {
    let rollups = from.rows(rollup::stored(DAY_MS, days)).await?;
    for row in &rollups {
        let start_ms = row.get(0)?;
        rollup::add_to_stored(db, DAY_MS, start_ms, &Rollup::read(row.get(1)?)?).await?;
        db.execute(retention::advance(start_ms + DAY_MS)).await?;
    }
    spend::Spending::read(&from.rows(spend::within(days)).await?)?.save(db).await?;
    Ok(rollups.len() as u64)
}

impl StateStore {
    /// Revocations and operator tokens. A token that is already known stays as it is.
    pub async fn take_from(&self, source: &Self) -> Result<(), Error> {
        copy(&source.0, &self.0, "operator_tokens", "tttii").await?;
        self.take_revocations_from(source).await
    }

    pub async fn take_revocations_from(&self, source: &Self) -> Result<(), Error> {
        copy(&source.0, &self.0, "revocations", "ttit").await?;
        self.change_access(sql("SELECT 1")).await.map(drop)
    }
}

impl SmartStore {
    pub async fn take_from(&self, source: &Self) -> Result<(), Error> {
        for (table, kinds) in [("decisions", "tittttt"), ("labels", "ittt"), ("experience", "it")] {
            copy(&source.0, &self.0, table, kinds).await?;
        }
        Ok(())
    }
}

/// The rows whose keys are new. `kinds` has a letter for each column: `i` for an integer, and `t` for text.
async fn copy(from: &Database, to: &Database, table: &str, kinds: &str) -> Result<(), Error> {
    let value = |row: &Row, (column, kind): (usize, char)| match kind {
        'i' => row.get(column).map(Value::Integer),
        _ => row.get::<Option<&str>>(column).map(Value::from),
    };
    let (head, mut from) = (format!("INSERT INTO {table}"), from.snapshot().await?);
    let mut rows = from.stream(sql(format!("SELECT * FROM {table}"))).try_chunks(ROWS_AT_ONCE);
    while let Some(rows) = rows.try_next().await.map_err(|error| error.1)? {
        let rows = rows.iter().map(|row| kinds.char_indices().map(|column| value(row, column)).collect());
        let rows = rows.collect::<sqlx::Result<Vec<Vec<_>>>>()?;
        let mut db = to.write().await?;
        db.insert([&head, "ON CONFLICT DO NOTHING"], &rows, |row, values| values.extend_from_slice(row)).await?;
        db.commit().await?;
    }
    Ok(())
}
