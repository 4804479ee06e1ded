//! Reads a provider's error, whatever its shape, and classes it by status and body together.

use crate::json::Json;
use crate::{Dialect, FailureClass};

const MAX_MESSAGE: usize = 4096;

#[derive(Clone, Debug, Default)]
pub(crate) struct Complaint {
    pub message: String,
    /// The most specific word that the provider gave for it.
    pub code: Option<String>,
    /// Every code and type, in lower case.
    labels: String,
    /// An HTTP status given in the body.
    status: Option<u16>,
    /// A model's context window and the size of the prompt, where they are fields.
    sizes: [Option<u64>; 2],
}

const QUOTA_LABELS: &[&str] = &[
    "rate_limit",
    "quota",
    "credit_balance",
    "spend_limit",
    "usage_limit",
    "billing",
    "blocked_api_access",
    "resource_exhausted",
];
const QUOTA_PHRASES: &[&str] = &[
    "credit balance is too low",
    "insufficient balance",
    "insufficient credits",
    "key limit exceeded",
    "spend limit",
    "spending limit",
    "usage limit",
    "exceeded your current quota",
    "rate limit",
];
const CONTEXT_LABELS: &[&str] =
    &["context_length", "context_window", "exceed_context_size", "max_prompt_tokens", "request_too_large"];
const CONTEXT_PHRASES: &[&str] = &[
    "prompt is too long",
    "input is too long",
    "maximum context length",
    "exceeds the context window",
    "exceed context limit",
    "exceeds the available context size",
    "exceeds the maximum number of tokens allowed",
    "reduce the length of the messages",
    "tokens exceed the configured limit",
    "prompt token count of",
    "max_model_len",
];
const REFUSAL_LABELS: &[&str] = &["_policy", "content_filter", "invalid_prompt", "moderation"];
const REFUSAL_PHRASES: &[&str] = &["content exists risk", "requires moderation", "content management policy"];
const MODEL_LABELS: &[&str] = &["model_not_found", "model_decommissioned", "model_not_supported", "invalid_model"];
const MODEL_PHRASES: &[&str] = &["is not a valid model id", "model not exist", "has been decommissioned"];
const BUSY_LABELS: &[&str] = &["overloaded", "unavailable", "capacity_exceeded", "insufficient_system_resource"];
const AUTH_LABELS: &[&str] = &["authentication", "invalid_api_key", "permission", "unauthenticated"];
const AUTH_PHRASES: &[&str] = &["api key not valid", "api key expired", "pass a valid api key"];
/// A stored response or item that the caller named is gone; the provider itself is well.
const MISSING_STATE_PHRASES: &[&str] = &["previous response with id", "item with id", "response with id"];
/// Such messages quote the request, so their other words say nothing about the provider.
const QUOTING_PHRASES: &[&str] = &[
    "extra inputs are not permitted",
    "unknown parameter",
    "unrecognized request argument",
    "unknown name",
    "unknown field",
    "unknown variant",
    "invalid value",
    "invalid schema",
    "input should be",
    "does not match any of the expected",
    "is unsupported",
    "unexpected value",
    "unexpected `tool_use_id`",
    "no tool call found",
    "no tool output found",
];

impl FailureClass {
    /// Of a whole error reply.
    pub fn of(status: u16, body: &[u8]) -> Self {
        Complaint::from_body(body).class(Some(status), Dialect::Compatible)
    }
}

