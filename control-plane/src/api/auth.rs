//! Who is asking. Every handler takes a [`Visitor`], and says first what it needs of them.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use tonic::transport::server::TcpConnectInfo;
use turnout_ledger::Role;
use turnout_routing::{Auth, Name, check_origin, token_digest};

use super::Refusal;
use crate::accounts::Operator;
use crate::control::Control;
use crate::watched::Watched;

pub struct Visitor {
    operator: Option<Operator>,
    /// The name of the turnout key that it holds.
    key: Option<Name>,
    /// There are no keys, and it is on this machine and no web page, so it could make calls.
    local: bool,
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().unwrap_or_default())
}

/// The token in an `authorization` header.
pub fn bearer(value: &str) -> Option<&str> {
    value.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim())
}

impl FromRequestParts<Arc<Control>> for Visitor {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, control: &Arc<Control>) -> Result<Self, Infallible> {
        let (plan, tokens, headers) = (control.plans.current(), &control.accounts.tokens, &parts.headers);
        let bearer = header(headers, "authorization").and_then(bearer);
        let offered = [header(headers, "x-turnout-key"), bearer, header(headers, "x-api-key")].into_iter().flatten();
        let mut digests = offered.map(token_digest).filter(|digest| !tokens.access().revoked.contains_key(digest));

        let peer = parts.extensions.get::<TcpConnectInfo>().and_then(TcpConnectInfo::remote_addr);
        let host = parts.uri.authority().map(|host| host.as_str()).or(header(headers, "host")).unwrap_or_default();
        Ok(Self {
            operator: bearer.and_then(|token| tokens.operator(token)),
            key: digests.find_map(|digest| plan.secrets.tokens.get(&digest).cloned()),
            local: plan.config.snapshot.auth == Auth::None
                && peer.is_some_and(|peer| peer.ip().to_canonical().is_loopback())
                && check_origin(host, header(headers, "origin"), header(headers, "sec-fetch-site")).is_ok(),
        })
    }
}

impl Visitor {
    pub fn operator(&self, role: Role) -> Result<&Operator, Refusal> {
        let needs = || format!("this needs an operator token with the role {}, as a Bearer token", role.name());
        match &self.operator {
            Some(operator) if operator.role >= role => Ok(operator),
            None if self.key.is_none() => Err(Refusal::new(StatusCode::UNAUTHORIZED, "UNAUTHORIZED", needs())),
            _ => Err(Refusal::new(StatusCode::FORBIDDEN, "FORBIDDEN", needs())),
        }
    }

    /// For what describes routing as a whole, and names no caller.
    pub fn operator_or_local(&self) -> Result<(), Refusal> {
        if self.local { Ok(()) } else { self.operator(Role::Read).map(drop) }
    }

    /// For what whoever may make calls may read.
    pub fn caller_or_operator(&self) -> Result<(), Refusal> {
        if self.key.is_some() { Ok(()) } else { self.operator_or_local() }
    }

    /// The one key whose calls it may see, or `None` for an operator, who may see all.
    pub fn own_calls(&self, role: Role) -> Result<Option<&str>, Refusal> {
        match (self.operator(role), &self.key) {
            (Ok(_), _) => Ok(None),
            (Err(_), Some(key)) => Ok(Some(key)),
            (Err(refusal), None) => Err(refusal),
        }
    }
}
