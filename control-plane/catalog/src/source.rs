//! Who publishes what.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// In the order in which their prices and limits are believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    Openrouter,
    ModelsDev,
    Litellm,
    Bfcl,
    Aider,
    Lmarena,
    ArenaHard,
    ArtificialAnalysis,
}

impl Source {
    pub const ALL: [Self; 8] = [
        Self::Openrouter,
        Self::ModelsDev,
        Self::Litellm,
        Self::Bfcl,
        Self::Aider,
        Self::Lmarena,
        Self::ArenaHard,
        Self::ArtificialAnalysis,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Openrouter => "openrouter",
            Self::ModelsDev => "models-dev",
            Self::Litellm => "litellm",
            Self::Bfcl => "bfcl",
            Self::Aider => "aider",
            Self::Lmarena => "lmarena",
            Self::ArenaHard => "arena-hard",
            Self::ArtificialAnalysis => "artificial-analysis",
        }
    }

    /// Where it is published. A source without an address is read only from where the operator says.
    pub fn address(self) -> Option<&'static str> {
        Some(match self {
            Self::Openrouter => "https://openrouter.ai/api/v1/models",
            Self::ModelsDev => "https://models.dev/api.json",
            Self::Bfcl => "https://gorilla.cs.berkeley.edu/data_overall.csv",
            Self::Aider => {
                "https://raw.githubusercontent.com/Aider-AI/aider/main/aider/website/_data/polyglot_leaderboard.yml"
            }
            Self::Lmarena => {
                "https://huggingface.co/datasets/lmarena-ai/leaderboard-dataset/resolve/main/\
                 text_style_control/latest-00000-of-00001.parquet"
            }
            Self::ArtificialAnalysis => "https://artificialanalysis.ai/api/v2/data/llms/models",
            Self::Litellm | Self::ArenaHard => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dimension {
    Agentic,
    Coding,
    General,
}

impl Dimension {
    pub const ALL: [Self; 3] = [Self::Agentic, Self::Coding, Self::General];

    pub(crate) fn weight(self) -> f64 {
        match self {
            Self::Agentic => 0.40,
            Self::Coding => 0.35,
            Self::General => 0.25,
        }
    }
}

/// One published figure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    AaAgentic,
    BfclOverall,
    AaCoding,
    AiderPassRate,
    AaIntelligence,
    ArenaRating,
    ArenaHard,
    DesignArenaAgents,
    BfclIrrelevance,
    AiderWellFormed,
}

pub type Signals = BTreeMap<Signal, f64>;

impl Signal {
    /// `None` for a signal of task fit, which is no evidence of capability.
    pub fn dimension(self) -> Option<Dimension> {
        match self {
            Self::AaAgentic | Self::BfclOverall => Some(Dimension::Agentic),
            Self::AaCoding | Self::AiderPassRate => Some(Dimension::Coding),
            Self::AaIntelligence | Self::ArenaRating | Self::ArenaHard => Some(Dimension::General),
            Self::DesignArenaAgents | Self::BfclIrrelevance | Self::AiderWellFormed => None,
        }
    }

    /// Elo ratings have no natural top; the rest are out of 100.
    pub(crate) fn highest(self) -> f64 {
        if matches!(self, Self::ArenaRating | Self::DesignArenaAgents) { 10_000.0 } else { 100.0 }
    }
}
