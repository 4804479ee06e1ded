//! Brings one Envoy to each new topology without ever leaving a call a name that leads nowhere.
//!
//! Additions go clusters first, then listeners, then routes, each acknowledged before the next; only then may the
//! snapshot follow. Removals go in reverse, once no call that was decided before them can still make an attempt.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use envoy_types::pb::envoy::config::cluster::v3::Cluster;
use envoy_types::pb::envoy::config::core::v3::{Node, node::UserAgentVersionType};
use envoy_types::pb::envoy::config::listener::v3::Listener;
use envoy_types::pb::envoy::service::discovery::v3::{DiscoveryRequest, DiscoveryResponse};
use envoy_types::pb::google::protobuf::Any;
use envoy_types::util::pack_any;
use prost::Message;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tonic::{Status, Streaming};
use turnout_routing::Name;

use super::bootstrap::NodeFiles;
use super::held::{self, Held};
use super::message::message;
use super::{clusters, listeners, routes};
use crate::control::Control;
use crate::envoy::Release;
use crate::plan::Topology;
use crate::watched::catch_up;

/// How often an idle rollout looks for clusters to retire, and tries a refused push again.
const REVISIT: Duration = Duration::from_secs(10);
const REFUSAL_DELAY: Duration = Duration::from_secs(3);

type Outgoing = mpsc::Sender<Result<DiscoveryResponse, Status>>;

pub(super) async fn serve(control: Arc<Control>, mut incoming: Streaming<DiscoveryRequest>, outgoing: Outgoing) {
    let Ok(Some(first)) = incoming.message().await else { return };
    let Some((node, files)) = first.node.as_ref().and_then(|node| Some((node.id.clone(), NodeFiles::of(node)?))) else {
        let refusal = Status::failed_precondition("the node has no turnout metadata: use `turnout bootstrap`");
        let _ = outgoing.send(Err(refusal)).await;
        return;
    };
    if let Some(Err(error)) = first.node.as_ref().and_then(release).map(Release::check) {
        tracing::error!("the Envoy {node} is refused: {error}");
        // Envoy comes straight back, and would fill both logs.
        tokio::time::sleep(REFUSAL_DELAY).await;
        let _ = outgoing.send(Err(Status::failed_precondition(error.to_string()))).await;
        return;
    }
    let subscribed = HashMap::from([(first.type_url, first.version_info)]);
    let stream = Stream { incoming, outgoing, subscribed, accepted: HashMap::new(), nonce: fresh_nonce() };
    let mut rollout = Rollout { control: &control, node: &node, files, stream, held: BTreeMap::new() };
    control.join(&node);
    if let Err(error) = rollout.run().await {
        tracing::debug!("the xDS stream of {node} ended: {error:#}");
    }
    control.leave(&node);
}

fn release(node: &Node) -> Option<Release> {
    let Some(UserAgentVersionType::UserAgentBuildVersion(build)) = &node.user_agent_version_type else { return None };
    build.version.map(|version| Release { major: version.major_number, minor: version.minor_number })
}

/// Envoy opens a new stream with the nonces of its last one, and those must not pass for acknowledgements.
fn fresh_nonce() -> u64 {
    u64::from(getrandom::u32().unwrap_or_default()) << 24
}

struct Rollout<'a> {
    control: &'a Control,
    node: &'a str,
    files: NodeFiles,
    stream: Stream,
    held: BTreeMap<Name, Held>,
}

/// Envoy's own words for why it would not take a push.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Refused(String);

