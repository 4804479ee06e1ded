//! The LLM wire formats, without I/O: scanning, splicing, translation, usage and failure classes.

#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::indexing_slicing, clippy::string_slice)]
#![deny(clippy::unreachable, clippy::unimplemented)]

mod class;
mod dialect;
mod usage;

pub use class::FailureClass;
pub use dialect::{Dialect, ModelTraits, Operation, Thinking, Wire};
pub use usage::Usage;
