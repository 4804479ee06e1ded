//! Runs recorded calls through the live configuration and through a draft, and reports where the two differ.
//!
//! Both sides call the one `decide`, with the call's own facts and the live state that it met. So a difference is the
//! draft's doing, and never that of an edit or an outage since.

mod recorded;
mod report;
mod side;

use std::sync::Arc;

use futures::{TryStreamExt, stream};
use turnout_ledger::{Error, Ledger, Window};
use turnout_routing::Snapshot;

pub use report::{Change, Cost, Kind, Report};

use crate::recorded::Recorded;
use crate::report::Tally;
use crate::side::Side;

/// One page is read while another is decided, and the rest of the machine is left to live calls.
const PAGES_AT_ONCE: usize = 2;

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
        let pages = stream::try_unfold(window, |rest| ledger.first_page(rest));
        let tallies = pages.map_ok(|page| {
            let trial = trial.clone();
            async move {
                let lines = ledger.decisions(page).await?;
                let tally = tokio::task::spawn_blocking(move || trial.tally(&lines)).await;
                Ok(tally.unwrap_or_else(|failed| std::panic::resume_unwind(failed.into_panic())))
            }
        });
        let add = |total: Tally, page| std::future::ready(Ok::<_, Error>(total.with(page)));
        let total = tallies.try_buffered(PAGES_AT_ONCE).try_fold(Tally::default(), add).await?;
        Ok(total.report(&trial.live.snapshot.version, &trial.draft.snapshot.version, window))
    }

    fn tally(&self, lines: &str) -> Tally {
        let mut tally = Tally::default();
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
