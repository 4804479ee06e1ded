//! What the feed and the workers of one Envoy share. Shared data has no delete, so every key is fixed or configured.

use std::rc::Rc;

use prost::Message;
use proxy_wasm::hostcalls;
use turnout_proto::{Config, FORMAT};
use turnout_routing::{Meter, Readings, Secrets, Snapshot};

const EPOCH: &str = "epoch";
const CONFIG: &str = "config";
const READINGS: &str = "readings";
pub const REPORT_QUEUE: &str = "reports";

/// Small enough to read on every request. It says when the larger values have changed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Epoch {
    /// Counts configurations; 0 before the first.
    pub config: u64,
    /// The route table that the configuration needs.
    pub routes: u64,
    pub readings: u64,
}

impl Epoch {
    pub fn read() -> Self {
        let [config, routes, readings] = words(&get(EPOCH));
        Self { config, routes, readings }
    }

    fn write(self) {
        set(EPOCH, &bytes([self.config, self.routes, self.readings]));
    }
}

#[derive(Clone)]
pub struct Settings {
    pub snapshot: Rc<Snapshot>,
    pub secrets: Rc<Secrets>,
}

impl Settings {
    /// The error quotes nothing, because the document holds keys.
    pub fn parse(config: &Config) -> Result<Self, String> {
        if config.format != FORMAT {
            return Err(format!("the filter reads format {FORMAT}, and the control plane sent {}", config.format));
        }
        let unreadable = |what, error: serde_json::Error| format!("unreadable {what} at byte {}", error.column());
        Ok(Self {
            snapshot: serde_json::from_slice(&config.snapshot).map_err(|error| unreadable("snapshot", error))?,
            secrets: serde_json::from_slice(&config.secrets).map_err(|error| unreadable("secrets", error))?,
        })
    }
}

pub fn publish_config(config: &Config) {
    set(CONFIG, &config.encode_to_vec());
    let epoch = Epoch::read();
    Epoch { config: epoch.config + 1, routes: config.routes, ..epoch }.write();
}

pub fn config() -> Option<Config> {
    Config::decode(get(CONFIG).as_slice()).ok()
}

/// Empty bytes withdraw the readings.
pub fn publish_readings(readings: &[u8]) {
    if get(READINGS) != readings {
        set(READINGS, readings);
        let epoch = Epoch::read();
        Epoch { readings: epoch.readings + 1, ..epoch }.write();
    }
}

pub fn readings() -> Readings {
    serde_json::from_slice(&get(READINGS)).unwrap_or_default()
}

/// Changes a key's meter atomically. `change` runs again if another thread got there first.
///
/// Only an existing value can be compared and swapped, so the feed creates each meter before workers learn of its key.
pub fn with_meter<T>(key: &str, mut change: impl FnMut(&mut Meter) -> T) -> T {
    let name = ["meter/", key].concat();
    loop {
        let (value, cas) = hostcalls::get_shared_data(&name).unwrap_or_default();
        let mut meter = Meter::from_words(words(&value.unwrap_or_default()));
        let result = change(&mut meter);
        if hostcalls::set_shared_data(&name, Some(&bytes(meter.to_words())), cas).is_ok() {
            return result;
        }
    }
}

fn get(key: &str) -> Vec<u8> {
    hostcalls::get_shared_data(key).unwrap_or_default().0.unwrap_or_default()
}

fn set(key: &str, value: &[u8]) {
    let _ = hostcalls::set_shared_data(key, Some(value), None);
}

fn words<const N: usize>(bytes: &[u8]) -> [u64; N] {
    std::array::from_fn(|index| bytes.as_chunks().0.get(index).copied().map_or(0, u64::from_le_bytes))
}

fn bytes<const N: usize>(words: [u64; N]) -> Vec<u8> {
    words.map(u64::to_le_bytes).as_flattened().to_vec()
}
