//! A whole response that the plugin gives by itself.

use proxy_wasm::hostcalls;
use serde_json::Value;
use turnout_routing::Throttled;
use turnout_wire::{ApiError, Operation};

use crate::headers::Headers;

pub const JSON: &str = "application/json";

pub struct Answer {
    pub status: u16,
    pub headers: Headers,
    pub body: Vec<u8>,
    /// What the ledger records of it: an error code, a failure class, or nothing.
    pub error: String,
}

impl Answer {
    pub fn new(status: u16, content_type: &str, body: Vec<u8>) -> Self {
        Self { status, headers: Headers::default(), body, error: String::new() }.with("content-type", content_type)
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(status, JSON, body.to_string().into_bytes())
    }

    pub fn error(error: &ApiError, operation: Operation) -> Self {
        let answer = Self { error: error.code.to_string(), ..Self::new(error.status, JSON, error.body(operation)) };
        match error.status {
            401 => answer.with("www-authenticate", "Bearer"),
            503 => answer.with("retry-after", "1"),
            _ => answer,
        }
    }

    pub fn throttled(throttled: Throttled, operation: Operation) -> Self {
        let refusal = |code| Self::error(&ApiError::new(429, code, throttled.to_string()), operation);
        match throttled {
            Throttled::Rate { wait_ms, .. } => refusal("rate_limit_exceeded").retry_after(wait_ms),
            Throttled::Budget(_) => refusal("insufficient_quota").with("x-should-retry", "false"),
        }
    }

    /// Claude Code gives up at once when it is told to wait for more than a minute.
    pub fn retry_after(self, wait_ms: u64) -> Self {
        self.with("retry-after", wait_ms.div_ceil(1000).clamp(1, 60).to_string())
    }

    pub fn with(mut self, name: &str, value: impl AsRef<str>) -> Self {
        self.headers.push(name, value.as_ref());
        self
    }

    /// Never from a context that is being dropped: there it crashes Envoy.
    pub fn send(&self) {
        let _ = hostcalls::send_http_response(self.status.into(), self.headers.iter().collect(), Some(&self.body));
    }
}
