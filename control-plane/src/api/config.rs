//! `/api/llm/routing`: reading the configuration, changing it, and trying a change first.

mod request;
mod view;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, FromRequest, Path, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use turnout_editor::{Draft, Edit, Error, Shown};
use turnout_ledger::Role;

use self::request::{DraftBody, PatchBody, PushBody, RollbackBody, Save};
use self::view::Detail;
use super::{Body, Query, Refusal, Visitor, window};
use crate::accounts::Operator;
use crate::control::Control;
use crate::editing::blocking;
use crate::watch::Loaded;
use crate::watched::Watched;

/// Room for two files at their limit, written as JSON.
pub const MAX_BODY_BYTES: usize = 3 * turnout_config::MAX_BYTES;

type Answer = Result<Json<Value>, Failure>;

pub fn routes() -> Router<Arc<Control>> {
    Router::new()
        .route("/api/llm/routing", get(show).put(save::<PushBody>).patch(save::<PatchBody>))
        .route("/api/llm/routing/files", get(files))
        .route("/api/llm/routing/status", get(status))
        .route("/api/llm/routing/rollback", post(save::<RollbackBody>))
        .route("/api/llm/routing/preview", post(preview))
        .route("/api/llm/routing/replay", post(replay))
        .route("/api/llm/routing/history", get(history))
        .route("/api/llm/routing/history/{version}", get(version))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
}

async fn show(State(control): State<Arc<Control>>, visitor: Visitor, Query(detail): Query<Detail>) -> Answer {
    let operator = visitor.operator(Role::Read)?.clone();
    let loaded = control.loaded.current();
    let shown = blocking(move || Shown::of(&loaded.files)).await;
    Ok(Json(view::whole(&control, operator, shown, loaded.config, detail).await))
}

async fn files(State(control): State<Arc<Control>>, visitor: Visitor) -> Answer {
    visitor.operator(Role::Read)?;
    let Loaded { config, files, .. } = control.loaded.current();
    let files = blocking(move || Shown::of(&files).files).await;
    Ok(Json(json!({ "configVersion": config.snapshot.version, "files": files })))
}

async fn status(State(control): State<Arc<Control>>, visitor: Visitor) -> Answer {
    visitor.operator(Role::Read)?;
    let read_only = control.editing.with(|editor| editor.read_only().map(|error| error.to_string())).await;
    let rollout = control.rollout();
    Ok(Json(json!({
        "configVersion": rollout.version,
        "error": rollout.error,
        "readOnly": read_only,
        "served": rollout.is_served(),
        "envoys": rollout.envoys,
    })))
}

/// The body is read only once the token has been checked.
async fn read<T: DeserializeOwned>(request: Request) -> Result<T, Refusal> {
    Body::from_request(request, &()).await.map(|body| body.0)
}

async fn save<B: Into<Save> + DeserializeOwned>(
    State(control): State<Arc<Control>>,
    visitor: Visitor,
    request: Request,
) -> Answer {
    let operator = visitor.operator(Role::Write)?;
    let Save { edit, wait } = read::<B>(request).await?.into();
    let saved = control.editing.save(operator, edit).await?;
    let rollout = control.rollout_after(wait).await;
    let snapshot = &saved.after.config.snapshot;
    Ok(Json(json!({
        "ok": true,
        "configVersion": saved.after.id(),
        "previousVersion": saved.before.id(),
        "changes": saved.changes,
        "warnings": saved.after.config.warnings,
        "routes": view::routes(snapshot),
        "defaults": view::defaults(snapshot),
        "served": rollout.is_served(),
        "envoys": rollout.envoys,
    })))
}

async fn draft(control: &Control, operator: &Operator, request: Request) -> Result<Draft, Failure> {
    let edit: Edit = read::<DraftBody>(request).await?.into();
    Ok(control.editing.draft(operator, edit).await?)
}