impl Rollout<'_> {
    async fn run(&mut self) -> Result<()> {
        let mut plans = self.control.plans.clone();
        let mut reached = 0;
        self.held = held::from_version(self.stream.subscription::<Cluster>().await?);
        loop {
            let topology = catch_up(&mut plans).topology.clone();
            let retiring = self.held.values().any(|held| held.retires.is_some_and(|at| at <= Instant::now()));
            if topology.revision != reached || retiring {
                match self.reach(&topology).await.map_err(anyhow::Error::downcast::<Refused>) {
                    Ok(()) => reached = topology.revision,
                    Err(Ok(Refused(reason))) => {
                        tracing::error!("Envoy {} refused its configuration: {reason}", self.node);
                        self.control.update_member(self.node, |member| member.refusal = Some(reason));
                    }
                    Err(Err(error)) => return Err(error),
                }
            }
            tokio::select! {
                changed = plans.changed() => changed?,
                request = self.stream.receive() => drop(request?),
                () = tokio::time::sleep(REVISIT) => {}
            }
        }
    }

    async fn reach(&mut self, topology: &Topology) -> Result<()> {
        for (name, destination) in &topology.destinations {
            let held = Held { destination: destination.clone(), patience: topology.patience, retires: None };
            self.held.insert(name.clone(), held);
        }
        self.push_clusters().await?;
        self.stream.push(self.listeners()).await?;
        self.push_routes(topology).await?;
        self.control.update_member(self.node, |member| (member.routes, member.refusal) = (topology.revision, None));

        let (now, before) = (Instant::now(), self.held.len());
        self.held.retain(|name, held| {
            topology.destinations.contains_key(name) || *held.retires.get_or_insert(now + held.patience) > now
        });
        if self.held.len() < before {
            self.push_routes(topology).await?;
            self.stream.push(self.listeners()).await?;
            self.push_clusters().await?;
        }
        Ok(())
    }

    async fn push_clusters(&mut self) -> Result<()> {
        let own = self.held.iter().flat_map(|(name, it)| clusters::for_destination(name, &it.destination, &self.files));
        self.stream.push_as(Some(held::to_version(&self.held)), own.chain([clusters::hop()]).collect()).await
    }

    fn listeners(&self) -> Vec<Listener> {
        let tunnels = self.held.iter().filter_map(|(name, held)| listeners::tunnel(name, &held.destination));
        let mut port = self.control.main_port.clone();
        port.address.set_port(self.files.port.unwrap_or(port.address.port()));
        tunnels.chain([listeners::hop(), listeners::main(&port, &self.files)]).collect()
    }

    async fn push_routes(&mut self, topology: &Topology) -> Result<()> {
        let table = routes::table(topology, self.held.keys().map(AsRef::as_ref));
        self.stream.push(vec![table]).await
    }
}

struct Stream {
    incoming: Streaming<DiscoveryRequest>,
    outgoing: Outgoing,
    /// By type, the version that Envoy came with.
    subscribed: HashMap<String, String>,
    /// What Envoy holds, by type.
    accepted: HashMap<String, Vec<Any>>,
    nonce: u64,
}

impl Stream {
    async fn receive(&mut self) -> Result<DiscoveryRequest> {
        let request = self.incoming.message().await?.context("Envoy closed it")?;
        self.subscribed.entry(request.type_url.clone()).or_insert_with(|| request.version_info.clone());
        Ok(request)
    }

    /// Waits until Envoy has asked for resources of a type, and gives the version that it had then.
    async fn subscription<T: prost::Name>(&mut self) -> Result<&str> {
        while !self.subscribed.contains_key(&T::type_url()) {
            self.receive().await?;
        }
        Ok(&self.subscribed[&T::type_url()])
    }

    /// Returns once Envoy holds exactly these resources of their type.
    async fn push<T: Message + prost::Name>(&mut self, resources: Vec<T>) -> Result<()> {
        self.push_as(None, resources).await
    }

    async fn push_as<T: Message + prost::Name>(&mut self, version: Option<String>, resources: Vec<T>) -> Result<()> {
        let (type_url, resources) = (T::type_url(), resources.into_iter().map(pack_any).collect::<Vec<_>>());
        if self.accepted.get(&type_url) == Some(&resources) {
            return Ok(());
        }
        self.subscription::<T>().await?;
        self.nonce += 1;
        self.accepted.remove(&type_url);
        let nonce = self.nonce.to_string();
        let response = message!(DiscoveryResponse {
            version_info: version.unwrap_or_else(|| nonce.clone()),
            resources: resources.clone(),
            type_url: type_url.clone(),
            nonce: nonce.clone(),
        });
        self.outgoing.send(Ok(response)).await?;
        let answer = loop {
            let request = self.receive().await?;
            if request.type_url == type_url && request.response_nonce == nonce {
                break request;
            }
        };
        if let Some(error) = answer.error_detail {
            return Err(Refused(error.message).into());
        }
        self.accepted.insert(type_url, resources);
        Ok(())
    }
}
