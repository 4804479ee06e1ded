//! The running control plane: what its services share.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use tokio::sync::watch;
use turnout_editor::Editor;
use turnout_routing::{Auth, Readings};

use crate::accounts::Accounts;
use crate::api::{Queues, Spent};
use crate::editing::{Editing, Envoy};
use crate::fleet::{self, Commons, Documents, Stores};
use crate::knowledge::Knowledge;
use crate::plan::{self, Plan};
use crate::probes;
use crate::smart::{self, Smart};
use crate::state::StateDir;
use crate::watch::Loaded;
use crate::watched::catch_up;
use crate::xds::MainPort;

pub struct Control {
    pub state: StateDir,
    pub main_port: MainPort,
    pub loaded: watch::Receiver<Loaded>,
    pub editing: Editing,
    pub plans: watch::Receiver<Arc<Plan>>,
    pub readings: watch::Receiver<Readings>,
    pub accounts: Accounts,
    pub knowledge: Arc<Knowledge>,
    pub smart: Arc<Smart>,
    pub spent: Spent,
    pub cli_queues: Queues,
    pub commons: Arc<Commons>,
    /// With PostgreSQL.
    pub documents: Option<Documents>,
    /// The Envoys whose xDS streams end here, by node id.
    pub fleet: watch::Sender<BTreeMap<String, Member>>,
    /// Those of other control planes.
    pub elsewhere: watch::Sender<BTreeMap<String, Envoy>>,
}

/// How far one Envoy has come.
#[derive(Clone, Default)]
pub struct Member {
    /// A new stream can open before the last has ended.
    streams: usize,
    /// Tells this stay from an earlier one.
    pub since: Option<Instant>,
    /// The revision of the last topology whose clusters and routes it has taken.
    pub routes: u64,
    /// The version of the configuration that its filter has acknowledged.
    pub serving: Option<turnout_routing::Name>,
    /// Why it refused the last push.
    pub refusal: Option<String>,
}

impl Control {
    pub async fn start(
        config_dir: &Path,
        state: StateDir,
        main_port: MainPort,
        shared: &fleet::Args,
    ) -> Result<Arc<Self>> {
        let (address, internal) = (main_port.address, main_port.internal);
        let accept = move |config: &turnout_config::Config| {
            if config.snapshot.auth == Auth::None && internal {
                return Err("auth is none, and --internal takes other listeners' calls: add a keys section, or set auth: external".into());
            }
            if config.snapshot.auth == Auth::None && !address.ip().is_loopback() {
                return Err(format!(
                    "auth is none, and {address} is not a loopback address: add a keys section, or set auth: external"
                ));
            }
            plan::check_certificates(config).map_err(|error| format!("{error:#}"))
        };
        let in_database = shared.authority.database()?.is_some();
        let stores = Stores::open(&shared.authority.postgres, &state).await?;
        let (editor, loaded) = if let Some(documents) = stores.documents.as_ref().filter(|_| in_database) {
            let editor = Arc::new(fleet::authority::editor(config_dir, stores.state.clone())?.accepting(accept));
            (editor.clone(), fleet::authority::follow(editor, documents, accept)?)
        } else {
            let editor = Editor::open(config_dir, Some(state.path()))?.accepting(accept);
            (Arc::new(editor), crate::watch::start(config_dir, accept)?)
        };
        let editing = Editing::start(editor, loaded.clone()).await;
        let knowledge = Knowledge::open(&state);
        if let Some(documents) = &stores.documents {
            knowledge.share_catalogue(documents).await?;
        }
        let plans = plan::start(loaded.clone(), stores.seal(&state).await?, knowledge.clone()).await;
        let accounts = Accounts::open(&state, &stores, plans.clone()).await?;
        let readings = probes::start(probe_inputs(plans.clone()), knowledge.clone());
        let (spent, cli_queues) = (Spent::open(&state)?, Queues::default());
        let smart = Smart::open(&stores, plans.clone()).await?;
        let commons = Arc::new(Commons::default());
        if let Some(url) = shared.redis.as_deref().filter(|url| !url.is_empty()) {
            fleet::join_redis(url, commons.clone(), knowledge.clone()).await?;
        }
        let control = Arc::new(Self {
            smart,
            spent,
            cli_queues,
            state,
            main_port,
            loaded,
            editing,
            plans,
            readings,
            accounts,
            knowledge,
            commons,
            documents: stores.documents,
            fleet: watch::Sender::default(),
            elsewhere: watch::Sender::default(),
        });
        if let Some(documents) = &control.documents {
            fleet::keep_roster(&control, documents)?;
            tokio::spawn(control.knowledge.clone().share_ceilings(documents.clone()));
            tokio::spawn(Spent::follow(control.clone(), documents.clone()));
        }
        tokio::spawn(smart::keep_warm(control.clone()));
        Ok(control)
    }

    pub fn join(&self, node: &str) {
        self.fleet.send_modify(|fleet| {
            let member = fleet.entry(node.to_owned()).or_default();
            member.since.get_or_insert_with(Instant::now);
            member.streams += 1;
        });
    }

    pub fn leave(&self, node: &str) {
        self.update_member(node, |member| member.streams -= 1);
        self.fleet.send_modify(|fleet| fleet.retain(|_, member| member.streams > 0));
    }

    pub fn update_member(&self, node: &str, change: impl FnOnce(&mut Member)) {
        self.fleet.send_if_modified(|fleet| fleet.get_mut(node).map(change).is_some());
    }
}

fn probe_inputs(
    mut plans: watch::Receiver<Arc<Plan>>,
) -> watch::Receiver<(Arc<turnout_config::Config>, Arc<turnout_routing::Secrets>)> {
    let inputs = |plan: Arc<Plan>| (plan.config.clone(), plan.secrets.clone());
    let (sender, receiver) = watch::channel(inputs(catch_up(&mut plans)));
    tokio::spawn(
        async move { while plans.changed().await.is_ok() && sender.send(inputs(catch_up(&mut plans))).is_ok() {} },
    );
    receiver
}
