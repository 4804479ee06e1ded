//! The messages between the filter and the control plane. The `grpc` feature adds tonic's clients and servers.

pub mod names;

/// The service for ops tooling.
#[cfg(feature = "grpc")]
pub mod ops {
    include!(concat!(env!("OUT_DIR"), "/turnout.ops.v1.rs"));

    /// For reflection.
    pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/ops.bin"));
}

include!(concat!(env!("OUT_DIR"), "/turnout.v1.rs"));

/// The version of the JSON documents in [`Config`] and [`Availability`]. It rises when an older filter would misread
/// them, and the filter refuses any other.
pub const FORMAT: u32 = 1;
