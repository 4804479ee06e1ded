//! One module reads each section. What they give is used only if none of them reported an error.

mod classifier;
mod commands;
mod connection;
mod dispatch;
mod embeddings;
mod endpoint;
mod fallback;
mod keys;
mod models;
mod network;
mod pools;
mod providers;
mod routes;
mod semantic_routing;
mod settings;
mod smart_routing;
mod subagents;

use std::path::Path;
use std::sync::Arc;

use turnout_routing::{Band, Name, Network, Pool, Snapshot};
use turnout_wire::Wire;

pub use connection::is_header_value;
use providers::Providers;

use crate::yaml::{Fields, Node};
use crate::{Config, FALLBACK_FILE};

const SECTIONS: [&str; 24] = [
    "version",
    "providers",
    "routes",
    "defaults",
    "semantic_routing",
    "classifier",
    "smart_routing",
    "embeddings",
    "network",
    "auth",
    "keys",
    "limits",
    "ledger",
    "probes",
    "pools",
    "benchmark_sort",
    "subagents",
    "offload",
    "breakers",
    "ladders",
    "ladder",
    "cli_lane",
    "mcp",
    "dispatch_walk",
];

const BANDS: [(&str, Band); 3] = [("small", Band::Small), ("medium", Band::Medium), ("high", Band::High)];
const NETWORKS: [(&str, Network); 2] = [("public", Network::Public), ("corporate", Network::Corporate)];
const WIRES: [(&str, Wire); 3] = [("chat", Wire::Chat), ("responses", Wire::Responses), ("messages", Wire::Messages)];

pub(crate) fn read(dir: &Path, version: Name, routing: &Node<'_>, fallback: Option<&Node<'_>>) -> Config {
    let top = routing.fields_except(&SECTIONS, other_section);
    let section = |key| top.as_ref().and_then(|top| top.written(key));
    let required = |key| top.as_ref().and_then(|top| top.require(key));
    top.iter().for_each(check_version);

    let embeddings = embeddings::Written::read(section("embeddings"));
    let mut bandless = embeddings.providers();
    bandless.extend(smart_routing::advising_providers(section("smart_routing"), section("classifier")));
    let mut providers = Providers::read(required("providers"), &bandless, dir);
    let semantic_routing = semantic_routing::read(section("semantic_routing"), &mut providers);
    let (keys, tokens) = keys::read(section("keys"), &providers);
    let fallback = fallback.and_then(|root| fallback::read(root, &providers)).unwrap_or_default();
    let (network, sensor) = match section("network") {
        Some(node) => network::read(node).unwrap_or_default(),
        None => (Some(network::assume_public(routing, &providers, &fallback)), None),
    };
    let pools = pools::read(section("pools"), section("benchmark_sort"), &providers);
    let (dispatch, published) =
        top.as_ref().map(|top| dispatch::read(top, &providers, &pools, dir)).unwrap_or_default();
    let mut snapshot = Snapshot {
        published,
        version,
        routes: routes::read(section("routes"), &providers, &keys),
        defaults: required("defaults").and_then(|node| routes::defaults(node, &providers)).unwrap_or_default(),
        embeddings: embeddings.check(&providers),
        auth: keys::auth(section("auth"), section("keys")),
        limits: settings::limits(section("limits")),
        classifier: section("classifier").and_then(|node| classifier::read(node, &providers)),
        smart_routing: section("smart_routing")
            .and_then(|it| smart_routing::read(it, &providers, dir))
            .unwrap_or_default(),
        breakers: settings::breakers(section("breakers")),
        subagents: subagents::read(section("subagents"), section("offload"), &providers, &pools),
        providers: providers.by_id.into_iter().map(|(id, provider)| (id, Arc::new(provider))).collect(),
        semantic_routing,
        fallback,
        network,
        keys,
        ..Snapshot::default()
    };
    for (name, rule) in &pools {
        snapshot.pools.insert(name.clone(), Pool::new(rule.written().to_vec(), &snapshot.providers));
    }
    let upstreams = providers.connections.values().map(|connection| &connection.upstream);
    Config {
        snapshot: Arc::new(snapshot),
        warnings: Vec::new(),
        upstreams: upstreams.map(|upstream| (endpoint::cluster(upstream), upstream.clone())).collect(),
        ledger: settings::ledger(section("ledger")),
        probes: settings::probes(section("probes")),
        connections: providers.connections,
        tokens,
        dispatch,
        sensor,
        pools,
    }
}

fn other_section(key: &str, node: &Node<'_>) -> bool {
    if fallback::KEYS.contains(&key) {
        node.error(format!("this belongs in {FALLBACK_FILE}"));
    } else {
        return holds_anchors(key);
    }
    true
}

/// Whether a top-level key is only a place for anchors.
pub fn holds_anchors(key: &str) -> bool {
    key.starts_with("x-")
}

fn check_version(top: &Fields<'_>) {
    if let Some(node) = top.written("version")
        && node.whole::<u64>(0..=u64::from(u32::MAX)).is_some_and(|version| version != 1)
    {
        node.error("this version of turnout reads only version 1");
    }
}

/// The entries of a map that may be left out.
fn entries<'a>(node: Option<&Node<'a>>) -> Vec<(&'a str, Node<'a>)> {
    node.and_then(Node::entries).unwrap_or_default()
}

/// The items of a list that may be left out.
fn items<'a>(node: Option<&Node<'a>>) -> Vec<Node<'a>> {
    node.and_then(Node::items).unwrap_or_default()
}
