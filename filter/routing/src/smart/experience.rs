//! What has been learned of each model from its calls and from users' ratings.
//!
//! Bad news fades with time. Otherwise a model that lost its traffic could never show that it has recovered.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use turnout_signals::Tier;

use crate::Name;

/// An untried model is taken to succeed 19 times in 20.
const PRIOR: (f32, f32) = (19.0, 1.0);
/// Successes add up to at most fifty, so that a long good record does not hide a new fault.
const SUCCESS_MEMORY: f32 = 0.98;
const FAILURE_HALF_LIFE_S: f32 = 300.0;
const RATING_HALF_LIFE_S: f32 = 86_400.0;
/// How far one observation moves an average.
const STEP: f32 = 0.3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Experiences {
    pub version: u64,
    /// By provider, and then by model.
    pub models: BTreeMap<Name, BTreeMap<Name, Experience>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Experience {
    pub samples: u32,
    /// Weighted, and fading.
    pub successes: f32,
    pub failures: f32,
    /// To the first content.
    pub latency_ms: Option<f32>,
    /// The share of the input that it reads from its cache when a conversation stays with it.
    pub cache_affinity: Option<f32>,
    /// By tier, from -1 for `weak` to 1 for `ok`.
    pub ratings: [f32; 3],
    /// By tier, from 0 to 1 for `strong`.
    pub surplus: [f32; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rating {
    Ok,
    /// Too weak for the request.
    Weak,
    /// Stronger than was needed.
    Strong,
}

impl Rating {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Weak => "weak",
            Self::Strong => "strong",
        }
    }
}

/// An attempt that succeeded.
#[derive(Clone, Copy, Debug, Default)]
pub struct Served {
    pub latency_ms: Option<f32>,
    /// Known only if the model had served the conversation's last call too.
    pub cached_share: Option<f32>,
}

impl Experience {
    /// The two parameters of the Beta distribution of its chance to succeed.
    pub(super) fn belief(&self) -> (f64, f64) {
        (f64::from(PRIOR.0 + self.successes), f64::from(PRIOR.1 + self.failures))
    }

    pub fn reliability(&self) -> f64 {
        let (good, bad) = self.belief();
        good / (good + bad)
    }

    pub fn succeed(&mut self, served: Served) {
        let averaged = |old: Option<f32>, new: Option<f32>| new.map(|new| towards(old.unwrap_or(new), new)).or(old);
        self.samples = self.samples.saturating_add(1);
        self.successes = self.successes * SUCCESS_MEMORY + 1.0;
        self.failures *= 0.8;
        self.latency_ms = averaged(self.latency_ms, served.latency_ms);
        self.cache_affinity = averaged(self.cache_affinity, served.cached_share);
    }

    /// Five in a row take a model below `auto`'s quality gate, whatever its record.
    pub fn fail(&mut self) {
        self.samples = self.samples.saturating_add(1);
        self.successes *= 0.5;
        self.failures = (self.failures + 3.5).min(60.0);
    }

    pub fn rate(&mut self, tier: Tier, rating: Rating) {
        let (rated, surplus) = (tier.pick(self.ratings.each_mut()), tier.pick(self.surplus.each_mut()));
        (*rated, *surplus) = match rating {
            Rating::Ok => (towards(*rated, 1.0), towards(*surplus, 0.0)),
            Rating::Weak => (towards(*rated, -1.0), towards(*surplus, 0.0)),
            Rating::Strong => (towards(*rated, 0.0), towards(*surplus, 1.0)),
        };
    }

    fn differs_much(&self, other: &Self) -> bool {
        let apart = |a: Option<f32>, b: Option<f32>, by: f32| a.zip(b).map_or(a != b, |(a, b)| (a - b).abs() > by);
        let mut opinions = self.ratings.iter().chain(&self.surplus).zip(other.ratings.iter().chain(&other.surplus));
        (self.reliability() - other.reliability()).abs() > 0.01
            || opinions.any(|(a, b)| (a - b).abs() > 0.02)
            || apart(self.latency_ms, other.latency_ms, 2000.0)
            || apart(self.cache_affinity, other.cache_affinity, 0.2)
    }
}

fn towards(from: f32, to: f32) -> f32 {
    from + (to - from) * STEP
}

impl Experiences {
    pub fn of(&mut self, provider: &str, model: &str) -> &mut Experience {
        self.models.entry(provider.into()).or_default().entry(model.into()).or_default()
    }

    pub fn age(&mut self, seconds: f32) {
        let [failures, ratings] = [FAILURE_HALF_LIFE_S, RATING_HALF_LIFE_S].map(|half| (-seconds / half).exp2());
        for experience in self.models.values_mut().flat_map(BTreeMap::values_mut) {
            experience.failures *= failures;
            experience.latency_ms = experience.latency_ms.map(|latency| latency * ratings);
            experience.ratings.iter_mut().chain(&mut experience.surplus).for_each(|rating| *rating *= ratings);
        }
    }

    /// Whether the change since `earlier` could sway a decision. Each version that is pushed is also kept for replay.
    pub fn differs_much(&self, earlier: &Self) -> bool {
        self.models.iter().any(|(provider, models)| {
            let before = |model| earlier.models.get(provider).and_then(|models| models.get(model));
            models.iter().any(|(model, now)| before(model).is_none_or(|before| now.differs_much(before)))
        })
    }
}
