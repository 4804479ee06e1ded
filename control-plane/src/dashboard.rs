//! The dashboard's port: the pages, and the API that they ask.
//!
//! The pages hold no data, so anyone may load them. They send the operator's token as a header, and there is no cookie
//! for another site's request to ride on.

mod explain;

use std::sync::Arc;

use axum::extract::Path;
use axum::http::{HeaderName, HeaderValue, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Router, middleware};

use crate::api::{self, Refusal};
use crate::control::Control;

/// A debug build reads these from the source folder on each request.
#[derive(rust_embed::Embed)]
#[folder = "dashboard"]
struct Files;

const MEDIA_TYPES: [(&str, &str); 4] = [
    (".html", "text/html; charset=utf-8"),
    (".css", "text/css; charset=utf-8"),
    (".js", "text/javascript; charset=utf-8"),
    (".svg", "image/svg+xml"),
];

/// With no Trusted Types policy allowed, the browser refuses to make markup from any string.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; \
    trusted-types 'none'";

const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

pub fn router(control: Arc<Control>) -> Router {
    Router::new()
        .route("/", get(async || file("index.html")))
        .route("/assets/{*path}", get(async |Path(path): Path<String>| file(&path)))
        .route("/api/dashboard/explain", post(explain::answer))
        .with_state(control.clone())
        .merge(api::router(control))
        .layer(middleware::map_response(confine))
}

fn file(path: &str) -> Result<Response, Refusal> {
    let media_type = MEDIA_TYPES.iter().find(|(ending, _)| path.ends_with(ending));
    let found = media_type.and_then(|(_, media_type)| Some((*media_type, Files::get(path)?)));
    let (media_type, file) = found.ok_or_else(|| Refusal::not_found("the dashboard has no such file"))?;
    Ok(([(header::CONTENT_TYPE, media_type)], file.data).into_response())
}

async fn confine(mut response: Response) -> Response {
    let headers = HEADERS.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}
