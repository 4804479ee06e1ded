//! OpenTelemetry traces: a span for each call, with a child for each attempt.

use std::collections::HashMap;
use std::env;
use std::time::{Duration, SystemTime};

use anyhow::Context as _;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Span, SpanKind, Status, TraceContextExt, Tracer, TracerProvider};
use opentelemetry::{Context, KeyValue};
use opentelemetry_otlp::{OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT, SpanExporter};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{BatchConfigBuilder, BatchSpanProcessor, SdkTracer, SdkTracerProvider};
use turnout_ledger::{Attempt, Call, Outcome, usd};
use turnout_routing::Snapshot;

/// Calls arrive in batches, and one batch can hold more spans than the SDK's usual queue.
const QUEUED_SPANS: usize = 32_768;

pub struct Traces {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

impl Traces {
    /// `None` unless the standard variables name an endpoint.
    pub fn from_env() -> anyhow::Result<Option<Self>> {
        let is = |name, word: &str| variable(name).is_some_and(|value| value.trim().eq_ignore_ascii_case(word));
        let endpoint = variable(OTEL_EXPORTER_OTLP_TRACES_ENDPOINT).or_else(|| variable(OTEL_EXPORTER_OTLP_ENDPOINT));
        if endpoint.is_none() || is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none") {
            return Ok(None);
        }
        let exporter = SpanExporter::builder().with_http().build().context("the OTEL_* variables cannot be used")?;
        let mut batches = BatchConfigBuilder::default();
        if variable("OTEL_BSP_MAX_QUEUE_SIZE").is_none() {
            batches = batches.with_max_queue_size(QUEUED_SPANS);
        }
        let mut resource =
            Resource::builder().with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
        let listed = variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|list| list.contains("service.name="));
        if !listed && variable("OTEL_SERVICE_NAME").is_none() {
            resource = resource.with_service_name("turnout");
        }
        let provider = SdkTracerProvider::builder()
            .with_span_processor(BatchSpanProcessor::builder(exporter).with_batch_config(batches.build()).build())
            .with_resource(resource.build())
            .build();
        Ok(Some(Self { tracer: provider.tracer("turnout"), provider }))
    }

    pub fn record(&self, call: &Call, snapshot: &Snapshot) {
        let headers = HashMap::from([("traceparent".to_owned(), call.traceparent.clone())]);
        let caller = TraceContextPropagator::new().extract_with_context(&Context::new(), &headers);
        let started = SystemTime::UNIX_EPOCH + Duration::from_millis(call.started_ms.unsigned_abs());
        let after = |ms: u32| started + Duration::from_millis(ms.into());
        let builder = self.tracer.span_builder(format!("route {}", call.operation)).with_kind(SpanKind::Server);
        let mut span = builder.with_start_time(started).start_with_context(&self.tracer, &caller);
        if !span.is_recording() {
            return;
        }
        span.set_attributes(call_attributes(call));
        if matches!(call.outcome, Outcome::Failed | Outcome::Refused) {
            fail(&mut span, &call.error);
        }
        let parent = Context::new().with_span(span);
        for attempt in &call.attempt_trail.attempts {
            let name = format!("{} {}", operation(call), attempt.model);
            let builder = self.tracer.span_builder(name).with_kind(SpanKind::Client);
            let mut span = builder.with_start_time(after(attempt.after_ms)).start_with_context(&self.tracer, &parent);
            span.set_attributes(attempt_attributes(call, attempt, snapshot));
            if !attempt.error.is_empty() {
                fail(&mut span, &attempt.error);
            }
            span.end_with_timestamp(after(attempt.after_ms.saturating_add(attempt.ms)));
        }
        parent.span().end_with_timestamp(after(call.latency_ms));
    }

    pub fn flush(&self) {
        if let Err(error) = self.provider.force_flush() {
            tracing::warn!("the last spans were not exported: {error}");
        }
    }
}

fn fail(span: &mut impl Span, class: &str) {
    span.set_attribute(KeyValue::new("error.type", class.to_owned()));
    span.set_status(Status::error(class.to_owned()));
}

/// As the GenAI conventions name it.
fn operation(call: &Call) -> &str {
    match call.operation.as_str() {
        "chat" | "responses" | "messages" | "complete" => "chat",
        other => other,
    }
}

/// The company behind an account, where the GenAI conventions have a name for it.
fn provider_name(preset: &str) -> &str {
    match preset {
        "claude-code" => "anthropic",
        "azure" => "azure.ai.openai",
        "gemini" => "gcp.gemini",
        "mistral" => "mistral_ai",
        other => other,
    }
}

fn texts<const N: usize>(texts: [(&'static str, &str); N]) -> Vec<KeyValue> {
    let given = texts.into_iter().filter(|(_, text)| !text.is_empty());
    given.map(|(name, text)| KeyValue::new(name, text.to_owned())).collect()
}

fn status(status: u32) -> Option<KeyValue> {
    (status != 0).then(|| KeyValue::new("http.response.status_code", i64::from(status)))
}

fn call_attributes(call: &Call) -> Vec<KeyValue> {
    let mut attributes = texts([
        ("turnout.request_id", &call.id),
        ("turnout.key", &call.key),
        ("turnout.agent", &call.agent),
        ("turnout.job", &call.job),
        ("turnout.route", &call.route_key),
        ("turnout.band", &call.route_band),
        ("turnout.offloaded_from", &call.offloaded_from),
        ("turnout.outcome", call.outcome.name()),
        ("turnout.config_version", &call.config_version),
    ]);
    attributes.extend(status(call.status));
    attributes.extend(call.first_token_ms.map(|ms| KeyValue::new("turnout.first_token_ms", i64::from(ms))));
    attributes
}

fn attempt_attributes(call: &Call, attempt: &Attempt, snapshot: &Snapshot) -> Vec<KeyValue> {
    let preset = snapshot.providers.get(attempt.provider.as_str()).map(|provider| &*provider.preset);
    let mut attributes = texts([
        ("gen_ai.operation.name", operation(call)),
        ("gen_ai.provider.name", preset.filter(|preset| !preset.is_empty()).map_or(&attempt.provider, provider_name)),
        ("gen_ai.request.model", &attempt.model),
        ("turnout.account", &attempt.provider),
        ("turnout.wire", &attempt.wire),
    ]);
    attributes.push(KeyValue::new("gen_ai.request.stream", call.stream));
    attributes.push(KeyValue::new("turnout.chain_position", i64::from(attempt.position)));
    attributes.extend(status(attempt.status));
    if let Some(tokens) = attempt.tokens.filter(|_| call.is_billable()) {
        attributes.extend([
            // The conventions count cached tokens as input too.
            KeyValue::new("gen_ai.usage.input_tokens", tokens.input + tokens.cache_read + tokens.cache_write),
            KeyValue::new("gen_ai.usage.output_tokens", tokens.output),
            KeyValue::new("gen_ai.usage.cache_read.input_tokens", tokens.cache_read),
            KeyValue::new("gen_ai.usage.cache_creation.input_tokens", tokens.cache_write),
            KeyValue::new("turnout.usage.estimated", tokens.estimated),
        ]);
        attributes
            .extend(attempt.cost_nano_usd.map(|cost| KeyValue::new("turnout.cost_usd", usd(cost.unsigned_abs()))));
    }
    attributes
}
