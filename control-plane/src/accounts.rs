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
use turnout_ledger::{Batch, Call, DAY_MS, Ledger};
use turnout_proto::{self as proto, CallReports, ReportBatch};

pub use access::{Access, Operator, Tokens};

use crate::plan::Plan;
use crate::smart::Smart;
use crate::state::StateDir;
use crate::telemetry::Telemetry;

const UPKEEP: Duration = Duration::from_secs(10);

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
    pub async fn open(state: &StateDir, plans: watch::Receiver<Arc<Plan>>) -> Result<Self> {
        // With a handler, a file-size limit is a failed write and not the end of the process.
        let _ = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?;
        let accounts = Self {
            ledger: Arc::new(Ledger::open(state.path()).await?),
            tokens: Arc::new(Tokens::open(state).await?),
            telemetry: Arc::new(Telemetry::from_env()?),
        };
        tokio::spawn(accounts.clone().keep_up(plans));
        Ok(accounts)
    }

    pub fn access(&self) -> watch::Receiver<Arc<Access>> {
        self.tokens.subscribe()
    }

    /// Every budget's spend in its current period. It never waits for the disk.
    pub async fn spend(&self, config: &Config) -> Vec<proto::Spend> {
        let spend = self.standings(&config.snapshot).await.into_iter().map(|standing| proto::Spend {
            key: standing.key.to_string(),
            nano_usd: standing.nano_usd,
            resets_ms: standing.resets.as_millisecond().unsigned_abs(),
        });
        spend.collect()
    }

    /// Yields the batch's sequence number once each of its calls is on disk or counted as lost, and in the totals.
    /// It runs to its end even if its Envoy goes away.
    pub fn record(
        &self,
        instance: &str,
        batch: ReportBatch,
        config: Arc<Config>,
        smart: Arc<Smart>,
        observe: impl FnOnce(&str, &[proto::CallReport]) + Send + 'static,
    ) -> JoinHandle<u64> {
        let (accounts, instance) = (self.clone(), instance.to_owned());
        tokio::spawn(async move {
            let reports = CallReports::decode(batch.calls.as_slice()).unwrap_or_else(|error| {
                tracing::error!(lost_calls = batch.count, "a batch of reports cannot be read: {error}");
                CallReports::default()
            });
            observe(&instance, &reports.calls);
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

    /// Saves what a full disk kept in memory, folds roll-ups, and forgets old calls.
    async fn keep_up(self, plans: watch::Receiver<Arc<Plan>>) {
        loop {
            let config = plans.borrow().config.clone();
            let oldest_ms = now_ms() - i64::from(config.ledger.retention_days) * DAY_MS;
            self.settle(Batch::default(), config).await;
            let (saved, folded) = (self.tokens.save().await, self.ledger.fold().await);
            if let Err(error) = saved.and(folded).and(self.ledger.prune(oldest_ms).await) {
                tracing::warn!("the state folder's upkeep failed, and will be tried again: {error}");
            }
            tokio::time::sleep(UPKEEP).await;
        }
    }
}
