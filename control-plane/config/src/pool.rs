use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use turnout_routing::Spec;

/// How a pool gets its members. The catalogue applies it; without one, a pool is what is written.
#[derive(Clone, Debug, PartialEq)]
pub enum PoolRule {
    List {
        members: Vec<Spec>,
        ranked: bool,
    },
    /// `preferred`, and then every free model that is capable enough for `effort`.
    Automatic {
        preferred: Vec<Spec>,
        exclude: BTreeSet<Spec>,
        effort: Option<Effort>,
    },
}

impl PoolRule {
    pub fn written(&self) -> &[Spec] {
        match self {
            Self::List { members: specs, .. } | Self::Automatic { preferred: specs, .. } => specs,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    Low,
    Medium,
    High,
    Xhigh,
}

impl Effort {
    pub const ALL: [Self; 4] = [Self::Low, Self::Medium, Self::High, Self::Xhigh];

    pub fn name(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Xhigh => "xhigh",
        }
    }

    /// The least raw capability that it admits.
    pub fn floor(self) -> f64 {
        match self {
            Self::Low => 50.0,
            Self::Medium => 60.0,
            Self::High => 70.0,
            Self::Xhigh => 80.0,
        }
    }
}
