//! From the filter's report to the ledger's row.

use turnout_proto as proto;

use crate::{Attempt, Call, Outcome, Skipped, Source, Tokens, Trail};

/// Providers state their own counts. Below this, a count is exact in JSON, and sums of a few cannot overflow.
pub const LARGEST: i64 = 1 << 53;

fn amount(reported: u64) -> i64 {
    i64::try_from(reported).map_or(LARGEST, |amount| amount.min(LARGEST))
}

impl From<proto::CallReport> for Call {
    fn from(report: proto::CallReport) -> Self {
        let outcome = match report.outcome() {
            proto::Outcome::Completed => Outcome::Completed,
            proto::Outcome::Refused => Outcome::Refused,
            proto::Outcome::Abandoned => Outcome::Abandoned,
            proto::Outcome::Failed | proto::Outcome::Unspecified => Outcome::Failed,
        };
        let caller = report.caller.unwrap_or_default();
        let routing = report.routing.unwrap_or_default();
        let call = Self {
            id: report.id,
            started_ms: amount(report.started_ms),
            routing_source: Source::Live,
            config_version: report.config_version,
            operation: report.operation,
            stream: report.stream,
            key: caller.key,
            agent: caller.agent,
            job: caller.job,
            project: caller.project,
            task_id: caller.task_id,
            subscription: caller.subscription,
            route_key: routing.route_key,
            route_band: routing.band,
            band_source: routing.band_source,
            route_step: routing.step,
            offloaded_from: routing.offloaded_from,
            chain_position: report.attempts.last().map(|attempt| attempt.chain_position),
            charge_nano_usd: amount(report.charge_nano_usd),
            outcome,
            status: report.status,
            error: report.error,
            latency_ms: report.latency_ms,
            first_token_ms: report.first_token_ms,
            network: routing.network,
            summary: routing.summary,
            facts: routing.facts,
            traceparent: report.traceparent,
            ..Self::default()
        };
        call.with_trail(Trail {
            attempts: report.attempts.into_iter().map(Attempt::from).collect(),
            skipped: routing.skipped.into_iter().map(Skipped::from).collect(),
            offload_skipped: routing.offload_skipped,
            live: Some(routing.live).filter(|json| !json.is_empty()).and_then(|json| serde_json::from_str(&json).ok()),
            classifier: routing.classifier,
        })
    }
}

impl From<proto::Attempt> for Attempt {
    fn from(attempt: proto::Attempt) -> Self {
        Self {
            provider: attempt.provider,
            model: attempt.model,
            credential: attempt.credential,
            wire: attempt.wire,
            position: attempt.chain_position,
            after_ms: attempt.started_ms,
            ms: attempt.duration_ms,
            status: attempt.status,
            error: attempt.error,
            tokens: attempt.usage.map(|usage| Tokens {
                input: amount(usage.input_tokens),
                output: amount(usage.output_tokens),
                cache_read: amount(usage.cache_read_tokens),
                cache_write: amount(usage.cache_write_tokens),
                reasoning: amount(usage.reasoning_tokens),
                estimated: usage.estimated,
            }),
            cost_nano_usd: attempt.cost_nano_usd.map(amount),
        }
    }
}

impl From<proto::Skipped> for Skipped {
    fn from(skipped: proto::Skipped) -> Self {
        Self {
            provider: skipped.provider,
            model: skipped.model,
            code: skipped.code,
            reason: skipped.reason,
            kind: if skipped.runtime { "runtime" } else { "config" }.to_owned(),
        }
    }
}
