//! Smart routing: `auto`, `fast` and `best` stand for whichever eligible model suits the request.

mod account;
mod classifier;
mod experience;
mod score;
mod select;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use turnout_signals::{Assessment, Bar, Brief, Budgets, Gate, Protocol, Tier, Trigger, Weights, assess, unjudged};
use turnout_wire::{Operation, Request, Turn};

pub use account::Account;
pub use classifier::{Classification, Classifier, Method};
pub use experience::{Experience, Experiences, Rating, Served};
pub use score::Scorecard;
pub use select::Selection;

use crate::{Band, Facts, Name, Spec};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Fast,
    Auto,
    Best,
}

impl Mode {
    pub const ALL: [Self; 3] = [Self::Auto, Self::Fast, Self::Best];

    pub fn parse(model: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|mode| mode.name().eq_ignore_ascii_case(model))
    }

    pub fn name(self) -> &'static str {
        self.pick(["fast", "auto", "best"])
    }

    fn pick<T>(self, [fast, auto, best]: [T; 3]) -> T {
        match self {
            Self::Fast => fast,
            Self::Auto => auto,
            Self::Best => best,
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SmartRouting {
    pub enabled: bool,
    pub graceful_degradation: bool,
    pub diagnostics: bool,
    pub record_prompts: bool,
    /// How far quality outweighs cost in `fast`, `auto` and `best`.
    pub mode_weights: [f64; 3],
    /// The `auto_eligible` models of the enabled providers, by provider.
    pub members: BTreeMap<Name, Vec<Name>>,
    /// The operator's own.
    pub weights: Option<Weights>,
    pub judge: Option<Judging>,
    /// What a judge is shown, and so what is kept of a prompt.
    pub budgets: Budgets,
}

impl Default for SmartRouting {
    fn default() -> Self {
        Self {
            enabled: false,
            graceful_degradation: false,
            diagnostics: false,
            record_prompts: false,
            mode_weights: [0.35, 0.65, 1.0],
            members: BTreeMap::new(),
            weights: None,
            judge: None,
            budgets: Budgets::default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Judging {
    pub model: Spec,
    pub protocol: Protocol,
    pub modes: BTreeSet<Mode>,
    pub deadline_ms: u32,
    pub gate: Gate,
    pub bar: Bar,
    /// Verdicts are recorded, and change nothing.
    pub shadow: bool,
    /// In shadow mode, the share of the first turns outside the gate that are judged too.
    pub shadow_sample_rate: f64,
}

/// What was read from a request for a virtual model. With the experience of that version, it repeats the decision.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Signals {
    pub assessment: Assessment,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tool_step: bool,
    /// A session's title is asked for under the session's id, and must not take its seat.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub title: bool,
    /// Without one, nothing is explored.
    pub seed: Option<u32>,
    /// The version of [`Experiences`] that was in force.
    pub experience: u64,
    /// Why the judge was asked, or was not. `None` when there is no judge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trigger: Option<Trigger>,
    /// The judge's tier, if it was obeyed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Tier>,
}

impl SmartRouting {
    pub fn weights(&self) -> &Weights {
        self.weights.as_ref().unwrap_or(Weights::shipped())
    }

    /// The virtual model that the call names, if that means anything here.
    pub fn mode(&self, facts: &Facts) -> Option<Mode> {
        let chats = !matches!(facts.operation, Operation::Embeddings | Operation::StoredResponse);
        Mode::parse(facts.model.as_deref().filter(|_| self.enabled && chats)?)
    }

    pub fn read(&self, facts: &Facts, request: &Request, seed: Option<u32>, experience: &Experiences) -> Signals {
        let turn = request.turn();
        let assessment = assess(request, &turn, facts.band.map(Tier::from), self.weights());
        let trigger = self.judge.as_ref().map(|judge| judge.trigger(self.mode(facts), facts, &turn, &assessment, seed));
        Signals {
            assessment,
            tool_step: turn.steps > 0,
            title: turn.title,
            seed,
            experience: experience.version,
            trigger,
            verdict: None,
        }
    }

    pub fn brief(&self, request: &Request) -> Brief {
        Brief::of(request, &request.turn(), self.budgets)
    }
}

impl Judging {
    fn trigger(
        &self,
        mode: Option<Mode>,
        facts: &Facts,
        turn: &Turn<'_>,
        it: &Assessment,
        seed: Option<u32>,
    ) -> Trigger {
        if !mode.is_some_and(|mode| self.modes.contains(&mode)) {
            return Trigger::ModeNotJudged;
        }
        let counting = (facts.operation == Operation::CountTokens).then_some(Trigger::BackgroundCall);
        let lot = |seed: u32| f64::from(seed) / (f64::from(u32::MAX) + 1.0);
        let sampled = self.shadow && seed.is_some_and(|seed| lot(seed) < self.shadow_sample_rate);
        let otherwise = if sampled { Trigger::ShadowSample } else { Trigger::GateNotFired };
        counting.or(unjudged(turn)).or(self.gate.fires(it.ensemble)).unwrap_or(otherwise)
    }
}

/// The filter's question to the control plane, which answers with an [`Opinion`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Consultation {
    pub advisor: Advisor,
    pub request_id: String,
    pub key: Option<Name>,
    pub agent: Option<String>,
    pub job: String,
    pub project: String,
    pub brief: Brief,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Advisor {
    Judge,
    /// The judge, with nobody waiting for it.
    Shadow,
    Classifier,
}

/// A verdict, or the class of what went wrong.
pub type Opinion = Result<turnout_signals::Verdict, String>;

impl From<Band> for Tier {
    fn from(band: Band) -> Self {
        match band {
            Band::Small => Self::Simple,
            Band::Medium => Self::Medium,
            Band::High => Self::Complex,
        }
    }
}

impl From<Tier> for Band {
    fn from(tier: Tier) -> Self {
        tier.pick(Self::ALL)
    }
}
