//! When a judge is asked, what it is shown, and when it is obeyed. The router and `turnout eval` share all three.

use serde::{Deserialize, Serialize};
use turnout_wire::{Request, Turn};

use crate::{Tier, Vote};

/// Which first turns are worth asking about. Any one predicate suffices, and with none the gate is closed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    pub confidence_below: Option<f64>,
    /// From the first, up to but not including the second.
    pub complexity_between: Option<[f64; 2]>,
    pub not_low_anchor: bool,
    pub always: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trigger {
    JudgeDisabled,
    ModeNotJudged,
    BackgroundCall,
    NotFirstTurn,
    #[serde(rename = "gate:confidence")]
    Confidence,
    #[serde(rename = "gate:complexity")]
    Complexity,
    #[serde(rename = "gate:not-low-anchor")]
    NotLowAnchor,
    #[serde(rename = "gate:open")]
    Open,
    ShadowSample,
    GateNotFired,
}

impl Trigger {
    pub fn consults(self) -> bool {
        matches!(self, Self::Confidence | Self::Complexity | Self::NotLowAnchor | Self::Open | Self::ShadowSample)
    }
}

/// Why no judge is asked about this turn, whatever the gate. Past the first turn it would be judging blind.
pub fn unjudged(turn: &Turn<'_>) -> Option<Trigger> {
    match turn {
        Turn { background: true, .. } | Turn { title: true, .. } => Some(Trigger::BackgroundCall),
        Turn { first: false, .. } => Some(Trigger::NotFirstTurn),
        _ => None,
    }
}

impl Gate {
    pub fn fires(&self, ensemble: Vote) -> Option<Trigger> {
        let Vote { complexity, confidence } = ensemble;
        let predicates = [
            (Trigger::Confidence, self.confidence_below.is_some_and(|bar| confidence < bar)),
            (Trigger::Complexity, self.complexity_between.is_some_and(|[low, high]| (low..high).contains(&complexity))),
            (Trigger::NotLowAnchor, self.not_low_anchor && complexity > 0.0),
            (Trigger::Open, self.always),
        ];
        predicates.into_iter().find_map(|(trigger, holds)| holds.then_some(trigger))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// `None` when the judge abstained.
    pub tier: Option<Tier>,
    /// Its probability mass on that tier. Some judges give no probabilities.
    pub confidence: Option<f64>,
    pub escalation_probability: Option<f64>,
}

/// Which verdicts are obeyed. Either bar suffices, and with neither set every verdict is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bar {
    pub min_confidence: Option<f64>,
    pub min_escalation: Option<f64>,
}

impl Bar {
    pub fn obeyed(&self, verdict: &Verdict) -> Option<Tier> {
        let clears = |figure: Option<f64>, bar: Option<f64>| figure.zip(bar).is_some_and(|(figure, bar)| figure >= bar);
        let cleared = *self == Self::default()
            || clears(verdict.confidence, self.min_confidence)
            || clears(verdict.escalation_probability, self.min_escalation);
        verdict.tier.filter(|_| cleared)
    }
}

/// How much of a conversation a judge is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Budgets {
    pub ask_chars: usize,
    pub context_turns: usize,
    pub context_chars: usize,
}

impl Default for Budgets {
    fn default() -> Self {
        Self { ask_chars: 8000, context_turns: 3, context_chars: 4000 }
    }
}

/// What a judge is shown: the user's own words, and never a model's or a tool's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Brief {
    pub current_request: String,
    pub earlier_user_turns: Vec<String>,
    pub request_flags: Flags,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Flags {
    pub has_images: bool,
    pub has_tools: bool,
    pub tool_loop: bool,
    pub structured_output_constraint: bool,
    pub estimated_context_tokens: u64,
}

impl Brief {
    pub fn of(request: &Request, turn: &Turn<'_>, budgets: Budgets) -> Self {
        let mut asks = request.asks().rev();
        let current_request = asks.next().map(|ask| ask.excerpt(budgets.ask_chars)).unwrap_or_default();
        let earlier: Vec<_> = asks.take(budgets.context_turns).collect();
        let each = budgets.context_chars / earlier.len().max(1);
        let summary = request.summary();
        Self {
            current_request,
            earlier_user_turns: earlier.iter().rev().map(|ask| ask.excerpt(each)).collect(),
            request_flags: Flags {
                has_images: summary.images,
                has_tools: summary.tools,
                tool_loop: turn.steps > 0,
                structured_output_constraint: turn.structured,
                estimated_context_tokens: summary.input_tokens,
            },
        }
    }
}

/// How a judge is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    SystemOne,
    /// An ordinary model answers with one word, on its own wire.
    Chat {
        /// It is asked for log-probabilities too, which not every provider accepts.
        logprobs: bool,
        /// It is told not to think and given a grammar, in fields that hosted providers refuse.
        local: bool,
    },
    /// `POST /classify` with `{text}` gives `{band}`.
    Service,
}
