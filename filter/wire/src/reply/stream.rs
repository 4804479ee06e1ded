//! A streamed reply: held until its first content, and never ended as a success unless it was one.

use super::complaint::Complaint;
use super::event::{Event, Progress};
use super::failure::write_error_event;
use super::read::Reader;
use super::relay::{self, Relay};
use super::write::Streamer;
use super::{Failure, MAX_PLAIN, ReplyPlan, Step};
use crate::json::Json;
use crate::sse::{self, Frame, Framer, MAX_EVENT, typed};
use crate::{Operation, Wire};

/// Responses repeats the request's instructions and tools in its first two events.
const MAX_PREAMBLE: usize = 1 << 20;
/// No routine event has more bytes than this around its text.
const MAX_ENVELOPE: usize = 320;

pub(super) struct Stream {
    framer: Framer,
    events: Events,
}

struct Events {
    reader: Reader,
    relay: Relay,
    /// Set when the caller speaks another wire.
    streamer: Option<Streamer>,
    phase: Phase,
    /// What goes to the caller next.
    out: Vec<u8>,
    /// While the output is the chunk itself, how much of it. `out` is then empty.
    unchanged: Option<usize>,
    /// The shortest routine event so far, taken to hold one token.
    envelope: usize,
    /// The caller has had the provider's own error event, which Responses may follow with a second.
    may_restate_error: bool,
    /// For the events that end a broken Responses stream.
    id: String,
    count: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Holding,
    Flowing,
    /// The caller has had the last event, be it the provider's or an error.
    Ended,
}

impl Phase {
    fn advance(&mut self, plan: &ReplyPlan, progress: &mut Progress) {
        // Work that the provider has stored cannot move to another.
        let is_bound = plan.background && progress.started || plan.operation == Operation::StoredResponse;
        if progress.done && !progress.is_complete() {
            progress.fail(Complaint::broken("the provider's stream ended without an answer"));
        }
        if progress.error.is_none() && (progress.content || progress.stop.is_some() || is_bound) {
            *self = if progress.done { Self::Ended } else { Self::Flowing };
        }
    }
}

impl Stream {
    pub fn new(plan: &ReplyPlan, relay: Relay) -> Self {
        let events = Events {
            reader: Reader::new(plan.wire),
            relay,
            streamer: plan.is_translated().then(Streamer::default),
            phase: Phase::Holding,
            out: Vec::new(),
            unchanged: None,
            envelope: MAX_ENVELOPE,
            may_restate_error: false,
            id: String::new(),
            count: 0,
        };
        Self { framer: Framer::default(), events }
    }

    pub fn held(&self) -> usize {
        self.framer.held() + self.events.out.len() + self.events.remembered()
    }

    pub fn is_committed(&self) -> bool {
        self.events.phase != Phase::Holding
    }

    /// Whether the caller has been told how the answer ended. Chat clients may hang up once they see a finish reason.
    pub fn is_settled(&self, plan: &ReplyPlan, progress: &Progress) -> bool {
        self.events.phase == Phase::Ended || plan.wire == Wire::Chat && !plan.is_translated() && progress.stop.is_some()
    }

    pub fn feed(&mut self, plan: &ReplyPlan, progress: &mut Progress, chunk: &[u8], end: bool) -> Step {
        let events = &mut self.events;
        events.unchanged = (self.framer.held() == 0 && events.out.is_empty() && events.streamer.is_none()).then_some(0);
        if events.streamer.is_some() && events.phase == Phase::Flowing {
            events.out.reserve(chunk.len());
        }
        if self.framer.feed(chunk, |event| events.event(plan, progress, chunk, event)).is_err() {
            self.framer.finish();
            progress
                .fail(Complaint::broken(format!("a stream event is larger than the limit of {} MiB", MAX_EVENT >> 20)));
        }
        if events.remembered() > MAX_PLAIN {
            progress.fail(Complaint::broken(format!("the answer is larger than the limit of {} MiB", MAX_PLAIN >> 20)));
        }
        if end {
            events.last(plan, progress, chunk, self.framer.finish());
        }
        if events.phase == Phase::Holding && events.buffer(chunk).len() > MAX_PREAMBLE {
            if progress.started && progress.error.is_none() {
                events.phase = Phase::Flowing;
            } else {
                progress.fail(Complaint::broken("the provider's stream holds no answer"));
            }
        }
        match (events.phase, &progress.error) {
            (Phase::Holding, Some(complaint)) => return Step::Failed(Failure::within(plan, complaint)),
            (Phase::Holding, None) => return Step::Hold,
            (Phase::Flowing, Some(_)) => events.break_off(plan, progress, chunk),
            _ => {}
        }
        if events.unchanged == Some(chunk.len()) {
            Step::Pass
        } else {
            Step::Send(std::mem::take(events.buffer(chunk)))
        }
    }
}

