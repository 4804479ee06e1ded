//! Questions for the ledger, and the metrics.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use turnout_ledger::{CallFilter, Cursor, Group, Outcome, Role, Usage, UsageQuery, usd};

use super::{Query, Refusal, Visitor, window};
use crate::control::Control;

const LONGEST_PAGE: u32 = 1000;

/// A misspelt filter would quietly select everything, so no query takes unknown fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BehaviourQuestion {
    hours: Option<String>,
    since: Option<String>,
    until: Option<String>,
}

pub async fn behaviour(
    State(control): State<Arc<Control>>,
    visitor: Visitor,
    Query(asked): Query<BehaviourQuestion>,
) -> Result<Json<Value>, Refusal> {
    visitor.operator_or_local()?;
    let edges = [&asked.hours, &asked.since, &asked.until].map(Option::as_deref);
    let (window, hours) = window::parse(edges, "24", Timestamp::now())?;
    let mut behaviour = json!(control.accounts.ledger.behaviour(window).await?);
    behaviour["window"]["hours"] = match hours {
        Some(hours) if hours.fract() == 0.0 => json!(hours as u64),
        Some(hours) => json!(hours),
        None => json!(asked.hours),
    };
    Ok(Json(behaviour))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UsageQuestion {
    by: Option<String>,
    hours: Option<String>,
    since: Option<String>,
    until: Option<String>,
    key: Option<String>,
    account: Option<String>,
    route: Option<String>,
}

pub async fn usage(
    State(control): State<Arc<Control>>,
    visitor: Visitor,
    Query(asked): Query<UsageQuestion>,
) -> Result<Json<Usage>, Refusal> {
    visitor.operator(Role::Read)?;
    let edges = [&asked.hours, &asked.since, &asked.until].map(Option::as_deref);
    let (window, _) = window::parse(edges, "720", Timestamp::now())?;
    let by = asked.by.as_deref().unwrap_or("model").split(',').map(|word| word.trim().parse::<Group>());
    let by = by.collect::<Result<_, _>>().map_err(|error| Refusal::invalid(format!("by: {error}")))?;
    let query = UsageQuery { window, by, key: asked.key, account: asked.account, route: asked.route };
    Ok(Json(control.accounts.ledger.usage(&query).await?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CallsQuestion {
    hours: Option<String>,
    since: Option<String>,
    until: Option<String>,
    key: Option<String>,
    account: Option<String>,
    route: Option<String>,
    outcome: Option<Outcome>,
    limit: Option<u32>,
    after: Option<String>,
}

pub async fn calls(
    State(control): State<Arc<Control>>,
    visitor: Visitor,
    Query(asked): Query<CallsQuestion>,
) -> Result<Json<Value>, Refusal> {
    let own = visitor.own_calls(Role::Read)?;
    if own.zip(asked.key.as_deref()).is_some_and(|(own, wanted)| own != wanted) {
        return Err(Refusal::new(StatusCode::FORBIDDEN, "FORBIDDEN", "a key may read only its own calls"));
    }
    let edges = [&asked.hours, &asked.since, &asked.until].map(Option::as_deref);
    let (window, _) = window::parse(edges, "all", Timestamp::now())?;
    let limit = Some(asked.limit.unwrap_or(50)).filter(|limit| (1..=LONGEST_PAGE).contains(limit));
    let limit = limit.ok_or_else(|| Refusal::invalid(format!("limit: a page has 1 to {LONGEST_PAGE} calls")))?;
    let after = asked.after.as_deref().map(str::parse::<Cursor>).transpose();
    let after = after.map_err(|error| Refusal::invalid(format!("after: {error}")))?;
    let key = own.map(str::to_owned).or(asked.key);
    let filter = CallFilter { window, key, account: asked.account, route: asked.route, outcome: asked.outcome };
    let page = control.accounts.ledger.calls(&filter, after.as_ref(), limit).await?;
    let calls: Vec<_> = page.calls.iter().map(|call| call.story()).collect();
    Ok(Json(json!({ "calls": calls, "next": page.next.map(|cursor| cursor.to_string()) })))
}

pub async fn call(
    State(control): State<Arc<Control>>,
    visitor: Visitor,
    Path(id): Path<String>,
) -> Result<Json<Value>, Refusal> {
    let own = visitor.own_calls(Role::Read)?;
    let call = control.accounts.ledger.call(&id).await?.filter(|call| own.is_none_or(|own| own == call.key));
    let call = call.ok_or_else(|| Refusal::not_found("no such call; one appears a moment after it has ended"))?;
    Ok(Json(json!(call.story())))
}

pub async fn metrics(State(control): State<Arc<Control>>, visitor: Visitor) -> Result<impl IntoResponse, Refusal> {
    visitor.operator(Role::Read)?;
    let plan = control.plans.borrow().clone();
    let standings = control.accounts.standings(&plan.config.snapshot).await;
    let budgets = standings.iter().map(|it| (&*it.key, it.budget.usd, usd(it.nano_usd)));
    let page = control.accounts.telemetry.metrics.encode(budgets);
    let page = page.map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "INTERNAL", error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], page))
}
