//! A configuration as `GET /api/llm/routing` gives it.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use turnout_config::{Config, FALLBACK_FILE, Preset, ROUTING_FILE};
use turnout_editor::Shown;
use turnout_routing::{Class, Complexity, Live, Network, Provider, Question, Route, Snapshot, decide, explain};

use crate::accounts::Operator;
use crate::control::Control;
use crate::watched::Watched;

const CLASSES: [Class; 2] = [Class::Foreground, Class::Background];

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Detail {
    /// Leaves out the files' text, and gives only the outcome of each route in `resolves`.
    brief: bool,
}

pub async fn whole(
    control: &Arc<Control>,
    operator: Operator,
    shown: Shown,
    config: Arc<Config>,
    detail: Detail,
) -> Value {
    let shared = control.clone();
    let describe = control.editing.with(move |editor| {
        let (config, rollout) = (shared.knowledge.enrich(&config), shared.rollout());
        let (snapshot, live) = (&*config.snapshot, shared.live_for(&config));
        let (documents, reachable) = (json!(shown.documents()), shared.readings.current().reachable.clone());
        let written = &documents["routing"];
        let works = |it: &&Arc<Provider>| it.enabled && !lacks_key(it, &live) && reachable.get(&it.id) != Some(&false);
        let provider = |it: &Arc<Provider>| provider(it, &written["providers"][&*it.id], reachable.get(&it.id), &live);
        let mut view = json!({
            "configVersion": snapshot.version,
            "error": rollout.error,
            "readOnly": editor.read_only().map(|error| error.to_string()),
            "warnings": config.warnings,
            "operator": { "name": operator.name, "role": operator.role },
            "paths": {
                "routing": editor.dir().join(ROUTING_FILE).to_string_lossy(),
                "fallback": editor.dir().join(FALLBACK_FILE).to_string_lossy(),
            },
            "files": (!detail.brief).then_some(shown.files),
            "providers": snapshot.providers.values().map(provider).collect::<Value>(),
            "defaults": defaults(snapshot),
            "semanticRouting": semantic_routing(snapshot, &written["semantic_routing"]),
            "classifier": camel_case(&written["classifier"]),
            "fallback": fallback(snapshot),
            "runtime": {
                "network": Network::name_or_unknown(live.network),
                "reachable": reachable,
                "envoys": rollout.envoys,
                "availableImpls": snapshot.providers.values().filter(works).map(|it| &it.preset).collect::<BTreeSet<_>>(),
                "allImpls": Preset::ALL.map(|preset| preset.name),
            },
        });
        // `json!` would copy these, and they are nearly all of a large answer.
        (view["routes"], view["resolves"]) = (routes(snapshot).into(), resolves(snapshot, &live, detail).into());
        view["documents"] = documents;
        view
    });
    describe.await
}

fn lacks_key(provider: &Provider, live: &Live) -> bool {
    provider.enabled && live.missing_keys.get(&provider.id).is_some_and(|slots| slots.len() == provider.slots.len())
}

fn provider(provider: &Provider, written: &Value, reachable: Option<&bool>, live: &Live) -> Value {
    json!({
        "id": provider.id,
        "account": provider.account,
        "impl": provider.preset,
        "description": written["description"],
        "enabled": provider.enabled,
        "drain": provider.drained,
        "wire": provider.wire,
        "tools": provider.tools,
        "fgTransport": provider.fg_transport,
        "networks": provider.networks,
        "offloadTarget": provider.offload_target,
        "models": provider.models,
        "availableModels": provider.available_models,
        "reachable": reachable,
        "keyMissing": lacks_key(provider, live),
    })
}

fn route(route: &Route) -> Value {
    let complexity = match route.complexity {
        Complexity::Fixed(band) => band.name(),
        Complexity::FromCaller => "from-caller",
    };
    json!({ "provider": route.provider, "complexity": complexity, "offload": route.offload, "callerModels": route.caller_models })
}

