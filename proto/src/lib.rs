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

impl Tidings {
    pub fn add_use(&mut self, key: &str, [requests_us, tokens_us]: [i64; 2]) {
        let sum = match self.used.get_mut(key) {
            Some(sum) => sum,
            None => self.used.entry(key.to_owned()).or_default(),
        };
        *sum = [sum.requests_us.saturating_add(requests_us), sum.tokens_us.saturating_add(tokens_us)].into();
    }
}

impl Rates {
    /// Requests, then tokens.
    pub fn pair(&self) -> [i64; 2] {
        [self.requests_us, self.tokens_us]
    }
}

impl From<[i64; 2]> for Rates {
    fn from([requests_us, tokens_us]: [i64; 2]) -> Self {
        Self { requests_us, tokens_us }
    }
}
