use serde::Serialize;

/// Token counts, with one meaning on every wire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Usage {
    /// Fresh input. Cache reads and writes are separate and additive.
    pub input: u64,
    /// Includes reasoning.
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub reasoning: u64,
    /// The provider did not report all of these, so some are estimates.
    pub estimated: bool,
}
