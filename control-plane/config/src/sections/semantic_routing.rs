//! `semantic_routing`: the offload targets, and what being one does to a provider.

use std::collections::{BTreeMap, BTreeSet};

use turnout_routing::{Band, Bands, Class, Name, Network, OffloadTarget, SemanticRouting};

use super::providers::require_band;
use super::{BANDS, NETWORKS, Providers, entries, items};
use crate::yaml::{Fields, Node};

const TARGET_KEYS: [&str; 5] = ["provider", "require_network", "enabled", "scope", "offload_bands"];
const SCOPES: [(&str, Class); 2] = [("fg", Class::Foreground), ("bg", Class::Background)];

pub(super) fn read(section: Option<&Node<'_>>, providers: &mut Providers) -> SemanticRouting {
    let fields = section.and_then(|node| node.fields_except(&["enabled", "offload_bands", "targets"], refuse_old_key));
    let Some(fields) = fields else { return SemanticRouting::default() };
    let enabled = fields.flag("enabled", false);
    let written_bands = items(fields.get("offload_bands"));
    let bands: BTreeSet<Band> = written_bands.iter().filter_map(|item| item.choice(&BANDS)).collect();
    if enabled && written_bands.is_empty() {
        fields.node.error("it is enabled, so it needs at least one band in \"offload_bands\"");
    }
    let mut routing = SemanticRouting { enabled, bands, targets: Vec::new() };
    for node in items(fields.get("targets")) {
        if let Some(target) = target(&node, &routing, providers).filter(|it| can_be_reached(&node, it, &routing)) {
            routing.targets.push(target);
        }
    }
    if enabled && !routing.targets.iter().any(|target| target.enabled) {
        fields.node.warn("it is enabled but no target is, so nothing is offloaded");
    }
    confine(&routing.targets, providers);
    routing
}

fn refuse_old_key(key: &str, node: &Node<'_>) -> bool {
    let old = matches!(key, "local_provider" | "require_network");
    if old {
        node.error(format!("{key} is not read here; write targets: [{{ provider, require_network, enabled }}]"));
    }
    old
}

fn target(node: &Node<'_>, routing: &SemanticRouting, providers: &Providers) -> Option<OffloadTarget> {
    let fields = node.fields(&TARGET_KEYS)?;
    let enabled = fields.flag("enabled", false);
    let takes = takes(&fields, &routing.bands);
    let require_network = fields.get("require_network").map(|node| node.choice(&NETWORKS).ok_or(())).transpose();
    let named = fields.require("provider")?;
    let provider = providers.named(named)?;
    let require_network = require_network.ok()?;
    if require_network.is_some() && !provider.serves_network(require_network) {
        let network = Network::name_or_unknown(require_network);
        node.error(format!("it requires the {network} network, which providers.{}.networks leaves out", provider.id));
    }
    match routing.enabled && enabled {
        true if provider.enabled => takes.keys().for_each(|band| require_band(node, provider, *band)),
        true => named.warn(format!("\"{}\" is disabled, so nothing is offloaded to it", provider.id)),
        false => {}
    }
    Some(OffloadTarget { provider: provider.id.clone(), require_network, enabled, takes })
}

/// A target may narrow the section's bands, and a band may narrow the target's scope. Neither may widen.
fn takes(fields: &Fields<'_>, offloaded: &BTreeSet<Band>) -> Bands<BTreeSet<Class>> {
    let both = || SCOPES.into_iter().map(|(_, class)| class).collect();
    let scope: BTreeSet<Class> = fields.written("scope").and_then(|node| node.choices(&SCOPES)).unwrap_or_else(both);
    let in_scope = |bands: &BTreeSet<Band>| bands.iter().map(|band| (*band, scope.clone())).collect();
    let Some(node) = fields.written("offload_bands") else { return in_scope(offloaded) };
    let takes: Bands<_> = if node.is_map() {
        let entries = entries(Some(node));
        if entries.is_empty() {
            node.error("the map is empty");
        }
        let read = |(band, node): (&str, Node<'_>)| {
            let (band, classes) = node.choose(band, &BANDS).zip(node.choices(&SCOPES))?;
            classes.difference(&scope).for_each(|class| node.error(format!("{class} is outside the target's scope")));
            Some((band, classes))
        };
        entries.into_iter().filter_map(read).collect()
    } else {
        in_scope(&node.choices(&BANDS).unwrap_or_default())
    };
    for band in takes.keys().filter(|band| !offloaded.contains(band)) {
        node.error(format!("{band} is not in semantic_routing.offload_bands, which a target may only narrow"));
    }
    takes
}

fn can_be_reached(node: &Node<'_>, target: &OffloadTarget, earlier: &SemanticRouting) -> bool {
    let shadows = |other: &&OffloadTarget| other.require_network.is_none_or(|it| Some(it) == target.require_network);
    let Some(other) = earlier.targets.iter().find(shadows) else { return true };
    let claim = other.require_network.map_or("every network".to_owned(), |network| format!("the {network} network"));
    node.error(format!("this target could never be reached: \"{}\" comes first and claims {claim}", other.provider));
    false
}

/// A target is contacted only on the networks that it is declared for, whether or not it is switched on.
fn confine(targets: &[OffloadTarget], providers: &mut Providers) {
    let mut declared = BTreeMap::<&Name, Vec<Option<Network>>>::new();
    for target in targets {
        declared.entry(&target.provider).or_default().push(target.require_network);
    }
    for (id, required) in declared {
        if let Some(provider) = providers.by_id.get_mut(id) {
            provider.offload_target = true;
            provider.networks = required.into_iter().collect::<Option<_>>().or(provider.networks.take());
        }
    }
}
