//! `/offload`: whose calls go where `subagents` maps them. A change is an edit of the configuration.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use turnout_editor::Edit;
use turnout_ledger::Role;
use turnout_routing::{Scope, Subagents};

use super::config::Failure;
use super::{Body, Refusal, Visitor};
use crate::control::Control;
use crate::watched::Watched;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Switch {
    pub enabled: bool,
    /// `None` is every client.
    pub client: Option<String>,
    pub scope: Option<Scope>,
}

fn describe(subagents: &Subagents) -> Value {
    let tiers: BTreeMap<_, _> = subagents.tiers.iter().map(|(tier, to)| (tier, to.to_string())).collect();
    json!({ "enabled": subagents.offload.values().any(|rule| rule.enabled), "clients": subagents.offload, "subagents": tiers })
}

pub async fn show(State(control): State<Arc<Control>>, visitor: Visitor) -> Result<Json<Value>, Refusal> {
    visitor.caller_or_operator()?;
    Ok(Json(describe(&control.plans.current().config.snapshot.subagents)))
}

pub async fn switch(
    State(control): State<Arc<Control>>,
    visitor: Visitor,
    body: Result<Body<Switch>, Refusal>,
) -> Result<Json<Value>, Failure> {
    let (operator, Body(Switch { enabled, client, scope })) = (visitor.operator(Role::Write)?, body?);
    let before = control.loaded.current().config.snapshot.subagents.clone();
    let everyone = before.offload.keys().map(AsRef::as_ref).chain([Subagents::DEFAULT]);
    let clients: Vec<&str> = client.as_deref().map_or_else(|| everyone.collect(), |client| vec![client]);
    // The default rule may be written as a bare `offload: true`, which a map would replace.
    let mut rules = json!(before.offload.get_key_value(Subagents::DEFAULT).into_iter().collect::<BTreeMap<_, _>>());
    for client in clients {
        rules[client] = json!({ "enabled": enabled, "scope": scope.unwrap_or(before.rule(client).scope) });
    }
    let saved = control.editing.save(operator, Edit::patch(json!({ "offload": rules }))).await?;
    let mut answer = describe(&saved.after.config.snapshot.subagents);
    answer["served"] = control.rollout_after(true).await.is_served().into();
    Ok(Json(answer))
}
