//! A reply as events that belong to no wire, and what they add up to.

use super::complaint::Complaint;
use crate::Usage;
use crate::json::Text;

pub(super) enum Event<'a> {
    Start {
        id: Text<'a>,
        model: Text<'a>,
        created: Option<u64>,
    },
    Text(Text<'a>),
    /// Reasoning; empty when it has only begun.
    Thought(Text<'a>),
    /// The provider's own JSON for the reasoning just given, which it wants back on the next turn.
    Signed(&'a [u8]),
    /// `slot` tells the calls of one reply apart.
    Call {
        slot: u64,
        id: Text<'a>,
        name: Text<'a>,
    },
    Arguments {
        slot: u64,
        fragment: Text<'a>,
    },
    /// The provider closed its block or item.
    PartEnd {
        slot: u64,
    },
    /// Content with no form on other wires, such as a hosted tool's work.
    Foreign,
    Usage(Counts),
    Stop(Stop),
    /// The provider's last event.
    Done,
    Error(Complaint),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    Complete,
    Length,
    Refusal,
}

/// `input` is fresh input alone.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub input: Option<u64>,
    pub output: Option<u64>,
    pub cache_read: Option<u64>,
    pub cache_write: Option<u64>,
    pub reasoning: Option<u64>,
}

#[derive(Default)]
pub(super) struct Progress {
    pub started: bool,
    pub content: bool,
    pub stop: Option<Stop>,
    pub done: bool,
    pub error: Option<Complaint>,
    pub counts: Counts,
    /// Bytes of output seen, for an estimate.
    pub output_bytes: u64,
}

impl Progress {
    pub fn note(&mut self, event: &Event<'_>) {
        match event {
            Event::Start { .. } => self.started = true,
            Event::Text(text)
            | Event::Thought(text)
            | Event::Call { name: text, .. }
            | Event::Arguments { fragment: text, .. } => {
                self.content = true;
                self.output_bytes += text.escaped().len() as u64;
            }
            Event::Signed(_) | Event::Foreign => self.content = true,
            Event::PartEnd { .. } => {}
            Event::Usage(later) => {
                let earlier = self.counts;
                self.counts = Counts {
                    input: later.input.or(earlier.input),
                    output: later.output.or(earlier.output),
                    cache_read: later.cache_read.or(earlier.cache_read),
                    cache_write: later.cache_write.or(earlier.cache_write),
                    reasoning: later.reasoning.or(earlier.reasoning),
                };
            }
            Event::Stop(stop) if self.stop != Some(Stop::Refusal) => self.stop = Some(*stop),
            Event::Stop(_) => {}
            Event::Done => self.done = true,
            Event::Error(complaint) => self.fail(complaint.clone()),
        }
    }

    pub fn fail(&mut self, complaint: Complaint) {
        self.error.get_or_insert(complaint);
    }

    /// The provider has said that its answer is whole.
    pub fn is_complete(&self) -> bool {
        self.error.is_none() && (self.stop.is_some() || self.done && self.content)
    }

    pub fn usage(&self, input_estimate: u64) -> Usage {
        let Counts { input, output, cache_read, cache_write, reasoning } = self.counts;
        let seen = self.output_bytes.div_ceil(4);
        let is_final = output.is_some() && (self.stop.is_some() || self.done);
        Usage {
            input: input.unwrap_or(input_estimate),
            output: if is_final { output.unwrap_or(seen) } else { output.unwrap_or(0).max(seen) },
            cache_read: cache_read.unwrap_or(0),
            cache_write: cache_write.unwrap_or(0),
            reasoning: reasoning.unwrap_or(0),
            estimated: input.is_none() || !is_final,
        }
    }
}
