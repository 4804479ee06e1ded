//! `routes` and `defaults`.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use turnout_routing::{Band, CallerModels, Complexity, Defaults, Key, Name, Provider, Route};

use super::providers::require_band;
use super::{Providers, entries, models};
use crate::yaml::{Fields, Node};

const KEYS: [&str; 6] = ["provider", "complexity", "offload", "caller_models", "model_profiles", "max_cost"];

const COMPLEXITIES: [(&str, Complexity); 4] = [
    ("small", Complexity::Fixed(Band::Small)),
    ("medium", Complexity::Fixed(Band::Medium)),
    ("high", Complexity::Fixed(Band::High)),
    ("from-caller", Complexity::FromCaller),
];

const CALLER_MODELS: [(&str, CallerModels); 3] =
    [("none", CallerModels::None), ("published", CallerModels::Published), ("any", CallerModels::Any)];

pub(super) fn read(
    section: Option<&Node<'_>>,
    providers: &Providers,
    keys: &BTreeMap<Name, Arc<Key>>,
) -> BTreeMap<Name, Route> {
    let fixed_jobs: HashSet<&str> = keys.values().filter_map(|key| key.job.as_deref()).collect();
    let read = |(key, node): (&str, Node<'_>)| {
        let (job, agent) = key.split_once('/').map_or((key, None), |(job, agent)| (job, Some(agent)));
        let valid = node.check_id(job).is_some() && agent.is_none_or(|agent| node.check_id(agent).is_some());
        if valid && job != "fg-chat" && !job.starts_with("bg-") && !fixed_jobs.contains(job) {
            node.warn(format!("no call has the job \"{job}\": a job is fg-chat, bg-PROCESS or a key's own job"));
        }
        let (route, provider) = route(&node.fields(&KEYS)?, providers, CallerModels::None)?;
        if job.starts_with("fg-") && agent == Some("claude") {
            require_transport(&node, provider);
        }
        Some((key.into(), route))
    };
    entries(section).into_iter().filter_map(read).collect()
}

pub(super) fn defaults(section: &Node<'_>, providers: &Providers) -> Option<Defaults> {
    let fields = section.fields(&["fg-chat", "background"])?;
    let default = |key, caller_models| {
        let fields = fields.require(key)?.fields(&KEYS)?;
        let (route, _) = route(&fields, providers, caller_models)?;
        if let Some(node) = fields.get("complexity").filter(|_| route.complexity == Complexity::FromCaller) {
            node.error("a default cannot be from-caller: its band is the one used when a caller declares none");
        }
        Some(route)
    };
    let fg_chat = default("fg-chat", CallerModels::Published);
    let background = default("background", CallerModels::None);
    Some(Defaults { fg_chat: fg_chat?, background: background? })
}

fn route<'p>(
    fields: &Fields<'_>,
    providers: &'p Providers,
    caller_models: CallerModels,
) -> Option<(Route, &'p Provider)> {
    let written = fields.get("complexity");
    let complexity = written.map_or(Some(Route::default().complexity), |node| node.choice(&COMPLEXITIES));
    let caller_models = fields.get("caller_models").and_then(|it| it.choice(&CALLER_MODELS)).unwrap_or(caller_models);
    let offload = fields.flag("offload", true);
    let max_cost = fields.written("max_cost").and_then(Node::dollars);

    let named = fields.require("provider")?;
    let provider = providers.named(named)?;
    if !provider.enabled {
        named.error(format!("\"{}\" is disabled", provider.id));
    } else if let Some(Complexity::Fixed(band)) = complexity {
        require_band(written.unwrap_or(&fields.node), provider, band);
    } else if provider.models.is_empty() {
        named.error(format!("\"{}\" has no models", provider.id));
    }
    let profile = |(asked, node): (&str, Node<'_>)| {
        Some((node.check_model(asked)?, models::bands(Some(&node), providers.catalogue(provider))))
    };
    let model_profiles = entries(fields.get("model_profiles")).into_iter().filter_map(profile).collect();
    let id = provider.id.clone();
    Some((Route { provider: id, complexity: complexity?, offload, caller_models, model_profiles, max_cost }, provider))
}

fn require_transport(at: &Node<'_>, provider: &Provider) {
    if provider.fg_transport.is_none() {
        at.error(format!(
            "foreground claude is routed to \"{0}\", which has no fg_transport; \
             set providers.{0}.fg_transport to bridge or anthropic-passthrough",
            provider.id
        ));
    }
}
