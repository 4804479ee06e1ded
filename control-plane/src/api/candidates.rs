//! `GET /candidates`: one row for each deployment and credential, with every figure that ranks or gates it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use turnout_catalog::{Deployment, Fit, Observations, Probes};
use turnout_routing::{Breaker, Circuit, Name, Provider, Slot, Snapshot, Spec};
use turnout_wire::FailureClass;

use super::{Query, Refusal, Visitor};
use crate::control::Control;
use crate::plan::Plan;
use crate::watched::Watched;

const NOTE: &str = "A figure with reference: true (~ in a table) is another host's, for the same model.";

#[derive(clap::Args, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Selection {
    /// Only this provider's models
    #[arg(long)]
    provider: Option<String>,
    /// Only this pool's members, in its order
    #[arg(long)]
    pool: Option<String>,
    /// Also the models that no pool, subagent tier or band uses
    #[arg(long)]
    #[serde(default)]
    all: bool,
}

pub async fn list(
    State(control): State<Arc<Control>>,
    visitor: Visitor,
    Query(selection): Query<Selection>,
) -> Result<Json<Value>, Refusal> {
    visitor.operator_or_local()?;
    let (plan, written) = (control.plans.current(), control.loaded.current().config.clone());
    let snapshot = &plan.config.snapshot;
    if let Some(id) = selection.provider.as_deref().filter(|id| !snapshot.providers.contains_key(*id)) {
        return Err(Refusal::invalid(format!("there is no provider \"{id}\"")));
    }
    let in_use: Vec<Spec> = match selection.pool.as_deref() {
        Some(name) => {
            let unknown = || Refusal::invalid(format!("there is no pool \"{name}\""));
            snapshot.pools.get(name).ok_or_else(unknown)?.members.clone()
        }
        None => in_use(snapshot).collect(),
    };
    let (breakers, quotas) = (control.knowledge.breakers.current(), control.knowledge.quotas());
    let pools = holders(snapshot.pools.iter().map(|(name, pool)| (name, &pool.members[..])));
    let tiers = holders(snapshot.subagents.tiers.iter().map(|(tier, to)| (tier, snapshot.members(to))));
    let rows = control.knowledge.inspect(&written, |ranker, seen| {
        let rest = ranker.deployments.keys().filter(|_| selection.all && selection.pool.is_none());
        let (mut shown, mut rows) = (BTreeSet::new(), Vec::new());
        for spec in in_use.iter().chain(rest).filter(|spec| shown.insert(*spec)) {
            let provider = snapshot.providers.get(&spec.provider);
            let provider = provider.filter(|it| selection.provider.as_deref().is_none_or(|id| *it.id == *id));
            let Some((provider, (deployment, fit))) = provider.zip(ranker.deployments.get(spec)) else { continue };
            let mut shared = describe(deployment, fit, seen);
            for (field, holders) in [("pools", &pools), ("subagentTiers", &tiers)] {
                shared[field] = json!(holders.get(spec).map_or(&[][..], Vec::as_slice));
            }
            for slot in provider.slots.iter().map(Some).chain(provider.slots.is_empty().then_some(None)) {
                let credential = slot.map(|slot| slot.label.clone()).unwrap_or_default();
                let circuit = Circuit { provider: spec.provider.clone(), model: spec.model.clone(), credential };
                let mut row = shared.clone();
                add_credential(&mut row, &plan, provider, slot, &spec.model);
                row["breaker"] = breaker(breakers.get(&circuit), seen.now_ms);
                row["quota"] = json!(quotas.get(&circuit).map_or(&[][..], Vec::as_slice));
                rows.push(row);
            }
        }
        rows
    });
    let catalog = &control.knowledge.index().catalog;
    let synced: BTreeMap<_, _> = catalog.sources.iter().map(|(source, it)| (source, &it.synced_at)).collect();
    Ok(Json(json!({
        "generated_at": jiff::Timestamp::now(),
        "offload_enabled": snapshot.subagents.offload.values().any(|rule| rule.enabled),
        "offload_clients": snapshot.subagents.offload,
        "note": NOTE,
        "catalog": { "synced": synced, "warnings": catalog.warnings },
        "candidates": rows,
    })))
}

