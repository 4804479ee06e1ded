//! The destinations that one Envoy has clusters for.
//!
//! A push of clusters drops every one that it leaves out, and a control plane that has just started, or that belongs to
//! a fleet, cannot know which an Envoy's calls still need. So the version of each push describes its clusters, and
//! Envoy repeats the last version that it took whenever it connects.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use turnout_config::Upstream;
use turnout_routing::Name;

use crate::plan::Destination;

pub(super) struct Held {
    pub destination: Destination,
    pub patience: Duration,
    /// Set once the serving snapshot has no use for it.
    pub retires: Option<Instant>,
}

#[derive(Default, Serialize, Deserialize)]
struct Version {
    /// Each once, because many providers may share one bundle.
    certificates: Vec<String>,
    clusters: BTreeMap<Name, Cluster>,
}

#[derive(Serialize, Deserialize)]
struct Cluster {
    host: String,
    port: u16,
    tls: bool,
    proxy: Option<(String, u16)>,
    /// Its place among the certificates.
    ca: Option<usize>,
    connect_ms: u64,
    patience_ms: u64,
}

pub(super) fn to_version(held: &BTreeMap<Name, Held>) -> String {
    let Version { mut certificates, mut clusters } = Version::default();
    for (name, Held { destination, patience, .. }) in held {
        let ca = destination.ca.as_ref().map(|pem| {
            certificates.iter().position(|known| known == pem).unwrap_or_else(|| {
                certificates.push(pem.clone());
                certificates.len() - 1
            })
        });
        let Upstream { host, port, tls, proxy, ca_file: _ } = destination.upstream.clone();
        let [connect_ms, patience_ms] = [destination.connect_timeout, *patience].map(|it| it.as_millis() as u64);
        clusters.insert(name.clone(), Cluster { host, port, tls, proxy, ca, connect_ms, patience_ms });
    }
    serde_json::to_string(&Version { certificates, clusters }).unwrap_or_default()
}

/// Empty for an Envoy that has taken none.
pub(super) fn from_version(version: &str) -> BTreeMap<Name, Held> {
    let Version { certificates, clusters } = serde_json::from_str(version).unwrap_or_default();
    let held = |Cluster { host, port, tls, proxy, ca, connect_ms, patience_ms }| Held {
        destination: Destination {
            upstream: Upstream { host, port, tls, proxy, ca_file: None },
            ca: ca.and_then(|place| certificates.get(place).cloned()),
            connect_timeout: Duration::from_millis(connect_ms),
        },
        patience: Duration::from_millis(patience_ms),
        retires: None,
    };
    clusters.into_iter().map(|(name, cluster)| (name, held(cluster))).collect()
}
