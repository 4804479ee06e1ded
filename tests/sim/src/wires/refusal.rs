use serde_json::{Value, json};

use crate::Wire;

/// An error that a provider answers with.
pub(crate) struct Refusal {
    pub status: u16,
    pub message: String,
    code: Option<&'static str>,
}

impl Refusal {
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), code: None }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(400, message)
    }

    pub fn code(self, code: &'static str) -> Self {
        Self { code: Some(code), ..self }
    }

    pub fn quota(wire: Wire) -> Self {
        match wire {
            Wire::Messages => Self::invalid("Your credit balance is too low to access the API."),
            _ => Self::new(429, "You exceeded your current quota.").code("insufficient_quota"),
        }
    }

    pub fn context_overflow(wire: Wire) -> Self {
        let message = match wire {
            Wire::Chat => {
                "This model's maximum context length is 200000 tokens. However, your messages resulted in 250000 tokens."
            }
            Wire::Responses => "Your input exceeds the context window of this model.",
            Wire::Messages => "prompt is too long: 250000 tokens > 200000 maximum",
        };
        Self::invalid(message).code("context_length_exceeded")
    }

    pub fn overloaded(wire: Wire) -> Self {
        Self::new(if wire == Wire::Messages { 529 } else { 503 }, "Overloaded").code("server_is_overloaded")
    }

    pub fn body(&self, wire: Wire) -> Value {
        if wire == Wire::Messages {
            let kind = match self.status {
                401 => "authentication_error",
                402 => "billing_error",
                403 => "permission_error",
                404 => "not_found_error",
                413 => "request_too_large",
                429 => "rate_limit_error",
                529 => "overloaded_error",
                500.. => "api_error",
                _ => "invalid_request_error",
            };
            return json!({"type": "error", "error": {"type": kind, "message": self.message}});
        }
        let kind = match (self.status, self.code) {
            (_, Some("insufficient_quota")) => "insufficient_quota",
            (429, _) => "requests",
            (500.., _) => "server_error",
            _ => "invalid_request_error",
        };
        json!({"error": {"message": self.message, "type": kind, "param": null, "code": self.code}})
    }
}
