//! A line for each call, and one for each fallback and loss.

use turnout_ledger::{Call, Receipt, usd};

pub fn losses(receipt: &Receipt) {
    let lost_calls = receipt.lost.queue_full;
    if lost_calls > 0 {
        tracing::error!(lost_calls, "calls are missing from the ledger, as an Envoy's queue of reports was full");
    }
    if let Some(failure) = &receipt.failure {
        let lost_calls = receipt.lost.write_failed;
        tracing::error!(lost_calls, "the ledger cannot be written; calls and budgets go on without it: {failure}");
    }
}

pub fn call(call: &Call) {
    let attempts = &call.attempt_trail.attempts;
    for (failed, next) in attempts.iter().zip(attempts.iter().skip(1)) {
        tracing::warn!(
            request_id = call.id,
            provider = failed.provider,
            status = failed.status,
            error = failed.error,
            "{} failed [{}]; {} {}/{}",
            failed.provider,
            failed.error,
            if failed.provider == next.provider { "trying again on" } else { "falling back to" },
            next.provider,
            Plain(&next.model),
        );
    }
    tracing::info!(
        request_id = call.id,
        key = given(&call.key),
        agent = given(&call.agent),
        job = given(&call.job),
        route = given(&call.route_key),
        provider = given(&call.provider),
        model = given(&call.model),
        outcome = call.outcome.name(),
        status = call.status,
        error = given(&call.error),
        attempts = attempts.len(),
        input_tokens = call.input_tokens,
        output_tokens = call.output_tokens,
        cache_read_tokens = given_count(call.cache_read_tokens),
        cache_write_tokens = given_count(call.cache_write_tokens),
        estimated = call.tokens_estimated.then_some(true),
        cost_usd = call.cost_nano_usd.map(|cost| usd(cost.unsigned_abs())),
        latency_ms = call.latency_ms,
        first_token_ms = call.first_token_ms,
        "{}",
        Headline(call),
    );
}

fn given(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

fn given_count(count: i64) -> Option<i64> {
    Some(count).filter(|count| *count != 0)
}

struct Headline<'a>(&'a Call);

impl std::fmt::Display for Headline<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0 {
            call if call.summary.is_empty() => write!(f, "{} before it was routed", call.outcome.name()),
            call => write!(f, "route {} [network={}]", Plain(&call.summary), call.network),
        }
    }
}

/// A model's name can be the caller's, and must not start a line of its own.
struct Plain<'a>(&'a str);

impl std::fmt::Display for Plain<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.0.contains(char::is_control) { self.0.escape_debug().fmt(f) } else { f.write_str(self.0) }
    }
}
