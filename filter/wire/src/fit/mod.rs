//! Fits a request to a target on its own wire, by editing the few places that must change.

mod chat;
pub(crate) mod messages;
mod responses;

use crate::json::{Emit, Json, Splice};
use crate::model::Model;
use crate::signed::{Kind, Token};
use crate::{Dialect, Operation, Outbound, ReplyPlan, Request, Target, Unfit, Wire};

/// Meant for the router, and never sent on.
pub(crate) const ROUTER_FIELDS: [&str; 7] =
    ["process", "agent", "complexity", "subscription", "project", "task_id", "provider"];
const COMPLETE_FIELDS: [&str; 4] = ["tool_call_id", "granularity_tier", "stream", "stream_options"];
const SAMPLING_FIELDS: [&str; 3] = ["temperature", "top_p", "top_k"];

/// Whether a field describes the caller's machine and account, and so goes to Anthropic alone.
pub(crate) fn withholds(target: &Target<'_>, field: &str) -> bool {
    target.wire == Wire::Messages && target.dialect != Dialect::Anthropic && matches!(field, "safeguards" | "metadata")
}

pub(crate) fn splice(
    request: &Request,
    target: &Target<'_>,
    model: &Model,
    reply: &mut ReplyPlan,
) -> Result<Outbound, Unfit> {
    let mut fit = Fit { request, target, model, splice: Splice::new(&request.body) };
    fit.remove_all(&ROUTER_FIELDS);
    if request.operation == Operation::Complete {
        fit.remove_all(&COMPLETE_FIELDS);
    }
    if request.operation != Operation::StoredResponse {
        if !target.passthrough {
            fit.set("model", target.model);
            target.traits.drop_params.iter().for_each(|field| fit.remove(field));
        }
        if request.operation != Operation::Embeddings {
            if !target.passthrough {
                fit.remove_all(model.rejected_fields());
            }
            match target.wire {
                Wire::Chat => chat::fit(&mut fit, reply),
                Wire::Responses => responses::fit(&mut fit)?,
                Wire::Messages => messages::fit(&mut fit)?,
            }
        }
    }
    // Leading bytes such as a byte-order mark are no part of the JSON, and some providers refuse them.
    if let Some(mark) = request.body.get(..3).filter(|start| *start == b"\xEF\xBB\xBF") {
        fit.splice.overwrite(mark, Vec::new());
    }
    Ok(Outbound::spliced(request, fit.splice))
}

struct Fit<'a> {
    request: &'a Request,
    target: &'a Target<'a>,
    model: &'a Model,
    splice: Splice<'a>,
}

impl Fit<'_> {
    fn set(&mut self, key: &str, value: impl Emit) {
        if !self.target.drops(key) {
            self.splice.set(self.request.root(), key, self.request.get(key), value);
        }
    }

    fn remove(&mut self, key: &str) {
        self.request.members_named(key).for_each(|member| self.splice.remove(member.whole));
    }

    fn remove_all(&mut self, keys: &[&str]) {
        for member in self.request.members() {
            if keys.iter().any(|key| key.as_bytes() == member.key.escaped()) {
                self.splice.remove(member.whole);
            }
        }
    }

    fn clamp_output(&mut self, key: &str) {
        let asked = self.request.get(key).count();
        if let Some(limit) = self.model.max_output.filter(|limit| asked.is_some_and(|asked| asked > *limit)) {
            self.set(key, limit);
        }
    }

    /// Fits the effort that `object` holds under `key`.
    fn effort(&mut self, object: Json<'_>, key: &str, value: Json<'_>) {
        let Some(asked) = value.string() else { return };
        match self.model.effort(&asked) {
            Some(effort) if effort == asked => {}
            Some(effort) => self.splice.replace(value, effort),
            None if object == self.request.root() => self.remove(key),
            None => self.splice.remove_field(object, key),
        }
    }

    fn drop_rejected_sampling(&mut self) {
        if self.model.rejects_sampling(self.request.summary().effort.as_deref()) {
            self.remove_all(&SAMPLING_FIELDS);
        }
    }

    /// Unwraps the signature of a block or item that may go to the target, and says whether it may.
    fn admit(&mut self, signature: Json<'_>) -> bool {
        match Token::parse(signature.text()) {
            None => self.target.takes_untagged || self.target.passthrough,
            Some(token) if token.kind == Kind::InPlace && token.is_from(self.target) => {
                self.splice.overwrite(token.tag, Vec::new());
                true
            }
            Some(_) => false,
        }
    }
}
