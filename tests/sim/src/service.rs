//! From a request to its answer.

use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::{Method, Request, Response};
use serde_json::{Value, json};

use crate::account::{Account, Pace};
use crate::delivery::{Body, Delivery};
use crate::server::Connection;
use crate::wires::{self, Answer, Exchange, Refusal};
use crate::{Fault, Recorded, Wire};

pub(crate) async fn handle(
    account: Arc<Account>,
    connection: Arc<Connection>,
    request: Request<Incoming>,
) -> hyper::Result<Response<Body>> {
    let (head, mut body) = request.into_parts();
    let is_probe = head.uri.path().ends_with("/models");
    let instant = match &account.state().pace {
        Pace::Instant(answer) if !is_probe => Some(answer.clone()),
        _ => None,
    };
    if let Some(answer) = instant {
        while body.frame().await.transpose()?.is_some() {}
        account.state().calls += 1;
        return Ok(Delivery::new(answer.wire, answer, None).send(account, connection).await);
    }

    let host = head.headers.get("host").and_then(|host| host.to_str().ok());
    let request = Recorded {
        method: head.method,
        path: head.uri.path_and_query().map(ToString::to_string).unwrap_or_default(),
        version: head.version,
        authority: head.uri.authority().map(|authority| authority.as_str()).or(host).unwrap_or_default().to_owned(),
        server_name: connection.server_name.clone(),
        headers: head.headers,
        body: body.collect().await?.to_bytes(),
    };
    let serial = {
        let mut state = account.state();
        state.calls += usize::from(!is_probe);
        state.requests.iter_mut().for_each(|requests| requests.push(request.clone()));
        state.calls
    };
    let wire = wire_of(&account, request.route());
    let delivery = match answer(&account, wire, &request, serial) {
        Ok((answer, fault)) => {
            let (answer, mut state) = (Arc::new(answer), account.state());
            if matches!(state.pace, Pace::Learning) && !is_probe {
                state.pace = Pace::Instant(answer.clone());
            }
            Delivery::new(wire, answer, fault)
        }
        Err(refusal) => {
            if !is_probe {
                account.state().rejections.push(refusal.message.clone());
            }
            Delivery::refusal(wire, &refusal)
        }
    };
    Ok(delivery.send(account, connection).await)
}

/// The wire whose rules and error shape apply to a path.
fn wire_of(account: &Account, route: &str) -> Wire {
    let served = account.wires.iter().find(|wire| route.starts_with(wire.path()));
    *served.unwrap_or(&account.wires[0])
}

fn answer(
    account: &Account,
    wire: Wire,
    request: &Recorded,
    serial: usize,
) -> Result<(Answer, Option<Fault>), Refusal> {
    let key = account.authenticate(wire, request)?;
    if wire == Wire::Messages {
        wires::check_version(request)?;
    }
    let (route, post) = (request.route(), request.method == Method::POST);
    if route == "/v1/models" && request.method == Method::GET {
        return Ok((Answer::plain(wire, &models(account)?, None), None));
    }
    if let Some(rest) = route.strip_prefix("/v1/responses/").filter(|_| wire == Wire::Responses) {
        let stored = wires::stored_response(account, &key, &request.method, rest)?;
        return Ok((Answer::plain(wire, &stored, None), account.take_fault(&key)));
    }
    let serve = match (route, wire) {
        _ if !post => None,
        ("/v1/embeddings", Wire::Chat | Wire::Responses) => Some(wires::embeddings as fn(&Exchange) -> _),
        ("/v1/messages/count_tokens", Wire::Messages) => Some(wires::count_tokens as _),
        _ => (route == wire.path()).then_some(wires::converse as _),
    };
    let serve = serve.ok_or_else(|| Refusal::new(404, format!("Unknown request URL: {} {route}", request.method)))?;
    if !request.header("content-type").is_some_and(|kind| kind.starts_with("application/json")) {
        return Err(Refusal::invalid("The content type must be application/json."));
    }
    let body: Value = serde_json::from_slice(&request.body)
        .map_err(|error| Refusal::invalid(format!("The body is not valid JSON: {error}")))?;
    let model = wires::text(&body, "model")?;
    account.check_model(model)?;
    let id = format!("{}{serial}", account.name.replace(|c: char| !c.is_ascii_alphanumeric(), ""));
    let answer = serve(&Exchange { account, wire, key: &key, request, body: &body, model, id })?;
    Ok((answer, account.take_fault(&key)))
}

/// One body in the shapes of both OpenAI and Anthropic.
fn models(account: &Account) -> Result<Value, Refusal> {
    let state = account.state();
    if state.models_status != 200 {
        return Err(Refusal::new(state.models_status, "The model list is unavailable."));
    }
    let entry = |id| json!({"id": id, "object": "model", "type": "model", "created": 0, "owned_by": account.name});
    Ok(
        json!({"object": "list", "has_more": false, "data": state.models.iter().flatten().map(entry).collect::<Vec<_>>()}),
    )
}
