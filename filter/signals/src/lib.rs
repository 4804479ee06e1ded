//! How hard a request is. Two signals vote: its shape, and a small learned model over the user's ask.
//!
//! Nothing here does I/O, and no more than a fixed number of bytes of any text is read.

#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::indexing_slicing, clippy::string_slice)]
#![deny(clippy::unreachable, clippy::unimplemented)]

mod assess;
mod features;
mod guardrail;
mod tier;
mod verdict;
mod veto;
mod weights;

pub use assess::{Assessment, Vote, Votes, assess};
pub use features::{BUCKETS, Features, MEASURE_SLOTS};
pub use guardrail::Guardrail;
pub use tier::Tier;
pub use verdict::{Bar, Brief, Budgets, Flags, Gate, Protocol, Trigger, Verdict, unjudged};
pub use veto::{Veto, veto};
pub use weights::{BadWeights, Head, Weights, sigmoid};
