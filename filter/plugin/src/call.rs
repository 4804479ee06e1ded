//! One call's walk along its chain.
//!
//! Envoy's router makes the attempts, as retries. The call tells it where each one goes, by filter state, and whether
//! to make another, by a private response header.

mod advice;
mod failure;
mod health;
mod request;
mod response;

use std::mem::replace;
use std::rc::Rc;

use proxy_wasm::hostcalls;
use proxy_wasm::types::Action;
use turnout_proto::names::SCHEME_HEADER;
use turnout_proto::{self as proto, Outcome};
use turnout_routing::{Candidate, Decision, Facts, Refusal, Step, Walk};
use turnout_wire::{ApiError, FailureClass, Operation, Outbound, Prepared, Reply, ReplyPlan, Request, Usage};
use uuid::Uuid;

pub use self::advice::on_opinion;
use crate::answer::Answer;
use crate::headers::Headers;
use crate::memory::Lease;
use crate::record::{Record, text};
use crate::worker::{self, State};
use crate::{cohort, host};

/// The header by which a first attempt finds its call. The attempt takes it out.
pub const CALL_HEADER: &str = "x-turnout-call";
/// The filter state by which a retry finds its call.
pub const CALL_ID: &str = "turnout_call";
/// Where an internal redirect brings a call that Envoy would not retry, followed by the call's id.
pub const RESUME_PATH: &str = "/turnout/resume/";

/// A request with its decision.
pub struct Order {
    /// Dropped as soon as a provider answers, so that an open stream holds none of it.
    pub source: Option<Source>,
    pub facts: Facts,
    pub decision: Decision,
    /// Whoever serves the call becomes this conversation's seat.
    pub conversation: Option<u64>,
}

/// What each attempt is built from.
pub struct Source {
    pub request: Request,
    pub headers: Headers,
    pub own_credentials: Headers,
    /// The provider's own id for the stored response that the request refers to.
    pub stored_id: Option<String>,
    /// What follows that id in the path, when the path is where it stands.
    pub action: Option<&'static str>,
    pub _lease: Lease,
}

impl Order {
    pub fn is_billable(&self) -> bool {
        !matches!(self.facts.operation, Operation::CountTokens | Operation::StoredResponse)
    }
}

pub struct Call {
    state: Rc<State>,
    record: Box<Record>,
    order: Box<Order>,
    /// The front's context. `None` between the two halves of an internal redirect.
    front: Option<u32>,
    /// Envoy has one per-try timeout for the whole chain: the longest.
    longest_timeout_ms: u32,
    stage: Stage,
    last_failure: Option<failure::Failed>,
}

enum Stage {
    /// The request is held until the control plane gives this opinion.
    Consulting(advice::Question),
    /// Envoy's router is about to make this attempt.
    Queued(Box<(Leg, Prepared)>),
    Flying(Box<Flight>),
    /// Nothing is left to try. The next callback that may answer sends this.
    Ending(Box<Answer>),
    Answered,
}

/// An attempt's place in the chain, and the way there.
struct Leg {
    step: Step,
    candidate: Candidate,
    issuer: String,
    /// It goes through the internal listener, because its timeout is not the chain's longest, or to reach the control plane.
    hops: bool,
}

struct Flight {
    leg: Leg,
    /// The attempt plugin's context.
    context: u32,
    started_ms: u64,
    body: Option<Outbound>,
    /// What translation had no place for.
    left_out: Vec<String>,
    status: u16,
    /// What is still to come of a plain answer that states its length.
    unread: Option<usize>,
    rate_limits: Vec<proto::Header>,
    progress: Progress,
    /// For what the reply holds.
    lease: Lease,
}

enum Progress {
    /// The plan is taken when the response headers come.
    Asked(Option<ReplyPlan>),
    /// The response is held until it proves to be content or a failure.
    Held { reply: Reply, headers: Headers },
    /// The caller has this provider's headers. There is no way back.
    Committed(Reply),
}

