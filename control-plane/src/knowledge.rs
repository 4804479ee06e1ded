//! What the router knows of models beyond its configuration: the synced catalogue, and what it has seen for itself.

mod health;
mod learned;
mod quota;
mod shared;
pub mod store;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::{Notify, watch};
use turnout_catalog::{Index, Observations, Ranker};
use turnout_config::Config;
use turnout_routing::{BreakerPolicy, Breakers, Circuit, Secrets};

pub use health::Probe;
pub use quota::Quota;

use self::learned::Learned;
use crate::state::StateDir;

/// How often pools are ranked again by how their members have behaved.
const RERANK: Duration = Duration::from_secs(30);

pub struct Knowledge {
    state: StateDir,
    inner: Mutex<Inner>,
    /// The fleet's breakers.
    pub breakers: watch::Sender<Breakers>,
    /// Something was learned that should not wait for the next round.
    pub news: Notify,
}

#[derive(Default)]
struct Inner {
    index: Arc<Index>,
    /// When the file behind `index` was written.
    synced: Option<SystemTime>,
    learned: Learned,
    /// `learned` differs from its file.
    unsaved: bool,
    /// It has a ceiling that other control planes lack.
    unshared: bool,
    /// Probes and traffic, as they come.
    recent: Observations,
    /// The same at the last ranking. Between rankings the order of a pool stands still.
    ranked: Observations,
    ranked_at: Option<Instant>,
    quotas: BTreeMap<Circuit, Vec<Quota>>,
    policy: BreakerPolicy,
    secrets: Secrets,
}

fn now_ms() -> u64 {
    crate::accounts::now_ms().unsigned_abs()
}

/// As [`Knowledge::enrich`], from what a router has left in its state folder, if there is one. It writes nothing.
pub fn enrich_from_files(config: &Config, state: &Path) -> anyhow::Result<Config> {
    let mut seen = Observations::default();
    Learned::read(state).tell(&config.snapshot, &mut seen);
    Ok(Ranker::new(config, &Index::new(store::read(state)?), &seen).config())
}

impl Knowledge {
    pub fn open(state: &StateDir) -> Arc<Self> {
        Arc::new(Self {
            inner: Mutex::new(Inner { learned: Learned::read(state.path()), ..Inner::default() }),
            state: state.clone(),
            breakers: watch::Sender::default(),
            news: Notify::new(),
        })
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes in a new catalogue and saves what was learned. Says whether [`Self::enrich`] may now give another result.
    pub fn refresh(&self, config: &Config, secrets: &Secrets) -> bool {
        self.follow(config, secrets);
        let synced = store::written(&self.state);
        let index = (synced != self.lock().synced).then(|| store::read(self.state.path()).map(Index::new));
        let mut inner = self.lock();
        let mut changed = index.is_some();
        match index {
            Some(Ok(index)) => inner.index = Arc::new(index),
            Some(Err(error)) => tracing::warn!("the catalogue stays as it was: {error:#}"),
            None => {}
        }
        inner.synced = synced;
        if inner.ranked_at.is_none_or(|at| at.elapsed() >= RERANK) {
            inner.unsaved |= inner.learned.forget_old(now_ms());
            (inner.ranked, inner.ranked_at) = (inner.recent.clone(), Some(Instant::now()));
            changed |= !config.pools.is_empty();
        }
        if std::mem::take(&mut inner.unsaved) {
            inner.learned.save(&self.state);
            changed = true;
        }
        changed
    }

    /// A configuration as it is served: with its pools ranked, and prices and limits where `model_info` has none.
    pub fn enrich(&self, config: &Config) -> Config {
        self.survey(config, |inner| &inner.ranked, |ranker, _| ranker.config())
    }

    /// Looks at every deployment as it stands now.
    pub fn inspect<T>(&self, config: &Config, look: impl FnOnce(&Ranker<'_>, &Observations) -> T) -> T {
        self.survey(config, |inner| &inner.recent, look)
    }

    fn survey<T>(
        &self,
        config: &Config,
        basis: fn(&Inner) -> &Observations,
        look: impl FnOnce(&Ranker<'_>, &Observations) -> T,
    ) -> T {
        let inner = self.lock();
        let (index, mut seen) = (inner.index.clone(), Observations { now_ms: now_ms(), ..basis(&inner).clone() });
        inner.learned.tell(&config.snapshot, &mut seen);
        drop(inner);
        look(&Ranker::new(config, &index, &seen), &seen)
    }

    pub fn index(&self) -> Arc<Index> {
        self.lock().index.clone()
    }

    pub fn quotas(&self) -> BTreeMap<Circuit, Vec<Quota>> {
        self.lock().quotas.clone()
    }
}
