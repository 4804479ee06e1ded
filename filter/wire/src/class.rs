use serde::{Deserialize, Serialize};

/// Why an attempt failed. Trails record this, and never the provider's message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureClass {
    QuotaExhausted,
    ProviderUnavailable,
    NetworkError,
    Timeout,
    #[serde(rename = "gateway_5xx")]
    Gateway5xx,
    ContextExceeded,
    AuthFailed,
    BadRequest,
    Refusal,
}

impl FailureClass {
    pub const ALL: [Self; 9] = [
        Self::QuotaExhausted,
        Self::ProviderUnavailable,
        Self::NetworkError,
        Self::Timeout,
        Self::Gateway5xx,
        Self::ContextExceeded,
        Self::AuthFailed,
        Self::BadRequest,
        Self::Refusal,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::QuotaExhausted => "quota_exhausted",
            Self::ProviderUnavailable => "provider_unavailable",
            Self::NetworkError => "network_error",
            Self::Timeout => "timeout",
            Self::Gateway5xx => "gateway_5xx",
            Self::ContextExceeded => "context_exceeded",
            Self::AuthFailed => "auth_failed",
            Self::BadRequest => "bad_request",
            Self::Refusal => "refusal",
        }
    }

    /// The request itself is at fault, so the failure never advances a chain and counts against no provider.
    pub fn blames_caller(self) -> bool {
        matches!(self, Self::BadRequest | Self::Refusal)
    }
}
