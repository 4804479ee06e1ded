//! The LLM wire formats, without I/O: scanning, splicing, translation, usage and failure classes.

#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::indexing_slicing, clippy::string_slice)]
#![deny(clippy::unreachable, clippy::unimplemented)]

mod class;
mod dialect;
mod encoding;
mod error;
mod fit;
mod ids;
mod json;
mod model;
mod reply;
mod request;
mod signed;
mod sse;
mod translate;
mod usage;

pub use class::FailureClass;
pub use dialect::{Dialect, ModelTraits, Operation, Thinking, Wire};
pub use encoding::decode_body;
pub use error::ApiError;
pub use ids::hash as stable_hash;
pub use reply::{Failure, Reply, ReplyHead, ReplyPlan, Served, Step, flatten_completion};
pub use request::{Outbound, Passage, Prepared, Request, Summary, Target, Turn, Unfit};
pub use usage::Usage;
