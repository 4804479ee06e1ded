//! Noticing what other control planes write to PostgreSQL. One small query, asked often, tells of every change.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::watched::catch_up;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use turnout_ledger::{Error, StateStore};

const POLL: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Documents {
    pub store: Arc<StateStore>,
    /// Sent after each poll that was answered, changed or not.
    pub versions: watch::Receiver<BTreeMap<String, i64>>,
}

impl Documents {
    pub fn start(store: Arc<StateStore>) -> Self {
        let (sender, versions) = watch::channel(BTreeMap::new());
        tokio::spawn(poll(store.clone(), sender));
        Self { store, versions }
    }

    /// A document in JSON. One that is missing, or that this version cannot read, starts afresh.
    pub async fn amend<D, T>(&self, name: &str, change: impl FnOnce(&mut D) -> T) -> Result<T, Error>
    where
        D: Default + Serialize + DeserializeOwned,
    {
        let amend = self.store.amend(name, |body| {
            let mut document = serde_json::from_slice(body).unwrap_or_default();
            let result = change(&mut document);
            *body = serde_json::to_vec(&document).unwrap_or_default();
            result
        });
        amend.await
    }

    pub async fn read<D: Default + DeserializeOwned>(&self, name: &str) -> Result<D, Error> {
        let document = self.store.document(name).await?;
        Ok(document.and_then(|it| serde_json::from_slice(&it.body).ok()).unwrap_or_default())
    }

    pub fn follow(&self, name: &'static str) -> Following {
        Following { name, versions: self.versions.clone(), seen: None }
    }
}

async fn poll(store: Arc<StateStore>, sender: watch::Sender<BTreeMap<String, i64>>) {
    let mut away = false;
    while !sender.is_closed() {
        let polled = store.versions().await.map(|versions| sender.send_replace(versions));
        match (std::mem::replace(&mut away, polled.is_err()), polled) {
            (false, Err(error)) => tracing::warn!("PostgreSQL is away; calls go on, and their reports wait: {error}"),
            (true, Ok(_)) => tracing::info!("PostgreSQL is back"),
            _ => {}
        }
        tokio::time::sleep(POLL).await;
    }
}

/// One document's changes.
pub struct Following {
    name: &'static str,
    versions: watch::Receiver<BTreeMap<String, i64>>,
    seen: Option<i64>,
}

impl Following {
    /// The first call returns at the first poll.
    pub async fn changed(&mut self) {
        self.changed_or(|| false).await;
    }

    /// Also returns at a poll at which `due` holds.
    pub async fn changed_or(&mut self, due: impl Fn() -> bool) {
        while self.versions.changed().await.is_ok() {
            let version = catch_up(&mut self.versions).get(self.name).copied().unwrap_or(0);
            if self.seen.replace(version) != Some(version) || due() {
                return;
            }
        }
        std::future::pending().await
    }

    /// After a failure to act on a change, that change comes again.
    pub fn acted<T>(&mut self, result: Result<T, impl std::fmt::Display>) -> Option<T> {
        let failed = |error| {
            tracing::debug!("the shared {} will be tried again: {error}", self.name);
            self.seen = None;
        };
        result.map_err(failed).ok()
    }
}
