//! `network`: a stated network, or a sensor.

use std::time::Duration;

use turnout_routing::{Fallback, Network};

use super::endpoint::{is_host_name, web_url};
use super::{NETWORKS, Providers};
use crate::yaml::Node;
use crate::{Sensor, SensorSource};

const DEFAULT_INTERVAL_MS: u64 = 5000;

pub(super) fn read(section: &Node<'_>) -> Option<(Option<Network>, Option<Sensor>)> {
    let fields = section.fields(&["mode", "sensor", "interval_ms"])?;
    let interval = fields.get("interval_ms").and_then(|node| node.whole(100..=60_000));
    let interval = Duration::from_millis(interval.unwrap_or(DEFAULT_INTERVAL_MS));
    match fields.one_of(&["mode", "sensor"]) {
        Some(("mode", node)) => Some((node.choice(&NETWORKS), None)),
        Some((_, node)) => Some((None, Some(Sensor { source: source(node)?, interval }))),
        None => section.refuse("it needs \"mode\" or \"sensor\""),
    }
}

fn source(node: &Node<'_>) -> Option<SensorSource> {
    let text = node.text()?;
    if text.contains("://") {
        let mut url = web_url(node, "which would show in logs")?;
        if url.path() == "/" {
            url.set_path("/health/state");
        }
        Some(SensorSource::Url(url))
    } else if is_host_name(text) && matches!(url::Host::parse(text), Ok(url::Host::Domain(_))) {
        Some(SensorSource::Host(text.to_owned()))
    } else {
        node.refuse("expected a URL, or a host name that resolves only on the corporate network")
    }
}

/// The network of a configuration that says nothing about it.
pub(super) fn assume_public(root: &Node<'_>, providers: &Providers, fallback: &Fallback) -> Network {
    let confined = providers.by_id.values().filter(|it| it.enabled).filter_map(|it| it.networks.as_ref());
    let guards = fallback.chains.values().flatten().filter_map(|hop| hop.when.as_ref());
    if confined.chain(guards).any(|networks| networks.len() < Network::ALL.len()) {
        root.warn("some rules depend on the network, but there is no \"network\" section, so it is always public");
    }
    Network::Public
}
