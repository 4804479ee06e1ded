//! Sends a request through the crate, and a provider's reply back.

pub use serde_json::{Value, json};
pub use turnout_wire::Wire::{Chat, Messages, Responses};
pub use turnout_wire::*;

pub const WIRES: [Wire; 3] = [Chat, Responses, Messages];

pub fn directions() -> impl Iterator<Item = (Wire, Wire)> {
    WIRES.into_iter().flat_map(|caller| WIRES.map(|provider| (caller, provider)))
}

pub fn operation(wire: Wire) -> Operation {
    match wire {
        Chat => Operation::Chat,
        Responses => Operation::Responses,
        Messages => Operation::Messages,
    }
}

pub fn scan(wire: Wire, body: impl ToString) -> Request {
    Request::scan(operation(wire), body.to_string().into()).unwrap()
}

/// The field that holds the conversation.
pub fn list(wire: Wire) -> &'static str {
    if wire == Responses { "input" } else { "messages" }
}

/// A request that says hello, with more fields.
pub fn hello(wire: Wire, more: Value) -> Value {
    let mut body = json!({"model": "default", list(wire): [{"role": "user", "content": "Hello"}]});
    if wire == Messages {
        body["max_tokens"] = json!(32000);
    }
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    body
}

/// An account that a request is sent to.
#[derive(Clone)]
pub struct To {
    pub wire: Wire,
    pub dialect: Dialect,
    pub model: &'static str,
    pub traits: ModelTraits,
    pub passthrough: bool,
    pub issuer: &'static str,
    pub takes_untagged: bool,
    pub previous_response_id: Option<&'static str>,
}

pub fn to(wire: Wire) -> To {
    To {
        wire,
        dialect: Dialect::Compatible,
        model: "target",
        traits: ModelTraits::default(),
        passthrough: false,
        issuer: "0000aaaa",
        takes_untagged: true,
        previous_response_id: None,
    }
}

impl To {
    pub fn of(self, dialect: Dialect, model: &'static str) -> Self {
        Self { dialect, model, ..self }
    }

    /// Another account, reached by fallback.
    pub fn elsewhere(self) -> Self {
        Self { issuer: "0000bbbb", takes_untagged: false, ..self }
    }

    pub fn prepare(&self, request: &Request) -> Result<Prepared, Unfit> {
        let Self { wire, dialect, model, ref traits, passthrough, issuer, takes_untagged, previous_response_id } =
            *self;
        request.prepare(&Target {
            wire,
            dialect,
            model,
            traits,
            passthrough,
            issuer,
            takes_untagged,
            previous_response_id,
        })
    }

    pub fn bytes(&self, request: &Request) -> String {
        let body = self.prepare(request).unwrap().body;
        let bytes = body.pieces(request).collect::<Vec<_>>().concat();
        assert_eq!(bytes.len(), body.len());
        String::from_utf8(bytes).unwrap()
    }

    /// What the provider gets.
    pub fn gets(&self, caller: Wire, body: impl ToString) -> Value {
        let bytes = self.bytes(&scan(caller, body));
        serde_json::from_str(&bytes).unwrap_or_else(|error| panic!("{error}: {bytes}"))
    }

    pub fn reply(&self, request: &Request, status: u16, content_encoding: &str) -> Reply {
        let head = ReplyHead { status, content_type: "", content_encoding };
        Reply::new(self.prepare(request).unwrap().reply, &head, Some(Box::new(|id| format!("sealed-{id}"))))
    }

    /// What the caller gets when the provider answers with a 200.
    pub fn answers(&self, caller: Wire, body: impl ToString, answer: impl ToString) -> Got {
        feed(self.reply(&scan(caller, body), 200, ""), [answer.to_string().as_bytes()])
    }

    /// What a caller that asked for a stream gets.
    pub fn streams(&self, caller: Wire, answer: impl ToString) -> Got {
        self.answers(caller, hello(caller, json!({"stream": true})), answer)
    }
}

#[derive(Debug, PartialEq)]
pub struct Got {
    pub body: String,
    pub failure: Option<Failure>,
    pub usage: Option<Usage>,
    pub outcome: Option<Result<(), FailureClass>>,
}

