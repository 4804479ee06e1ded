//! The messages between the filter and the control plane. The `grpc` feature adds tonic's clients and servers.

pub mod names;

include!(concat!(env!("OUT_DIR"), "/turnout.v1.rs"));

/// The version of the JSON documents in [`Config`] and [`Availability`]. It rises when an older filter would misread
/// them, and the filter refuses any other.
pub const FORMAT: u32 = 1;

