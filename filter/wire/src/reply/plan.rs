//! What reading a reply needs to know of its request.

use crate::translate::Alias;
use crate::{Dialect, Operation, Request, Target, Wire};

#[derive(Clone)]
pub struct ReplyPlan {
    pub(crate) operation: Operation,
    /// The provider's.
    pub(crate) wire: Wire,
    pub(crate) dialect: Dialect,
    pub(crate) stream: bool,
    /// `None` on a passthrough, whose replies are not tagged.
    pub(crate) issuer: Option<String>,
    /// The provider keeps this response, so its id must lead back there.
    pub(crate) stored: bool,
    pub(crate) background: bool,
    /// A Chat caller did not ask for the usage chunk.
    pub(crate) hides_usage_chunk: bool,
    pub(crate) input_estimate: u64,
    pub(crate) model: String,
    pub(crate) aliases: Vec<Alias>,
    pub(crate) shows_thinking: bool,
    /// Unix time, for a translated reply whose provider gives none. This crate has no clock, so the host sets it.
    pub now: u64,
}

impl ReplyPlan {
    pub(crate) fn new(request: &Request, target: &Target<'_>) -> Self {
        let creates = request.operation == Operation::Responses && target.wire == Wire::Responses;
        Self {
            operation: request.operation,
            wire: if request.operation == Operation::Embeddings { Wire::Chat } else { target.wire },
            dialect: target.dialect,
            stream: request.summary().stream,
            issuer: (!target.passthrough).then(|| target.issuer.to_owned()),
            stored: request.operation == Operation::StoredResponse
                || creates && request.get("store").boolean() != Some(false),
            background: creates && request.get("background").boolean() == Some(true),
            hides_usage_chunk: false,
            input_estimate: request.summary().input_tokens,
            model: if request.operation.wire() == target.wire { String::new() } else { target.model.to_owned() },
            aliases: Vec::new(),
            shows_thinking: true,
            now: 0,
        }
    }

    /// Only then does [`crate::Reply`] use a seal.
    pub fn is_stored(&self) -> bool {
        self.stored
    }

    pub(crate) fn is_translated(&self) -> bool {
        self.operation.wire() != self.wire
    }
}
