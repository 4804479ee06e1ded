//! Explanations for the pages. On the main port the filter gives them, and the pages cannot reach that port.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::{Value, json};
use turnout_ledger::Role;
use turnout_routing::{Question, explain_facts};
use turnout_wire::{Operation, Request};

use crate::api::{Body, Query, Refusal, Visitor};
use crate::control::Control;
use crate::watched::Watched;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ask {
    /// What the user says, which a virtual model reads. It is in the body so that no log of addresses holds it.
    prompt: String,
}

pub async fn answer(
    State(control): State<Arc<Control>>,
    visitor: Visitor,
    Query(question): Query<Question>,
    Body(Ask { prompt }): Body<Ask>,
) -> Result<Json<Value>, Refusal> {
    visitor.operator(Role::Read)?;
    let config = control.plans.current().config.clone();
    let (snapshot, live) = (&config.snapshot, control.live_for(&config));
    let mut facts = question.facts(snapshot).map_err(Refusal::invalid)?;
    if snapshot.smart_routing.mode(&facts).is_some() && !prompt.is_empty() {
        let body = json!({ "messages": [{ "role": "user", "content": prompt }] }).to_string();
        let request = Request::scan(Operation::Chat, body.into()).map_err(|error| Refusal::invalid(error.message))?;
        facts.input_tokens = facts.input_tokens.max(request.summary().input_tokens);
        facts.smart = Some(Box::new(snapshot.smart_routing.read(&facts, &request, None, &live.experience)));
    }
    Ok(Json(explain_facts(snapshot, &live, &facts, question.network)))
}
