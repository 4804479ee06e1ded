//! A rung as it stands now, for one host.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Host, Invoke, Mode, Query, Rung, Target};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Cli,
    Relay,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LaneState {
    #[default]
    Ready,
    Exhausted,
    Disabled,
    /// `unreachable` says why.
    NotServable,
}

/// Who measured a context window, in descending authority.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WindowSource {
    Observed,
    Provider,
    Snapshot,
}

/// What the router knows of a relay rung's spec.
#[derive(Clone, Debug, Default)]
pub struct SpecFacts {
    /// It is the caller's own Claude subscription, which an ordinary subagent reaches from anywhere.
    pub passthrough: bool,
    /// For a pool, the smallest among the members that have one.
    pub window: Option<(u64, WindowSource)>,
    pub unmeasured_members: usize,
    /// Why no call to it can be served now.
    pub refusal: Option<String>,
    /// While every member's breaker is open, when the first of them closes.
    pub ready_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Lane {
    pub id: String,
    pub kind: Kind,
    /// From 1.
    pub position: usize,
    pub state: LaneState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quota: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spec: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invoke: Option<Invoke>,
    /// A subagent reaches it only with `@relay:` in its prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requires_directive: Option<bool>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub transposed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub passthrough: bool,
    /// It stands for a named model, and is in no ladder.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ad_hoc: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unreachable: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_window_source: Option<WindowSource>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_window_unknown_members: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_concurrent: Option<u32>,
}

impl Lane {
    pub(crate) fn new(rung: &Rung, position: usize) -> Self {
        let (kind, spec, invoke) = match &rung.target {
            Target::Cli(invoke) => (Kind::Cli, None, Some(invoke.clone())),
            Target::Relay(spec) => (Kind::Relay, Some(spec.clone()), None),
        };
        Self {
            id: rung.id.clone(),
            state: if rung.enabled { LaneState::Ready } else { LaneState::Disabled },
            quota: rung.quota.clone(),
            note: rung.note.clone(),
            max_concurrent: rung.max_concurrent,
            kind,
            position,
            spec,
            invoke,
            ..Self::default()
        }
    }

    /// Settles how this host reaches a relay rung: as a subagent, by a direct call, by a command, or not at all.
    pub(crate) fn adapt(&mut self, facts: SpecFacts, query: &Query, cli_lane: Option<&Invoke>, offload: bool) {
        self.passthrough = facts.passthrough;
        (self.context_window, self.context_window_source) = facts.window.unzip();
        self.context_window_unknown_members = Some(facts.unmeasured_members).filter(|count| *count > 0);
        match (query.host.unwrap_or_default(), cli_lane) {
            (Host::Routed | Host::Bypassed, _) if facts.passthrough => return,
            _ if query.mode == Some(Mode::Answer) => {}
            (Host::Routed, _) => self.requires_directive = Some(!offload),
            (_, Some(template)) => {
                self.invoke = self.spec.as_deref().map(|spec| template.for_spec(spec, self.context_window));
                self.transposed = true;
            }
            (_, None) => self.rule_out("no subagent here reaches the router, and no cli_lane is configured".to_owned()),
        }
        self.ready_at = facts.ready_at;
        facts.refusal.into_iter().for_each(|reason| self.rule_out(reason));
    }

    /// The first reason stands.
    pub fn rule_out(&mut self, reason: String) {
        if matches!(self.state, LaneState::Ready | LaneState::Exhausted) {
            (self.state, self.unreachable) = (LaneState::NotServable, Some(reason));
        }
    }

    /// What a subagent needs in order to reach it, if anything.
    pub fn hint(&self) -> Option<String> {
        let spec =
            self.spec.as_ref().filter(|_| self.requires_directive == Some(true) && self.unreachable.is_none())?;
        Some(format!("offload is off, so put `@relay: {spec}` on a line of its own in the subagent's prompt"))
    }

    /// Why it is passed over, unless it is ready.
    pub fn obstacle(&self) -> Option<String> {
        match self.state {
            LaneState::Ready => None,
            LaneState::Exhausted => Some(format!("cooling down until {:.0}", self.ready_at.unwrap_or_default())),
            LaneState::Disabled => Some("disabled".to_owned()),
            LaneState::NotServable => self.unreachable.clone(),
        }
    }
}
