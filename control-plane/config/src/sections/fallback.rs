//! The whole of the fallback file.

use std::collections::{BTreeSet, HashSet};

use turnout_routing::{Fallback, Hop, Network};
use turnout_wire::FailureClass;

use super::{NETWORKS, Providers, check_version, entries, holds_anchors, items};
use crate::yaml::Node;

pub(super) const KEYS: [&str; 5] = ["version", "chains", "retry_on", "same_provider_retries", "enforce_capabilities"];

pub(super) fn read(root: &Node<'_>, providers: &Providers) -> Option<Fallback> {
    let fields = root.fields_except(&KEYS, |key, _| holds_anchors(key))?;
    check_version(&fields);
    let defaults = Fallback::default();
    let chain = |(head, node): (&str, Node<'_>)| {
        let hops = hops(head, &node, providers);
        Some((providers.find(&node, &node.check_model(head)?)?.id.clone(), hops))
    };
    Some(Fallback {
        chains: entries(fields.get("chains")).into_iter().filter_map(chain).collect(),
        retry_on: fields.get("retry_on").map_or(defaults.retry_on, retry_on),
        same_provider_retries: fields.get("same_provider_retries").and_then(|it| it.whole(0..=5)).unwrap_or_default(),
        enforce_capabilities: fields.flag("enforce_capabilities", defaults.enforce_capabilities),
    })
}

fn hops(head: &str, node: &Node<'_>, providers: &Providers) -> Vec<Hop> {
    let mut seen = HashSet::from([head]);
    let hop = |item: Node<'_>| {
        let fields = item.fields(&["provider", "when"])?;
        let when = fields.written("when").and_then(guard);
        let named = fields.require("provider")?;
        let provider = providers.named(named)?;
        let id = &provider.id;
        if !seen.insert(id) {
            named.error(format!("\"{id}\" is already in this chain, which starts with \"{head}\" itself"));
        } else if !provider.enabled {
            named.warn(format!("\"{id}\" is disabled, so the chain skips it"));
        } else if provider.models.is_empty() {
            named.warn(format!("\"{id}\" has no models, so the chain skips it"));
        }
        Some(Hop { provider: id.clone(), when })
    };
    items(Some(node)).into_iter().filter_map(hop).collect()
}

fn guard(node: &Node<'_>) -> Option<BTreeSet<Network>> {
    node.fields(&["network"])?.require("network")?.choices(&NETWORKS)
}

fn retry_on(node: &Node<'_>) -> BTreeSet<FailureClass> {
    let classes = FailureClass::ALL.map(|class| (class.name(), class));
    let class = |item: &Node<'_>| match item.choice(&classes)? {
        class if class.blames_caller() => {
            item.refuse(format!("{} never advances a chain: the request itself is at fault", class.name()))
        }
        class => Some(class),
    };
    items(Some(node)).iter().filter_map(class).collect()
}
