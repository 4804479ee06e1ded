use bytes::Bytes;
use hyper::{HeaderMap, Method, Version};
use serde_json::Value;

/// A request as the provider received it.
#[derive(Clone, Debug)]
pub struct Recorded {
    pub method: Method,
    /// With the query.
    pub path: String,
    pub version: Version,
    /// `host`, or `:authority` on HTTP/2.
    pub authority: String,
    /// The name that the TLS handshake asked for.
    pub server_name: Option<String>,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Recorded {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// `null` if the body is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// Whether the text occurs anywhere: in the path, a header's name or value, or the body.
    pub fn mentions(&self, text: &str) -> bool {
        self.path.contains(text) || format!("{:?}", self.headers).contains(text) || self.text().contains(text)
    }

    pub(crate) fn route(&self) -> &str {
        self.path.split('?').next().unwrap_or_default()
    }
}

/// The provider's own bill: the replies that it wrote to their end, and their tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub calls: u64,
    /// Fresh input only.
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl Totals {
    pub(crate) fn add(&mut self, usage: crate::Usage) {
        self.calls += 1;
        self.input += usage.input;
        self.cache_read += usage.cache_read;
        self.cache_write += usage.cache_write;
        self.output += usage.output;
    }
}
