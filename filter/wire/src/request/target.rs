//! What an attempt is prepared for, and what comes of it.

use std::borrow::Cow;

use super::{Outbound, headers::Policy};
use crate::{ApiError, Dialect, ModelTraits, ReplyPlan, Wire};

#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub wire: Wire,
    pub dialect: Dialect,
    pub model: &'a str,
    pub traits: &'a ModelTraits,
    /// Body, model and replies stay byte for byte, less router fields and other issuers' tagged reasoning.
    pub passthrough: bool,
    /// Eight hex digits that stand for this account in the tags on signed reasoning.
    pub issuer: &'a str,
    /// Signed reasoning without a tag may go to this target, on the same wire.
    pub takes_untagged: bool,
    /// The provider's own id, to send in place of the request's `previous_response_id`.
    pub previous_response_id: Option<&'a str>,
}

impl Target<'_> {
    pub(crate) fn drops(&self, name: &str) -> bool {
        self.traits.drop_params.iter().any(|dropped| dropped == name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unfit {
    /// Skip this candidate. The text names the feature, and holds no prompt text.
    Untranslatable(String),
    /// The request is malformed: answer the caller with this.
    Invalid(ApiError),
}

impl Unfit {
    pub(crate) fn feature(name: &str) -> Self {
        Self::Untranslatable(name.to_owned())
    }
}

pub struct Prepared {
    /// To append to the provider's base URL.
    pub path: &'static str,
    pub body: Outbound,
    pub reply: ReplyPlan,
    /// Optional fields and tools that translation had no place for, such as `seed`, as letters, digits and `_`.
    pub left_out: Vec<String>,
    pub(super) headers: Policy,
}

impl Prepared {
    /// The caller's headers (with lower-case names) that may go on, and those that the target needs.
    /// Credentials, framing and content codings are never among them.
    pub fn headers<'a>(&'a self, caller: &[(&'a str, &'a str)]) -> Vec<(&'a str, Cow<'a, str>)> {
        self.headers.apply(caller)
    }
}
