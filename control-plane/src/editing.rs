//! Changing the running router's configuration. gRPC and the HTTP API both come here.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, watch};
use tokio::time::timeout;
use turnout_config::Config;
use turnout_editor::{Author, Draft, Edit, Editor, Error};
use turnout_ledger::Role;
use turnout_routing::{Live, Name};

use crate::accounts::{Operator, now_ms};
use crate::control::Control;
use crate::watch::Loaded;
use crate::watched::{Watched, catch_up};

/// The watcher takes about a tenth of a second.
const LONGEST_LOAD: Duration = Duration::from_secs(10);
pub const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub struct Editing {
    editor: Arc<Editor>,
    loaded: watch::Receiver<Loaded>,
    /// Held from a save until it is loaded, so that the watcher passes over no saved version.
    turn: Mutex<()>,
}

impl Editing {
    /// Keeps the history up with edits of the files themselves.
    pub async fn start(editor: Arc<Editor>, mut loaded: watch::Receiver<Loaded>) -> Self {
        let editing = Self { editor, loaded: loaded.clone(), turn: Mutex::default() };
        let editor = editing.editor.clone();
        notice(&editor, &mut loaded).await;
        tokio::spawn(async move {
            while loaded.changed().await.is_ok() {
                notice(&editor, &mut loaded).await;
            }
        });
        editing
    }

    pub async fn with<T: Send + 'static>(&self, work: impl FnOnce(&Editor) -> T + Send + 'static) -> T {
        let editor = self.editor.clone();
        blocking(move || work(&editor)).await
    }

    pub async fn draft(&self, operator: &Operator, edit: Edit) -> Result<Draft, Error> {
        let author = author(operator);
        self.with(move |editor| editor.draft(&author, &edit)).await
    }

    /// Returns once the control plane has loaded it. The caller has checked that the operator may write.
    pub async fn save(&self, operator: &Operator, edit: Edit) -> Result<Draft, Error> {
        let (author, _turn) = (author(operator), self.turn.lock().await);
        let saved = self.with(move |editor| editor.save(&author, &edit)).await?;
        let is_loaded =
            |loaded: &Loaded| *loaded.config.snapshot.version == *saved.after.id() && loaded.error.is_none();
        if saved.before.id() != saved.after.id() {
            tracing::info!("{} saved configuration {}", operator.name, saved.after.id());
        }
        let mut loaded = self.loaded.clone();
        let loading = async {
            while !is_loaded(&catch_up(&mut loaded)) && !self.is_overtaken().await && loaded.changed().await.is_ok() {}
        };
        drop(timeout(LONGEST_LOAD, loading).await);
        Ok(saved)
    }

    /// Another control plane has saved since, and that is what was loaded.
    async fn is_overtaken(&self) -> bool {
        let files = self.loaded.current().files.clone();
        self.editor.is_on_archive() && self.with(move |editor| editor.current().is_ok_and(|it| it == *files)).await
    }
}

async fn notice(editor: &Arc<Editor>, loaded: &mut watch::Receiver<Loaded>) {
    let (editor, files) = (editor.clone(), catch_up(loaded).files.clone());
    if let Err(error) = blocking(move || editor.notice(&files)).await {
        tracing::error!("the configuration is missing from the history: {error}");
    }
}

pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|failed| std::panic::resume_unwind(failed.into_panic()))
}

fn author(operator: &Operator) -> Author {
    Author { name: operator.name.clone(), admin: operator.role == Role::Admin }
}

/// How far the loaded configuration has come.
#[derive(Clone, PartialEq)]
pub struct Rollout {
    pub version: Name,
    /// What is wrong with the files as they are now.
    pub error: Option<String>,
    pub envoys: Vec<Envoy>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envoy {
    pub node: String,
    pub config_version: Option<Name>,
    pub error: Option<String>,
}

impl Rollout {
    /// With no Envoy, nothing is served.
    pub fn is_served(&self) -> bool {
        !self.envoys.is_empty() && self.envoys.iter().all(|it| it.config_version.as_ref() == Some(&self.version))
    }
}

impl Control {
    pub fn own_envoys(&self) -> Vec<Envoy> {
        let fleet = self.fleet.current();
        let envoys = fleet.iter().map(|(node, member)| Envoy {
            node: node.clone(),
            config_version: member.serving.clone(),
            error: member.refusal.clone(),
        });
        envoys.collect()
    }

    /// With the Envoys of every control plane.
    pub fn rollout(&self) -> Rollout {
        let Loaded { config, error, .. } = self.loaded.current();
        let mut envoys = self.elsewhere.current();
        envoys.extend(self.own_envoys().into_iter().map(|envoy| (envoy.node.clone(), envoy)));
        Rollout { version: config.snapshot.version.clone(), error, envoys: envoys.into_values().collect() }
    }

    pub async fn rollout_when(&self, wanted: impl Fn(&Rollout) -> bool) -> Rollout {
        let (mut loaded, mut fleet) = (self.loaded.clone(), self.fleet.subscribe());
        let mut elsewhere = self.elsewhere.subscribe();
        loop {
            let rollout = self.rollout();
            if wanted(&rollout) {
                return rollout;
            }
            tokio::select! {
                Ok(()) = loaded.changed() => {}
                _ = fleet.changed() => {}
                _ = elsewhere.changed() => {}
            }
        }
    }

    /// With `wait`, once every connected Envoy serves what is loaded, or after [`LONGEST_WAIT`].
    pub async fn rollout_after(&self, wait: bool) -> Rollout {
        let served = timeout(LONGEST_WAIT, self.rollout_when(|rollout| !wait || rollout.is_served())).await;
        served.unwrap_or_else(|_| self.rollout())
    }

    /// The live state that `config` would meet. A draft's new keys are not read, nor its new servers probed, so they are
    /// taken to work.
    pub fn live_for(&self, config: &Config) -> Live {
        let plan = self.plans.current();
        let mut live = Live::new(&config.snapshot, &plan.secrets, self.readings.current());
        live.cooling = self.knowledge.breakers.current().cooling(now_ms().unsigned_abs());
        live.experience = self.smart.pushed.current();
        for (id, _) in config.connections.iter().filter(|(id, it)| plan.config.connections.get(*id) != Some(it)) {
            live.missing_keys.remove(id);
            live.reachable.insert(id.clone(), true);
        }
        live
    }
}
