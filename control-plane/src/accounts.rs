//! Where call reports end up, and what keys have spent.

mod access;
mod budgets;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use prost::Message;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use turnout_config::Config;
use turnout_ledger::{Batch, Call, DAY_MS, Ledger, RECENT_DAYS};
use turnout_proto::{self as proto, CallReports, ReportBatch};

pub use access::{Access, Operator, Tokens};
pub use budgets::Told;

use crate::fleet::Stores;
use crate::plan::Plan;
use crate::smart::Smart;
use crate::state::StateDir;
use crate::telemetry::Telemetry;
use crate::watched::Watched;

const UPKEEP: Duration = Duration::from_secs(10);
/// How often other control planes' spend is read, and every how many times that of older days too.
const SPEND_POLL: Duration = Duration::from_millis(250);
const POLLS_TO_RELOAD: u64 = 40;

#[derive(Clone)]
pub struct Accounts {
    pub ledger: Arc<Ledger>,
    pub tokens: Arc<Tokens>,
    pub telemetry: Arc<Telemetry>,
}

pub fn now_ms() -> i64 {
    Timestamp::now().as_millisecond()
}

impl Accounts {
    pub async fn open(state: &StateDir, stores: &Stores, plans: watch::Receiver<Arc<Plan>>) -> Result<Self> {
        // With a handler, a file-size limit is a failed write and not the end of the process.
        let _ = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?;
        let accounts = Self {
            ledger: Arc::new(Ledger::open(stores.home.clone()).await?),
            tokens: Arc::new(Tokens::open(state, stores.state.clone()).await?),
            telemetry: Arc::new(Telemetry::from_env()?),
        };
        tokio::spawn(accounts.clone().keep_up(plans));
        if let Some(documents) = &stores.documents {
            tokio::spawn(accounts.tokens.clone().follow(documents.clone()));
            tokio::spawn(accounts.clone().follow_spend());
        }
        Ok(accounts)
    }

    pub fn access(&self) -> watch::Receiver<Arc<Access>> {
        self.tokens.subscribe()
    }

    /// Yields the batch's sequence number once each of its calls is on disk or counted as lost, and in the totals.
    /// It runs to its end even if its Envoy goes away.
    pub fn record(
        &self,
        instance: &str,
        batch: ReportBatch,
        config: Arc<Config>,
        smart: Arc<Smart>,
        observe: impl FnOnce(&[proto::CallReport]) + Send + 'static,
    ) -> JoinHandle<u64> {
        let (accounts, instance) = (self.clone(), instance.to_owned());
        tokio::spawn(async move {
            let reports = CallReports::decode(batch.calls.as_slice()).unwrap_or_else(|error| {
                tracing::error!(lost_calls = batch.count, "a batch of reports cannot be read: {error}");
                CallReports::default()
            });
            observe(&reports.calls);
            smart.note_calls(&reports.calls).await;
            let calls = reports.calls.into_iter().map(Call::from).collect();
            accounts.settle(Batch { instance, calls, lost: batch.lost }, config).await;
            batch.sequence
        })
    }

    /// A call that the control plane made itself.
    pub async fn record_own(&self, call: Call, config: Arc<Config>) {
        self.settle(Batch { calls: vec![call], ..Batch::default() }, config).await;
    }

    async fn settle(&self, batch: Batch, config: Arc<Config>) {
        let (receipt, telemetry) = (self.ledger.record(batch, now_ms()).await, self.telemetry.clone());
        // Writing to the log can block.
        let _ = tokio::task::spawn_blocking(move || telemetry.observe(&receipt, &config.snapshot)).await;
    }

    async fn follow_spend(self) {
        let (mut today, mut recent) = (0, 0);
        for poll in 1..=u64::MAX {
            tokio::time::sleep(SPEND_POLL).await;
            // What is known stays as it is while PostgreSQL is away, which the log has said.
            let (days, revision) =
                if poll % POLLS_TO_RELOAD == 0 { (RECENT_DAYS, &mut recent) } else { (0, &mut today) };
            let _ = self.ledger.reload_spend(days, revision).await;
        }
    }

    /// Saves what a full disk kept in memory, folds roll-ups, and forgets old calls.
    async fn keep_up(self, plans: watch::Receiver<Arc<Plan>>) {
        loop {
            let config = plans.current().config.clone();
            let oldest_ms = now_ms() - i64::from(config.ledger.retention_days) * DAY_MS;
            self.settle(Batch::default(), config).await;
            let (saved, folded) = (self.tokens.save().await, self.ledger.fold().await);
            if let Err(error) = saved.and(folded).and(self.ledger.prune(oldest_ms).await) {
                tracing::warn!("the ledger's upkeep failed, and will be tried again: {error}");
            }
            tokio::time::sleep(UPKEEP).await;
        }
    }
}
