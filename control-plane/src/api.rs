//! The control plane's HTTP API. Envoy forwards these paths from the main port.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};
use turnout_routing::{Network, token_digest};

use crate::control::Control;

pub fn router(control: Arc<Control>) -> Router {
    Router::new().route("/api/llm/routing", get(routing)).with_state(control)
}

async fn routing(State(control): State<Arc<Control>>, headers: HeaderMap) -> Result<Json<Value>, StatusCode> {
    let token = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    if !token.is_some_and(|token| control.accounts.access().borrow().operators.contains(&token_digest(token))) {
        return Err(StatusCode::UNAUTHORIZED);
    }
    let (loaded, readings) = (control.loaded.borrow(), control.readings.borrow());
    let fleet = control.fleet.borrow();
    let envoys =
        fleet.iter().map(|(node, it)| json!({ "node": node, "configVersion": it.serving, "error": it.refusal }));
    Ok(Json(json!({
        "configVersion": loaded.config.snapshot.version,
        "error": loaded.error,
        "warnings": loaded.config.warnings,
        "runtime": {
            "network": Network::name_or_unknown(loaded.config.snapshot.network.or(readings.network)),
            "reachable": readings.reachable,
            "envoys": envoys.collect::<Value>(),
        },
    })))
}
