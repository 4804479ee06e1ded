use std::fmt;

use serde::{Deserialize, Serialize};

/// The public name of a range of complexity. Bands and tiers correspond one to one, and either name is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Tier {
    #[serde(alias = "simple", alias = "small")]
    Simple,
    #[serde(alias = "medium")]
    Medium,
    #[serde(alias = "complex", alias = "high")]
    Complex,
}

impl Tier {
    pub const ALL: [Self; 3] = [Self::Simple, Self::Medium, Self::Complex];
    pub(crate) const MEDIUM_FROM: f64 = 0.33;
    pub(crate) const COMPLEX_FROM: f64 = 0.67;

    pub fn of(complexity: f64) -> Self {
        match complexity {
            ..Self::MEDIUM_FROM => Self::Simple,
            ..Self::COMPLEX_FROM => Self::Medium,
            _ => Self::Complex,
        }
    }

    /// The complexity that a verdict, a floor or a cap sets.
    pub fn anchor(self) -> f64 {
        self.pick([0.0, 0.5, 0.8])
    }

    /// This tier's entry of a table that runs from simple to complex.
    pub fn pick<T>(self, [simple, medium, complex]: [T; 3]) -> T {
        match self {
            Self::Simple => simple,
            Self::Medium => medium,
            Self::Complex => complex,
        }
    }

    pub fn name(self) -> &'static str {
        self.pick(["SIMPLE", "MEDIUM", "COMPLEX"])
    }

    pub fn from_name(word: &str) -> Option<Self> {
        let named = |tier: &Self| [tier.name(), tier.pick(["small", "medium", "high"])];
        Self::ALL.into_iter().find(|tier| named(tier).iter().any(|name| name.eq_ignore_ascii_case(word)))
    }
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
