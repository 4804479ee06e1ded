//! Who is calling, from the request's headers alone.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use turnout_routing::{Auth, Claims, Facts, Key, Name, PathClaims, Resource, check_origin, token_digest};
use turnout_wire::{ApiError, Operation, Summary};

use crate::headers::Headers;
use crate::worker::State;

pub const KEY_HEADER: &str = "x-turnout-key";
/// The headers in which a provider's credentials can come.
const CREDENTIALS: [&str; 2] = ["authorization", "x-api-key"];

const FINGERPRINT_DIGITS: usize = 10;
/// No slot's label can start like this.
const PASSTHROUGH_PREFIX: &str = "caller:";

/// Tokens whose digests have matched a key. The map's hash is keyed, so a lookup's time says nothing about them.
pub type Proven = RefCell<HashMap<String, Arc<Key>>>;

#[derive(Default)]
pub struct Caller {
    pub key: Option<Arc<Key>>,
    /// The credential headers that hold no turnout key or operator token. They go to a passthrough, and nowhere else.
    pub own_credentials: Headers,
    /// Tells the holders of those credentials apart, and gives nothing of them away.
    pub fingerprint: Option<Name>,
    operator: bool,
}

impl Caller {
    pub fn new(headers: &Headers, state: &State) -> Self {
        let mut caller = Self::default();
        for (name, value) in headers.iter().filter(|(name, _)| *name == KEY_HEADER || CREDENTIALS.contains(name)) {
            let bearer = value.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
            match key_or_digest(bearer.map_or(value, |(_, token)| token).trim(), state) {
                Ok(key) if name == KEY_HEADER || caller.key.is_none() => caller.key = Some(key),
                Err(digest) if state.secrets.operators.contains(&digest) => caller.operator = true,
                Err(digest) if name != KEY_HEADER => {
                    caller.own_credentials.push(name, value);
                    caller.fingerprint =
                        digest.get(..FINGERPRINT_DIGITS).map(|it| [PASSTHROUGH_PREFIX, it].concat().into());
                }
                _ => {}
            }
        }
        caller
    }

    pub fn authorize(&self, headers: &Headers, auth: Auth, resource: Resource<'_>) -> Result<(), ApiError> {
        match auth {
            Auth::None => check_site(headers),
            Auth::Keys if self.key.is_none() && !(self.operator && resource == Resource::Resolve) => {
                let message = "this call needs a valid turnout key, as a Bearer token, x-api-key or x-turnout-key";
                Err(ApiError::new(401, "invalid_api_key", message))
            }
            Auth::Keys | Auth::External => Ok(()),
        }
    }

    pub fn facts(&self, headers: &Headers, operation: Operation, path: &PathClaims<'_>, body: &Summary) -> Facts {
        let claims = Claims {
            header_agent: headers.get("x-agent"),
            path_agent: path.agent,
            body_agent: body.agent.as_deref(),
            user_agent: headers.get("user-agent"),
            body_process: body.process.as_deref(),
            header_process: headers.get("x-process"),
            body_complexity: body.complexity.as_deref(),
            header_complexity: headers.get("x-complexity"),
            effort: body.effort.as_deref(),
            path_band: path.band,
        };
        let key = self.key.as_deref();
        Facts {
            operation,
            key: key.map(|key| key.name.clone()),
            job: claims.job(key, operation),
            agent: claims.agent(key).map(str::to_owned),
            band: claims.band(),
            model: body.model.clone(),
            tools: body.tools,
            images: body.images,
            own_credentials: !self.own_credentials.is_empty(),
            input_tokens: body.input_tokens,
            max_output: body.max_output,
            untranslatable: body.untranslatable.clone(),
            ..Facts::default()
        }
    }
}

fn key_or_digest(token: &str, state: &State) -> Result<Arc<Key>, String> {
    if let Some(key) = state.proven.borrow().get(token) {
        return Ok(key.clone());
    }
    let digest = token_digest(token);
    let key = state.secrets.tokens.get(&digest).and_then(|name| state.snapshot.keys.get(name)).ok_or(digest)?;
    state.proven.borrow_mut().insert(token.to_owned(), key.clone());
    Ok(key.clone())
}

pub fn check_site(headers: &Headers) -> Result<(), ApiError> {
    check_origin(headers.get(":authority").unwrap_or_default(), headers.get("origin"), headers.get("sec-fetch-site"))
        .map_err(|denied| ApiError::new(403, "forbidden_origin", denied.to_string()))
}

/// The path and the query of a request.
pub fn target(headers: &Headers) -> (&str, &str) {
    let target = headers.get(":path").unwrap_or_default();
    target.split_once('?').unwrap_or((target, ""))
}
