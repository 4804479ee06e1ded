//! A call, as the ledger keeps it. It holds no prompt text, no token and no provider's message.

use jiff::Timestamp;
use serde::{Deserialize, Serialize, Serializer};

use crate::column::{Column, row, unreadable, words};
use crate::sql::{Row, Value};
use crate::totals::usd;

row! {
    /// Provider, model, tokens and cost are those of the last attempt. Text that does not apply is empty.
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct Call {
        pub id: String,
        pub started_ms: i64,
        pub routing_source: Source,
        pub config_version: String,
        pub operation: String,
        pub stream: bool,
        pub key: String,
        pub agent: String,
        pub job: String,
        pub project: String,
        pub task_id: String,
        pub subscription: String,
        pub route_key: String,
        pub route_band: String,
        pub band_source: String,
        pub route_step: u32,
        pub offloaded_from: String,
        /// 0 is the head of the chain. `None` when no provider was tried, or nobody recorded which.
        pub chain_position: Option<u32>,
        pub provider: String,
        pub model: String,
        pub input_tokens: i64,
        pub output_tokens: i64,
        pub cache_read_tokens: i64,
        pub cache_write_tokens: i64,
        pub reasoning_tokens: i64,
        pub tokens_estimated: bool,
        /// `None` when the price is unknown.
        pub cost_nano_usd: Option<i64>,
        /// What the whole call took from its key's budget.
        pub charge_nano_usd: i64,
        pub outcome: Outcome,
        pub status: u32,
        pub error: String,
        pub latency_ms: u32,
        pub first_token_ms: Option<u32>,
        pub network: String,
        pub summary: String,
        /// The request facts as JSON, which repeat the decision.
        #[serde(serialize_with = "as_json")]
        pub facts: String,
        pub traceparent: String,
        pub attempt_trail: Trail,
    }
}

// Roll-ups store these by position, so a new word goes last.
words! {
    pub enum Outcome {
        Completed = "completed",
        Failed = "failed",
        Refused = "refused",
        Abandoned = "abandoned",
    }
}

words! {
    /// How the route of a call is known.
    pub enum Source {
        Live = "live",
        /// Imported with a route, which this router did not observe.
        Backfill = "backfill",
        /// Imported without one.
        Unrecorded = "unrecorded",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Trail {
    /// In order. The last one answered the caller, if any did.
    pub attempts: Vec<Attempt>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Skipped>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub offload_skipped: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub classifier: String,
    /// The breakers and probes that swayed the decision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live: Option<serde_json::Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempt {
    pub provider: String,
    pub model: String,
    /// The label of the credential slot.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub credential: String,
    pub wire: String,
    pub position: u32,
    /// From the start of the call.
    pub after_ms: u32,
    pub ms: u32,
    pub status: u32,
    /// The failure class.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub error: String,
    /// `None` when the provider did no billable work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<Tokens>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_nano_usd: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tokens {
    /// Fresh input. Cache reads and writes are separate and additive.
    pub input: i64,
    /// Includes reasoning.
    pub output: i64,
    #[serde(skip_serializing_if = "is_default")]
    pub cache_read: i64,
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write: i64,
    #[serde(skip_serializing_if = "is_default")]
    pub reasoning: i64,
    #[serde(skip_serializing_if = "is_default")]
    pub estimated: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Skipped {
    pub provider: String,
    pub model: String,
    pub code: String,
    pub reason: String,
    /// `config` or `runtime`.
    pub kind: String,
}

impl Attempt {
    /// Zero when there was nothing to bill, and `None` when there was and its price is unknown.
    pub fn cost(&self) -> Option<i64> {
        if self.tokens.is_some() { self.cost_nano_usd } else { Some(0) }
    }
}

impl Call {
    /// Counting tokens costs nothing, and a stored response was paid for when it was made.
    pub fn is_billable(&self) -> bool {
        !matches!(self.operation.as_str(), "count_tokens" | "stored_response")
    }

    /// The router asked a judge or a classifier. That is spend, but no request of a caller's.
    pub fn is_judge(&self) -> bool {
        self.operation == "judge"
    }

    /// The row, with what people would otherwise work out from it.
    pub fn story(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Story<'a> {
            #[serde(flatten)]
            call: &'a Call,
            timestamp: Option<Timestamp>,
            total_tokens: i64,
            /// Of every attempt together.
            total_cost_usd: Option<f64>,
        }
        let mut costs = self.attempt_trail.attempts.iter().map(Attempt::cost);
        let total = costs.try_fold(0u64, |total, cost| Some(total.saturating_add(cost?.unsigned_abs())));
        Story {
            call: self,
            timestamp: Timestamp::from_millisecond(self.started_ms).ok(),
            total_tokens: self.input_tokens + self.output_tokens,
            total_cost_usd: if self.is_billable() { total.map(usd) } else { Some(0.0) },
        }
    }

    /// Fills the columns that repeat the last attempt.
    pub(crate) fn with_trail(self, trail: Trail) -> Self {
        let Some(last) = trail.attempts.last() else {
            return Self { cost_nano_usd: Some(0), attempt_trail: trail, ..self };
        };
        let billable = self.is_billable();
        let tokens = last.tokens.filter(|_| billable).unwrap_or_default();
        Self {
            provider: last.provider.clone(),
            model: last.model.clone(),
            input_tokens: tokens.input,
            output_tokens: tokens.output,
            cache_read_tokens: tokens.cache_read,
            cache_write_tokens: tokens.cache_write,
            reasoning_tokens: tokens.reasoning,
            tokens_estimated: tokens.estimated,
            cost_nano_usd: if billable { last.cost() } else { Some(0) },
            attempt_trail: trail,
            ..self
        }
    }
}

impl Column for Trail {
    fn value(&self) -> Value {
        let mut json = Vec::with_capacity(512);
        let written = serde_json::to_writer(&mut json, self).ok().and_then(|()| str::from_utf8(&json).ok());
        written.unwrap_or("{}").into()
    }

    fn read(row: &Row, name: &str) -> sqlx::Result<Self> {
        serde_json::from_str(row.get(name)?).map_err(unreadable)
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn as_json<S: Serializer>(json: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serde_json::from_str::<serde_json::Value>(json).ok().serialize(serializer)
}