pub fn routes(snapshot: &Snapshot) -> Map<String, Value> {
    snapshot.routes.iter().map(|(key, it)| (key.to_string(), route(it))).collect()
}

pub fn defaults(snapshot: &Snapshot) -> Map<String, Value> {
    CLASSES.map(|class| (class.name().to_owned(), route(snapshot.defaults.route(class)))).into_iter().collect()
}

/// Targets are as written, so that sending one back changed in one field changes that field alone.
fn semantic_routing(snapshot: &Snapshot, written: &Value) -> Value {
    let section = &snapshot.semantic_routing;
    let targets = section.targets.iter().enumerate().map(|(index, target)| {
        let mut fields = camel_case(&written["targets"][index]);
        fields.insert("provider".to_owned(), json!(target.provider));
        fields.insert("requireNetwork".to_owned(), json!(target.require_network));
        fields.insert("enabled".to_owned(), json!(target.enabled));
        fields
    });
    json!({ "enabled": section.enabled, "offloadBands": section.bands, "targets": targets.collect::<Vec<_>>() })
}

fn fallback(snapshot: &Snapshot) -> Value {
    let fallback = &snapshot.fallback;
    let chains = fallback.chains.iter().map(|(head, hops)| {
        let hops = hops.iter().map(|hop| match &hop.when {
            Some(networks) => json!({ "provider": hop.provider, "when": { "network": networks } }),
            None => json!({ "provider": hop.provider }),
        });
        (head.to_string(), hops.collect())
    });
    json!({
        "chains": chains.collect::<Map<_, _>>(),
        "retryOn": fallback.retry_on,
        "sameProviderRetries": fallback.same_provider_retries,
        "enforceCapabilities": fallback.enforce_capabilities,
    })
}

fn resolves(snapshot: &Snapshot, live: &Live, detail: Detail) -> Map<String, Value> {
    // No route can be written for a job with brackets in it.
    let defaults = CLASSES.map(|class| (format!("defaults.{}", class.name()), format!("{class}-(other)")));
    let routes = snapshot.routes.keys().map(|key| (key.to_string(), key.to_string()));
    let reachable = snapshot.providers.keys().map(|id| (id.clone(), true)).collect();
    let healthy = Live { network: live.network, reachable, ..Live::default() };
    let resolve = |(name, key): (String, String)| {
        let (job, agent) = key.split_once('/').map_or((&*key, None), |(job, agent)| (job, Some(agent.to_owned())));
        let question = Question { job: Some(job.to_owned()), agent, ..Question::default() };
        let answer = if detail.brief {
            outcome(snapshot, [&healthy, live], &question)
        } else {
            explain(snapshot, live, &question)
        };
        Some((name, answer.ok()?))
    };
    routes.chain(defaults).filter_map(resolve).collect()
}

/// The chain while every account works, and apart from it where a call would go now.
fn outcome(snapshot: &Snapshot, [healthy, live]: [&Live; 2], question: &Question) -> Result<Value, String> {
    let facts = question.facts(snapshot)?;
    let (decision, now) = (decide(snapshot, healthy, &facts), decide(snapshot, live, &facts));
    Ok(json!({
        "chain": decision.chain.iter().map(ToString::to_string).collect::<Value>(),
        "offloadedFrom": decision.offloaded_from,
        "refusal": decision.refusal.as_ref().map(ToString::to_string),
        "now": now.chain.first().filter(|_| now.refusal.is_none()).map(ToString::to_string),
    }))
}

/// Of its own keys alone.
fn camel_case(section: &Value) -> Map<String, Value> {
    let camel = |key: &str| {
        let mut words = key.split('_');
        let first = words.next().unwrap_or_default().to_owned();
        words.fold(first, |name, word| {
            let (initial, rest) = word.split_at_checked(1).unwrap_or((word, ""));
            name + &initial.to_uppercase() + rest
        })
    };
    section.as_object().into_iter().flatten().map(|(key, value)| (camel(key), value.clone())).collect()
}
