//! What the fuzz targets share. None of it uses the product's own readers to judge the product.

pub mod events;
pub mod graft;
pub mod replies;

use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;
use serde::de::IgnoredAny;
use serde_json::Value;
use turnout_wire::{Dialect, ModelTraits, Operation, Target, Wire};

pub const WIRES: [(Wire, Operation); 3] =
    [(Wire::Chat, Operation::Chat), (Wire::Responses, Operation::Responses), (Wire::Messages, Operation::Messages)];

/// Every choice that a target makes follows from its input, so that an input can be an ordinary file and still repeat.
pub fn choices(input: &[u8]) -> Rng {
    let mut hasher = DefaultHasher::new();
    input.hash(&mut hasher);
    Rng::with_seed(hasher.finish())
}

pub fn chunks<'a>(mut rest: &'a [u8], rng: &mut Rng) -> Vec<&'a [u8]> {
    let longest = [2, 30, 300, 3000][rng.usize(..4)];
    let mut chunks = Vec::new();
    while !rest.is_empty() {
        chunks.extend(rest.split_off(..rng.usize(1..=longest).min(rest.len())));
    }
    chunks
}

/// Half of a surrogate pair is allowed, as JSON's grammar allows it.
pub fn is_json(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok())
}

pub fn parse(bytes: &[u8]) -> Option<Value> {
    serde_json::from_slice(bytes).ok()
}

pub fn show(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn target(wire: Wire, traits: &ModelTraits) -> Target<'_> {
    Target {
        wire,
        dialect: Dialect::Compatible,
        model: "target",
        traits,
        passthrough: false,
        issuer: "0000aaaa",
        takes_untagged: true,
        previous_response_id: None,
    }
}
