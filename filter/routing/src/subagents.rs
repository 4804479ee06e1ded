//! Which calls of an agent go to a pool instead of taking their route.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use turnout_wire::{Operation, Wire};

use crate::{Class, Destination, Facts, Name};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Subagents {
    /// By one of [`Subagents::TIERS`].
    pub tiers: BTreeMap<Name, Destination>,
    /// By client, or `default`.
    pub offload: BTreeMap<Name, OffloadRule>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OffloadRule {
    pub enabled: bool,
    pub scope: Scope,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    #[default]
    Subagents,
    /// The main conversation too.
    All,
}

impl Subagents {
    /// A request's tier is the first of these that its model's name contains and that is mapped.
    pub const TIERS: [&str; 5] = ["opus", "sonnet", "haiku", "fable", Self::DEFAULT];
    pub const DEFAULT: &str = "default";

    /// The client's own rule, else the default one, else off.
    pub fn rule(&self, client: &str) -> OffloadRule {
        self.offload.get(client).or_else(|| self.offload.get(Self::DEFAULT)).copied().unwrap_or_default()
    }

    /// The tier and its destination, if the caller's offload rule covers this call.
    pub fn mapping(&self, facts: &Facts) -> Option<(&Name, &Destination)> {
        if self.tiers.is_empty() || matches!(facts.operation, Operation::Embeddings | Operation::StoredResponse) {
            return None;
        }
        let rule = self.rule(self.client(facts));
        let covered = facts.subagent || rule.scope == Scope::All && facts.class() == Class::Foreground;
        if !(rule.enabled && covered) {
            return None;
        }
        let model = facts.model.as_deref().unwrap_or_default().to_ascii_lowercase();
        let mut tiers = Self::TIERS.into_iter().filter(|tier| *tier == Self::DEFAULT || model.contains(tier));
        tiers.find_map(|tier| self.tiers.get_key_value(tier))
    }

    /// A caller that does not say who it is counts as its wire's usual client.
    fn client<'a>(&self, facts: &'a Facts) -> &'a str {
        match (facts.agent.as_deref(), facts.operation.wire()) {
            (Some(agent), _) if self.offload.contains_key(agent) => agent,
            (_, Wire::Chat) => "openai",
            (Some(agent), _) => agent,
            (None, Wire::Messages) => "claude",
            (None, Wire::Responses) => "codex",
        }
    }
}

/// Whether this request header marks a subagent of Claude Code, Codex or opencode.
pub fn marks_subagent(name: &str, value: &str) -> bool {
    match name {
        "x-claude-code-agent-id" | "x-codex-parent-thread-id" => !value.is_empty(),
        "x-parent-session-id" | "x-opencode-parent-session-id" => !value.is_empty(),
        "x-claude-code-request-class" => value == "subagent",
        // Codex also sets this when the main conversation compacts itself.
        "x-openai-subagent" => !matches!(value, "" | "compact"),
        "x-codex-turn-metadata" if value.contains("subagent") => serde_json::from_str::<serde_json::Value>(value)
            .is_ok_and(|turn| turn.get("request_kind").is_some_and(|kind| kind == "subagent")),
        _ => false,
    }
}