/// Feeds the chunks and then the end, and checks the order of the steps.
pub fn feed<'a>(mut reply: Reply, chunks: impl IntoIterator<Item = &'a [u8]>) -> Got {
    let (mut body, mut committed, mut failure) = (Vec::new(), false, None);
    for (chunk, end) in chunks.into_iter().map(|chunk| (chunk, false)).chain([(&[][..], true)]) {
        match reply.feed(chunk, end) {
            Step::Hold => {
                assert!(!end && !committed, "held after the commit or at the end");
                continue;
            }
            Step::Pass => body.extend(chunk),
            Step::Send(bytes) => body.extend(bytes),
            Step::Failed(failed) => {
                assert!(!committed, "failed after the commit");
                failure = Some(failed);
                break;
            }
        }
        committed = true;
    }
    Got { body: String::from_utf8_lossy(&body).into(), failure, usage: reply.usage(), outcome: reply.outcome() }
}

impl Got {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    pub fn class(&self) -> Option<FailureClass> {
        self.failure.as_ref().map(|failure| failure.class)
    }

    pub fn events(&self) -> Vec<Value> {
        let data = self.body.lines().filter_map(|line| line.strip_prefix("data: ")).filter(|data| *data != "[DONE]");
        data.map(|data| serde_json::from_str(data).unwrap_or_else(|error| panic!("{error}: {data}"))).collect()
    }

    /// The value at that JSON pointer in each event that has one.
    pub fn each(&self, pointer: &str) -> Vec<Value> {
        self.events()
            .iter()
            .filter_map(|event| event.pointer(pointer))
            .filter(|value| !value.is_null())
            .cloned()
            .collect()
    }

    pub fn joined(&self, pointer: &str) -> String {
        self.each(pointer).iter().filter_map(Value::as_str).collect()
    }

    /// The text that a stream on that wire spells out.
    pub fn text(&self, wire: Wire) -> String {
        match wire {
            Chat => self.joined("/choices/0/delta/content"),
            Messages => self.joined("/delta/text"),
            Responses => {
                let deltas = self.events().into_iter().filter(|event| event["type"] == "response.output_text.delta");
                deltas.map(|event| event["delta"].as_str().unwrap().to_owned()).collect()
            }
        }
    }
}

/// Events, named by their `type` where they have one.
pub fn sse(events: impl IntoIterator<Item = Value>) -> String {
    let name = |event: &Value| event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
    events.into_iter().map(|event| format!("{}data: {event}\n\n", name(&event))).collect()
}

pub fn chunk(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]})
}

/// A Chat stream of these deltas.
pub fn chat_stream(deltas: impl IntoIterator<Item = Value>, finish_reason: &str) -> String {
    let finish = json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}]});
    sse(deltas.into_iter().map(chunk).chain([finish])) + "data: [DONE]\n\n"
}

/// The events of a stream before its first content.
pub fn preamble(wire: Wire) -> String {
    match wire {
        Chat => sse([chunk(json!({"role": "assistant", "content": ""}))]),
        Responses => sse([
            json!({"type": "response.created", "response": {"id": "resp_1", "output": []}}),
            json!({"type": "response.output_item.added", "output_index": 0, "item": {"type": "message", "content": []}}),
        ]),
        Messages => sse([
            json!({"type": "message_start", "message": {"id": "msg_1", "content": []}}),
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
            json!({"type": "ping"}),
        ]),
    }
}

pub fn text_event(wire: Wire, text: &str) -> String {
    sse([match wire {
        Chat => chunk(json!({"content": text})),
        Responses => json!({"type": "response.output_text.delta", "output_index": 0, "delta": text}),
        Messages => json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}}),
    }])
}

pub fn ending(wire: Wire) -> String {
    match wire {
        Chat => chat_stream([], "stop"),
        Responses => sse([json!({"type": "response.completed", "response": {"id": "resp_1", "output": []}})]),
        Messages => sse([
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
            json!({"type": "message_stop"}),
        ]),
    }
}

/// One conversation and one answer, as each wire spells them.
pub struct Given {
    pub request: &'static str,
    pub reply: &'static str,
    pub stream: &'static str,
}

pub fn given(wire: Wire) -> Given {
    macro_rules! given {
        ($wire:literal) => {
            Given {
                request: include_str!(concat!("../golden/given/", $wire, ".request.json")),
                reply: include_str!(concat!("../golden/given/", $wire, ".reply.json")),
                stream: include_str!(concat!("../golden/given/", $wire, ".reply.sse")),
            }
        };
    }
    match wire {
        Chat => given!("chat"),
        Responses => given!("responses"),
        Messages => given!("messages"),
    }
}
