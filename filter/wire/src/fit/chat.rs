//! Chat Completions to Chat Completions.

use super::Fit;
use crate::json::{Json, Text, obj};
use crate::request::Has;
use crate::signed::{self, unsigned_gemini_call};
use crate::{Dialect, ReplyPlan, ids};

pub(super) fn fit(fit: &mut Fit<'_>, reply: &mut ReplyPlan) {
    let request = fit.request;
    output_limit(fit);
    fit.effort(request.root(), "reasoning_effort", request.get("reasoning_effort"));
    fit.drop_rejected_sampling();
    reply.hides_usage_chunk = request.summary().stream && ask_for_usage(fit);

    let dialect = fit.target.dialect;
    let every_call = dialect == Dialect::Mistral || fit.model.checks_call_signatures();
    for (message, has) in request.messages() {
        if has.contains(Has::DEVELOPER) && !fit.model.is_openai() {
            fit.splice.replace(message.get("role"), "system");
        }
        if has.intersects(Has::SIGNED | Has::LONG_ID) || every_call && has.intersects(Has::CALL | Has::RESULT) {
            calls_and_signatures(fit, message);
        }
        if has.contains(Has::REASONING_TEXT) {
            if !fit.model.takes_reasoning_text() {
                fit.splice.remove_field(message, "reasoning_content");
            }
        } else if dialect == Dialect::DeepSeek && has.contains(Has::CALL) {
            fit.splice.insert(message, "reasoning_content", "");
        }
    }
}

fn output_limit(fit: &mut Fit<'_>) {
    for field in ["max_tokens", "max_completion_tokens"] {
        match (fit.model.output_limit_field(), fit.request.get(field).count()) {
            (Some(wanted), Some(asked)) if wanted != field => {
                fit.remove(field);
                if !fit.request.get(wanted).is_set() {
                    fit.set(wanted, fit.model.clamp_output(asked));
                }
            }
            _ => fit.clamp_output(field),
        }
    }
}

/// Says whether the router asked where the caller had not.
fn ask_for_usage(fit: &mut Fit<'_>) -> bool {
    let options = fit.request.get("stream_options");
    let asked = options.get("include_usage");
    let refused = fit.model.rejected_fields().contains(&"stream_options") || fit.target.drops("stream_options");
    if refused || asked.boolean() == Some(true) {
        return false;
    }
    if options.has_members() {
        fit.splice.set(options, "include_usage", asked, true);
    } else {
        fit.set("stream_options", obj! { "include_usage": true });
    }
    true
}

fn calls_and_signatures(fit: &mut Fit<'_>, message: Json<'_>) {
    let [calls, result_id, details] = message.fields(["tool_calls", "tool_call_id", "reasoning_details"]);
    restore_id(fit, result_id);
    for (index, (call, [id, extra])) in calls.records(["id", "extra_content"]).enumerate() {
        restore_id(fit, id);
        let own = signed::split_id(id.text()).1.find_map(|token| token.unpack(fit.target));
        match own {
            Some(own) => fit.splice.set(call, "extra_content", extra, Json::new(&own)),
            None if extra.is_set() && fit.target.takes_untagged => {}
            None if index == 0 && id.is_set() && fit.model.checks_call_signatures() => {
                fit.splice.set(call, "extra_content", extra, Json::new(&unsigned_gemini_call()));
            }
            None if extra.is_set() => fit.splice.remove_field(call, "extra_content"),
            None => {}
        }
    }
    let mut kept = 0;
    for (detail, [signature, data]) in details.records(["signature", "data"]) {
        if fit.admit(signature.or(data)) { kept += 1 } else { fit.splice.remove(detail.raw()) }
    }
    if kept == 0 && details.has_items() {
        fit.splice.remove_field(message, "reasoning_details");
    }
}

fn restore_id(fit: &mut Fit<'_>, id: Json<'_>) {
    let Some(text) = id.as_text() else { return };
    let fitted = ids::call_id(signed::split_id(text).0, fit.target);
    if *fitted != *text.escaped() {
        fit.splice.replace(id, Text::new(&fitted));
    }
}
