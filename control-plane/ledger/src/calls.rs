//! The table of calls.

use std::str::FromStr;

use foldhash::HashSet;
use sqlx::sqlite::SqliteArguments;
use sqlx::{Arguments, AssertSqlSafe, QueryBuilder, Row, SqliteConnection};

use crate::{Call, Error, Ledger, Outcome, Window};

#[derive(Clone, Debug, Default)]
pub struct CallFilter {
    pub window: Window,
    pub key: Option<String>,
    pub account: Option<String>,
    pub route: Option<String>,
    pub outcome: Option<Outcome>,
    /// Only the router's own questions to a judge, or only callers' calls.
    pub judge: Option<bool>,
}

/// Newest first.
#[derive(Debug)]
pub struct Page {
    pub calls: Vec<Call>,
    pub next: Option<Cursor>,
}

/// A place in the list of calls, which later arrivals do not move.
#[derive(Clone, Debug, PartialEq)]
pub struct Cursor {
    started_ms: i64,
    id: String,
}

impl std::fmt::Display for Cursor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}_{}", self.started_ms, self.id)
    }
}

impl FromStr for Cursor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let cursor =
            text.split_once('_').and_then(|(ms, id)| Some(Self { started_ms: ms.parse().ok()?, id: id.into() }));
        cursor.ok_or("it is not the `next` of an earlier page")
    }
}

impl Ledger {
    pub async fn call(&self, id: &str) -> Result<Option<Call>, Error> {
        let row = sqlx::query("SELECT * FROM calls WHERE id = ?").bind(id).fetch_optional(&self.readers).await?;
        Ok(row.as_ref().map(Call::read).transpose()?)
    }

    pub async fn calls(&self, filter: &CallFilter, after: Option<&Cursor>, limit: u32) -> Result<Page, Error> {
        let until_ms = after.map_or(i64::MAX, |cursor| cursor.started_ms.saturating_add(1)).min(filter.window.until_ms);
        let mut query = QueryBuilder::new("SELECT * FROM calls WHERE started_ms >= ");
        query.push_bind(filter.window.since_ms).push(" AND started_ms < ").push_bind(until_ms);
        if let Some(cursor) = after {
            query.push(" AND (started_ms < ").push_bind(cursor.started_ms);
            query.push(" OR id < ").push_bind(&cursor.id).push(")");
        }
        if filter.key.as_ref().is_some_and(|key| !key.is_empty()) {
            query.push(" AND key != ''"); // Lets SQLite use the partial index.
        }
        if let Some(judge) = filter.judge {
            query.push(if judge { " AND operation = 'judge'" } else { " AND operation != 'judge'" });
        }
        for (column, wanted) in [
            ("key", filter.key.as_deref()),
            ("provider", filter.account.as_deref()),
            ("route_key", filter.route.as_deref()),
            ("outcome", filter.outcome.map(Outcome::name)),
        ] {
            if let Some(wanted) = wanted {
                query.push(format_args!(" AND {column} = ")).push_bind(wanted);
            }
        }
        query.push(" ORDER BY started_ms DESC, id DESC LIMIT ").push_bind(i64::from(limit) + 1);
        let rows = query.build().fetch_all(&self.readers).await?;
        let calls = rows.iter().take(limit as usize).map(Call::read).collect::<Result<Vec<_>, _>>()?;
        let last = calls.last().filter(|_| rows.len() > calls.len());
        let next = last.map(|call| Cursor { started_ms: call.started_ms, id: call.id.clone() });
        Ok(Page { calls, next })
    }
}

/// Drops the calls that the ledger already has, and repeats among the rest.
pub async fn keep_new(db: &mut SqliteConnection, calls: &mut Vec<Call>) -> sqlx::Result<()> {
    let ids = serde_json::to_string(&calls.iter().map(|call| &call.id).collect::<Vec<_>>());
    let known = sqlx::query("SELECT calls.id FROM json_each(?) AS sent CROSS JOIN calls ON calls.id = sent.value")
        .bind(ids.map_err(|error| sqlx::Error::Encode(error.into()))?)
        .fetch_all(db)
        .await?;
    let mut seen = known.iter().map(|row| row.try_get(0)).collect::<Result<HashSet<&str>, _>>()?;
    let mut is_new = calls.iter().map(|call| seen.insert(&call.id)).collect::<Vec<_>>().into_iter();
    calls.retain(|_| is_new.next() == Some(true));
    Ok(())
}

pub async fn insert(db: &mut SqliteConnection, mut calls: &[Call]) -> sqlx::Result<()> {
    let columns = Call::COLUMNS.join(",");
    let values = format!("({})", vec!["?"; Call::COLUMNS.len()].join(","));
    while !calls.is_empty() {
        // Powers of two, so that a few prepared statements serve batches of every size.
        let (chunk, rest) = calls.split_at(1 << calls.len().ilog2().min(8));
        let mut arguments = SqliteArguments::default();
        arguments.reserve(chunk.len() * Call::COLUMNS.len(), 0);
        chunk.iter().try_for_each(|call| call.bind(&mut arguments))?;
        // OR FAIL spares SQLite a statement journal. The whole transaction is rolled back on an error anyway.
        let sql = format!("INSERT OR FAIL INTO calls ({columns}) VALUES {}", vec![&*values; chunk.len()].join(","));
        sqlx::query_with(AssertSqlSafe(sql), arguments).execute(&mut *db).await?;
        calls = rest;
    }
    Ok(())
}
