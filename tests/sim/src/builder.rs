use std::hash::RandomState;
use std::path::PathBuf;
use std::sync::Mutex;

use rustls::ServerConfig;
use serde_json::Value;
use tokio::sync::watch;

use crate::account::{Account, Pace, State};
use crate::provider::owned;
use crate::script::Script;
use crate::{Ca, Port, Provider, Totals, Usage, Wire, tls};

/// A provider before it starts.
pub struct Builder {
    account: Account,
    tls: Option<(ServerConfig, PathBuf)>,
    http2: bool,
}

impl Builder {
    pub(crate) fn new(name: &str, wire: Wire) -> Self {
        let script = Script {
            text: vec!["Simulated ".into(), "reply ".into(), format!("from {name}.")],
            thinking: false,
            calls_per_round: 1,
            rounds: 1,
            tool: None,
            usage: Usage::DEFAULT,
        };
        let banded = ["small", "medium", "high"].map(|band| format!("{name}-{band}"));
        let state = State {
            keys: Some(vec![format!("sim-key-{name}")]),
            models: Some(banded.into_iter().chain(["embed".to_owned()]).collect()),
            models_status: 200,
            script,
            next_faults: Default::default(),
            standing_fault: None,
            key_faults: Default::default(),
            requests: Some(Vec::new()),
            rejections: Vec::new(),
            connections: 0,
            calls: 0,
            open_replies: 0,
            totals: Totals::default(),
            stored: Default::default(),
            pace: Pace::Strict,
        };
        let account = Account {
            name: name.to_owned(),
            wires: vec![wire],
            max_output: None,
            signer: RandomState::new(),
            released: watch::Sender::new(false),
            state: Mutex::new(state),
        };
        Self { account, tls: None, http2: true }
    }

    fn with(self, change: impl FnOnce(&mut State)) -> Self {
        change(&mut self.account.state());
        self
    }

    /// Serves another wire too.
    pub fn also(mut self, wire: Wire) -> Self {
        self.account.wires.push(wire);
        self
    }

    /// The keys that it accepts. Its configuration uses the first.
    pub fn keys(self, keys: &[&str]) -> Self {
        self.with(|state| state.keys = Some(owned(keys)))
    }

    pub fn keyless(self) -> Self {
        self.with(|state| state.keys = None)
    }

    pub fn models(self, models: &[&str]) -> Self {
        self.with(|state| state.models = Some(owned(models)))
    }

    pub fn any_model(self) -> Self {
        self.with(|state| state.models = None)
    }

    /// Rejects a higher output limit.
    pub fn max_output(mut self, tokens: u64) -> Self {
        self.account.max_output = Some(tokens);
        self
    }

    /// The final text, one piece to an event.
    pub fn text<T: Into<String>>(self, pieces: impl IntoIterator<Item = T>) -> Self {
        self.with(|state| state.script.text = pieces.into_iter().map(Into::into).collect())
    }

    /// Thinks before each reply, and signs the thought where the wire does.
    pub fn thinking(self) -> Self {
        self.with(|state| state.script.thinking = true)
    }

    /// Makes two calls at once.
    pub fn parallel_calls(self) -> Self {
        self.with(|state| state.script.calls_per_round = 2)
    }

    /// How many times it calls tools before the final text. The default is one.
    pub fn rounds(self, rounds: usize) -> Self {
        self.with(|state| state.script.rounds = rounds)
    }

    /// Calls this tool, when offered, in place of the client's shell or `get_time`. A string is sent as it is.
    pub fn tool(self, name: &str, arguments: Value) -> Self {
        self.with(|state| state.script.tool = Some((name.to_owned(), arguments)))
    }

    pub fn usage(self, usage: Usage) -> Self {
        self.with(|state| state.script.usage = usage)
    }

    /// Keeps no requests, for tests that send very many.
    pub fn unrecorded(self) -> Self {
        self.with(|state| state.requests = None)
    }

    /// Serves TLS as `localhost` and `127.0.0.1`, and offers HTTP/2.
    pub fn tls(self, ca: &Ca) -> Self {
        self.tls_as(ca, &["localhost", "127.0.0.1"])
    }

    /// Serves TLS with a certificate for these names only.
    pub fn tls_as(mut self, ca: &Ca, names: &[&str]) -> Self {
        self.tls = Some((ca.server_config(names), ca.file()));
        self
    }

    pub fn http1_only(mut self) -> Self {
        self.http2 = false;
        self
    }

    pub fn start(self) -> Provider {
        self.start_on(Port::free())
    }

    pub fn start_on(self, port: Port) -> Provider {
        let tls = self.tls.map(|(config, ca_file)| (tls::acceptor(config, self.http2), ca_file));
        Provider::listen(self.account, port, tls)
    }
}
