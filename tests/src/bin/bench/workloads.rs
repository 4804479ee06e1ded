//! What is asked, and what the provider says.

use turnout_tests::Wire;

use crate::bodies::{self, Filling};

const KB: usize = 1024;
const EVENTS: usize = 200;
/// The last piece of every reply's text.
pub const LAST_WORD: &str = "finished.";

#[derive(Clone)]
pub struct Workload {
    pub name: String,
    pub caller: Wire,
    /// Also the name of the model that is asked for, and of the agent that asks.
    pub provider: Wire,
    pub body: String,
    /// The reply's text, one piece to an event.
    pub reply: Vec<String>,
    /// Another `model` that turnout is also asked for, to show what it adds to a plain route.
    pub also_asks: Option<&'static str>,
    /// It is also sent to a turnout with a large configuration.
    pub at_scale: bool,
    pub for_peers: bool,
}

impl Workload {
    fn new(name: &str, caller: Wire, provider: Wire, body: String, pieces: usize) -> Self {
        let reply = (1..pieces).map(|index| format!("word{index} ")).chain([LAST_WORD.to_owned()]).collect();
        Self { name: name.to_owned(), caller, provider, body, reply, also_asks: None, at_scale: false, for_peers: true }
    }

    pub fn chat() -> Self {
        Self::new("chat-100b", Wire::Chat, Wire::Chat, bodies::chat(Wire::Chat, false), 10)
    }

    pub fn turn(name: &str, bytes: usize, filling: Filling) -> Self {
        Self::new(name, Wire::Chat, Wire::Chat, bodies::agent_turn(Wire::Chat, bytes, filling), 10)
    }

    pub fn turn_128kb() -> Self {
        Self::turn("turn-128kb", 128 * KB, Filling::Code)
    }

    pub fn stream(name: &str, caller: Wire) -> Self {
        Self::new(name, caller, Wire::Chat, bodies::chat(caller, true), EVENTS)
    }
}

pub fn all() -> Vec<Workload> {
    let ask = Workload::new("ask-4kb", Wire::Chat, Wire::Chat, bodies::long_ask(), 10);
    let mut all = vec![
        Workload { also_asks: Some("pool/large"), at_scale: true, ..Workload::chat() },
        Workload { also_asks: Some("auto"), for_peers: false, ..ask },
        Workload { at_scale: true, ..Workload::turn_128kb() },
        Workload::turn("turn-128kb-model-last", 128 * KB, Filling::CodeThenModel),
        Workload::turn("turn-128kb-cjk", 128 * KB, Filling::Cjk),
        Workload::turn("turn-128kb-cjk-escaped", 128 * KB, Filling::EscapedCjk),
        Workload::turn("turn-128kb-short-messages", 128 * KB, Filling::ShortMessages),
        Workload::turn("turn-1mb", 1024 * KB, Filling::Code),
        Workload::turn("turn-1mb-images", 1024 * KB, Filling::Images),
        Workload { for_peers: false, ..Workload::turn("turn-10mb", 10 * 1024 * KB, Filling::Code) },
        Workload::stream("stream-200", Wire::Chat),
        Workload::stream("stream-200-messages-on-chat", Wire::Messages),
    ];
    for caller in Wire::ALL {
        for provider in Wire::ALL.into_iter().filter(|&provider| provider != caller) {
            let body = bodies::agent_turn(caller, 128 * KB, Filling::Code);
            all.push(Workload::new(&format!("turn-128kb-{caller}-on-{provider}"), caller, provider, body, 10));
        }
    }
    all
}
