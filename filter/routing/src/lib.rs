//! Which account and model serves a call, and why. Nothing here does I/O, reads a clock or draws a random number.

#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::indexing_slicing, clippy::string_slice)]
#![deny(clippy::unreachable, clippy::unimplemented)]

mod access;
mod band;
mod breaker;
mod decide;
mod decision;
mod explain;
mod facts;
mod gates;
mod health;
mod issuer;
mod key;
mod live;
mod lookup;
mod meter;
mod models;
mod offload;
mod path;
mod pool;
mod price;
mod provider;
mod secrets;
mod skip;
mod smart;
mod snapshot;
mod subagents;
mod walk;

pub use access::{Denied, check_origin};
pub use band::{Band, Bands, Complexity};
pub use breaker::{Breaker, BreakerPolicy, Breakers, Circuit, Cooldown, Cooling, Setback};
pub use decide::decide;
pub use decision::{BandSource, Candidate, Choice, Decision, Refusal};
pub use explain::{Question, explain, explain_facts};
pub use facts::{Claims, Class, Facts, Owner};
pub use health::Influences;
pub use issuer::{Seal, issuer};
pub use key::{Budget, Key, Period};
pub use live::{Live, Network, Readings};
pub use meter::{Demand, Meter, Throttled, Used};
pub use models::list_models;
pub use offload::{OffloadSkip, OffloadTarget, SemanticRouting};
pub use path::{PathClaims, Resource};
pub use pool::{ContextWindow, Destination, Pool, Reach, Seat, WindowSource};
pub use price::{Price, nano_usd};
pub use provider::{AuthStyle, Endpoint, FgTransport, ModelInfo, Provider, QualityTier, Slot, Timeouts};
pub use secrets::{Secret, Secrets, token_digest};
pub use skip::{Skip, SkipKind, Skipped};
pub use smart::{
    Account, Advisor, Classification, Classifier, Consultation, Experience, Experiences, Judging, Method, Mode,
    Opinion, Rating, Scorecard, Selection, Served, Signals, SmartRouting,
};
pub use snapshot::{Auth, CallerModels, Defaults, Fallback, Hop, Limits, Route, Snapshot, Spec};
pub use subagents::{OffloadRule, Scope, Subagents, marks_subagent};
pub use walk::{Step, Walk};

/// An id or a model name. Decisions share these with the snapshot instead of copying them.
pub type Name = std::sync::Arc<str>;
