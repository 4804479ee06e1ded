//! Listing and revoking turnout keys, and managing operator tokens.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use turnout_config::TokenSource;
use turnout_ledger::{Revocation, Role, usd};

use super::{Body, Refusal, Visitor};
use crate::accounts::{Operator, now_ms};
use crate::control::Control;
use crate::watched::Watched;

const LONGEST_NAME: usize = 64;

pub async fn list(State(control): State<Arc<Control>>, visitor: Visitor) -> Result<Json<Value>, Refusal> {
    visitor.operator(Role::Read)?;
    let (plan, access) = (control.plans.current(), control.accounts.tokens.access());
    let standings = control.accounts.standings(&plan.config.snapshot).await;
    let standings: HashMap<_, _> = standings.iter().map(|standing| (&standing.key, standing)).collect();
    let digests: HashMap<_, _> = plan.secrets.tokens.iter().map(|(digest, name)| (name, digest)).collect();
    let keys = plan.config.snapshot.keys.values().map(|key| {
        let (digest, standing) = (digests.get(&key.name), standings.get(&key.name));
        let revocation = digest.and_then(|digest| access.revoked.get(*digest));
        let mut entry = json!(key);
        entry["status"] = json!(match (digest, revocation) {
            (None, _) => "no_token",
            (_, Some(_)) => "revoked",
            (_, None) => "active",
        });
        entry["revoked_ms"] = json!(revocation.map(|it| it.revoked_ms));
        entry["revoked_by"] = json!(revocation.map(|it| &it.revoked_by));
        entry["spent_usd"] = json!(standing.map(|it| usd(it.nano_usd)));
        entry["resets"] = json!(standing.map(|it| it.resets));
        entry
    });
    Ok(Json(json!({ "keys": keys.collect::<Value>() })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Named {
    name: String,
}

pub async fn revoke(
    State(control): State<Arc<Control>>,
    visitor: Visitor,
    Body(Named { name }): Body<Named>,
) -> Result<Json<Value>, Refusal> {
    let operator = &visitor.operator(Role::Write)?.name;
    // The plan can be an edit behind the files, and both tokens are the key's.
    let (plan, loaded) = (control.plans.current(), control.loaded.current().config.clone());
    let served = plan.secrets.tokens.iter().filter(|(_, key)| ***key == *name).map(|(digest, _)| digest);
    let mut digests: BTreeSet<_> = served.collect();
    match loaded.tokens.get(&*name) {
        Some(TokenSource::Sha256(digest)) => drop(digests.insert(digest)),
        Some(TokenSource::Env(variable)) if digests.is_empty() => {
            let message = format!("the key {name:?} has no token to revoke, as {variable} is not set");
            return Err(Refusal::new(StatusCode::CONFLICT, "NO_TOKEN", message));
        }
        None if digests.is_empty() => return Err(Refusal::not_found(format!("there is no key named {name:?}"))),
        _ => {}
    }
    tracing::info!(key = name, operator, "a key was revoked");
    let mut saved = Ok(());
    for digest in digests.into_iter().cloned() {
        let revocation = Revocation { digest, key: name.clone(), revoked_ms: now_ms(), revoked_by: operator.clone() };
        saved = control.accounts.tokens.revoke_key(revocation).await;
    }
    saved.map_err(|error| unsaved("the key", &error))?;
    Ok(Json(json!({ "name": name, "status": "revoked" })))
}

fn unsaved(what: &str, error: &turnout_ledger::Error) -> Refusal {
    let message = format!("{what} is stopped, but a restart would undo that, as it could not be saved: {error}");
    Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "STORE_UNAVAILABLE", message)
}

pub async fn list_tokens(State(control): State<Arc<Control>>, visitor: Visitor) -> Result<Json<Value>, Refusal> {
    visitor.operator(Role::Admin)?;
    Ok(Json(json!({ "tokens": control.accounts.tokens.operators().await? })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    name: String,
    role: Role,
}

pub async fn create_token(
    State(control): State<Arc<Control>>,
    visitor: Visitor,
    Body(NewToken { name, role }): Body<NewToken>,
) -> Result<Json<Value>, Refusal> {
    let operator = &visitor.operator(Role::Admin)?.name;
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-@".contains(&byte));
    if !is_plain || name.len() > LONGEST_NAME || !name.starts_with(|first: char| first.is_ascii_alphanumeric()) {
        let rule = format!("starts with a letter or digit, and has up to {LONGEST_NAME} of those and . _ - @");
        return Err(Refusal::invalid(format!("a token's name {rule}")));
    }
    let token = crate::state::random_token().map(|random| format!("to-{random}"));
    let token =
        token.map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "INTERNAL", error.to_string()))?;
    control.accounts.tokens.add_operator(Operator { name: name.clone(), role }, &token).await?;
    tracing::info!(name, role = role.name(), operator, "an operator token was made");
    Ok(Json(json!({ "name": name, "role": role, "token": token })))
}

pub async fn revoke_token(
    State(control): State<Arc<Control>>,
    visitor: Visitor,
    Body(Named { name }): Body<Named>,
) -> Result<Json<Value>, Refusal> {
    let operator = &visitor.operator(Role::Admin)?.name;
    if !control.accounts.tokens.revoke_operator(&name).await.map_err(|error| unsaved("the token", &error))? {
        let first = "the first one is replaced through TURNOUT_ADMIN_TOKEN or the admin-token file";
        return Err(Refusal::not_found(format!("no live token named {name:?} was made with `tokens create`; {first}")));
    }
    tracing::info!(name, operator, "an operator token was revoked");
    Ok(Json(json!({ "name": name, "status": "revoked" })))
}