impl Call {
    pub fn new(state: Rc<State>, record: Box<Record>, order: Box<Order>) -> Self {
        let longest_timeout_ms = longest_timeout_ms(&order.decision);
        Self { state, record, order, front: None, longest_timeout_ms, stage: Stage::Answered, last_failure: None }
    }

    pub fn id(&self) -> &str {
        self.record.id()
    }

    pub fn uuid(&self) -> Uuid {
        self.record.uuid
    }

    fn walk(&self) -> Walk<'_> {
        Walk { chain: &self.order.decision.chain, policy: &self.state.snapshot.fallback }
    }

    fn start(&mut self, front: u32) -> Action {
        self.queue(Some(Step::default()));
        if self.send_ending() {
            return Action::Pause;
        }
        self.hand_to_router(front);
        Action::Continue
    }

    /// Takes the call up again on the stream that an internal redirect made.
    pub fn resume(&mut self, front: u32) -> bool {
        let parked = self.front.is_none();
        if parked {
            self.hand_to_router(front);
        }
        parked
    }

    /// The router sees only the first attempt's headers, so none of the caller's can steer it.
    fn hand_to_router(&mut self, front: u32) {
        self.front = Some(front);
        self.point_at_next_cluster();
        let each = 1 + self.walk().most_retries();
        let attempts =
            self.order.decision.folded.map_or_else(|| self.walk().most_attempts(), |it| it.credentials * each);
        let (retries, timeout) = (attempts.saturating_sub(1), self.longest_timeout_ms);
        let (retries, timeout) = (retries.to_string(), timeout.to_string());
        self.write_headers(&[
            (CALL_HEADER, self.id()),
            (SCHEME_HEADER, "http"),
            ("x-envoy-max-retries", &retries),
            ("x-envoy-upstream-rq-per-try-timeout-ms", &timeout),
        ]);
    }

    pub fn is_flying(&self, context: u32) -> bool {
        matches!(&self.stage, Stage::Flying(flight) if flight.context == context)
    }

    /// The front sees response headers. Unless an attempt made them, Envoy has given up on the call by itself.
    pub fn on_response(&mut self) -> Action {
        match &self.stage {
            Stage::Answered | Stage::Consulting(_) => return Action::Continue,
            Stage::Flying(flight) if matches!(flight.progress, Progress::Committed(_)) => return Action::Continue,
            Stage::Flying(_) => {
                self.on_attempt_ended();
            }
            Stage::Queued(_) | Stage::Ending(_) => {}
        }
        self.give_up()
    }

    /// Answers with the last failure, whatever is still queued.
    fn give_up(&mut self) -> Action {
        if !matches!(self.stage, Stage::Ending(_)) {
            self.queue(None);
        }
        self.send_ending();
        Action::Pause
    }

    fn send_ending(&mut self) -> bool {
        match replace(&mut self.stage, Stage::Answered) {
            Stage::Ending(answer) => {
                self.send(*answer);
                true
            }
            stage => {
                self.stage = stage;
                false
            }
        }
    }

    fn send(&mut self, mut answer: Answer) {
        let served_by = self.last_failure.as_ref().map(|failed| &failed.candidate);
        self.record.answered(&mut answer, served_by);
        answer.send();
        self.settle();
    }

    /// No further attempt can be made.
    fn settle(&mut self) {
        self.order.source = None;
        self.last_failure = None;
        worker::remove_waiting(self.uuid());
    }

    /// Adds a finished attempt to the trail. `reached` says whether the provider can have begun to work on it.
    fn land(&mut self, flight: &Flight, error: Option<FailureClass>, reached: bool, now_ms: u64) {
        let candidate = &flight.leg.candidate;
        let usage = match &flight.progress {
            _ if !self.order.is_billable() => None,
            Progress::Held { reply, .. } | Progress::Committed(reply) => reply.usage(),
            Progress::Asked(_) => {
                reached.then(|| Usage { input: self.order.facts.input_tokens, estimated: true, ..Usage::default() })
            }
        };
        let started_ms = self.record.elapsed_ms(flight.started_ms);
        let attempt = proto::Attempt {
            provider: text(Some(&candidate.provider.id)),
            model: text(Some(&candidate.model)),
            credential: text(flight.leg.slot()),
            wire: candidate.wire.name().to_owned(),
            chain_position: candidate.rank as u32,
            started_ms,
            duration_ms: self.record.elapsed_ms(now_ms).saturating_sub(started_ms),
            status: flight.status.into(),
            error: text(error.map(FailureClass::name)),
            rate_limits: flight.rate_limits.clone(),
            ..proto::Attempt::default()
        };
        self.record.attempted(candidate, attempt, usage);
    }

    /// The front's stream is over.
    pub fn finish(&mut self, front: u32) {
        let details = || host::property(&["response", "code_details"]).unwrap_or_default();
        if self.front != Some(front) {
            return;
        }
        if matches!(self.stage, Stage::Queued(_)) && details() == "internal_redirect" {
            self.front = None;
            cohort::expect_redirect();
            return;
        }
        let now = host::now_ms();
        if let Stage::Flying(flight) = replace(&mut self.stage, Stage::Answered) {
            let outcome = match &flight.progress {
                Progress::Committed(reply) => reply.outcome().or_else(|| broke_off(&details()).map(Err)),
                _ => None,
            };
            self.land(&flight, outcome.and_then(Result::err), outcome.is_some() || failure::reached_provider(), now);
            match outcome {
                Some(Ok(()) | Err(FailureClass::Refusal)) => self.record.ended(Outcome::Completed, ""),
                Some(Err(class)) => self.record.ended(Outcome::Failed, class.name()),
                None => {}
            }
        }
        self.settle();
        self.record.file(now);
    }

    pub fn is_overdue(&self, now_ms: u64) -> bool {
        let Stage::Flying(flight) = &self.stage else { return false };
        let timeout_ms = u64::from(flight.leg.candidate.timeout_ms);
        let allowed_ms = match flight.progress {
            // The hop's timer stops at the response headers, and the first content may be far behind them.
            Progress::Held { .. } => timeout_ms,
            // Envoy's own timers cover connecting and then waiting, unless an informational response disarmed them.
            Progress::Asked(_) => 2 * timeout_ms + 1000,
            Progress::Committed(_) => return false,
        };
        now_ms.saturating_sub(flight.started_ms) >= allowed_ms
    }

    /// From the worker's timer, outside any stream's callback.
    pub fn time_out(&mut self) {
        let Stage::Flying(flight) = &self.stage else { return };
        let held = matches!(flight.progress, Progress::Held { .. });
        if hostcalls::set_effective_context(flight.context).is_err() {
            return;
        }
        self.fail_silently(FailureClass::Timeout, true);
        if !held {
            self.give_up();
        } else if self.advance() == Action::Continue {
            let _ = hostcalls::resume_http_response();
        }
    }
}

impl Leg {
    fn slot(&self) -> Option<&str> {
        self.candidate.slots.get(self.step.slot).map(AsRef::as_ref)
    }
}

fn longest_timeout_ms(decision: &Decision) -> u32 {
    let folded = decision.folded.unwrap_or_default().longest_timeout_ms;
    decision.chain.iter().map(|it| it.timeout_ms).fold(folded, u32::max)
}

/// How the provider broke a stream, from Envoy's response code details. `None` if it was the caller that left.
fn broke_off(details: &str) -> Option<FailureClass> {
    match details {
        "stream_idle_timeout" => Some(FailureClass::Timeout),
        _ => details.starts_with("upstream_").then_some(FailureClass::NetworkError),
    }
}

pub fn refused(refusal: &Refusal) -> ApiError {
    let (status, code) = refusal.status();
    ApiError::new(status, code, refusal.to_string())
}
