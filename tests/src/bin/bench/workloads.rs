use turnout_tests::Wire;

use crate::bodies;

const KB: usize = 1024;
const EVENTS: usize = 200;
/// The last piece of every reply's text.
pub const LAST_WORD: &str = "finished.";
/// The same request as `ask-4kb`, for `auto` over 50 models. The difference between the two is what `auto` adds.
pub const AUTO: &str = "ask-4kb-auto-50";

/// The pool that the workload of this name calls, and its size.
pub const POOL: (&str, usize) = ("chat-100b-pool-200", 200);

#[derive(Clone)]
pub struct Workload {
    /// Also the name of its provider, and of the agent that is routed there.
    pub name: String,
    pub caller: Wire,
    pub provider: Wire,
    pub body: String,
    /// The reply's text, one piece to an event.
    pub reply: Vec<String>,
}

pub fn all() -> Vec<Workload> {
    let workload = |name: &str, caller, provider, body, pieces| {
        let reply = (1..pieces).map(|index| format!("word{index} ")).chain([LAST_WORD.to_owned()]).collect();
        Workload { name: name.to_owned(), caller, provider, body, reply }
    };
    let turn =
        |name: &str, caller, provider, size| workload(name, caller, provider, bodies::agent_turn(caller, size), 10);
    let stream = |name, caller| workload(name, caller, Wire::Chat, bodies::chat(caller, true), EVENTS);
    let mut all = vec![
        workload("chat-100b", Wire::Chat, Wire::Chat, bodies::chat(Wire::Chat, false), 10),
        workload(POOL.0, Wire::Chat, Wire::Chat, bodies::chat(Wire::Chat, false), 10),
        turn("turn-128kb", Wire::Chat, Wire::Chat, 128 * KB),
        turn("turn-1mb", Wire::Chat, Wire::Chat, 1024 * KB),
        stream("stream-200", Wire::Chat),
        workload("ask-4kb", Wire::Chat, Wire::Chat, bodies::long_ask("default"), 10),
        workload(AUTO, Wire::Chat, Wire::Chat, bodies::long_ask("auto"), 10),
    ];
    for caller in Wire::ALL {
        for provider in Wire::ALL.into_iter().filter(|&provider| provider != caller) {
            all.push(turn(&format!("turn-128kb-{caller}-on-{provider}"), caller, provider, 128 * KB));
        }
    }
    all.push(stream("stream-200-messages-on-chat", Wire::Messages));
    all
}

impl Workload {
    /// The same call, naming the pool as its model.
    pub fn pooled(&self) -> Option<Self> {
        let mut body: serde_json::Value = serde_json::from_str(&self.body).ok().filter(|_| self.name == POOL.0)?;
        body["model"] = "pool/large".into();
        Some(Self { body: body.to_string(), ..self.clone() })
    }
}
