//! What every Envoy should be serving: the last good configuration, with all that had to be read to serve it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow, ensure};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::sync::watch;
use turnout_config::{Config, Upstream};
use turnout_routing::{Name, Provider, Secret, Secrets, Snapshot};

use crate::credentials;
use crate::knowledge::Knowledge;
use crate::watch::Loaded;
use crate::watched::{Watched, catch_up};

/// How often rotated keys and certificates are looked for.
const REFRESH: Duration = Duration::from_secs(2);
const LONGEST_CONNECT: Duration = Duration::from_secs(10);
const SHORTEST_PATIENCE: Duration = Duration::from_secs(600);

pub struct Plan {
    pub revision: u64,
    /// As it is served: with its pools ranked, and the catalogue's prices and limits.
    pub config: Arc<Config>,
    pub secrets: Arc<Secrets>,
    pub topology: Arc<Topology>,
}

/// The part of a plan that goes over xDS.
#[derive(Default)]
pub struct Topology {
    /// The revision of the plan that last changed this.
    pub revision: u64,
    pub destinations: BTreeMap<Name, Destination>,
    /// No call takes longer than this to reach its first content, or is silent for longer afterwards.
    pub patience: Duration,
}

#[derive(Clone, PartialEq)]
pub struct Destination {
    pub upstream: Upstream,
    /// The contents of `ca_file`. Envoy may be on another machine.
    pub ca: Option<String>,
    pub connect_timeout: Duration,
}

/// Follows the configuration and its secrets for as long as anyone listens.
pub async fn start(
    mut loaded: watch::Receiver<Loaded>,
    seal: Secret,
    knowledge: Arc<Knowledge>,
) -> watch::Receiver<Arc<Plan>> {
    let mut planner = Planner { reader: credentials::Reader::default(), seal, knowledge, written: None };
    let config = catch_up(&mut loaded).config.clone();
    let (sender, receiver) = watch::channel(planner.plan(config, None).await);
    tokio::spawn(async move {
        while !sender.is_closed() {
            tokio::select! {
                changed = tokio::time::timeout(REFRESH, loaded.changed()) => if let Ok(Err(_)) = changed { return },
                () = planner.knowledge.news.notified() => {}
            }
            let (config, last) = (catch_up(&mut loaded).config.clone(), sender.current());
            let next = planner.plan(config, Some(&last)).await;
            if !Arc::ptr_eq(&next, &last) {
                sender.send_replace(next);
            }
        }
    });
    receiver
}

struct Planner {
    reader: credentials::Reader,
    seal: Secret,
    knowledge: Arc<Knowledge>,
    /// What the last plan was made from.
    written: Option<Arc<Config>>,
}

impl Planner {
    /// Gives the last plan's configuration itself if it would come out the same.
    fn enrich(&mut self, written: Arc<Config>, secrets: &Secrets, last: Option<&Arc<Plan>>) -> Arc<Config> {
        let learned = self.knowledge.refresh(&written, secrets);
        let same_files = self.written.replace(written.clone()).is_some_and(|it| Arc::ptr_eq(&it, &written));
        let kept = last.filter(|_| same_files).map(|last| last.config.clone());
        kept.clone().filter(|_| !learned).unwrap_or_else(|| {
            let config = self.knowledge.enrich(&written);
            kept.filter(|kept| kept.snapshot == config.snapshot).unwrap_or_else(|| Arc::new(config))
        })
    }

    /// Gives `last` itself if nothing has changed.
    async fn plan(&mut self, config: Arc<Config>, last: Option<&Arc<Plan>>) -> Arc<Plan> {
        // Revisions follow the clock, so that they go on rising when the control plane restarts.
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
        let revision = last.map_or(now, |last| now.max(last.revision + 1));
        let secrets =
            Secrets { seal: self.seal.clone(), ..self.reader.read_after(&config, last.map(Arc::as_ref)).await };
        let config = tokio::task::block_in_place(|| self.enrich(config, &secrets, last));
        let before = last.map(|last| &last.topology);
        let (destinations, patience) = (destinations(&config, before), patience(&config.snapshot));
        let same = before.filter(|it| it.destinations == destinations && it.patience == patience);
        match last {
            Some(last) if same.is_some() && Arc::ptr_eq(&last.config, &config) && *last.secrets == secrets => {
                last.clone()
            }
            _ => {
                let topology = same.cloned().unwrap_or_else(|| Arc::new(Topology { revision, destinations, patience }));
                Arc::new(Plan { revision, config, secrets: Arc::new(secrets), topology })
            }
        }
    }
}

fn destinations(config: &Config, before: Option<&Arc<Topology>>) -> BTreeMap<Name, Destination> {
    let mut destinations = BTreeMap::new();
    for (name, upstream) in &config.upstreams {
        // The file was sound when the configuration was accepted. While it is being replaced, the last one holds.
        let known = || before?.destinations.get(name)?.ca.clone();
        let ca = upstream.ca_file.as_deref().map(|path| read_certificates(path).ok().or_else(known));
        if ca != Some(None) {
            let destination =
                Destination { upstream: upstream.clone(), ca: ca.flatten(), connect_timeout: LONGEST_CONNECT };
            destinations.insert(name.clone(), destination);
        }
    }
    // Envoy's per-try timer starts once there is a connection, so connecting needs a limit of its own.
    for provider in config.snapshot.providers.values() {
        if let Some(destination) = destinations.get_mut(&provider.endpoint.cluster) {
            let shortest = provider.timeouts.bands.values().copied().fold(provider.timeouts.default, u32::min);
            destination.connect_timeout = destination.connect_timeout.min(Duration::from_millis(shortest.into()));
        }
    }
    destinations
}

fn patience(snapshot: &Snapshot) -> Duration {
    let retries = u64::from(snapshot.fallback.same_provider_retries);
    let waits = |provider: &Provider| u64::from(provider.timeouts.longest()) * (1 + retries);
    let chain = |(id, head): (&Name, &Arc<Provider>)| {
        let hops = snapshot.fallback.chains.get(id).into_iter().flatten();
        waits(head) + hops.filter_map(|hop| snapshot.providers.get(&hop.provider)).map(|it| waits(it)).sum::<u64>()
    };
    // Doubled, to leave room for an offload target in front.
    let longest = snapshot.providers.iter().map(chain).max().unwrap_or_default();
    Duration::from_millis(2 * longest).max(SHORTEST_PATIENCE)
}

/// Envoy would refuse all clusters over one bad certificate, so such a configuration is refused here.
pub fn check_certificates(config: &Config) -> Result<()> {
    config.connections.iter().try_for_each(|(id, connection)| {
        let read = connection.upstream.ca_file.as_deref().map(read_certificates).transpose();
        read.map(drop).with_context(|| format!("providers.{id}.ca_file"))
    })
}

pub fn read_certificates(path: &Path) -> Result<String> {
    let pem = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut roots = rustls::RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(pem.as_bytes()) {
        let added =
            certificate.map_err(|error| error.to_string()).and_then(|it| roots.add(it).map_err(|e| e.to_string()));
        added.map_err(|error| anyhow!("{} holds a damaged certificate: {error}", path.display()))?;
    }
    ensure!(!roots.is_empty(), "{} holds no PEM certificate", path.display());
    Ok(pem)
}
