//! Questions for the ledger, and the metrics.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use turnout_ledger::{CallFilter, Role, Usage, UsageQuery, Window, usd};

use super::{Query, Refusal, Visitor, window};
use crate::control::Control;
use crate::watched::Watched;

const LONGEST_PAGE: u32 = 1000;
const FILTERS: [&str; 3] = ["key", "account", "route"];

/// The parameters that have not been taken yet.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Question(Vec<(String, String)>);

impl Question {
    fn take(&mut self, name: &str) -> Option<String> {
        let position = self.0.iter().position(|(given, _)| given == name)?;
        Some(self.0.remove(position).1)
    }

    fn parsed<T: FromStr<Err: Display>>(&mut self, name: &str) -> Result<Option<T>, Refusal> {
        self.take(name).map(|text| parse(name, &text)).transpose()
    }

    /// Comes last, and refuses whatever is left: a misspelt filter would quietly select everything.
    fn into_window(mut self, default_hours: &str) -> Result<(Window, Option<f64>), Refusal> {
        let edges = ["hours", "since", "until"].map(|name| self.take(name));
        if let Some((name, _)) = self.0.first() {
            return Err(Refusal::invalid(format!("the parameter {name:?} is unknown here, or given twice")));
        }
        window::parse(edges.each_ref().map(Option::as_deref), default_hours, Timestamp::now())
    }
}

fn parse<T: FromStr<Err: Display>>(name: &str, text: &str) -> Result<T, Refusal> {
    text.trim().parse().map_err(|error| Refusal::invalid(format!("{name}: {error}")))
}

pub async fn behaviour(
    State(control): State<Arc<Control>>,
    visitor: Visitor,
    Query(asked): Query<Question>,
) -> Result<Json<Value>, Refusal> {
    visitor.operator_or_local()?;
    let (window, hours) = asked.into_window("24")?;
    let mut behaviour = json!(control.accounts.ledger.behaviour(window).await?);
    behaviour["window"]["hours"] = match hours {
        Some(hours) if hours.fract() == 0.0 => json!(hours as u64),
        Some(hours) => json!(hours),
        None => json!((window.since_ms == Window::ALL.since_ms).then_some("all")),
    };
    Ok(Json(behaviour))
}

pub async fn usage(
    State(control): State<Arc<Control>>,
    visitor: Visitor,
    Query(mut asked): Query<Question>,
) -> Result<Json<Usage>, Refusal> {
    visitor.operator(Role::Read)?;
    let by = asked.take("by");
    let by = by.as_deref().unwrap_or("model").split(',').map(|group| parse("by", group)).collect::<Result<_, _>>()?;
    let [key, account, route] = FILTERS.map(|name| asked.take(name));
    let query = UsageQuery { window: asked.into_window("720")?.0, by, key, account, route };
    Ok(Json(control.accounts.ledger.usage(&query).await?))
}

pub async fn calls(
    State(control): State<Arc<Control>>,
    visitor: Visitor,
    Query(mut asked): Query<Question>,
) -> Result<Json<Value>, Refusal> {
    let own = visitor.own_calls(Role::Read)?;
    let [key, account, route] = FILTERS.map(|name| asked.take(name));
    if own.zip(key.as_deref()).is_some_and(|(own, wanted)| own != wanted) {
        return Err(Refusal::new(StatusCode::FORBIDDEN, "FORBIDDEN", "a key may read only its own calls"));
    }
    let limit = Some(asked.parsed("limit")?.unwrap_or(50)).filter(|limit| (1..=LONGEST_PAGE).contains(limit));
    let limit = limit.ok_or_else(|| Refusal::invalid(format!("limit: a page has 1 to {LONGEST_PAGE} calls")))?;
    let (after, outcome, judge) = (asked.parsed("after")?, asked.parsed("outcome")?, asked.parsed("judge")?);
    let key = own.map(str::to_owned).or(key);
    let filter = CallFilter { window: asked.into_window("all")?.0, key, account, route, outcome, judge };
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
    let plan = control.plans.current();
    let standings = control.accounts.standings(&plan.config.snapshot).await;
    let budgets = standings.iter().map(|it| (&*it.key, it.budget.usd, usd(it.nano_usd)));
    let page = control.accounts.telemetry.metrics.encode(budgets);
    let page = page.map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "INTERNAL", error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], page))
}
