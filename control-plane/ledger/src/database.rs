//! SQLite files and PostgreSQL, made to behave alike: one writer at a time, and readers that never wait for it.

use std::time::Duration;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use sqlx::{AssertSqlSafe, PgPool, Postgres, Sqlite, SqlitePool};

use crate::Error;
use crate::sql::{Row, Sql, Value, sql};

/// A server that has vanished closes no connection, so silence has to count as failure.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_millis(250);

pub enum Database {
    Sqlite { writer: SqlitePool, readers: SqlitePool },
    Postgres { writers: PgPool, readers: PgPool, name: &'static str },
}

/// Dropping it rolls it back.
pub enum Transaction {
    Sqlite(sqlx::Transaction<'static, Sqlite>),
    Postgres(sqlx::Transaction<'static, Postgres>),
}

async fn in_time<T>(work: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    tokio::time::timeout(LONGEST_SILENCE, work).await.map_err(|elapsed| sqlx::Error::Io(elapsed.into()))?
}

impl Database {
    /// Waits for the writer before it, in any process, and sees all that it wrote.
    pub async fn write(&self) -> sqlx::Result<Transaction> {
        match self {
            Self::Sqlite { writer, .. } => writer.begin_with("BEGIN IMMEDIATE").await.map(Transaction::Sqlite),
            Self::Postgres { writers, name, .. } => {
                // The timeout takes the lock from a control plane that has frozen.
                let begin = format!(
                    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '20s'; \
                     SELECT pg_advisory_xact_lock(hashtext('turnout {name}'))"
                );
                in_time(writers.begin_with(AssertSqlSafe(begin))).await.map(Transaction::Postgres)
            }
        }
    }

    /// Its queries all see the same moment.
    pub async fn snapshot(&self) -> sqlx::Result<Transaction> {
        match self {
            Self::Sqlite { readers, .. } => readers.begin().await.map(Transaction::Sqlite),
            Self::Postgres { readers, .. } => {
                let begin = readers.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
                in_time(begin).await.map(Transaction::Postgres)
            }
        }
    }

    /// Gives how many rows it changed.
    pub async fn execute(&self, statement: Sql) -> sqlx::Result<u64> {
        let mut db = self.write().await?;
        let changed = db.execute(statement).await?;
        db.commit().await.map(|()| changed)
    }

    pub async fn rows(&self, query: Sql) -> sqlx::Result<Vec<Row>> {
        match self {
            Self::Sqlite { readers, .. } => query.for_sqlite().map(Row::Sqlite).fetch_all(readers).await,
            Self::Postgres { readers, .. } => in_time(query.for_postgres().map(Row::Postgres).fetch_all(readers)).await,
        }
    }

    pub async fn row(&self, query: Sql) -> sqlx::Result<Option<Row>> {
        Ok(self.rows(query).await?.pop())
    }
}

impl Transaction {
    pub async fn execute(&mut self, statement: Sql) -> sqlx::Result<u64> {
        Ok(match self {
            Self::Sqlite(db) => statement.for_sqlite().execute(&mut **db).await?.rows_affected(),
            Self::Postgres(db) => in_time(statement.for_postgres().execute(&mut **db)).await?.rows_affected(),
        })
    }

    /// `head` ends where `VALUES` would come, and `tail` follows them. `row` adds one item's values.
    pub async fn insert<T: Sync>(
        &mut self,
        [head, tail]: [&str; 2],
        mut items: &[T],
        row: impl Fn(&T, &mut Vec<Value>),
    ) -> sqlx::Result<()> {
        while !items.is_empty() {
            // Powers of two, so that a few prepared statements serve batches of every size.
            let (chunk, rest) = items.split_at(1 << items.len().ilog2().min(8));
            let mut values = Vec::new();
            chunk.iter().for_each(|item| row(item, &mut values));
            let places = format!("({})", vec!["?"; values.len() / chunk.len()].join(","));
            let text = format!("{head} VALUES {} {tail}", vec![&*places; chunk.len()].join(","));
            self.execute(Sql { text, values }).await?;
            items = rest;
        }
        Ok(())
    }

    /// Holds one row at a time.
    pub fn stream(&mut self, query: Sql) -> BoxStream<'_, sqlx::Result<Row>> {
        match self {
            Self::Sqlite(db) => query.for_sqlite().fetch(&mut **db).map_ok(Row::Sqlite).boxed(),
            Self::Postgres(db) => {
                let rows = stream::try_unfold(query.for_postgres().fetch(&mut **db), |mut rows| async {
                    Ok(in_time(rows.try_next()).await?.map(|row| (Row::Postgres(row), rows)))
                });
                rows.boxed()
            }
        }
    }

    pub async fn rows(&mut self, query: Sql) -> sqlx::Result<Vec<Row>> {
        match self {
            Self::Sqlite(db) => query.for_sqlite().map(Row::Sqlite).fetch_all(&mut **db).await,
            Self::Postgres(db) => in_time(query.for_postgres().map(Row::Postgres).fetch_all(&mut **db)).await,
        }
    }

    /// The first column of the first row. It is 0 if that is null, or there is none.
    pub async fn number(&mut self, query: Sql) -> sqlx::Result<i64> {
        self.rows(query).await?.first().map_or(Ok(0), |row| row.get(0).map(Option::unwrap_or_default))
    }

    /// Which of these ids a table has.
    pub async fn known_ids(&mut self, table: &str, ids: Value) -> sqlx::Result<Vec<Row>> {
        let known = format!("SELECT it.id FROM json_each(?) AS sent CROSS JOIN {table} AS it WHERE it.id = sent.value");
        self.rows(sql(known).bind(ids)).await
    }

    pub async fn commit(self) -> sqlx::Result<()> {
        match self {
            Self::Sqlite(db) => db.commit().await,
            Self::Postgres(db) => in_time(db.commit()).await,
        }
    }
}

/// Sits out a locked or unreachable database. What waits meanwhile is safe in Envoy, unacknowledged.
#[derive(Default)]
pub struct Patience {
    complained: bool,
}

impl Patience {
    /// Returns true, after a pause, if trying again can help.
    pub async fn outlasts<T>(&mut self, result: &Result<T, Error>) -> bool {
        let Some(error) = result.as_ref().err().filter(|error| error.is_passing()) else { return false };
        if !std::mem::replace(&mut self.complained, true) {
            tracing::warn!("the ledger is locked by another writer, or out of reach; waiting: {error}");
        }
        tokio::time::sleep(RETRY).await;
        true
    }
}
