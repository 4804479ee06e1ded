use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use tokio_rustls::TlsAcceptor;

use crate::account::{Account, Pace};
use crate::server::{self, Listener};
use crate::{Builder, Fault, Port, Recorded, Totals, Usage, Wire};

/// A simulated account at a provider.
///
/// One named `alpha` takes the key `sim-key-alpha`, serves `alpha-small`, `alpha-medium`, `alpha-high` and `embed`,
/// and says `Simulated reply from alpha.`
pub struct Provider {
    listener: Mutex<Option<Listener>>,
    account: Arc<Account>,
    port: Port,
    tls: Option<(TlsAcceptor, PathBuf)>,
    folder: TempDir,
}

impl Provider {
    pub fn start(name: &str, wire: Wire) -> Self {
        Self::builder(name, wire).start()
    }

    pub fn builder(name: &str, wire: Wire) -> Builder {
        Builder::new(name, wire)
    }

    pub(crate) fn listen(account: Account, port: Port, tls: Option<(TlsAcceptor, PathBuf)>) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let provider = Self { listener: Mutex::new(None), account: Arc::new(account), port, tls, folder };
        std::fs::write(provider.key_file(), provider.key()).expect("the key file is written");
        provider.restart();
        provider
    }

    pub fn name(&self) -> &str {
        &self.account.name
    }

    pub fn wire(&self) -> Wire {
        self.account.wires[0]
    }

    pub fn addr(&self) -> SocketAddr {
        self.port.addr()
    }

    /// Its `base_url`, which ends in `/v1`.
    pub fn url(&self) -> String {
        match self.tls {
            Some(_) => format!("https://localhost:{}/v1", self.addr().port()),
            None => format!("http://{}/v1", self.addr()),
        }
    }

    /// Its first key.
    pub fn key(&self) -> String {
        self.account.state().keys.iter().flatten().next().cloned().unwrap_or_default()
    }

    pub fn key_file(&self) -> PathBuf {
        self.folder.path().join("key")
    }

    /// The final text of its replies.
    pub fn text(&self) -> String {
        self.account.state().script.text.concat()
    }

    /// Its entry under `providers`, as one line of YAML: `alpha: { wire: chat, base_url: … }`.
    pub fn yaml(&self) -> String {
        self.yaml_with("")
    }

    /// The same with more keys, such as `timeout_ms: 1000, networks: [corporate]`. One that is named there replaces
    /// the usual one, and any source of keys replaces `api_key_file`.
    pub fn yaml_with(&self, extra: &str) -> String {
        let name = self.name();
        let own_keys = self.key().is_empty() || extra.contains("api_key_") || extra.contains("credentials:");
        let usual = [
            Some(("wire", self.wire().to_string())),
            Some(("base_url", format!("{:?}", self.url()))),
            (!own_keys).then(|| ("api_key_file", format!("{:?}", self.key_file()))),
            self.tls.as_ref().map(|(_, ca_file)| ("ca_file", format!("{ca_file:?}"))),
            Some(("capabilities", "{ tools: true }".to_owned())),
            Some(("models", format!("{{ small: {name}-small, medium: {name}-medium, high: {name}-high }}"))),
        ];
        let named = top_level_keys(extra);
        let kept = usual.into_iter().flatten().filter(|(key, _)| !named.iter().any(|named| named == key));
        let entries = kept.map(|(key, value)| format!("{key}: {value}"));
        let entries: Vec<_> = entries.chain((!extra.is_empty()).then(|| extra.to_owned())).collect();
        format!("{name}: {{ {} }}", entries.join(", "))
    }

    /// Closes its port and every connection.
    pub fn stop(&self) {
        self.listener.lock().expect("no panic under this lock").take();
    }

    /// Listens again on the same port, and remembers everything.
    pub fn restart(&self) {
        self.stop();
        let (account, tls) = (self.account.clone(), self.tls.as_ref().map(|(acceptor, _)| acceptor.clone()));
        let listener = Listener::start(self.addr(), move |stream| server::serve(stream, tls.clone(), account.clone()));
        *self.listener.lock().expect("no panic under this lock") = Some(listener);
    }

    /// Plays the fault on every call until [`Provider::heal`].
    pub fn fail(&self, fault: Fault) {
        self.arm(&fault);
        self.account.state().standing_fault = Some(fault);
    }

    /// Plays the fault on the next calls, after any that are already queued.
    pub fn fail_next(&self, calls: usize, fault: Fault) {
        self.arm(&fault);
        self.account.state().next_faults.extend(std::iter::repeat_n(fault, calls));
    }

    /// Plays the fault on every call with this key.
    pub fn fail_key(&self, key: &str, fault: Fault) {
        self.arm(&fault);
        self.account.state().key_faults.insert(key.to_owned(), fault);
    }

    fn arm(&self, fault: &Fault) {
        if matches!(fault, Fault::Pause(_)) {
            self.account.released.send_replace(false);
        }
    }

    /// Makes `/models` answer with this status. Other faults leave it alone.
    pub fn fail_models(&self, status: u16) {
        self.account.state().models_status = status;
    }

    pub fn heal(&self) {
        let mut state = self.account.state();
        state.next_faults.clear();
        state.key_faults.clear();
        state.standing_fault = None;
        state.models_status = 200;
    }

    /// Lets every paused reply go on.
    pub fn release(&self) {
        self.account.released.send_replace(true);
    }

    pub fn set_models(&self, models: &[&str]) {
        self.account.state().models = Some(owned(models));
    }

    pub fn set_keys(&self, keys: &[&str]) {
        self.account.state().keys = Some(owned(keys));
    }

    /// The final text, one piece to an event.
    pub fn set_text(&self, pieces: &[String]) {
        self.account.state().script.text = pieces.to_vec();
    }

    pub fn set_usage(&self, usage: Usage) {
        self.account.state().script.usage = usage;
    }

    /// Checks the next call as usual, and gives every later call the same bytes without parsing or recording it.
    pub fn repeat_next_reply(&self) {
        self.account.state().pace = Pace::Learning;
    }

    /// Every request but those for `/models`, rejected ones included.
    pub fn requests(&self) -> Vec<Recorded> {
        self.recorded(|request| !request.route().ends_with("/models"))
    }

    /// The requests for `/models`.
    pub fn probes(&self) -> Vec<Recorded> {
        self.recorded(|request| request.route().ends_with("/models"))
    }

    fn recorded(&self, keep: impl Fn(&Recorded) -> bool) -> Vec<Recorded> {
        self.account.state().requests.iter().flatten().filter(|request| keep(request)).cloned().collect()
    }

    #[track_caller]
    pub fn last_request(&self) -> Recorded {
        self.requests().pop().unwrap_or_else(|| panic!("{} got no request", self.name()))
    }

    /// How many requests it got, apart from `/models`. They are counted also while recording is off.
    pub fn calls(&self) -> usize {
        self.account.state().calls
    }

    /// How many TCP connections it accepted.
    pub fn connections(&self) -> usize {
        self.account.state().connections
    }

    /// How many replies it has begun and neither finished nor seen abandoned.
    pub fn open_replies(&self) -> usize {
        self.account.state().open_replies
    }

    /// Why it rejected each request that failed a check. Faults and `/models` are not listed.
    pub fn rejections(&self) -> Vec<String> {
        self.account.state().rejections.clone()
    }

    pub fn totals(&self) -> Totals {
        self.account.state().totals
    }
}

pub(crate) fn owned(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.to_owned()).collect()
}

/// The keys of the inside of a YAML flow mapping.
fn top_level_keys(entries: &str) -> Vec<String> {
    let mut depth = 0;
    let outer = entries.chars().filter(|c| {
        depth += i32::from("{[".contains(*c)) - i32::from("}]".contains(*c));
        depth == 0
    });
    outer.collect::<String>().split(',').filter_map(|entry| Some(entry.split_once(':')?.0.trim().to_owned())).collect()
}
