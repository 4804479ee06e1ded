//! Reads one provider response, and makes the caller's from it.

mod answer;
mod complaint;
mod complete;
mod event;
mod failure;
mod plain;
mod plan;
mod read;
mod relay;
mod replay;
mod stream;
mod write;

use std::mem;

pub use complete::{Served, flatten_completion};
pub use failure::Failure;
pub use plan::ReplyPlan;

use crate::encoding::Inflater;
use crate::json::{Json, MAX_ITEMS};
use crate::{FailureClass, Operation, Usage};
use complaint::Complaint;
use event::{Progress, Stop};
use relay::Relay;
use stream::Stream;

const MAX_PLAIN: usize = 64 << 20;
/// Of a model's name or an item's id, which a stream repeats in every event.
const MAX_REPEATED: usize = 256;
const MAX_ERROR_BODY: usize = 1 << 20;

pub struct ReplyHead<'a> {
    pub status: u16,
    pub content_type: &'a str,
    pub content_encoding: &'a str,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    /// Not yet classified; the reply has kept the chunk.
    Hold,
    /// Forward this very chunk unchanged.
    Pass,
    /// Forward these bytes instead. They include whatever was held, and may be none.
    Send(Vec<u8>),
    Failed(Failure),
}

pub struct Reply {
    plan: ReplyPlan,
    inflater: Option<Inflater>,
    progress: Progress,
    state: State,
}

enum State {
    /// Only white space has come. Providers mislabel their replies, so the first other byte tells the form.
    Unknown(Relay),
    Plain(Relay, Vec<u8>),
    Stream(Box<Stream>),
    Rejected {
        status: u16,
        content_type: String,
        body: Vec<u8>,
    },
    Answered,
    Failed,
}

impl Reply {
    /// `seal` rewrites the id of a stored response, wherever that id and `previous_response_id` appear.
    #[expect(clippy::type_complexity, reason = "the alias is private")]
    pub fn new(mut plan: ReplyPlan, head: &ReplyHead<'_>, seal: Option<Box<dyn Fn(&str) -> String>>) -> Self {
        if plan.operation == Operation::StoredResponse {
            plan.stream = head.content_type.starts_with("text/event-stream");
        }
        let state = match head.status {
            200..300 => State::Unknown(Relay::new(&plan, seal)),
            status => State::Rejected { status, content_type: head.content_type.to_owned(), body: Vec::new() },
        };
        Self { plan, inflater: Inflater::new(head.content_encoding, MAX_PLAIN), progress: Progress::default(), state }
    }

    /// With `end`, never `Hold`. The first `Pass` or `Send` commits the call, and `Failed` comes only before that.
    pub fn feed(&mut self, chunk: &[u8], end: bool) -> Step {
        let step = match self.inflater.as_mut().map(|inflater| inflater.feed(chunk, end)) {
            None => self.read(chunk, end),
            Some(Some(decoded)) => self.read(&decoded, end).or_send(|| decoded),
            Some(None) => {
                self.progress.fail(Complaint::broken("the provider's reply cannot be decompressed within the limit"));
                self.read(&[], true).or_send(Vec::new)
            }
        };
        if matches!(step, Step::Failed(_)) {
            self.state = State::Failed;
        }
        step
    }

    /// Ends a committed stream with an error event, unless it has ended, and lets go of all that it holds.
    pub fn abandon(&mut self, why: String) -> Step {
        let mut step = Step::Send(Vec::new());
        if self.outcome().is_none() {
            self.progress.fail(Complaint::broken(why));
            step = self.read(&[], true).or_send(Vec::new);
        }
        (self.state, self.inflater) = (State::Answered, None);
        step
    }

    fn read(&mut self, chunk: &[u8], end: bool) -> Step {
        match &mut self.state {
            State::Stream(stream) => stream.feed(&self.plan, &mut self.progress, chunk, end),
            State::Unknown(_) => self.begin(chunk, end),
            State::Plain(_, held) if held.len().saturating_add(chunk.len()) > MAX_PLAIN => {
                self.broken(format!("the provider's reply is larger than the limit of {} MiB", MAX_PLAIN >> 20))
            }
            State::Plain(_, held) if end && held.is_empty() => self.answer(chunk),
            State::Plain(_, held) => {
                held.extend_from_slice(chunk);
                if !end {
                    return Step::Hold;
                }
                let body = mem::take(held);
                self.answer(&body).or_send(|| body)
            }
            State::Rejected { status, content_type, body } => {
                body.extend_from_slice(chunk);
                if !end && body.len() <= MAX_ERROR_BODY {
                    return Step::Hold;
                }
                body.truncate(MAX_ERROR_BODY);
                Step::Failed(Failure::http(&self.plan, *status, content_type, mem::take(body)))
            }
            State::Answered | State::Failed => Step::Send(Vec::new()),
        }
    }

