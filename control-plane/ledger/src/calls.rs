//! The table of calls.

use std::str::FromStr;

use foldhash::HashSet;

use crate::database::Transaction;
use crate::spend::Spending;
use crate::sql::{Sql, list, sql};
use crate::{Call, Error, Ledger, Outcome, Window, rollup};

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
        let row = self.db.row(sql("SELECT * FROM calls WHERE id = ?").bind(id)).await?;
        Ok(row.as_ref().map(Call::read).transpose()?)
    }

    pub async fn calls(&self, filter: &CallFilter, after: Option<&Cursor>, limit: u32) -> Result<Page, Error> {
        let until_ms = after.map_or(i64::MAX, |cursor| cursor.started_ms.saturating_add(1)).min(filter.window.until_ms);
        let mut query = within(Window { until_ms, ..filter.window });
        if let Some(cursor) = after {
            query = query.then(" AND (started_ms < ? OR id < ?)").bind(cursor.started_ms).bind(&cursor.id);
        }
        if filter.key.as_ref().is_some_and(|key| !key.is_empty()) {
            query = query.then(" AND key != ''"); // Lets SQLite use the partial index.
        }
        if let Some(judge) = filter.judge {
            query = query.then(if judge { " AND operation = 'judge'" } else { " AND operation != 'judge'" });
        }
        for (column, wanted) in [
            ("key", filter.key.as_deref()),
            ("provider", filter.account.as_deref()),
            ("route_key", filter.route.as_deref()),
            ("outcome", filter.outcome.map(Outcome::name)),
        ] {
            if let Some(wanted) = wanted {
                query = query.then(&format!(" AND {column} = ?")).bind(wanted);
            }
        }
        let query = query.then(" ORDER BY started_ms DESC, id DESC LIMIT ?").bind(i64::from(limit) + 1);
        let rows = self.db.rows(query).await?;
        let calls = rows.iter().take(limit as usize).map(Call::read).collect::<Result<Vec<_>, _>>()?;
        let last = calls.last().filter(|_| rows.len() > calls.len());
        let next = last.map(|call| Cursor { started_ms: call.started_ms, id: call.id.clone() });
        Ok(Page { calls, next })
    }
}

pub fn within(window: Window) -> Sql {
    sql("SELECT * FROM calls WHERE started_ms >= ? AND started_ms < ?").bind(window.since_ms).bind(window.until_ms)
}

/// Leaves in `calls` those that are new, and writes them with their roll-ups, their spend and `spending`.
pub async fn add(db: &mut Transaction, calls: &mut Vec<Call>, mut spending: Spending) -> sqlx::Result<()> {
    let known = db.known_ids("calls", list(calls.iter().map(|call| &call.id))).await?;
    let mut seen = known.iter().map(|row| row.get(0)).collect::<Result<HashSet<&str>, _>>()?;
    let mut is_new = calls.iter().map(|call| seen.insert(&call.id)).collect::<Vec<_>>().into_iter();
    calls.retain(|_| is_new.next() == Some(true));
    insert(db, calls).await?;
    spending.charge(calls);
    spending.save(db).await
}

pub async fn insert(db: &mut Transaction, calls: &[Call]) -> sqlx::Result<()> {
    // OR FAIL spares SQLite a statement journal. The whole transaction is rolled back on an error anyway.
    let head = format!("INSERT OR FAIL INTO calls ({})", Call::COLUMNS.join(","));
    db.insert([&head, ""], calls, Call::add_values).await?;
    rollup::append(db, calls).await
}