async fn preview(
    State(control): State<Arc<Control>>,
    visitor: Visitor,
    Query(detail): Query<Detail>,
    request: Request,
) -> Answer {
    let operator = visitor.operator(Role::Read)?;
    let draft = draft(&control, operator, request).await?;
    let show = blocking(move || {
        let [before, after] = draft.shown();
        (before.diff(&after), after, draft)
    });
    let (diff, after, draft) = show.await;
    let mut answer = json!({
        "ok": true,
        "baseVersion": draft.before.id(),
        "changes": draft.changes,
        "adminOnly": draft.admin_only,
        "diff": diff,
    });
    answer["config"] = view::whole(&control, operator.clone(), after, draft.after.config.clone().into(), detail).await;
    Ok(Json(answer))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Period {
    hours: Option<String>,
    since: Option<String>,
    until: Option<String>,
}

async fn replay(
    State(control): State<Arc<Control>>,
    visitor: Visitor,
    period: Result<Query<Period>, Refusal>,
    request: Request,
) -> Answer {
    let operator = visitor.operator(Role::Read)?;
    let Query(Period { hours, since, until }) = period?;
    let (window, _) = window::parse([&hours, &since, &until].map(Option::as_deref), "24", jiff::Timestamp::now())?;
    let draft = draft(&control, operator, request).await?;
    let knowledge = control.knowledge.clone();
    let [live, draft] =
        blocking(move || [draft.before, draft.after].map(|it| knowledge.enrich(&it.config).snapshot)).await;
    let trial = turnout_replay::Trial::new(live, draft);
    Ok(Json(json!(trial.run(&control.accounts.ledger, &control.smart.store, window).await.map_err(Refusal::from)?)))
}

async fn history(State(control): State<Arc<Control>>, visitor: Visitor) -> Answer {
    visitor.operator(Role::Read)?;
    Ok(Json(json!({ "history": control.editing.with(|editor| editor.history()).await? })))
}

async fn version(State(control): State<Arc<Control>>, visitor: Visitor, Path(version): Path<String>) -> Answer {
    visitor.operator(Role::Read)?;
    let recall = control.editing.with(move |editor| {
        let (entry, files) = editor.recall(&version)?;
        let (shown, mut answer) = (Shown::of(&files), json!(entry));
        let before = entry.previous_version.and_then(|previous| editor.recall(&previous).ok());
        answer["diff"] = json!(before.map(|(_, files)| Shown::of(&files).diff(&shown)));
        answer["files"] = json!(shown.files);
        Ok(Json(answer))
    });
    recall.await
}

#[derive(Debug)]
pub enum Failure {
    Request(Refusal),
    Edit(Error),
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Request(refusal)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Edit(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let error = match self {
            Self::Request(refusal) => return refusal.into_response(),
            Self::Edit(error) => error,
        };
        let (status, kind, mut body) = match &error {
            Error::Invalid(problems) => {
                (StatusCode::BAD_REQUEST, "ROUTING_CONFIG_INVALID", json!({ "problems": problems }))
            }
            Error::AdminOnly(keys) => (StatusCode::FORBIDDEN, "ADMIN_REQUIRED", json!({ "keys": keys })),
            Error::Stale { current, .. } => {
                (StatusCode::CONFLICT, "STALE_VERSION", json!({ "configVersion": current }))
            }
            Error::ReadOnly(_) => (StatusCode::CONFLICT, "CONFIG_READ_ONLY", json!({})),
            Error::BrokenOnDisk(problems) => {
                (StatusCode::CONFLICT, "CONFIG_BROKEN_ON_DISK", json!({ "problems": problems }))
            }
            Error::UnknownVersion(_) => (StatusCode::NOT_FOUND, "UNKNOWN_VERSION", json!({})),
            Error::Archive(_) => (StatusCode::SERVICE_UNAVAILABLE, "STORE_UNAVAILABLE", json!({})),
            Error::Io { .. } => (StatusCode::INTERNAL_SERVER_ERROR, "SAVE_FAILED", json!({})),
        };
        (body["ok"], body["type"], body["error"]) = (false.into(), kind.into(), error.to_string().into());
        (status, Json(body)).into_response()
    }
}
