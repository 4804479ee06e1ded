//! One number for each model: `weight × quality − (1 − weight) × cost − slowness + continuity`.

use serde::Serialize;
use turnout_signals::Tier;

use super::{Experience, Mode};
use crate::{Facts, ModelInfo, Price, QualityTier};

/// What staying with a conversation's model is worth, beside its prompt cache.
const CONTINUITY: f64 = 0.08;
/// Until it has been seen, a model with a price for cache reads is taken to read this share from its cache.
const ASSUMED_CACHE_AFFINITY: f32 = 0.5;
/// Costs compare by ratio. This keeps the ratio to a free model finite.
const NEGLIGIBLE_DOLLARS: f64 = 1e-5;
/// A cost that is e³, or twenty, times another counts as much as all of quality.
const COST_SPAN: f64 = 3.0;
const SLOWEST_MS: f64 = 10_000.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Scorecard {
    pub total: f64,
    /// In dollars, less what an incumbent's prompt cache saves.
    pub predicted_cost: f64,
    /// Alignment, by reliability, by users' ratings.
    pub predicted_quality: f64,
    pub quality_alignment: f64,
    pub reliability: f64,
    pub feedback_preference: f64,
    /// What the Thompson draw added to the total.
    pub exploration_bonus: f64,
    pub latency_penalty: f64,
    pub continuity_bias: f64,
    pub cache_affinity: f64,
    pub samples: u32,
    /// It is too far below the best quality on offer, and serves only if all that are not have failed.
    pub below_quality_gate: bool,
}

/// What all the models of one call are scored against.
#[derive(Clone, Copy)]
pub(super) struct Need {
    pub mode: Mode,
    pub tier: Tier,
    /// That of quality against cost.
    pub weight: f64,
    input_tokens: f64,
    pub output_tokens: u64,
}

impl Need {
    pub fn new(mode: Mode, mode_weights: [f64; 3], complexity: f64, facts: &Facts) -> Self {
        let (tier, base) = (Tier::of(complexity), mode.pick(mode_weights));
        Self {
            mode,
            tier,
            weight: base + 0.25 * complexity * (1.0 - base),
            input_tokens: facts.input_tokens as f64,
            output_tokens: tier.pick([256, 768, 2048]).min(facts.max_output.unwrap_or(u64::MAX)),
        }
    }

    /// The share of the best quality on offer that a model must reach.
    pub fn quality_gate(self) -> f64 {
        self.mode.pick([0.5, 0.6, 0.85])
    }

    /// How well a model of a quality tier serves this request. To `fast` and `auto`, enough is as good as more.
    fn alignment(self, quality: QualityTier) -> f64 {
        let [economy, balanced] = match self.mode {
            Mode::Fast | Mode::Auto => self.tier.pick([[0.96, 0.98], [0.55, 0.98], [0.25, 0.55]]),
            Mode::Best => self.tier.pick([[0.7, 0.82], [0.5, 0.78], [0.25, 0.55]]),
        };
        quality.serves().pick([economy, balanced, 1.0])
    }

    pub fn cost(self, price: &Price, cached_share: f64) -> f64 {
        let input = price.input + cached_share * (price.cache_read.unwrap_or(price.input) - price.input);
        (self.input_tokens * input + self.output_tokens as f64 * price.output) / 1e6
    }

    /// `overkill` is how firmly users have called the models of higher tiers stronger than such requests need.
    pub fn score(self, info: &ModelInfo, experience: &Experience, incumbent: bool, overkill: f64) -> Scorecard {
        let (quality, reliability) = (info.quality(), experience.reliability());
        let alignment = self.alignment(quality);
        let quality_alignment = alignment + (1.0 - alignment) * overkill;
        let [rating, surplus] = [experience.ratings, experience.surplus].map(|it| f64::from(self.tier.pick(it)));
        let feedback_preference = rating * if rating < 0.0 { 0.7 } else { 0.1 } - 0.1 * surplus;
        let predicted_quality = quality_alignment * reliability * (1.0 + feedback_preference);

        let affinity = experience.cache_affinity.unwrap_or(ASSUMED_CACHE_AFFINITY);
        let cache_affinity = if incumbent { affinity.into() } else { 0.0 };
        // Models with no price are ordered by their tiers, as prices mostly are.
        let unpriced = || self.cost(&Price::STAND_IN, cache_affinity) * quality.serves().pick([0.2, 0.5, 1.0]);
        let predicted_cost = info.price.as_ref().map_or_else(unpriced, |price| self.cost(price, cache_affinity));
        let cost = (predicted_cost / NEGLIGIBLE_DOLLARS).ln_1p() / COST_SPAN;

        let slowness = (f64::from(experience.latency_ms.unwrap_or(0.0)) / SLOWEST_MS).min(1.0);
        let latency_penalty = slowness * self.mode.pick([0.15, 0.06, 0.02]);
        let continuity_bias = if incumbent { CONTINUITY } else { 0.0 };
        // Even at a weight of 1, cost settles what quality leaves open.
        let merit = self.weight * predicted_quality - (1.0 - self.weight).max(0.02) * cost;
        Scorecard {
            total: merit - latency_penalty + continuity_bias,
            predicted_cost,
            predicted_quality,
            quality_alignment,
            reliability,
            feedback_preference,
            latency_penalty,
            continuity_bias,
            cache_affinity,
            samples: experience.samples,
            ..Scorecard::default()
        }
    }

    /// Thompson sampling: the model is scored by a draw from what its reliability may be, and not by the mean.
    pub fn explore(self, card: &mut Scorecard, experience: &Experience, random: &mut fastrand::Rng) {
        let (good, bad) = experience.belief();
        let (good, bad) = (gamma(good, random), gamma(bad, random));
        card.exploration_bonus = self.weight * card.predicted_quality * (good / (good + bad) / card.reliability - 1.0);
        card.total += card.exploration_bonus;
    }
}

/// Wilson and Hilferty's approximation, on a normal variate made of four uniform ones. It needs no logarithm and no
/// loop, so it is cheap and gives the same draw on every platform.
fn gamma(shape: f64, random: &mut fastrand::Rng) -> f64 {
    let bits = random.u64(..);
    let sum: f64 = [0, 16, 32, 48].map(|shift| f64::from((bits >> shift) as u16)).iter().sum();
    let normal = (sum / 65_535.0 - 2.0) * 3f64.sqrt();
    let root = (1.0 - 1.0 / (9.0 * shape) + normal / (3.0 * shape.sqrt())).max(0.01);
    shape * root * root * root
}

impl QualityTier {
    /// The hardest requests that it is meant for.
    pub(super) fn serves(self) -> Tier {
        match self {
            Self::Economy => Tier::Simple,
            Self::Balanced => Tier::Medium,
            Self::Premium => Tier::Complex,
        }
    }
}

impl ModelInfo {
    pub(super) fn quality(&self) -> QualityTier {
        self.quality_tier.unwrap_or(QualityTier::Economy)
    }
}
