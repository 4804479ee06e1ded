//! Messages to Messages.

use super::{Fit, SAMPLING_FIELDS, withholds};
use crate::json::{Json, Text, obj};
use crate::model::{ThinkingForm, effort_for};
use crate::request::Has;
use crate::{Dialect, Unfit};

/// Claude Code's first system block. It differs between conversations, which defeats other providers' prefix caches.
pub(crate) fn is_billing_line(text: Text<'_>) -> bool {
    text.escaped().starts_with(b"x-anthropic-billing-header:") && !text.decode().trim_ascii_end().contains(&b'\n')
}

/// Follows a conversation, to tell whether it ends in a tool loop that thinking on a budget cannot join.
/// Such a loop must have opened with a thinking block of the provider's own.
#[derive(Default)]
pub(crate) enum ToolLoop {
    #[default]
    None,
    Thinking,
    Unthinking,
}

impl ToolLoop {
    pub fn user(&mut self, has_results: bool) {
        if !has_results {
            *self = Self::None;
        }
    }

    pub fn assistant(&mut self, thought: Thought) {
        *self = match (&*self, thought) {
            (Self::None, Thought::Kept) | (Self::Thinking, Thought::Kept | Thought::Absent) => Self::Thinking,
            _ => Self::Unthinking,
        };
    }

    pub fn allow(&self, form: ThinkingForm) -> ThinkingForm {
        if matches!((self, form), (Self::Unthinking, ThinkingForm::Budget(_))) { ThinkingForm::Off } else { form }
    }
}

/// What became of an assistant message's thinking.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Thought {
    Absent,
    Kept,
    Dropped,
}

impl Thought {
    /// With one more block.
    pub fn and(self, kept: bool) -> Self {
        if kept || self == Self::Kept { Self::Kept } else { Self::Dropped }
    }
}

pub(super) fn fit(fit: &mut Fit<'_>) -> Result<(), Unfit> {
    let mut tool_loop = ToolLoop::default();
    let mut dropped_any = false;
    for (message, has) in fit.request.messages() {
        if has.contains(Has::ASSISTANT) {
            let thought = if has.contains(Has::SIGNED) { signed_blocks(fit, message) } else { Thought::Absent };
            dropped_any |= thought == Thought::Dropped;
            tool_loop.assistant(thought);
        } else if has.contains(Has::USER) {
            tool_loop.user(has.contains(Has::RESULT));
        } else if has.contains(Has::SYSTEM) && !fit.target.passthrough {
            system_message(fit, message, has)?;
        }
    }
    if fit.target.passthrough {
        if dropped_any && tool_loop.allow(asked_form(fit)) != asked_form(fit) {
            stop_thinking(fit);
        }
        return Ok(());
    }
    fit.clamp_output("max_tokens");
    fit.drop_rejected_sampling();
    thinking(fit, &tool_loop);
    if fit.target.dialect != Dialect::Anthropic {
        withhold(fit);
    }
    Ok(())
}

fn signed_blocks(fit: &mut Fit<'_>, message: Json<'_>) -> Thought {
    let (mut thought, mut kept) = (Thought::Absent, 0);
    for (block, [kind, signature, data]) in message.get("content").records(["type", "signature", "data"]) {
        if kind.is("thinking") || kind.is("redacted_thinking") {
            let signature = signature.or(data);
            let unsigned = signature.text().is_empty() && !fit.target.passthrough;
            let admitted = if unsigned { !fit.model.is_claude() } else { fit.admit(signature) };
            thought = thought.and(admitted);
            if !admitted {
                fit.splice.remove(block.raw());
                continue;
            }
        }
        kept += 1;
    }
    if kept == 0 && thought == Thought::Dropped {
        fit.splice.remove(message.raw());
    }
    thought
}

fn system_message(fit: &mut Fit<'_>, message: Json<'_>, has: Has) -> Result<(), Unfit> {
    if fit.model.rejects_system_messages() {
        let content = message.get("content");
        if content.records(["type"]).any(|(_, [kind])| !kind.is("text")) {
            return Err(Unfit::feature("a change of tools in mid-conversation"));
        }
        if content.has_items() || !content.text().is_empty() {
            fit.splice.replace(message, obj! { "role": "user", "content": content });
        } else {
            fit.splice.remove(message.raw());
        }
    } else if has.contains(Has::OUTPUT_CONFIG) {
        let config = message.get("output_config");
        fit.effort(config, "effort", config.get("effort"));
    }
    Ok(())
}

fn asked_form(fit: &Fit<'_>) -> ThinkingForm {
    let [kind, budget] = fit.request.get("thinking").fields(["type", "budget_tokens"]);
    match (&*kind.word(), budget.count()) {
        (b"enabled", Some(budget)) => ThinkingForm::Budget(budget),
        (b"adaptive", _) => ThinkingForm::Adaptive,
        _ => ThinkingForm::Off,
    }
}

fn thinking(fit: &mut Fit<'_>, tool_loop: &ToolLoop) {
    let (request, asked) = (fit.request, asked_form(fit));
    let limit = request.summary().max_output.unwrap_or(u64::MAX);
    let max_tokens = fit.model.clamp_output(limit);
    // With interleaved thinking a budget may exceed the limit, so only a limit that the router lowered cuts it.
    let room = if max_tokens == limit && asked != ThinkingForm::Adaptive { u64::MAX } else { max_tokens };
    let mut form = tool_loop.allow(fit.model.thinking_form(asked, request.summary().effort.as_deref(), room));
    if form != asked && matches!(&*request.get("tool_choice").get("type").word(), b"any" | b"tool") {
        form = ThinkingForm::Off;
    }

    let config = request.get("output_config");
    let effort = config.get("effort");
    if effort.string().is_some_and(|effort| fit.model.effort(&effort).is_none()) && config.members().count() == 1 {
        fit.remove("output_config");
    } else {
        fit.effort(config, "effort", effort);
    }

    match (form, asked) {
        _ if form == asked => {}
        (ThinkingForm::Off, _) => stop_thinking(fit),
        (ThinkingForm::Budget(budget), _) => {
            fit.set("thinking", obj! { "type": "enabled", "budget_tokens": budget });
            fit.remove_all(&SAMPLING_FIELDS);
        }
        (ThinkingForm::Adaptive, asked) => {
            fit.set("thinking", obj! { "type": "adaptive" });
            if let (ThinkingForm::Budget(budget), false) = (asked, effort.is_set()) {
                if config.members().next().is_some() {
                    fit.splice.set(config, "effort", effort, effort_for(budget));
                } else {
                    fit.set("output_config", obj! { "effort": effort_for(budget) });
                }
            }
        }
    }
}

fn stop_thinking(fit: &mut Fit<'_>) {
    fit.remove("thinking");
    // An edit that clears thinking is refused unless thinking is on.
    for (edit, [kind]) in fit.request.get("context_management").get("edits").records(["type"]) {
        if kind.word().starts_with(b"clear_thinking") {
            fit.splice.remove(edit.raw());
        }
    }
}

fn withhold(fit: &mut Fit<'_>) {
    for member in fit.request.members() {
        if str::from_utf8(member.key.escaped()).is_ok_and(|key| withholds(fit.target, key)) {
            fit.splice.remove(member.whole);
        }
    }
    let first = fit.request.get("system").records(["text"]).next();
    if let Some((block, _)) = first.filter(|(_, [text])| is_billing_line(text.text())) {
        fit.splice.remove(block.raw());
    }
}
