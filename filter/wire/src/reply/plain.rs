//! Judges a reply that came as one JSON document.

use super::ReplyPlan;
use super::answer::Answer;
use super::complaint::Complaint;
use super::event::{Counts, Event, Progress, Stop};
use super::read::{Reader, openai_counts};
use crate::Operation;
use crate::json::{Fault, Json};

/// Leaves an error in `progress` unless the body is an answer. Gives the answer if it must be translated.
pub(super) fn read(plan: &ReplyPlan, progress: &mut Progress, body: &[u8]) -> Option<Answer> {
    let mut answer = plan.is_translated().then(Answer::default);
    let mut sink = |event: Event<'_>| {
        progress.note(&event);
        if let Some(answer) = &mut answer {
            answer.push(plan, &event);
        }
    };
    let read = match plan.operation {
        // A stored response that failed is still retrieved with success.
        Operation::StoredResponse => Json::parse(body).map(|_| sink(Event::Done)),
        Operation::Embeddings => lookup(body, "data", &mut sink),
        Operation::CountTokens => lookup(body, "input_tokens", &mut sink),
        _ => Reader::new(plan.wire).whole(body, &mut sink),
    };
    if read.is_err() {
        progress.fail(Complaint::broken("the provider's reply is not valid JSON"));
    } else if !progress.done {
        progress.fail(Complaint::broken("the provider's reply holds no answer"));
    }
    answer
}

/// Reads a reply that generates nothing, and has its result under `key`.
fn lookup(body: &[u8], key: &str, sink: &mut impl FnMut(Event<'_>)) -> Result<(), Fault> {
    let body = Json::new(body);
    let [result, usage, error] = body.read([key, "usage", "error"])?;
    if error.is_set() {
        sink(Event::Error(Complaint::from_json(body)));
    } else if result.is_set() {
        let input = openai_counts(usage).input.or(usage.get("total_tokens").count());
        sink(Event::Usage(Counts { input, output: Some(0), ..Counts::default() }));
        sink(Event::Stop(Stop::Complete));
        sink(Event::Done);
    }
    Ok(())
}
