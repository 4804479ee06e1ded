//! The ensemble: the two signals' votes, blended.

use serde::{Deserialize, Serialize};
use turnout_wire::{Request, Turn};

use crate::{Features, Guardrail, Tier, Weights};

/// Below this an ask is trivial, and sits at the low anchor.
const TRIVIAL: f64 = 0.05;
/// A reply this short, such as "yes, do it", is as hard as what it follows.
const FOLLOW_UP_BYTES: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vote {
    pub complexity: f64,
    /// The chance that the tier of `complexity` is the right one.
    pub confidence: f64,
}

impl Vote {
    const UNDECIDED: Self = Self { complexity: 0.5, confidence: 0.3333 };

    pub(crate) fn among(complexity: f64, chances: [f64; 3]) -> Self {
        Self { complexity: rounded(complexity), confidence: rounded(Tier::of(rounded(complexity)).pick(chances)) }
    }

    fn chance_of(self, tier: Tier) -> f64 {
        if Tier::of(self.complexity) == tier { self.confidence } else { (1.0 - self.confidence) / 2.0 }
    }
}

/// A signal with nothing to go on abstains.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Votes {
    pub metadata: Option<Vote>,
    pub structural: Option<Vote>,
}

impl Votes {
    pub const METADATA_WEIGHT: f64 = 0.5;
    pub const STRUCTURAL_WEIGHT: f64 = 0.1;

    /// A vote counts by its signal's weight and the square of its confidence.
    fn blend(self) -> Vote {
        let cast = [(self.metadata, Self::METADATA_WEIGHT), (self.structural, Self::STRUCTURAL_WEIGHT)];
        let cast = cast.map(|(vote, weight)| vote.map(|vote| (vote, weight * vote.confidence * vote.confidence)));
        let total: f64 = cast.iter().flatten().map(|(_, mass)| mass).sum();
        if total <= 0.0 {
            return Vote::UNDECIDED;
        }
        let mean = |of: &dyn Fn(Vote) -> f64| cast.iter().flatten().map(|(vote, mass)| of(*vote) * mass / total).sum();
        let complexity: f64 = mean(&|vote| vote.complexity);
        let chances = Tier::ALL.map(|tier| mean(&|vote| vote.chance_of(tier)));
        Vote::among(if complexity < TRIVIAL { 0.0 } else { complexity }, chances)
    }
}

/// All that the signals make of a request. It holds no prompt text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assessment {
    /// Before any verdict, floor or cap.
    pub ensemble: Vote,
    pub votes: Votes,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub guardrails: Vec<Guardrail>,
}

impl Default for Assessment {
    fn default() -> Self {
        Self { ensemble: Vote::UNDECIDED, votes: Votes::default(), guardrails: Vec::new() }
    }
}

impl Assessment {
    /// A verdict replaces the ensemble's complexity. Floors and caps hold either way.
    pub fn complexity(&self, verdict: Option<Tier>) -> f64 {
        let unguarded = verdict.map_or(self.ensemble.complexity, Tier::anchor);
        self.guardrails.iter().fold(unguarded, |complexity, guardrail| guardrail.apply(complexity))
    }
}

/// `hint` is the band that the caller declared, as a tier.
pub fn assess(request: &Request, turn: &Turn<'_>, hint: Option<Tier>, weights: &Weights) -> Assessment {
    let structural = if turn.title { None } else { structural(request, weights) };
    let votes = Votes { metadata: metadata(request, turn, hint), structural };
    Assessment { ensemble: votes.blend(), votes, guardrails: Guardrail::all_for(request, turn) }
}

fn structural(request: &Request, weights: &Weights) -> Option<Vote> {
    let mut asks = request.asks().rev();
    let latest = asks.next()?;
    let is_short = |ask: &turnout_wire::Passage<'_>| ask.escaped().len() <= FOLLOW_UP_BYTES;
    let followed = is_short(&latest).then(|| asks.take(3).find(|ask| !is_short(ask))).flatten();
    let votes = [Some(latest), followed].into_iter().flatten().map(|ask| weights.vote(&Features::of(ask)));
    votes.max_by(|a, b| a.complexity.total_cmp(&b.complexity))
}

/// Neither size nor the offer of tools is evidence: an agent sends 50 KB and a dozen tools with "hi".
fn metadata(request: &Request, turn: &Turn<'_>, hint: Option<Tier>) -> Option<Vote> {
    let summary = request.summary();
    let (complexity, confidence) = match turn.steps {
        _ if turn.title => (0.0, 0.95),
        4.. if turn.result_failed => (0.8, 0.45),
        8.. => (0.6, 0.4),
        1.. => (0.45, 0.3),
        0 if hint == Some(Tier::Complex) => (0.85, 0.3),
        0 if summary.images => (0.5, 0.3),
        0 if summary.max_output.is_some_and(|tokens| tokens <= 32) => (0.1, 0.2),
        0 if hint == Some(Tier::Simple) => (0.1, 0.2),
        0 => return None,
    };
    Some(Vote { complexity, confidence })
}

/// A figure with few digits is the same after a trip through JSON, so a recorded decision can be repeated exactly.
fn rounded(figure: f64) -> f64 {
    (figure.clamp(0.0, 1.0) * 1e4).round() / 1e4
}
