//! The structural signal: four linear heads over one set of features, and the file that holds them.
//!
//! Two kinds of label teach it. Asks labelled with a tier teach `Hard` and `Complex`. Prompts on which a weak and a
//! strong model were both scored teach `Gain`. `Scored` tells which kind an ask resembles, and so how far each is heard.

use std::borrow::Cow;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use crate::{BUCKETS, Features, MEASURE_SLOTS, Tier, Vote};

const MAGIC: &[u8; 16] = b"turnout-weights1";
const HEADS: usize = 4;
/// After the magic come each head's step, each measure's weights as little-endian f32, and each bucket's as i8 steps.
const FLOAT_BYTES: usize = (1 + MEASURE_SLOTS) * HEADS * 4;

/// A wrong SIMPLE spends a turn on a weak model and a wrong MEDIUM only money, so SIMPLE needs long odds.
const SIMPLE_NEEDS: f64 = 0.7;

#[derive(Clone, Copy, Debug)]
pub enum Head {
    /// The log-odds that the ask is above SIMPLE.
    Hard,
    /// The log-odds that such an ask is COMPLEX.
    Complex,
    /// The strong model's score less the weak model's.
    Gain,
    /// The log-odds that the ask resembles the scored prompts.
    Scored,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Weights(Cow<'static, [u8]>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("this is not a weights file for this version of turnout; `turnout train` writes one")]
pub struct BadWeights;

impl Weights {
    pub const BYTES: usize = MAGIC.len() + FLOAT_BYTES + BUCKETS * HEADS;
    /// The weights that turnout ships with.
    pub fn shipped() -> &'static Self {
        static SHIPPED: Weights = Weights(Cow::Borrowed(include_bytes!("../weights.bin")));
        &SHIPPED
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self, BadWeights> {
        let weights = Self(bytes.into());
        let finite = weights.floats().iter().all(|row| floats(row).iter().all(|weight| weight.abs() < 1e6));
        (weights.0.len() == Self::BYTES && weights.0.starts_with(MAGIC) && finite).then_some(weights).ok_or(BadWeights)
    }

    /// Each head holds its buckets' weights and then its measures', in the order of [`Head`].
    pub fn from_heads(heads: &[Vec<f32>; HEADS]) -> Self {
        let weight = |index: usize| heads.each_ref().map(|head| head.get(index).copied().unwrap_or(0.0));
        let largest = |head: &Vec<f32>| head.iter().take(BUCKETS).fold(1e-9, |largest, it| it.abs().max(largest));
        let steps = heads.each_ref().map(|head| largest(head) / 127.0);
        let floats = [steps].into_iter().chain((BUCKETS..BUCKETS + MEASURE_SLOTS).map(weight)).flatten();
        let words = (0..BUCKETS).flat_map(|bucket| weight(bucket).into_iter().zip(steps));
        let words = words.map(|(weight, step)| ((weight / step).round() as i8).cast_unsigned());
        Self(MAGIC.iter().copied().chain(floats.flat_map(f32::to_le_bytes)).chain(words).collect())
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// A head's weights, as [`Self::from_heads`] takes them.
    pub fn head(&self, head: Head) -> Vec<f32> {
        let mut measures = self.floats().iter().filter_map(|row| floats(row).get(head as usize).copied());
        let step = measures.next().unwrap_or(0.0);
        let words = self.words().iter().filter_map(|row| row.get(head as usize));
        words.map(|steps| f32::from(steps.cast_signed()) * step).chain(measures).collect()
    }

    pub fn vote(&self, features: &Features) -> Vote {
        let [hard, complex, gain, scored] = self.outputs(features).map(f64::from);
        let (by_tier, by_gain, share) = (by_tier(sigmoid(hard), sigmoid(complex)), by_gain(gain), sigmoid(scored));
        let mixed = |by_tier: f64, by_gain: f64| by_tier + (by_gain - by_tier) * share;
        let chances = Tier::ALL.map(|tier| mixed(tier.pick(by_tier.1), tier.pick(by_gain.1)));
        Vote::among(mixed(by_tier.0, by_gain.0), chances)
    }

    fn outputs(&self, features: &Features) -> [f32; HEADS] {
        let (words, rows) = (self.words(), self.floats());
        let mut steps = [0.0; HEADS];
        for (bag, value) in features.bags() {
            let mut counted = [0; HEADS];
            for row in bag.iter().filter_map(|bucket| words.get(usize::from(*bucket))) {
                counted.iter_mut().zip(row).for_each(|(sum, weight)| *sum += i32::from(weight.cast_signed()));
            }
            steps.iter_mut().zip(counted).for_each(|(steps, counted)| *steps += counted as f32 * value);
        }
        let mut sums = rows.first().map(floats).unwrap_or_default();
        sums.iter_mut().zip(steps).for_each(|(step, steps)| *step *= steps);
        for (slot, value) in &features.measures {
            let weights = rows.get(1 + usize::from(*slot)).map(floats).unwrap_or_default();
            sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += weight * value);
        }
        sums
    }

    fn floats(&self) -> &[[u8; HEADS * 4]] {
        self.0.get(MAGIC.len()..MAGIC.len() + FLOAT_BYTES).unwrap_or_default().as_chunks().0
    }

    fn words(&self) -> &[[u8; HEADS]] {
        self.0.get(MAGIC.len() + FLOAT_BYTES..).unwrap_or_default().as_chunks().0
    }
}

/// A complexity, and the chance of each tier.
fn by_tier(hard: f64, complex_if_hard: f64) -> (f64, [f64; 3]) {
    let (complex, doubt) = (hard * complex_if_hard, 1.0 - SIMPLE_NEEDS);
    let complexity = match hard < doubt {
        true => Tier::MEDIUM_FROM * hard / doubt,
        false => Tier::MEDIUM_FROM + 0.11 * (hard - doubt) / SIMPLE_NEEDS + 0.56 * complex,
    };
    (complexity, [1.0 - hard, hard - complex, complex])
}

/// A gain of 0.13 reaches MEDIUM, and one of 0.37 COMPLEX.
fn by_gain(gain: f64) -> (f64, [f64; 3]) {
    let complexity = sigmoid((gain - 0.25) * 6.0);
    let [simple, not_complex] = [Tier::MEDIUM_FROM, Tier::COMPLEX_FROM].map(|from| sigmoid((from - complexity) * 8.0));
    (complexity, [simple, not_complex - simple, 1.0 - not_complex])
}

fn floats(row: &[u8; HEADS * 4]) -> [f32; HEADS] {
    std::array::from_fn(|head| row.as_chunks().0.get(head).copied().map_or(0.0, f32::from_le_bytes))
}

pub fn sigmoid(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

impl From<Weights> for String {
    fn from(weights: Weights) -> Self {
        STANDARD.encode(weights.0)
    }
}

impl TryFrom<String> for Weights {
    type Error = BadWeights;

    fn try_from(text: String) -> Result<Self, BadWeights> {
        Self::from_bytes(STANDARD.decode(text).map_err(|_| BadWeights)?)
    }
}

impl fmt::Debug for Weights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Weights")
    }
}
