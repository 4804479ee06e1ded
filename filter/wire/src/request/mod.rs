//! A caller's request: scanned once, then prepared afresh for each attempt.

mod ask;
mod directive;
mod estimate;
mod headers;
mod outbound;
mod scan;
mod summary;
mod target;

use std::ops::Range;

pub use ask::{Passage, Turn};
pub use outbound::Outbound;
pub(crate) use scan::{Has, Message};
pub use summary::Summary;
pub use target::{Prepared, Target, Unfit};

use crate::json::{Json, Member, Text};
use crate::model::Model;
use crate::{ApiError, Operation, ReplyPlan, Wire, fit, translate};

pub struct Request {
    pub(crate) operation: Operation,
    pub(crate) body: Vec<u8>,
    outline: scan::Outline,
    summary: Summary,
}

impl Request {
    pub fn scan(operation: Operation, body: Vec<u8>) -> Result<Self, ApiError> {
        let bodyless = operation == Operation::StoredResponse && body.trim_ascii().is_empty();
        let outline = if bodyless { scan::Outline::default() } else { scan::outline(operation, &body)? };
        let mut request = Self { operation, body, outline, summary: Summary::default() };
        request.summary = summary::summarize(&request)?;
        Ok(request)
    }

    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The bytes that it holds: the body, and its notes on each message.
    pub fn held(&self) -> usize {
        self.body.len() + self.outline.messages.capacity() * size_of::<Message>()
    }

    /// A closer estimate than [`Summary::input_tokens`], at the cost of reading the body again.
    pub fn estimate_tokens(&self) -> u64 {
        estimate::tokens(self)
    }

    /// Builds one attempt, always from the original bytes.
    pub fn prepare(&self, target: &Target<'_>) -> Result<Prepared, Unfit> {
        let model = Model::of(target);
        let mut reply = ReplyPlan::new(self, target);
        let mut left_out = Vec::new();
        let body = match self.operation {
            Operation::Embeddings if target.wire == Wire::Messages => return Err(Unfit::feature("embeddings")),
            Operation::Embeddings => fit::splice(self, target, &model, &mut reply)?,
            operation if operation.wire() == target.wire => fit::splice(self, target, &model, &mut reply)?,
            Operation::CountTokens => return Err(Unfit::feature("token counting")),
            Operation::StoredResponse => return Err(Unfit::feature("a stored response")),
            _ => {
                let body;
                (body, left_out) = translate::request(self, target, &model, &mut reply)?;
                body
            }
        };
        let path = match (self.operation, target.wire) {
            (Operation::StoredResponse, _) => "",
            (Operation::Embeddings, _) => "/embeddings",
            (Operation::CountTokens, _) => "/messages/count_tokens",
            (_, Wire::Chat) => "/chat/completions",
            (_, Wire::Responses) => "/responses",
            (_, Wire::Messages) => "/messages",
        };
        Ok(Prepared { path, body, reply, left_out, headers: headers::Policy::new(self, target, &model) })
    }

    fn slice(&self, range: &Range<usize>) -> &[u8] {
        self.body.get(range.clone()).unwrap_or_default()
    }

    pub(crate) fn root(&self) -> Json<'_> {
        Json::new(self.slice(&self.outline.root))
    }

    /// The top-level members. Their keys are unescaped.
    pub(crate) fn members(&self) -> impl Iterator<Item = Member<'_>> {
        self.outline.fields.iter().map(|field| Member {
            key: Text::new(field.unescaped_key.as_deref().unwrap_or_else(|| self.slice(&field.key))),
            value: Json::new(self.slice(&field.value)),
            whole: self.slice(&(field.key.start.saturating_sub(1)..field.value.end)),
        })
    }

    pub(crate) fn members_named(&self, key: &str) -> impl Iterator<Item = Member<'_>> {
        self.members().filter(move |member| member.key.escaped() == key.as_bytes())
    }

    pub(crate) fn get(&self, key: &str) -> Json<'_> {
        self.members_named(key).last().map(|member| member.value).unwrap_or_default()
    }

    /// The messages or input items in which the scan saw something of note.
    pub(crate) fn messages(&self) -> impl Iterator<Item = (Json<'_>, Has)> {
        self.outline.messages.iter().map(|Message { span, has, .. }| (Json::new(self.slice(span)), *has))
    }

    /// Whether the scan saw any of `has` in any message.
    pub(crate) fn has(&self, has: Has) -> bool {
        self.outline.has.intersects(has)
    }
}