impl Complaint {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { message: message.into(), code: Some(code.to_owned()), labels: code.to_owned(), ..Self::default() }
    }

    /// The provider broke the protocol.
    pub fn broken(message: impl Into<String>) -> Self {
        Self { status: Some(502), ..Self::new("bad_gateway", message) }
    }

    pub fn from_body(body: &[u8]) -> Self {
        Json::parse(body).map_or_else(|_| Self::saying(body), Self::from_json)
    }

    fn saying(text: &[u8]) -> Self {
        let text = text.trim_ascii();
        Self { message: String::from_utf8_lossy(text.get(..MAX_MESSAGE).unwrap_or(text)).into(), ..Self::default() }
    }

    pub fn from_json(body: Json<'_>) -> Self {
        let body = body.items().next().unwrap_or(body);
        let inner = body.get("error");
        let error = if inner.is_object() { inner } else { body };
        let [message, detail, code, kind, status, details, metadata, window, prompt] = error.fields([
            "message",
            "detail",
            "code",
            "type",
            "status",
            "details",
            "metadata",
            "n_ctx",
            "n_prompt_tokens",
        ]);
        let [raw, reasons] = metadata.fields(["raw", "reasons"]);
        let words = [details.get("error_code"), code, status, kind].into_iter().filter_map(Json::string);
        let words: Vec<_> = words.filter(|word| !word.is_empty() && word != "error").collect();
        let mut said = [message, detail, inner, body]
            .iter()
            .find_map(|text| text.as_text())
            .map_or_else(|| error.raw().to_vec(), |text| text.decode());
        // OpenRouter keeps the real provider's words here.
        if let Some(raw) = raw.as_text() {
            said.extend([b": ".as_slice(), &raw.decode()].concat());
        }
        let status = code.count().or_else(|| code.string()?.parse().ok());
        Self {
            labels: words.join(" ").to_ascii_lowercase() + if reasons.is_set() { " moderation" } else { "" },
            code: words.into_iter().next(),
            status: status.and_then(|status| u16::try_from(status).ok()).filter(|status| (400..600).contains(status)),
            sizes: [window.count(), prompt.count()],
            ..Self::saying(&said)
        }
    }

    /// `http` is `None` for an error inside a 200.
    pub fn class(&self, http: Option<u16>, dialect: Dialect) -> FailureClass {
        let message = self.message.to_ascii_lowercase();
        let labelled = |labels: &[&str]| labels.iter().any(|label| self.labels.contains(label));
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        let quotes_request = has(QUOTING_PHRASES);
        let says = |phrases: &[&str]| !quotes_request && has(phrases);
        match http.or(self.status) {
            Some(..400) => FailureClass::Gateway5xx,
            Some(401) => FailureClass::AuthFailed,
            Some(402 | 429) => FailureClass::QuotaExhausted,
            _ if labelled(QUOTA_LABELS) => FailureClass::QuotaExhausted,
            _ if labelled(CONTEXT_LABELS) || says(CONTEXT_PHRASES) => FailureClass::ContextExceeded,
            _ if labelled(REFUSAL_LABELS) || says(REFUSAL_PHRASES) => FailureClass::Refusal,
            Some(400 | 404) if has(MISSING_STATE_PHRASES) => FailureClass::BadRequest,
            _ if says(QUOTA_PHRASES) => FailureClass::QuotaExhausted,
            _ if labelled(MODEL_LABELS) || says(MODEL_PHRASES) => FailureClass::ProviderUnavailable,
            Some(503) if dialect == Dialect::Copilot => FailureClass::QuotaExhausted,
            Some(422) if dialect == Dialect::Copilot => FailureClass::Refusal,
            Some(404 | 405 | 410 | 498 | 503 | 529) => FailureClass::ProviderUnavailable,
            _ if labelled(BUSY_LABELS) => FailureClass::ProviderUnavailable,
            Some(403) => FailureClass::AuthFailed,
            _ if labelled(AUTH_LABELS) || says(AUTH_PHRASES) => FailureClass::AuthFailed,
            Some(407) => FailureClass::NetworkError,
            Some(408) => FailureClass::Timeout,
            Some(413) => FailureClass::ContextExceeded,
            Some(..500) => FailureClass::BadRequest,
            None if labelled(&["slow_down"]) => FailureClass::QuotaExhausted,
            None if labelled(&["not_found_error"]) || says(&["overloaded", "over capacity"]) => {
                FailureClass::ProviderUnavailable
            }
            None if labelled(&["invalid_", "badrequest"]) => FailureClass::BadRequest,
            _ => FailureClass::Gateway5xx,
        }
    }

    /// The status that this error would have had, had it not come inside a 200.
    pub fn implied_status(&self, class: FailureClass) -> u16 {
        self.status.unwrap_or(match class {
            FailureClass::QuotaExhausted => 429,
            FailureClass::ProviderUnavailable if self.labels.contains("overloaded_error") => 529,
            FailureClass::ProviderUnavailable => 503,
            FailureClass::NetworkError | FailureClass::Gateway5xx => 502,
            FailureClass::Timeout => 504,
            FailureClass::AuthFailed => 401,
            FailureClass::ContextExceeded | FailureClass::BadRequest | FailureClass::Refusal => 400,
        })
    }

    /// The model's context window, and the size of the prompt that did not fit, as far as they are stated.
    pub fn context_sizes(&self) -> [Option<u64>; 2] {
        let number_after = |lead: &&str| {
            let rest = self.message.split_once(lead)?.1;
            let digits = rest.chars().take_while(|c| c.is_ascii_digit() || *c == ',').filter(char::is_ascii_digit);
            digits.collect::<String>().parse().ok()
        };
        let window = ["context length is ", "limit of ", " > ", "allowed (", "context size (", "max_model_len="];
        let prompt =
            ["resulted in ", "too long: ", "count (", "count of ", "requested about ", "requested ", "request ("];
        let [stated_window, stated_prompt] = self.sizes;
        [
            stated_window.or_else(|| window.iter().find_map(number_after)),
            stated_prompt.or_else(|| prompt.iter().find_map(number_after)),
        ]
    }
}