    fn begin(&mut self, chunk: &[u8], end: bool) -> Step {
        let start = chunk.iter().position(|byte| !matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | 0xEF | 0xBB | 0xBF));
        let Some(rest) = start.and_then(|start| chunk.get(start..)) else {
            return if end { self.broken("the provider's reply is empty") } else { Step::Hold };
        };
        let is_json = matches!(rest.first(), Some(b'{' | b'['));
        self.state = match mem::replace(&mut self.state, State::Failed) {
            State::Unknown(relay) if is_json => State::Plain(relay, Vec::new()),
            State::Unknown(relay) if self.plan.stream => State::Stream(Box::new(Stream::new(&self.plan, relay))),
            _ => return self.broken("the provider's reply is not JSON"),
        };
        let step = self.read(rest, end);
        if rest.len() == chunk.len() { step } else { step.or_send(|| rest.to_vec()) }
    }

    fn answer(&mut self, body: &[u8]) -> Step {
        let State::Plain(mut relay, _) = mem::replace(&mut self.state, State::Answered) else { return Step::Hold };
        if (self.plan.stream || self.plan.is_translated()) && Json::new(body).has_too_many_items() {
            return self.broken(format!("the provider's reply has more than the limit of {MAX_ITEMS} items"));
        }
        let answer = plain::read(&self.plan, &mut self.progress, body);
        if let Some(complaint) = &self.progress.error {
            return Step::Failed(Failure::within(&self.plan, complaint));
        }
        if self.plan.stream {
            let events = replay::as_stream(self.plan.wire, body);
            self.progress = Progress::default();
            self.state = State::Stream(Box::new(Stream::new(&self.plan, relay)));
            return self.read(&events, true).or_send(|| events);
        }
        match answer {
            Some(answer) => Step::Send(write::whole(&self.plan, &answer, &self.progress)),
            None => relay.edit(&self.plan, body).map_or(Step::Pass, Step::Send),
        }
    }

    fn broken(&mut self, message: impl Into<String>) -> Step {
        let complaint = self.progress.error.get_or_insert(Complaint::broken(message));
        Step::Failed(Failure::within(&self.plan, complaint))
    }

    /// The bytes that it holds now.
    pub fn held(&self) -> usize {
        let held = match &self.state {
            State::Plain(_, body) | State::Rejected { body, .. } => body.len(),
            State::Stream(stream) => stream.held(),
            State::Unknown(_) | State::Answered | State::Failed => 0,
        };
        held + self.inflater.as_ref().map_or(0, Inflater::held)
    }

    pub fn content_type(&self) -> &'static str {
        if self.is_stream() { "text/event-stream" } else { "application/json" }
    }

    /// Whether the caller's response is an event stream. If not, the committing step is the whole body.
    pub fn is_stream(&self) -> bool {
        self.plan.stream
    }

    /// Good at any time, also after a disconnect. Gaps are filled with estimates. `None` if no work is billable.
    pub fn usage(&self) -> Option<Usage> {
        let billable = match self.state {
            _ if matches!(self.plan.operation, Operation::CountTokens | Operation::StoredResponse) => false,
            State::Rejected { .. } => false,
            State::Failed => self.progress.counts.input.is_some(),
            _ => true,
        };
        billable.then(|| self.progress.usage(self.plan.input_estimate))
    }

    /// After commit: `None` while unfinished, and an error if the answer broke off or was a refusal.
    pub fn outcome(&self) -> Option<Result<(), FailureClass>> {
        let settled = match &self.state {
            State::Stream(stream) => stream.is_committed() && stream.is_settled(&self.plan, &self.progress),
            state => matches!(state, State::Answered),
        };
        settled.then(|| match &self.progress.error {
            Some(complaint) => Err(complaint.class(None, self.plan.dialect)),
            None if self.progress.stop == Some(Stop::Refusal) => Err(FailureClass::Refusal),
            None => Ok(()),
        })
    }
}

impl Step {
    /// For a step over bytes other than the host's own chunk.
    fn or_send(self, bytes: impl FnOnce() -> Vec<u8>) -> Self {
        if matches!(self, Self::Pass) { Self::Send(bytes()) } else { self }
    }
}
