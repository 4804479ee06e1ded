//! `subagents` and `offload`: where subagents go, and whose.

use std::collections::BTreeMap;

use turnout_routing::{Name, OffloadRule, Scope, Subagents};

use super::{Providers, entries, pools};
use crate::yaml::Node;

const SCOPES: [(&str, Scope); 2] = [("subagents", Scope::Subagents), ("all", Scope::All)];

pub(super) fn read(
    tiers: Option<&Node<'_>>,
    offload: Option<&Node<'_>>,
    providers: &Providers,
    pools: &pools::Rules,
) -> Subagents {
    let tier = |(tier, node): (&str, Node<'_>)| {
        let tier = node.choose(tier, &Subagents::TIERS.map(|it| (it, it)));
        tier.map(Name::from).zip(pools::destination(&node, providers, pools))
    };
    let rules = offload.filter(|node| !node.is_null()).map(rules).unwrap_or_default();
    if let Some(node) = offload.filter(|_| tiers.is_none() && rules.values().any(|rule| rule.enabled)) {
        node.warn("there is no subagents section, so nothing is offloaded");
    }
    Subagents { tiers: entries(tiers).into_iter().filter_map(tier).collect(), offload: rules }
}

/// A bare `true` or `false` is the default rule.
fn rules(node: &Node<'_>) -> BTreeMap<Name, OffloadRule> {
    if !node.is_map() {
        return rule(node).map(|rule| (Subagents::DEFAULT.into(), rule)).into_iter().collect();
    }
    entries(Some(node)).into_iter().filter_map(|(client, node)| node.check_id(client).zip(rule(&node))).collect()
}

fn rule(node: &Node<'_>) -> Option<OffloadRule> {
    if !node.is_map() {
        return node.flag().map(|enabled| OffloadRule { enabled, scope: Scope::default() });
    }
    let fields = node.fields(&["enabled", "scope"])?;
    let scope = fields.get("scope").and_then(|node| node.choice(&SCOPES)).unwrap_or_default();
    Some(OffloadRule { enabled: fields.require("enabled")?.flag()?, scope })
}