fn in_use(snapshot: &Snapshot) -> impl Iterator<Item = Spec> {
    let pooled = snapshot.pools.values().flat_map(|pool| &pool.members);
    let mapped = snapshot.subagents.tiers.values().flat_map(|to| snapshot.members(to));
    let banded = snapshot.providers.values().flat_map(|provider| {
        provider.models.values().map(|model| Spec { provider: provider.id.clone(), model: model.clone() })
    });
    pooled.chain(mapped).chain(&snapshot.published).cloned().chain(banded)
}

/// The names of the groups that hold each model.
fn holders<'a>(groups: impl Iterator<Item = (&'a Name, &'a [Spec])>) -> BTreeMap<&'a Spec, Vec<&'a Name>> {
    let mut holders = BTreeMap::<_, Vec<_>>::new();
    for (name, members) in groups {
        members.iter().for_each(|spec| holders.entry(spec).or_default().push(name));
    }
    holders
}

fn describe(deployment: &Deployment<'_>, fit: &Fit, seen: &Observations) -> Value {
    let Deployment { spec, rating, .. } = deployment;
    let (unprobed, traffic) = (Probes::default(), seen.traffic.get(spec));
    let probes = seen.probes.get(&spec.provider).unwrap_or(&unprobed);
    let percent = |share: Option<f64>| share.map(|share| (100.0 * share).round());
    let ceiling =
        seen.ceilings.get(spec).map(|it| json!({ "kind": "context-limit", "scope": "deployment", "value": it }));
    json!({
        "spec": spec.to_string(),
        "provider": spec.provider,
        "model": spec.model,
        "listed": seen.listed.get(&spec.provider).map(|listed| listed.contains_key(&spec.model)),
        "capabilityMatch": rating.map(|(rating, matched)| json!({ "name": rating.name, "match": matched })),
        "capability": rating.map(|(rating, _)| rating),
        "scores": { "raw": rating.and_then(|(it, _)| it.raw), "cap": fit.cap, "ops": fit.ops, "meta": fit.meta, "fit": fit.fit },
        "effort": deployment.effort,
        "free": deployment.is_free(),
        "price": deployment.price,
        "context": deployment.context,
        "maxOutput": deployment.max_output,
        "tools": deployment.tools,
        "images": deployment.images,
        "health": {
            "verdict": probes.verdict(),
            "avgMs": probes.mean_ms().map(f64::round),
            "p95Ms": probes.p95_ms().map(f64::round),
            "jitterMs": probes.jitter_ms().map(f64::round),
            "uptimePct": percent(probes.uptime()),
            "lastPingCode": probes.last().map(|(status, _)| status),
            "lastPingMs": probes.last().map(|(_, ms)| ms.round()),
        },
        "observed": {
            "calls": traffic.map_or(0, |it| it.calls),
            "successPct": percent(traffic.and_then(|it| it.success_share())),
            "avgMs": traffic.and_then(|it| it.mean_ms()).map(f64::round),
            "lastAt": traffic.map(|it| it.last_ms),
        },
        "facts": Vec::from_iter(ceiling),
    })
}

fn add_credential(row: &mut Value, plan: &Plan, provider: &Provider, slot: Option<&Slot>, model: &Name) {
    let present = slot.map(|slot| plan.secrets.credential(&provider.id, &slot.label).is_some());
    let models = slot.and_then(|slot| slot.models.as_ref());
    row["credentialId"] =
        json!(slot.map_or_else(|| provider.id.to_string(), |it| format!("{}#{}", provider.id, it.label)));
    row["hasKey"] = json!(present == Some(true));
    row["credential"] = json!({
        "label": slot.map(|slot| &slot.label),
        "models": models,
        "modelAllowed": models.is_none_or(|models| models.contains(model)),
        "state": present.map_or("not-declared", |it| if it { "declared-present" } else { "declared-missing" }),
    });
}

fn breaker(breaker: Option<&Breaker>, now_ms: u64) -> Value {
    let (failing, open) = (breaker.filter(|it| it.failures > 0), breaker.filter(|it| it.is_open(now_ms)));
    json!({
        "open": open.is_some(),
        "consecutiveFailures": failing.map_or(0, |it| it.failures),
        "lastStatus": failing.map(|it| it.status),
        "lastError": failing.map(|it| it.class),
        "cooldownRemainingMs": open.map_or(0, |it| it.until_ms - now_ms),
        "cooldownSource": open.map(|it| if it.stated { "provider" } else { "default" }),
        "credentialFault": open.is_some_and(|it| it.class == FailureClass::AuthFailed),
    })
}
