//! The control plane's HTTP API. Envoy forwards these paths from the main port.

mod auth;
mod candidates;
mod config;
mod dispatch;
mod keys;
mod offload;
mod reply;
mod series;
mod smart;
mod usage;
mod vendor_cli;
mod window;

use std::sync::Arc;

use axum::Router;
use axum::routing::{any, get, post};
use turnout_proto::names::CLI_PATH;

pub use auth::{Visitor, bearer};
pub use candidates::Selection;
pub use config::MAX_BODY_BYTES as MAX_CONFIG_BYTES;
pub use dispatch::Spent;
pub use offload::Switch;
pub use reply::{Body, Query, Refusal};
pub use vendor_cli::Queues;

use crate::control::Control;

pub fn router(control: Arc<Control>) -> Router {
    Router::new()
        .merge(config::routes())
        .merge(smart::routes())
        .route("/api/llm/routing/behaviour", get(usage::behaviour))
        .route("/api/llm/usage", get(usage::usage))
        .route("/api/llm/usage/series", get(series::show))
        .route("/api/llm/calls", get(usage::calls))
        .route("/api/llm/calls/{id}", get(usage::call))
        .route("/api/llm/keys", get(keys::list))
        .route("/api/llm/keys/revoke", post(keys::revoke))
        .route("/api/llm/tokens", get(keys::list_tokens).post(keys::create_token))
        .route("/api/llm/tokens/revoke", post(keys::revoke_token))
        .route("/api/llm/{*unknown}", any(async || Refusal::not_found("turnout does not serve this path")))
        .route("/candidates", get(candidates::list))
        .route("/offload", get(offload::show).post(offload::switch))
        .route("/dispatch", get(dispatch::ladder).post(dispatch::change))
        .route(&format!("{CLI_PATH}{{provider}}/messages"), post(vendor_cli::messages))
        .route("/metrics", get(usage::metrics))
        .with_state(control)
}
