//! Which request headers reach a provider.

use std::borrow::Cow;

use super::{Has, Request, Target};
use crate::model::Model;
use crate::{Dialect, Wire};

const ANTHROPIC_VERSION: &str = "2023-06-01";

/// Beta flags, by prefix, and the body field that each enables. The two go or stay together.
const BETA_FIELDS: [(&str, &str); 2] =
    [("context-management-", "context_management"), ("dangerous-tool-use-", "safeguards")];

/// Credentials, framing, and what callers say to the router or to proxies.
const NEVER: [&str; 28] = [
    "accept-encoding",
    "api-key",
    "authorization",
    "connection",
    "content-encoding",
    "content-length",
    "cookie",
    "expect",
    "forwarded",
    "host",
    "http2-settings",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "via",
    "x-agent",
    "x-api-key",
    "x-complexity",
    "x-goog-api-key",
    "x-process",
    "x-project",
    "x-provider",
    "x-real-ip",
    "x-request-id",
    "x-subscription",
    "x-task-id",
];
const NEVER_PREFIXES: [&str; 5] = [":", "proxy-", "x-envoy-", "x-forwarded-", "x-turnout-"];

pub(super) struct Policy {
    wire: Wire,
    dialect: Dialect,
    route: Route,
    own: Vec<(&'static str, &'static str)>,
    /// Prefixes of the `anthropic-beta` flags to leave out.
    dropped_betas: Vec<Cow<'static, str>>,
}

#[derive(PartialEq, Eq)]
enum Route {
    Passthrough,
    SameWire,
    Translated,
}

impl Policy {
    pub fn new(request: &Request, target: &Target<'_>, model: &Model) -> Self {
        let route = match request.operation.wire() == target.wire {
            true if target.passthrough => Route::Passthrough,
            true => Route::SameWire,
            false => Route::Translated,
        };
        let accept = if request.summary.stream { "text/event-stream" } else { "application/json" };
        let mut own = vec![("content-type", "application/json"), ("accept", accept)];
        if target.dialect == Dialect::Copilot {
            let asks =
                request.messages().last().is_none_or(|(_, has)| has.contains(Has::USER) && !has.contains(Has::RESULT));
            own.push(("x-initiator", if asks { "user" } else { "agent" }));
            own.extend(request.summary.images.then_some(("copilot-vision-request", "true")));
        }
        let mut dropped_betas = Vec::new();
        if route == Route::SameWire && target.wire == Wire::Messages {
            // This flag belongs to the caller's own login, which stays behind.
            dropped_betas.push("oauth-".into());
            let dropped = |field: &str| target.drops(field) || crate::fit::withholds(target, field);
            dropped_betas
                .extend(BETA_FIELDS.iter().filter(|(_, field)| dropped(field)).map(|(flag, _)| (*flag).into()));
            dropped_betas.extend(
                target.traits.drop_params.iter().filter(|name| name.contains('-')).map(|flag| flag.clone().into()),
            );
            if model.rejects_system_messages() {
                dropped_betas.extend(["per-turn-control-".into(), "mid-conversation-".into()]);
            }
        }
        Self { wire: target.wire, dialect: target.dialect, route, own, dropped_betas }
    }

    pub fn apply<'a>(&'a self, caller: &[(&'a str, &'a str)]) -> Vec<(&'a str, Cow<'a, str>)> {
        let mut headers = Vec::with_capacity(8);
        for &(name, value) in caller {
            if self.route == Route::Passthrough {
                headers.extend(is_end_to_end(name, caller).then_some((name, value.into())));
            } else if name == "anthropic-beta" && self.allows(name) {
                let kept = |flag: &&str| !self.dropped_betas.iter().any(|dropped| flag.starts_with(&**dropped));
                let flags = value.split(',').map(str::trim).filter(kept).collect::<Vec<_>>().join(",");
                headers.extend((!flags.is_empty()).then(|| (name, flags.into())));
            } else if self.allows(name) {
                headers.push((name, value.into()));
            }
        }
        let version = (self.wire == Wire::Messages).then_some(("anthropic-version", ANTHROPIC_VERSION));
        for (name, value) in self.own.iter().copied().chain(version) {
            if !headers.iter().any(|(given, _)| *given == name) {
                headers.push((name, value.into()));
            }
        }
        headers
    }

    fn allows(&self, name: &str) -> bool {
        match (self.wire, name) {
            (_, "user-agent") => true,
            _ if self.route == Route::Translated => false,
            (Wire::Messages, "anthropic-version" | "anthropic-beta") => true,
            (Wire::Messages, _) => self.dialect == Dialect::Anthropic && name == "x-app",
            (_, "openai-beta" | "x-session-affinity") => true,
            (Wire::Responses, "originator" | "session-id" | "session_id" | "thread-id") => true,
            (
                Wire::Responses,
                "x-codex-turn-state" | "x-codex-beta-features" | "x-openai-internal-codex-responses-lite",
            ) => true,
            // Codex's other headers describe the caller's machine.
            (Wire::Responses, _) => {
                self.dialect == Dialect::OpenAi && (name.starts_with("x-codex-") || name == "x-openai-subagent")
            }
            (Wire::Chat, _) => false,
        }
    }
}

fn is_end_to_end(name: &str, caller: &[(&str, &str)]) -> bool {
    let mut hop_by_hop =
        caller.iter().filter(|(name, _)| *name == "connection").flat_map(|(_, names)| names.split(','));
    !NEVER.contains(&name)
        && !NEVER_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        && !hop_by_hop.any(|listed| listed.trim().eq_ignore_ascii_case(name))
}
