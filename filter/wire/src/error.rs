//! Errors in the caller's wire format.

use std::borrow::Cow;

use crate::json::{NULL, obj, to_vec};
use crate::{Operation, Wire};

/// The router's own error, or a provider's restated for a caller on another wire.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    pub status: u16,
    pub code: Cow<'static, str>,
    pub message: String,
}

impl ApiError {
    pub fn new(status: u16, code: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        Self { status, code: code.into(), message: message.into() }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(400, "invalid_request", message)
    }

    pub fn body(&self, operation: Operation) -> Vec<u8> {
        let (code, message, kind) = (&*self.code, self.message.as_str(), self.kind(operation.wire()));
        match (operation, operation.wire()) {
            (Operation::Complete, _) => to_vec(obj! { "error": message, "type": code }),
            (_, Wire::Messages) => {
                to_vec(obj! { "type": "error", "error": obj! { "type": kind, "message": message, "code": code } })
            }
            _ => to_vec(obj! { "error": obj! { "message": message, "type": kind, "param": NULL, "code": code } }),
        }
    }

    /// The error's `type`, which follows the status as the wire's vendor has it.
    pub(crate) fn kind(&self, wire: Wire) -> &'static str {
        let spent = matches!(&*self.code, "insufficient_quota" | "budget_exceeded");
        match (wire, self.status) {
            (Wire::Chat | Wire::Responses, _) if spent => "insufficient_quota",
            (_, 401) => "authentication_error",
            (_, 403) => "permission_error",
            (_, 429) => "rate_limit_error",
            (Wire::Messages, 402) => "billing_error",
            (Wire::Messages, 404) => "not_found_error",
            (Wire::Messages, 413) => "request_too_large",
            (Wire::Messages, 504) => "timeout_error",
            (Wire::Messages, 529) => "overloaded_error",
            (Wire::Messages, 500..) => "api_error",
            (_, 500..) => "server_error",
            _ => "invalid_request_error",
        }
    }
}
