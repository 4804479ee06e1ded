//! What the configuration says about dispatch.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Invoke;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dispatch {
    /// By tier, in the order written.
    pub ladders: Vec<(String, Vec<Rung>)>,
    /// The command that reaches a relay rung from a host whose subagents cannot.
    pub cli_lane: Option<Invoke>,
    pub settings: Settings,
}

impl Dispatch {
    pub fn ladder(&self, tier: &str) -> Option<&[Rung]> {
        self.ladders.iter().find(|(name, _)| name == tier).map(|(_, rungs)| rungs.as_slice())
    }

    /// `subagent_pool` is the pool that `subagents.default` names.
    pub(crate) fn default_tier<'a>(&'a self, subagent_pool: Option<&'a str>) -> Option<&'a str> {
        let first = self.ladders.first().map(|(tier, _)| tier.as_str());
        subagent_pool.into_iter().chain(["medium", "coding"]).find(|tier| self.ladder(tier).is_some()).or(first)
    }

    pub fn rungs(&self) -> impl Iterator<Item = &Rung> {
        self.ladders.iter().flat_map(|(_, rungs)| rungs)
    }

    /// Every command that a host may be handed.
    pub fn commands(&self) -> Vec<&Invoke> {
        let own = self.rungs().filter_map(|rung| match &rung.target {
            Target::Cli(invoke) => Some(invoke),
            Target::Relay(_) => None,
        });
        own.chain(&self.cli_lane).collect()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rung {
    pub id: String,
    pub target: Target,
    pub enabled: bool,
    /// Rungs that spend one balance cool down together.
    pub quota: Option<String>,
    pub note: Option<String>,
    pub max_concurrent: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Cli(Invoke),
    /// `pool/NAME`, `PROVIDER/MODEL` or a virtual model.
    Relay(String),
}

/// How the MCP server waits and walks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    pub max_wait_ms: u64,
    /// Empty allows every folder.
    pub allowed_roots: Vec<PathBuf>,
    pub idle_ms: u64,
    pub max_lanes: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { max_wait_ms: 25_000, allowed_roots: Vec::new(), idle_ms: 300_000, max_lanes: 4 }
    }
}
