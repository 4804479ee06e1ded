//! Smart routing's endpoints: decisions, experience, feedback, the export, and the filter's questions to a judge.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use turnout_ledger::{LabelKind, Role, SmartCall};
use turnout_proto::names::CONSULT_PATH;
use turnout_routing::{Advisor, Consultation, Opinion, Rating, token_digest};
use turnout_signals::Tier;

use super::{Body, Query, Refusal, Visitor, bearer};
use crate::control::Control;
use crate::smart::{self, now_us};
use crate::watched::Watched;

const MOST_EXPORTED: u32 = 50_000;
const EXPORT_BATCH: u32 = 500;
/// A caller can rate a reply sooner than its report arrives. This is how often, and how patiently, it is looked for.
const LOOKS: u32 = 10;
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

pub fn routes() -> Router<Arc<Control>> {
    Router::new()
        .route("/api/llm/smart/calls/{id}", get(call))
        .route("/api/llm/smart/experience", get(experience))
        .route("/api/me/feedback", post(feedback))
        .route("/api/routing/export/dataset", get(export))
        .route(CONSULT_PATH, post(consult))
}

/// Another key's call is as absent as one that was never made.
async fn find(control: &Control, own: Option<&str>, id: &str) -> Result<Option<SmartCall>, Refusal> {
    Ok(control.smart.store.call(id).await?.filter(|call| own.is_none_or(|own| own == call.key)))
}

async fn call(
    State(control): State<Arc<Control>>,
    visitor: Visitor,
    Path(id): Path<String>,
) -> Result<Json<Value>, Refusal> {
    let call = find(&control, visitor.own_calls(Role::Read)?, &id).await?;
    let call =
        call.ok_or_else(|| Refusal::not_found("no such smart-routed call; one appears a moment after it has ended"))?;
    Ok(Json(smart::story(&call)))
}

async fn experience(State(control): State<Arc<Control>>, visitor: Visitor) -> Result<Json<Value>, Refusal> {
    visitor.operator(Role::Read)?;
    let learned = control.smart.learned();
    let models = learned.models.iter().flat_map(|(provider, models)| {
        models.iter().map(move |(model, experience)| {
            let mut row = json!(experience);
            (row["model"], row["reliability"]) =
                (format!("{provider}/{model}").into(), experience.reliability().into());
            row
        })
    });
    Ok(Json(json!({ "version": control.smart.pushed.current().version, "models": models.collect::<Value>() })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Feedback {
    request_id: String,
    signal: Rating,
}

async fn feedback(
    State(control): State<Arc<Control>>,
    visitor: Visitor,
    Body(Feedback { request_id, signal }): Body<Feedback>,
) -> Result<Json<Value>, Refusal> {
    let call = rateable(&control, visitor.own_calls(Role::Write)?, &request_id).await?;
    let tier: Tier = serde_json::from_value(smart::story(&call)["routing_tier"].take()).unwrap_or(Tier::Medium);
    if !control.smart.store.label(&call.id, LabelKind::Feedback, signal.name(), now_us()).await? {
        return Err(Refusal::new(
            StatusCode::CONFLICT,
            "ALREADY_RATED",
            "this call has been rated; each is rated once",
        ));
    }
    let model = format!("{}/{}", call.provider, call.model);
    control.smart.learn(move |learned| learned.of(&call.provider, &call.model).rate(tier, signal));
    Ok(Json(json!({ "request_id": call.id, "signal": signal, "model": model, "tier": tier })))
}

async fn rateable(control: &Control, own: Option<&str>, id: &str) -> Result<SmartCall, Refusal> {
    for _ in 0..LOOKS {
        // A decision is kept before its ledger row, so a row with no decision is a call that had none.
        let row = control.accounts.ledger.call(id).await?.filter(|call| own.is_none_or(|own| own == call.key));
        match (find(control, own, id).await?.filter(|call| !call.provider.is_empty()), row) {
            (Some(call), _) => return Ok(call),
            (None, None) => tokio::time::sleep(BETWEEN_LOOKS).await,
            (None, Some(_)) => {
                let message = "only a call that was served through auto, fast or best can be rated";
                return Err(Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, "NOT_SMART_ROUTED", message));
            }
        }
    }
    Err(Refusal::not_found("no such call"))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Export {
    #[serde(default)]
    format: Format,
    since: Option<Timestamp>,
    limit: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Format {
    Feedback,
    JudgeShadow,
    #[default]
    All,
}

async fn export(
    State(control): State<Arc<Control>>,
    visitor: Visitor,
    Query(Export { format, since, limit }): Query<Export>,
) -> Result<impl IntoResponse, Refusal> {
    visitor.operator(Role::Admin)?;
    // The row at `since` comes again, so a page of one would never advance.
    let (limit, least) = (limit.unwrap_or(MOST_EXPORTED), 1 + u32::from(since.is_some()));
    if !(least..=MOST_EXPORTED).contains(&limit) {
        return Err(Refusal::invalid(format!("limit must be from {least} to {MOST_EXPORTED}")));
    }
    let kind = match format {
        Format::Feedback => Some(LabelKind::Feedback),
        Format::JudgeShadow => Some(LabelKind::Hearing),
        Format::All => None,
    };
    let start = (since.map_or(0, Timestamp::as_microsecond), limit);
    let batches = futures::stream::try_unfold(start, move |(since_us, left)| {
        let control = control.clone();
        async move {
            let rows = control.smart.store.labelled(kind, since_us, left.min(EXPORT_BATCH)).await?;
            let lines: String =
                rows.iter().map(|(at, kind, call)| format!("{}\n", smart::export_row(*at, *kind, call))).collect();
            Ok::<_, turnout_ledger::Error>(
                rows.last().map(|(at_us, ..)| (lines, (at_us + 1, left - rows.len() as u32))),
            )
        }
    });
    Ok(([(header::CONTENT_TYPE, "application/x-ndjson")], axum::body::Body::from_stream(batches)))
}

/// Only the filter has this token, and Envoy forwards no caller's request to this path.
async fn consult(
    State(control): State<Arc<Control>>,
    headers: HeaderMap,
    Body(asked): Body<Consultation>,
) -> Result<Json<Opinion>, Refusal> {
    let expected = token_digest(&control.plans.current().secrets.cli_token());
    if headers
        .get(header::AUTHORIZATION)
        .and_then(|value| bearer(value.to_str().ok()?))
        .is_none_or(|given| token_digest(given) != expected)
    {
        return Err(Refusal::new(StatusCode::UNAUTHORIZED, "UNAUTHORIZED", "this path is for the filter"));
    }
    let (awaited, (reply, opinion)) = (asked.advisor != Advisor::Shadow, oneshot::channel());
    tokio::spawn(smart::consult(control, asked, reply));
    let opinion = if awaited { opinion.await.ok() } else { None };
    Ok(Json(opinion.unwrap_or_else(|| Err("not_asked".to_owned()))))
}
