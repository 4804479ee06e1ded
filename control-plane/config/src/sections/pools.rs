//! `pools`: named sets of interchangeable models.

use std::collections::{BTreeMap, BTreeSet};

use turnout_routing::{Destination, Name, Spec};

use super::{Providers, entries, items};
use crate::yaml::{Fields, Node};
use crate::{Effort, PoolRule};

const KEYS: [&str; 6] = ["members", "benchmark_sort", "preferred", "include", "exclude", "effort"];

pub(super) type Rules = BTreeMap<Name, PoolRule>;

/// `sort` is the top-level `benchmark_sort`.
pub(super) fn read(section: Option<&Node<'_>>, sort: Option<&Node<'_>>, providers: &Providers) -> Rules {
    let ranked = sort.and_then(Node::flag).unwrap_or(true);
    // A pool that cannot be read keeps its name, so that references to it raise no further error.
    let unreadable = || PoolRule::List { members: Vec::new(), ranked };
    let pool = |(name, node): (&str, Node<'_>)| {
        Some((node.check_id(name)?, rule(&node, ranked, providers).unwrap_or_else(unreadable)))
    };
    entries(section).into_iter().filter_map(pool).collect()
}

fn rule(node: &Node<'_>, ranked: bool, providers: &Providers) -> Option<PoolRule> {
    if !node.is_map() {
        return list(node, ranked, providers);
    }
    let fields = node.fields(&KEYS)?;
    let Some(members) = fields.written("members") else { return automatic(&fields, providers) };
    for node in ["preferred", "include", "exclude", "effort"].into_iter().filter_map(|key| fields.written(key)) {
        node.error("this belongs to an automatic pool, and cannot stand beside members");
    }
    list(members, fields.flag("benchmark_sort", ranked), providers)
}

fn list(node: &Node<'_>, ranked: bool, providers: &Providers) -> Option<PoolRule> {
    if node.items()?.is_empty() {
        return node.refuse("a pool needs at least one provider/model");
    }
    Some(PoolRule::List { members: members(Some(node), providers), ranked })
}

fn automatic(fields: &Fields<'_>, providers: &Providers) -> Option<PoolRule> {
    if let Some(node) = fields.written("benchmark_sort") {
        node.error("an automatic pool is always ranked; put a fixed order under preferred");
    }
    let rule = PoolRule::Automatic {
        preferred: members(fields.get("preferred"), providers),
        exclude: items(fields.get("exclude")).iter().filter_map(|node| member(node, providers)).collect(),
        effort: fields.written("effort").and_then(|node| node.choice(&Effort::ALL.map(|it| (it.name(), it)))),
    };
    fields.require("include")?.choice(&[("free", ())]).map(|()| rule)
}

fn members(node: Option<&Node<'_>>, providers: &Providers) -> Vec<Spec> {
    let mut seen = BTreeSet::new();
    let read = |node: &Node<'_>| {
        let spec = member(node, providers)?;
        if seen.insert(spec.clone()) { Some(spec) } else { node.refuse(format!("\"{spec}\" is listed twice")) }
    };
    items(node).iter().filter_map(read).collect()
}

fn member(node: &Node<'_>, providers: &Providers) -> Option<Spec> {
    match parse(node)? {
        Destination::Pool(_) => node.refuse("a pool cannot hold another pool; list its members"),
        Destination::Pin(spec) => check_pin(node, spec, providers),
    }
}

/// A `pool/NAME` or `provider/model` that exists.
pub(super) fn destination(node: &Node<'_>, providers: &Providers, pools: &Rules) -> Option<Destination> {
    match parse(node)? {
        Destination::Pin(spec) => check_pin(node, spec, providers).map(Destination::Pin),
        Destination::Pool(name) if pools.contains_key(&name) => Some(Destination::Pool(name)),
        Destination::Pool(name) => {
            node.error_near(format!("there is no pool \"{name}\""), &name, pools.keys().map(AsRef::as_ref));
            None
        }
    }
}

fn parse(node: &Node<'_>) -> Option<Destination> {
    let text = node.model()?;
    Destination::parse(&text).or_else(|| node.refuse(format!("\"{text}\" is not provider/model")))
}

fn check_pin(node: &Node<'_>, spec: Spec, providers: &Providers) -> Option<Spec> {
    let provider = providers.find(node, &spec.provider)?;
    providers.catalogue(provider).require(node, &spec.model);
    if !provider.enabled {
        node.warn(format!("\"{}\" is disabled, so it is skipped", provider.id));
    }
    node.check_model(&spec.model).map(|_| spec)
}
