//! Moving a request's body out of Envoy.
//!
//! The call keeps the only copy. Envoy would copy its own for each attempt, and hold it to the end.

use proxy_wasm::types::BufferType;

use crate::host;

/// What Envoy holds in its place, so that each attempt has a body to replace.
const STAND_IN: &[u8] = b"{}";
/// A body that says it is larger is moved as it arrives, while Envoy's copy of each piece is still in the cache.
const PIECEMEAL_BYTES: u64 = 256 << 10;

pub struct Upload {
    declared: u64,
    pub bytes: Vec<u8>,
}

impl Upload {
    pub fn new(declared: u64) -> Self {
        Self { declared, bytes: Vec::new() }
    }

    /// The least that the whole body can come to, when Envoy holds `size` bytes.
    pub fn expected(&self, size: usize) -> u64 {
        self.declared.max((self.bytes.len() + self.news(size)) as u64)
    }

    fn news(&self, size: usize) -> usize {
        size.saturating_sub(if self.bytes.is_empty() { 0 } else { STAND_IN.len() })
    }

    /// Gives how many bytes Envoy holds afterwards. There must be room for [`Self::expected`].
    pub fn receive(&mut self, size: usize, end: bool) -> usize {
        let news = self.news(size);
        if news == 0 || !end && self.declared <= PIECEMEAL_BYTES {
            return size;
        }
        self.bytes.reserve_exact(self.expected(size) as usize - self.bytes.len());
        host::append_body(&mut self.bytes, BufferType::HttpRequestBody, size - news, news);
        host::write_body(BufferType::HttpRequestBody, size, [STAND_IN]);
        STAND_IN.len()
    }
}
