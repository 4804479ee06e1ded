//! Runs recorded calls through the live configuration and through a draft, and reports where the two differ.
//!
//! Both sides call the one `decide`, with the call's own facts and the live state that it met. So a difference is the
//! draft's doing, and never that of an edit or an outage since.

mod recorded;
mod report;
mod side;

use std::panic::resume_unwind;
use std::sync::Arc;

use tokio::task::{JoinError, spawn_blocking};
use turnout_ledger::{Error, Ledger, Window};
use turnout_routing::Snapshot;

pub use report::{Change, Cost, Kind, Report};

use crate::recorded::Recorded;
use crate::report::Tally;
use crate::side::Side;

pub struct Trial {
    live: Side,
    draft: Side,
}

impl Trial {
    pub fn new(live: Arc<Snapshot>, draft: Arc<Snapshot>) -> Self {
        Self { live: Side::new(live), draft: Side::new(draft) }
    }

    /// Memory does not grow with the number of calls.
    pub async fn run(self, ledger: &Ledger, window: Window) -> Result<Report, Error> {
        let trial = Arc::new(self);
        let (mut rest, mut deciding) = (window, spawn_blocking(Tally::default));
        let finished = |joined: Result<Tally, JoinError>| joined.unwrap_or_else(|it| resume_unwind(it.into_panic()));
        // One page is read while another is decided, and the rest of the machine is left to live calls.
        while let Some((page, after)) = ledger.first_page(rest).await? {
            let (lines, trial) = (ledger.decisions(page).await?, trial.clone());
            let so_far = finished(deciding.await);
            (rest, deciding) = (after, spawn_blocking(move || trial.add(so_far, &lines)));
        }
        let total = finished(deciding.await);
        Ok(total.report(&trial.live.snapshot.version, &trial.draft.snapshot.version, window))
    }

    fn add(&self, mut tally: Tally, lines: &str) -> Tally {
        for line in lines.lines() {
            let Ok(call) = serde_json::from_str::<Recorded<'_>>(line) else {
                tally.unrecorded += 1;
                continue;
            };
            let checked = *call.config_version == *self.live.snapshot.version;
            let (before, after) = (self.live.replay(&call, checked), self.draft.replay(&call, false));
            tally.add(&call, &before, &after);
        }
        tally
    }
}
