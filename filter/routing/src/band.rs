use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// How hard a call is. It picks a model from a provider's own table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Band {
    Small,
    Medium,
    High,
}

/// A value for some of the bands, lowest first.
pub type Bands<T> = BTreeMap<Band, T>;

impl Band {
    pub const ALL: [Self; 3] = [Self::Small, Self::Medium, Self::High];

    pub fn name(self) -> &'static str {
        match self {
            Self::Small => "small",
            Self::Medium => "medium",
            Self::High => "high",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|band| band.name().eq_ignore_ascii_case(name.trim()))
    }

    /// Effort is an open vocabulary: a word that is not known here declares nothing.
    pub fn from_effort(effort: &str) -> Option<Self> {
        match effort.trim().to_ascii_lowercase().as_str() {
            "off" | "none" | "minimal" | "low" | "small" | "cheap" => Some(Self::Small),
            "medium" | "standard" => Some(Self::Medium),
            "high" | "xhigh" | "max" | "ultra" | "persistent" | "deep" => Some(Self::High),
            _ => None,
        }
    }
}

impl fmt::Display for Band {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Where a route gets its band.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Complexity {
    Fixed(Band),
    FromCaller,
}
