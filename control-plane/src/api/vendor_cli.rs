//! Where an attempt on a `claude-code` provider lands. To the filter it is a Messages server like any other.
//!
//! The main port forwards nothing here, and only the filter holds the token, so no caller gets past its chain's gates.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use axum::Json;
use axum::body::to_bytes;
use axum::extract::{Path, Request, State};
use axum::http::{StatusCode, header};
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use serde_json::Value;
use tokio::sync::{Mutex, Semaphore};
use turnout_config::{Connection, Preset, VendorCli};
use turnout_dispatch::{EnvValue, Invoke};
use turnout_routing::{Limits, token_digest};
use turnout_runner::claude::{Failure, Prompt, Session};

use super::Refusal;
use crate::control::Control;
use crate::watched::Watched;

/// How many calls may wait for each one that runs. The rest go on down their chains at once.
const WAITING_PER_RUNNING: usize = 8;

/// By provider and limit, so that an edited limit starts afresh.
#[derive(Default)]
pub struct Queues(Mutex<HashMap<(String, usize), Queue>>);

#[derive(Clone)]
struct Queue {
    places: Arc<Semaphore>,
    turns: Arc<Semaphore>,
}

pub async fn messages(State(control): State<Arc<Control>>, Path(provider): Path<String>, request: Request) -> Response {
    let expected = format!("Bearer {}", control.plans.current().secrets.cli_token());
    let given = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    if given.map(token_digest) != Some(token_digest(&expected)) {
        return Refusal::new(StatusCode::UNAUTHORIZED, "UNAUTHORIZED", "this path is for the filter").into_response();
    }
    serve(&control, provider, request).await.unwrap_or_else(|failure| {
        (StatusCode::from_u16(failure.status).unwrap_or(StatusCode::BAD_GATEWAY), Json(failure.body())).into_response()
    })
}

/// When Envoy gives up on the attempt, this is dropped, and the CLI ends with it.
async fn serve(control: &Control, provider: String, request: Request) -> Result<Response, Failure> {
    let config = control.plans.current().config.clone();
    let found = config.connections.get(&*provider).and_then(|connection| Some((connection, connection.cli.as_ref()?)));
    let (connection, cli) = found.ok_or_else(|| Failure::unavailable("this provider is no longer served by a CLI"))?;
    let new = || Queue {
        places: Arc::new(Semaphore::new(cli.max_concurrent * (1 + WAITING_PER_RUNNING))),
        turns: Arc::new(Semaphore::new(cli.max_concurrent)),
    };
    let queue = control.cli_queues.0.lock().await.entry((provider, cli.max_concurrent)).or_insert_with(new).clone();
    let busy = || Failure::unavailable("too many calls are waiting for the claude CLI; see cli.max_concurrent");
    let place = queue.places.try_acquire_owned().map_err(|_| busy())?;
    // An unread body would hold the flow-control window that the calls ahead of it share.
    let body = to_bytes(request.into_body(), 2 * Limits::REQUEST_BYTES).await;
    let prompt = Prompt::read(&body.map_err(|error| Failure::unavailable(error.to_string()))?)?;
    let turn = queue.turns.acquire_owned().await.map_err(|_| busy())?;
    let streamed = prompt.streamed;
    let mut session = Session::start(&invoke(connection, cli), prompt, (place, turn))?;
    if !streamed {
        return Ok(Json(session.message().await?).into_response());
    }
    // A failure before the first event keeps its own status.
    let first = session.next().await.transpose()?;
    let rest = stream::unfold(session, async |mut session| {
        Some((session.next().await?.unwrap_or_else(|failure| failure.body()), session))
    });
    let event = |data: Value| {
        let name = data["type"].as_str().unwrap_or_default().replace(char::is_control, "");
        Ok::<_, Infallible>(Event::default().event(name).data(data.to_string()))
    };
    Ok(Sse::new(stream::iter(first).chain(rest).map(event)).into_response())
}

/// The CLI reaches the provider's own address, by its proxy and with its CA, unless `cli.env` says otherwise.
fn invoke(connection: &Connection, cli: &VendorCli) -> Invoke {
    let (base, upstream) = (connection.base_url.as_str().trim_end_matches('/'), &connection.upstream);
    let root = (Preset::CLAUDE_CODE.base_url != Some(base)).then_some(base);
    let derived = [
        ("ANTHROPIC_BASE_URL", root.map(|base| base.trim_suffix("/v1").to_owned())),
        ("NODE_EXTRA_CA_CERTS", upstream.ca_file.as_ref().map(|path| path.display().to_string())),
        ("HTTPS_PROXY", upstream.proxy.as_ref().map(|(host, port)| format!("http://{host}:{port}"))),
    ];
    let derived = derived.into_iter().filter_map(|(name, value)| Some((name.to_owned(), EnvValue::Set(value?))));
    Invoke { env: derived.chain(cli.invoke.env.clone()).collect(), ..cli.invoke.clone() }
}
