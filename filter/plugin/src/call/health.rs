//! What an attempt teaches: breakers, seats and quotas.

use std::time::UNIX_EPOCH;

use turnout_proto as proto;
use turnout_routing::{Circuit, Setback, Skip};
use turnout_wire::{ApiError, Failure, FailureClass};

use super::{Call, Flight, Leg};
use crate::answer::Answer;
use crate::headers::Headers;
use crate::host;
use crate::record::text;
use crate::{affinity, shared};

const MOST_LIMIT_HEADERS: usize = 16;
const LONGEST_LIMIT_HEADER: usize = 96;

impl Call {
    /// `None` for a call that says nothing about a model's health.
    fn circuit(&self, leg: &Leg) -> Option<Circuit> {
        let Leg { candidate, step, .. } = leg;
        let credential =
            if candidate.passthrough { self.order.facts.caller.as_ref() } else { candidate.slots.get(step.slot) };
        self.order.is_billable().then(|| Circuit::new(candidate, credential))
    }

    pub(super) fn note_failure(&mut self, flight: &Flight, failure: &Failure, headers: &Headers) {
        let (candidate, policy) = (&flight.leg.candidate, self.state.snapshot.breakers);
        // A passthrough caller's window and login are its own affair.
        if let Some(attempt) = self.record.report.attempts.last_mut().filter(|_| !candidate.passthrough) {
            attempt.context_limit = failure.context_limit.and_then(|limit| u32::try_from(limit).ok());
        }
        let own_login = candidate.passthrough && failure.class == FailureClass::AuthFailed;
        let counts = policy.enabled && Setback::counts(failure.class) && !own_login && !failure.is_about_size();
        if let Some(circuit) = self.circuit(&flight.leg).filter(|_| counts) {
            let (now, local) = (host::now_ms(), candidate.provider.is_on_this_machine());
            let setback = Setback {
                class: failure.class,
                status: flight.status,
                retry_after_ms: retry_after_ms(headers, now),
                local,
            };
            shared::change_breakers(|breakers| breakers.fail(&circuit, setback, policy, now));
        }
    }

    /// The attempt in the air has produced content.
    pub(super) fn note_success(&mut self, now_ms: u64) {
        let super::Stage::Flying(flight) = &self.stage else { return };
        let known = &self.state.breakers;
        if !known.is_empty()
            && let Some(circuit) = self.circuit(&flight.leg)
            && known.get(&circuit).is_some_and(|breaker| breaker.failures > 0)
        {
            shared::change_breakers(|breakers| breakers.succeed(&circuit, flight.started_ms, now_ms));
        }
        if let Some(conversation) = self.order.conversation.filter(|_| self.order.is_billable()) {
            let seat = proto::Seat {
                conversation,
                provider: text(Some(&flight.leg.candidate.provider.id)),
                model: text(Some(&flight.leg.candidate.model)),
                credential: text(flight.leg.slot()),
                taken_ms: now_ms,
            };
            if affinity::take(&seat) {
                crate::worker::share_seat(seat);
            }
        }
    }

    /// The rest of a pool is needed once its first attempt has come to nothing.
    pub(super) fn unfold(&mut self) {
        self.order.decision.unfold(&self.state.snapshot, &self.state.live, &self.order.facts);
    }

    /// Every candidate was cooling down, and the one that was tried anyway has failed again.
    pub(super) fn ask_to_wait(&self, mut answer: Answer, class: FailureClass, said: &str) -> Answer {
        let decision = &self.order.decision;
        let Some((cooldown, tried)) = decision.all_cooling.zip(decision.chain.first()) else { return answer };
        if tried.passthrough || !Setback::counts(class) || class == FailureClass::AuthFailed {
            return answer;
        }
        let now = host::now_ms();
        let wait_ms = retry_after_ms(&answer.headers, now).unwrap_or(cooldown.until_ms.saturating_sub(now));
        if answer.status != 429 {
            // With no other candidate, nothing was withheld from the caller, and it gets the provider's own answer.
            if !decision.skipped.iter().any(|skip| matches!(skip.reason, Skip::CoolingDown(_))) {
                return answer;
            }
            let message = format!("every candidate is cooling down, and {tried} failed again: {said}");
            answer = Answer::error(&ApiError::new(429, "cooling_down", message), self.order.facts.operation);
        }
        answer.headers.retain(|name, _| !name.starts_with("retry-after"));
        answer.retry_after(wait_ms)
    }
}

fn retry_after_ms(headers: &Headers, now_ms: u64) -> Option<u64> {
    let number = |name| headers.get(name)?.trim().parse::<f64>().ok().filter(|it| it.is_finite() && *it >= 0.0);
    let date = || {
        let at = httpdate::parse_http_date(headers.get("retry-after")?).ok()?.duration_since(UNIX_EPOCH).ok()?;
        Some(at.as_secs().saturating_mul(1000).saturating_sub(now_ms))
    };
    number("retry-after-ms").or_else(|| Some(number("retry-after")? * 1000.0)).map(|ms| ms as u64).or_else(date)
}

/// The control plane reads these, off the request path.
pub(super) fn rate_limits(headers: &Headers) -> Vec<proto::Header> {
    let limits = headers.iter().filter(|(name, value)| {
        (name.starts_with("x-ratelimit-") || name.starts_with("anthropic-ratelimit-"))
            && name.len() + value.len() <= LONGEST_LIMIT_HEADER
    });
    limits
        .take(MOST_LIMIT_HEADERS)
        .map(|(name, value)| proto::Header { name: name.into(), value: value.into() })
        .collect()
}
