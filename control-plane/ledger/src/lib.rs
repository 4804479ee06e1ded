//! Who spent what, on which account, and why the call went there.
//!
//! [`Ledger`] keeps one row per call, and roll-ups that answer questions about any window quickly. [`StateStore`]
//! keeps revocations and operator tokens in a file of its own, so that they never wait for the ledger.

mod behaviour;
mod call;
mod calls;
mod column;
mod database;
mod decisions;
mod error;
mod import;
mod loss;
mod record;
mod report;
mod retention;
mod rollup;
mod smart;
mod spend;
mod state;
mod tally;
#[cfg(test)]
mod tests;
mod totals;
mod usage;
mod window;

use std::path::Path;

use sqlx::{Sqlite, SqlitePool, Transaction};
use tokio::sync::Mutex;

pub use behaviour::Behaviour;
pub use call::{Attempt, Call, Outcome, Skipped, Source, Tokens, Trail};
pub use calls::{CallFilter, Cursor, Page};
pub use error::Error;
pub use import::Imported;
pub use loss::Lost;
pub use record::{Batch, Receipt};
pub use smart::{LabelKind, SmartCall, SmartStore};
pub use state::{OperatorToken, Revocation, Role, StateStore};
pub use totals::{Totals, usd};
pub use usage::{Group, Usage, UsageQuery, UsageRow};
pub use window::{DAY_MS, HOUR_MS, Window};

pub struct Ledger {
    /// One connection, as SQLite has one writer at a time.
    writer: SqlitePool,
    readers: SqlitePool,
    /// Held for the whole of a batch, so that it changes in step with the file.
    books: Mutex<record::Books>,
    /// Saved or not. It has a lock of its own, so that asking for it never waits for the disk.
    spending: Mutex<spend::Spending>,
}

impl Ledger {
    /// Opens `ledger.sqlite` in a state folder, creating or migrating it. Several processes may have it open.
    pub async fn open(state: &Path) -> Result<Self, Error> {
        let path = state.join("ledger.sqlite");
        let writer = database::open(&path, &[include_str!("../migrations/ledger/1_create.sql")]).await?;
        let readers = database::readers(&path);
        let spending = Mutex::new(spend::Spending::load(&writer).await?);
        Ok(Self { writer, readers, books: Mutex::default(), spending })
    }

    async fn write(&self) -> sqlx::Result<Transaction<'static, Sqlite>> {
        self.writer.begin_with("BEGIN IMMEDIATE").await
    }
}
