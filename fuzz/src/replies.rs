//! Feeds a provider's reply to the product, and reads the result as a caller would.

use fastrand::Rng;
use serde_json::{Value, json};
use turnout_wire::{Failure, FailureClass, ModelTraits, Operation, Reply, ReplyHead, Request, Step, Usage, Wire};

use crate::{chunks, events, is_json, parse, show, target};

pub struct Call {
    pub caller: Operation,
    pub provider: Wire,
    pub streamed: bool,
    pub status: u16,
}

#[derive(Debug, Default, PartialEq)]
pub struct Got {
    pub body: Vec<u8>,
    pub failure: Option<Failure>,
    pub usage: Option<Usage>,
    pub outcome: Option<Result<(), FailureClass>>,
}

impl Call {
    /// What the caller gets, which must not depend on how the reply was cut up, nor hide that it broke.
    pub fn answered(&self, reply: &[u8], rng: &mut Rng) -> Got {
        let got = self.feed(&[reply]);
        let cut = self.feed(&chunks(reply, rng));
        assert_eq!(show(&cut.body), show(&got.body), "chunking matters to a caller on {:?}", self.caller);
        assert_eq!(cut, got, "chunking matters");
        assert_ne!(got.failure.is_some(), got.outcome.is_some(), "a reply either fails or has an outcome");
        if self.streamed && got.outcome.is_some_and(|outcome| outcome.is_err_and(|it| it != FailureClass::Refusal)) {
            let events: Vec<Value> = events::data(&got.body).iter().filter_map(|data| parse(data)).collect();
            let is_error = |event: &Value| {
                event["error"].is_object() || event["type"] == "error" || event["type"] == "response.failed"
            };
            assert!(!is_clean(reply) || events.iter().any(is_error), "no error in\n{}", show(&got.body));
        }
        got
    }

    fn feed(&self, chunks: &[&[u8]]) -> Got {
        let list = if self.caller == Operation::Responses { "input" } else { "messages" };
        let body = json!({"stream": self.streamed, list: [{"role": "user", "content": "Hello"}]});
        let request = Request::scan(self.caller, body.to_string().into()).expect("the request is valid");
        let prepared = request.prepare(&target(self.provider, &ModelTraits::default())).expect("any wire takes it");
        let head = ReplyHead { status: self.status, content_type: "", content_encoding: "" };
        let mut reply = Reply::new(prepared.reply, &head, Some(Box::new(|id| format!("sealed-{id}"))));
        let (mut got, mut committed) = (Got::default(), false);
        for (chunk, end) in chunks.iter().map(|chunk| (*chunk, false)).chain([(&[][..], true)]) {
            match reply.feed(chunk, end) {
                Step::Hold => {
                    assert!(!end && !committed, "held after the commit or at the end");
                    continue;
                }
                Step::Pass => got.body.extend(chunk),
                Step::Send(bytes) => got.body.extend(bytes),
                Step::Failed(failure) => {
                    assert!(!committed, "failed after the commit");
                    // The attempt ends here, so how much of the rest was read is a matter of chunking.
                    return Got { failure: Some(failure), ..got };
                }
            }
            committed = true;
        }
        Got { usage: reply.usage(), outcome: reply.outcome(), ..got }
    }
}

/// Whether serde_json reads all of a reply. Only then must it read the result: text is passed on without being decoded.
pub fn is_clean(reply: &[u8]) -> bool {
    let is_clean = |data: &Vec<u8>| data == b"[DONE]" || parse(data).is_some();
    match reply.trim_ascii_start() {
        [b'{' | b'[', ..] => parse(reply).is_some(),
        _ => {
            str::from_utf8(reply).is_ok_and(|text| !text.contains('\u{feff}') && !text.contains("error:"))
                && events::data(&[reply, b"\n\n"].concat()).iter().all(is_clean)
        }
    }
}

/// Each event of a stream that the product wrote.
pub fn written(stream: &[u8]) -> Vec<Value> {
    let data = events::data(stream).into_iter().filter(|data| data != b"[DONE]");
    let read = |data: Vec<u8>| {
        assert!(is_json(&data), "an event is not JSON: {}", show(&data));
        parse(&data).unwrap_or_default()
    };
    data.map(read).collect()
}
