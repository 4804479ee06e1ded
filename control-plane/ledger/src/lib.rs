//! Who spent what, on which account, and why the call went there.
//!
//! [`Ledger`] keeps one row per call, and roll-ups that answer questions about any window quickly. [`StateStore`]
//! keeps revocations and operator tokens apart, so that they never wait for the ledger. Their [`Home`] is a folder of
//! SQLite files or a PostgreSQL database, and the queries are the same.

mod behaviour;
mod call;
mod calls;
mod column;
mod database;
mod decisions;
mod error;
mod home;
mod import;
mod loss;
mod moving;
mod record;
mod report;
mod retention;
mod rollup;
mod smart;
mod spend;
mod sql;
mod state;
mod tally;
#[cfg(test)]
mod tests;
mod totals;
mod usage;
mod window;

use tokio::sync::Mutex;

pub use behaviour::Behaviour;
pub use call::{Attempt, Call, Outcome, Skipped, Source, Tokens, Trail};
pub use calls::{CallFilter, Cursor, Page};
pub use error::Error;
pub use home::Home;
pub use import::Imported;
pub use loss::Lost;
pub use moving::Moved;
pub use record::{Batch, Receipt};
pub use smart::{LabelKind, SmartCall, SmartStore};
pub use spend::RECENT_DAYS;
pub use state::{ACCESS, CONFIGURATION, Document, OperatorToken, Revocation, Role, StateStore};
pub use totals::{Totals, usd};
pub use usage::{Group, Usage, UsageQuery, UsageRow};
pub use window::{DAY_MS, HOUR_MS, Window};

pub struct Ledger {
    db: database::Database,
    /// Held for the whole of a batch, so that it changes in step with the database.
    books: Mutex<record::Books>,
    /// Saved or not. It has a lock of its own, so that asking for it never waits for the disk.
    spending: Mutex<spend::Standing>,
}

impl Ledger {
    /// Creates or migrates it. Several processes may have it open.
    pub async fn open(home: impl Into<Home>) -> Result<Self, Error> {
        let db = home.into().open("ledger", &[include_str!("../migrations/ledger/1_create.sql")]).await?;
        let ledger = Self { db, books: Mutex::default(), spending: Mutex::default() };
        ledger.reload_spend(RECENT_DAYS, &mut 0).await?;
        Ok(ledger)
    }
}