impl Events {
    fn remembered(&self) -> usize {
        self.reader.held() + self.streamer.as_ref().map_or(0, |streamer| streamer.answer.bytes)
    }

    /// The output, for writing something other than the chunk's next bytes.
    fn buffer(&mut self, chunk: &[u8]) -> &mut Vec<u8> {
        if let Some(length) = self.unchanged.take() {
            self.out.extend_from_slice(chunk.get(..length).unwrap_or_default());
        }
        &mut self.out
    }

    fn keep(&mut self, event: &[u8]) {
        match &mut self.unchanged {
            Some(length) => *length += event.len(),
            None => self.out.extend_from_slice(event),
        }
    }

    fn event(&mut self, plan: &ReplyPlan, progress: &mut Progress, chunk: &[u8], event: &[u8]) {
        if self.streamer.is_some() {
            self.translate(plan, progress, event)
        } else {
            self.relay(plan, progress, chunk, event)
        }
    }

    fn translate(&mut self, plan: &ReplyPlan, progress: &mut Progress, event: &[u8]) {
        let Some(streamer) = self.streamer.as_mut().filter(|_| progress.error.is_none() && self.phase != Phase::Ended)
        else {
            return;
        };
        self.reader.frame(&Frame::parse(event), &mut |event| {
            progress.note(&event);
            streamer.answer.push(plan, &event);
        });
        self.phase.advance(plan, progress);
        if self.phase != Phase::Holding && progress.error.is_none() {
            streamer.flush(plan, progress, &mut self.out, self.phase == Phase::Ended);
        }
    }

    fn relay(&mut self, plan: &ReplyPlan, progress: &mut Progress, chunk: &[u8], event: &[u8]) {
        if progress.error.is_some() && !(self.may_restate_error && event.starts_with(b"event: response.failed")) {
            return;
        }
        self.count += 1;
        if self.phase == Phase::Flowing && relay::is_routine(plan.wire, event) {
            self.envelope = self.envelope.min(event.len());
            progress.output_bytes += (event.len() - self.envelope + 4) as u64;
            self.reader.skip();
            return self.keep(event);
        }

        let frame = Frame::parse(event);
        let was_ended = self.phase == Phase::Ended;
        if !was_ended {
            self.reader.frame(&frame, &mut |event| {
                if let (Event::Start { id, .. }, false, Wire::Responses) = (&event, progress.started, plan.wire) {
                    self.id = id.string();
                }
                progress.note(&event);
            });
            self.phase.advance(plan, progress);
        }
        if !was_ended && progress.error.is_some() {
            // The provider's own error event goes on as it is; whatever else broke the stream is put in words.
            if self.phase == Phase::Holding || !is_error_event(&frame) {
                return;
            }
            (self.phase, self.may_restate_error) = (Phase::Ended, plan.wire == Wire::Responses);
        }
        if plan.hides_usage_chunk && relay::is_usage_chunk(&frame.data) {
            self.buffer(chunk);
        } else if let Some(data) = self.relay.edit(plan, &frame.data) {
            sse::write(self.buffer(chunk), str::from_utf8(frame.name).unwrap_or_default(), Json::new(&data));
        } else {
            self.keep(event);
        }
    }

    /// `rest` is what followed the last blank line. It counts if only that line is missing.
    fn last(&mut self, plan: &ReplyPlan, progress: &mut Progress, chunk: &[u8], rest: Vec<u8>) {
        let data = Frame::parse(&rest).data;
        if *data == *b"[DONE]" || Json::parse(&data).is_ok() {
            self.buffer(chunk);
            self.event(plan, progress, chunk, &[rest.trim_ascii_end(), b"\n\n"].concat());
        }
        if self.phase == Phase::Flowing && progress.is_complete() {
            if let Some(streamer) = &mut self.streamer {
                streamer.flush(plan, progress, &mut self.out, true);
            } else if plan.wire == Wire::Messages {
                typed!(self.buffer(chunk), "message_stop");
            }
            self.phase = Phase::Ended;
        } else if self.phase != Phase::Ended {
            progress.fail(Complaint::broken("the provider's stream ended before its answer did"));
        }
    }

    fn break_off(&mut self, plan: &ReplyPlan, progress: &Progress, chunk: &[u8]) {
        let (id, sequence) =
            self.streamer.as_ref().map_or_else(|| (self.relay.sealed(&self.id), self.count), Streamer::position);
        if let Some(complaint) = &progress.error {
            write_error_event(self.buffer(chunk), plan, complaint, &id, sequence);
        }
        self.phase = Phase::Ended;
    }
}

/// Whether clients of this wire take the event for a failure.
fn is_error_event(frame: &Frame<'_>) -> bool {
    let [error, kind] = Json::new(&frame.data).fields(["error", "type"]);
    error.is_object() && (frame.name.is_empty() != kind.is_set()) || kind.is("error") || kind.is("response.failed")
}
