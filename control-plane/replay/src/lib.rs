//! Runs recorded calls through the live configuration and through a draft, and reports where the two differ.
//!
//! Both sides call the one `decide`, with the call's own facts and the live state that it met. So a difference is the
//! draft's doing, and never that of an edit or an outage since.

mod recorded;
mod report;
mod side;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::resume_unwind;
use std::sync::Arc;

use tokio::task::{JoinError, spawn_blocking};
use turnout_ledger::{Error, Ledger, SmartStore, Window};
use turnout_routing::{Experiences, Snapshot};

pub use report::{Change, Cost, Kind, Report};

use crate::recorded::Recorded;
use crate::report::Tally;
use crate::side::Side;

/// What smart routing had learned when each call was made, by version.
type Learned = BTreeMap<u64, Arc<Experiences>>;

pub struct Trial {
    live: Side,
    draft: Side,
}

impl Trial {
    pub fn new(live: Arc<Snapshot>, draft: Arc<Snapshot>) -> Self {
        Self { live: Side::new(live), draft: Side::new(draft) }
    }

    /// Memory does not grow with the number of calls.
    pub async fn run(self, ledger: &Ledger, smart: &SmartStore, window: Window) -> Result<Report, Error> {
        let trial = Arc::new(self);
        let (mut rest, mut deciding) = (window, spawn_blocking(Tally::default));
        let finished = |joined: Result<Tally, JoinError>| joined.unwrap_or_else(|it| resume_unwind(it.into_panic()));
        // One page is read while another is decided, and the rest of the machine is left to live calls.
        while let Some((page, after)) = ledger.first_page(rest).await? {
            let (lines, trial) = (ledger.decisions(page).await?, trial.clone());
            let learned = learned(smart, &lines).await?;
            let so_far = finished(deciding.await);
            (rest, deciding) = (after, spawn_blocking(move || trial.add(so_far, &lines, &learned)));
        }
        let total = finished(deciding.await);
        Ok(total.report(&trial.live.snapshot.version, &trial.draft.snapshot.version, window))
    }

    fn add(&self, mut tally: Tally, lines: &str, learned: &Learned) -> Tally {
        for line in lines.lines() {
            let Ok(call) = serde_json::from_str::<Recorded<'_>>(line) else {
                tally.unrecorded += 1;
                continue;
            };
            let checked = *call.config_version == *self.live.snapshot.version;
            let experience = call.facts.smart.as_ref().and_then(|signals| learned.get(&signals.experience));
            let (before, after) =
                (self.live.replay(&call, experience, checked), self.draft.replay(&call, experience, false));
            tally.add(&call, &before, &after);
        }
        tally
    }
}

/// The versions that a page of calls names. Quotes in a caller's text are escaped, so only a real field matches.
async fn learned(smart: &SmartStore, lines: &str) -> Result<Learned, Error> {
    let named = lines.split("\"experience\":").skip(1);
    let versions = named.filter_map(|rest| rest.split([',', '}']).next()?.parse().ok()).collect::<BTreeSet<u64>>();
    let mut learned = Learned::new();
    for version in versions {
        let saved = smart.experience(version.cast_signed()).await?;
        learned.extend(saved.and_then(|body| Some((version, serde_json::from_str(&body).ok()?))));
    }
    Ok(learned)
}
