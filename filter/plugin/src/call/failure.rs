//! What follows a failed attempt: the next one, or the caller's answer.

use std::mem::{replace, take};

use proxy_wasm::types::{Action, MapType};
use serde_json::{Value, json};
use turnout_proto::names::{ADVANCE_HEADER, SCHEME_HEADER};
use turnout_routing::Candidate;
use turnout_wire::{ApiError, Failure, FailureClass, Operation};

use super::{CALL_ID, Call, Progress, RESUME_PATH, Stage};
use crate::answer::{Answer, JSON};
use crate::headers::Headers;
use crate::host;

/// Envoy's timers and the plugin's clock disagree by a little.
const TIMER_SLACK_MS: u64 = 50;
/// A connection that the provider had already closed shows it within a round trip.
const DROPPED_WITHIN_MS: u64 = 2000;
/// A shorter key is a placeholder such as `none`, and removing it would only damage a message.
const SHORTEST_SECRET: usize = 8;

pub struct Failed {
    pub candidate: Candidate,
    failure: Failure,
    headers: Headers,
}

impl Call {
    /// The attempt's filter is destroyed. If it never reached a verdict, Envoy cut it off and is about to retry.
    pub fn on_attempt_ended(&mut self) -> Action {
        if let Stage::Flying(flight) = &self.stage
            && !matches!(flight.progress, Progress::Committed(_))
        {
            let waited_ms = host::now_ms().saturating_sub(flight.started_ms);
            let timed_out = waited_ms + TIMER_SLACK_MS >= flight.leg.candidate.timeout_ms.into();
            let class = if timed_out { FailureClass::Timeout } else { FailureClass::NetworkError };
            self.fail_silently(class, reached_provider());
        }
        Action::Continue
    }

    /// A failure of which the provider said nothing.
    pub(super) fn fail_silently(&mut self, class: FailureClass, reached: bool) {
        let Stage::Flying(flight) = &self.stage else { return };
        let candidate = &flight.leg.candidate;
        let (status, message) = match class {
            FailureClass::Timeout => {
                (504, format!("timeout: {candidate} sent no content within {} ms", candidate.timeout_ms))
            }
            _ if reached => (502, format!("network error: the connection to {candidate} broke")),
            _ => (502, format!("network error: could not connect to {candidate}{}", connect_failure())),
        };
        let body = ApiError::new(status, class.name(), &message).body(self.order.facts.operation);
        self.leave_attempt(
            Failure { class, message, status, content_type: JSON.to_owned(), body, context_limit: None },
            reached,
        );
    }

    pub(super) fn fail(&mut self, failure: Failure) {
        self.leave_attempt(failure, true);
    }

    fn leave_attempt(&mut self, mut failure: Failure, reached: bool) {
        let Stage::Flying(mut flight) = replace(&mut self.stage, Stage::Answered) else { return };
        let now = host::now_ms();
        let dropped = reached
            && failure.class == FailureClass::NetworkError
            && matches!(flight.progress, Progress::Asked(_))
            && now.saturating_sub(flight.started_ms) < DROPPED_WITHIN_MS;
        let again = self.walk().after_drop(flight.leg.step).filter(|_| dropped);
        self.land(&flight, Some(failure.class), reached && again.is_none(), now);
        let mut headers = match &mut flight.progress {
            Progress::Held { headers, .. } => take(headers),
            _ => Headers::default(),
        };
        // Providers quote the key that they reject.
        if let Some(key) = self.credential(&flight.leg).map(|key| key.expose()).filter(|it| it.len() >= SHORTEST_SECRET)
        {
            headers.retain(|_, value| !value.contains(key));
            failure.message = failure.message.replace(key, "[redacted]");
            if memchr::memmem::find(&failure.body, key.as_bytes()).is_some() {
                failure.body = String::from_utf8_lossy(&failure.body).replace(key, "[redacted]").into_bytes();
            }
        }
        let next = again.or_else(|| {
            self.note_failure(&flight, &failure, &headers);
            self.unfold();
            self.walk().after(flight.leg.step, failure.class)
        });
        self.last_failure = Some(Failed { candidate: flight.leg.candidate, failure, headers });
        self.queue(next);
        self.point_at_next_cluster();
        host::set_property(CALL_ID, self.id());
    }

    /// From an attempt that has failed with response headers in hand.
    ///
    /// The private header makes the router retry. After an informational response it no longer will, and follows the
    /// redirect instead, which brings the call back to the front.
    pub(super) fn advance(&mut self) -> Action {
        if self.send_ending() {
            return Action::Pause;
        }
        let location = ["http://turnout", RESUME_PATH, self.id()].concat();
        let headers = vec![(":status", "307"), ("location", &location), (SCHEME_HEADER, "http"), (ADVANCE_HEADER, "1")];
        host::set_headers(MapType::HttpResponseHeaders, headers);
        Action::Continue
    }

    /// What the caller is told when nothing is left to try. `None` if nothing was tried.
    pub(super) fn last_word(&mut self) -> Option<Answer> {
        let operation = self.order.facts.operation;
        let blames_caller = self.last_failure.as_ref().is_some_and(|failed| {
            failed.failure.class.blames_caller() && !matches!(failed.failure.status, 404 | 405)
                || failed.failure.class == FailureClass::AuthFailed
        });
        if operation == Operation::CountTokens && !blames_caller {
            let tokens = self.order.source.as_ref()?.request.estimate_tokens();
            return Some(Answer::json(200, &json!({ "input_tokens": tokens })).with("x-turnout-estimate", "true"));
        }
        let Failed { failure, headers, .. } = self.last_failure.as_mut()?;
        let mut answer = match operation {
            Operation::Complete => completion_error(failure, &self.record.report),
            _ => Answer::new(failure.status, &failure.content_type, take(&mut failure.body)),
        };
        take(headers).iter().for_each(|(name, value)| answer.headers.push(name, value));
        answer.error = failure.class.name().to_owned();
        let (class, said) = (failure.class, take(&mut failure.message));
        Some(self.ask_to_wait(answer, class, &said))
    }
}

fn completion_error(failure: &Failure, report: &turnout_proto::CallReport) -> Answer {
    let (status, kind) = match failure.class {
        FailureClass::QuotaExhausted => (429, "QUOTA_EXHAUSTED"),
        FailureClass::AuthFailed => (401, "AUTH_ERROR"),
        _ => (if failure.status < 400 { 502 } else { failure.status }, "API_ERROR"),
    };
    let attempts = report
        .attempts
        .iter()
        .map(|it| json!({ "provider": it.provider, "model": it.model, "failureClass": it.error }));
    let body = json!({
        "error": failure.message,
        "type": kind,
        "attempts": attempts.collect::<Value>(),
        "route": report.routing.as_ref().map(|routing| &routing.summary),
    });
    Answer::json(status, &body)
}

/// Whether the present attempt ever had a connection.
pub(super) fn reached_provider() -> bool {
    host::property(&["upstream", "local_address"]).is_some_and(|address| !address.is_empty())
        && connect_failure().is_empty()
}

fn connect_failure() -> String {
    let reason = host::property(&["upstream", "transport_failure_reason"]).filter(|reason| !reason.is_empty());
    reason.map(|reason| format!(" ({reason})")).unwrap_or_default()
}
