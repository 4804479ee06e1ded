//! One writer for each wire's replies, and the order in which a stream's events go out.

mod chat;
mod messages;
mod responses;

use super::ReplyPlan;
use super::answer::{Answer, Part};
use super::event::{Progress, Stop};
use crate::json::Text;
use crate::{Usage, Wire};

/// The reply being written, and how far it has got.
struct Pen<'a> {
    out: &'a mut Vec<u8>,
    plan: &'a ReplyPlan,
    answer: &'a Answer,
    progress: &'a Progress,
    counters: &'a mut Counters,
}

#[derive(Default)]
struct Counters {
    /// The parts and the calls that have gone out whole.
    parts: u64,
    calls: u64,
    events: u64,
}

impl<'a> Pen<'a> {
    fn usage(&self) -> Usage {
        self.progress.usage(self.plan.input_estimate)
    }

    fn stop(&self) -> Stop {
        self.progress.stop.unwrap_or(Stop::Complete)
    }

    fn model(&self) -> Text<'a> {
        Text::new(&self.answer.model)
    }

    fn parts(&self) -> impl Iterator<Item = &'a Part> + use<'a> {
        let answer = self.answer;
        answer.parts.iter().filter(|part| answer.is_worth_sending(part))
    }
}

trait Writer {
    fn whole(&self, pen: &mut Pen<'_>);
    fn start(&self, pen: &mut Pen<'_>);
    fn open(&self, pen: &mut Pen<'_>, part: &Part);
    fn delta(&self, pen: &mut Pen<'_>, part: &Part, text: Text<'_>);
    fn close(&self, pen: &mut Pen<'_>, part: &Part);
    fn finish(&self, pen: &mut Pen<'_>);
    fn keep_alive(&self, pen: &mut Pen<'_>);
}

fn writer(plan: &ReplyPlan) -> &'static dyn Writer {
    match plan.operation.wire() {
        Wire::Chat => &chat::Chat,
        Wire::Responses => &responses::Responses,
        Wire::Messages => &messages::Messages,
    }
}

pub(super) fn whole(plan: &ReplyPlan, answer: &Answer, progress: &Progress) -> Vec<u8> {
    let mut out = Vec::with_capacity(answer.bytes + 512);
    writer(plan).whole(&mut Pen { out: &mut out, plan, answer, progress, counters: &mut Counters::default() });
    out
}

/// Streams an answer while it grows. One part is open at a time, and later ones wait their turn.
#[derive(Default)]
pub(super) struct Streamer {
    pub answer: Answer,
    counters: Counters,
    /// The first part that has not been closed; `None` before the stream's opening event.
    next: Option<usize>,
    /// How much of that part has gone out, once it is open.
    sent: Option<usize>,
}

impl Streamer {
    /// The id and the next sequence number of a Responses stream.
    pub fn position(&self) -> (String, u64) {
        (responses::id(&self.answer), self.counters.events)
    }

    /// Writes what has become ready, or a keep-alive if nothing has. With `last`, writes all that is left.
    pub fn flush(&mut self, plan: &ReplyPlan, progress: &Progress, out: &mut Vec<u8>, last: bool) {
        let (writer, answer, before) = (writer(plan), &self.answer, out.len());
        let pen = &mut Pen { out, plan, answer, progress, counters: &mut self.counters };
        let next = self.next.get_or_insert_with(|| {
            writer.start(pen);
            0
        });
        while let Some(part) = answer.parts.get(*next) {
            let ended = part.ended || last;
            let is_nameless = part.call().is_some_and(|call| call.name.is_empty());
            if !ended && (is_nameless || part.is_blank_text())
                || !last && part.is_blank_text() && answer.parts.len() == 1
            {
                break;
            }
            if answer.is_worth_sending(part) {
                let sent = self.sent.get_or_insert_with(|| {
                    writer.open(pen, part);
                    0
                });
                if ended || part.flows() {
                    let text = part.whole();
                    if let Some(fresh) = text.get(*sent..).filter(|fresh| !fresh.is_empty()) {
                        writer.delta(pen, part, Text::new(fresh));
                    }
                    *sent = text.len();
                }
                if !ended {
                    break;
                }
                writer.close(pen, part);
                pen.counters.parts += 1;
                pen.counters.calls += u64::from(part.call().is_some());
            }
            (*next, self.sent) = (*next + 1, None);
        }
        if last {
            writer.finish(pen);
        } else if pen.out.len() == before && progress.stop.is_none() {
            writer.keep_alive(pen);
        }
    }
}

/// The input count of the OpenAI wires, which includes the cached tokens.
fn whole_input(usage: Usage) -> u64 {
    usage.input.saturating_add(usage.cache_read).saturating_add(usage.cache_write)
}

/// Writes an OpenAI usage object, whose two wires differ only in these `keys`.
fn openai_usage(usage: Usage, keys: [&'static str; 4]) -> impl crate::json::Emit {
    use crate::json::{field, obj, with};
    let [input, input_details, output, output_details] = keys;
    with(move |out| {
        out.push(b'{');
        field(out, input, whole_input(usage));
        field(out, input_details, obj! { "cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write });
        field(out, output, usage.output);
        field(out, output_details, obj! { "reasoning_tokens": usage.reasoning });
        field(out, "total_tokens", whole_input(usage).saturating_add(usage.output));
        out.push(b'}');
    })
}
