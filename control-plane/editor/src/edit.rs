//! What an operator asks for.

use serde_yaml::Value;
use turnout_config::{FALLBACK_FILE, Files, ROUTING_FILE, expand};

use crate::error::problem;
use crate::hidden::{Hidden, has_placeholders};
use crate::{Action, Error, documents, patch};

#[derive(Clone, Debug)]
pub struct Author {
    pub name: String,
    /// Without this, only policy may change.
    pub admin: bool,
}

impl Author {
    /// Someone who runs a command on the files themselves, and so could write anything in them.
    pub fn local() -> Self {
        Self { name: String::new(), admin: true }
    }
}

#[derive(Clone)]
pub struct Edit {
    pub change: Change,
    /// The version that the author saw. Any other refuses the edit.
    pub base_version: Option<String>,
    pub note: String,
}

#[derive(Clone)]
pub enum Change {
    /// Whole files. One that is left out stays as it is.
    Push { routing: Option<String>, fallback: Option<String> },
    /// A merge patch for each file, or null.
    Patch { routing: Value, fallback: Value },
    /// To that version, or to the one before the current one.
    Rollback(Option<String>),
}

impl From<Change> for Edit {
    fn from(change: Change) -> Self {
        Self { change, base_version: None, note: String::new() }
    }
}

impl Edit {
    /// A merge patch of the routing file.
    pub fn patch(routing: serde_json::Value) -> Self {
        Change::Patch { routing: serde_yaml::to_value(routing).unwrap_or_default(), fallback: Value::Null }.into()
    }
}

/// The patch of the routing file that drains a provider, or ends its drain.
pub fn drain(provider: &str, drained: bool) -> serde_json::Value {
    serde_json::json!({ "providers": { provider: { "drain": drained.then_some(true) } } })
}

impl Change {
    pub(crate) fn action(&self) -> Action {
        match self {
            Self::Push { .. } => Action::Push,
            Self::Patch { .. } => Action::Patch,
            Self::Rollback(_) => Action::Rollback,
        }
    }
}

/// The files after a push, with their secrets put back. Nothing is validated.
pub fn push(current: &Files, routing: Option<&str>, fallback: Option<&str>) -> Result<Files, Error> {
    let restore = |text: &str| {
        let hidden = Hidden::of(&current.routing).unwrap_or_default();
        match text == current.routing || !text.is_empty() && text == hidden.text {
            true => Ok(current.routing.clone()),
            false => hidden.restore(text, &expand(ROUTING_FILE, text)?),
        }
    };
    Ok(Files {
        routing: routing.map(restore).transpose()?.unwrap_or_else(|| current.routing.clone()),
        fallback: fallback.map_or_else(|| current.fallback.clone(), |text| fallback_file(text.to_owned(), current)),
    })
}

/// The files after a patch. Nothing is validated.
pub fn patch(current: &Files, routing: &Value, fallback: &Value) -> Result<Files, Error> {
    patch_over(current, &documents(current)?, routing, fallback)
}

/// `have` is what the files mean now.
pub(crate) fn patch_over(
    current: &Files,
    have: &[Value; 2],
    routing: &Value,
    fallback: &Value,
) -> Result<Files, Error> {
    let routing = patch_routing(&current.routing, &have[0], routing)?;
    let text = current.fallback.as_deref().unwrap_or_default();
    let fallback = patch::apply(FALLBACK_FILE, text, &have[1], fallback)?;
    Ok(Files {
        routing: routing.unwrap_or_else(|| current.routing.clone()),
        fallback: fallback_file(fallback.map_or_else(|| text.to_owned(), |(text, _)| text), current),
    })
}

/// The patch meets the text that its author can see, so it may hold placeholders just as a pushed file may.
fn patch_routing(text: &str, have: &Value, patch: &Value) -> Result<Option<String>, Error> {
    // With no anchor and no placeholder, no secret can move, and hiding them would double the work.
    if !text.contains('&') && !has_placeholders(patch) {
        return Ok(patch::apply(ROUTING_FILE, text, have, patch)?.map(|(text, _)| text));
    }
    let unreadable =
        || problem(ROUTING_FILE, &[], "its layout cannot be changed in place; push the whole file instead");
    let hidden = Hidden::of(text).ok_or_else(unreadable)?;
    let patched = patch::apply(ROUTING_FILE, &hidden.text, &hidden.document, patch)?;
    patched.map(|(text, document)| hidden.restore(&text, &document)).transpose()
}

/// An empty text makes no file where there is none.
fn fallback_file(text: String, current: &Files) -> Option<String> {
    Some(text).filter(|text| !text.is_empty() || current.fallback.is_some())
}
