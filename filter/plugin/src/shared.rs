//! What the feed and the workers of one Envoy share. Shared data has no delete, so every key is fixed or configured.

use std::cell::Cell;
use std::rc::Rc;

use prost::Message;
use proxy_wasm::hostcalls;
use proxy_wasm::types::MetricType;
use turnout_proto::{Config, FORMAT};
use turnout_routing::{Breakers, Experiences, Meter, Readings, Secrets, Snapshot};

const EPOCH: &str = "epoch";
const CONFIG: &str = "config";
const BREAKERS: &str = "breakers";
const EXPERIENCE: &str = "experience";
const READINGS: &str = "readings";
pub const REPORT_QUEUE: &str = "reports";

thread_local! {
    static EPOCH_CHANGES: Changes = Changes::new("turnout.state_changes");
    static SPEND_CHANGES: Changes = Changes::new("turnout.spend_changes");
    static LAST_EPOCH: Cell<(Option<u64>, Epoch)> = Cell::default();
}

/// Counts changes to shared data. It costs far less to read than the data, for which Envoy calls back into the VM.
struct Changes(u32);

impl Changes {
    fn new(name: &str) -> Self {
        Self(hostcalls::define_metric(MetricType::Counter, name).unwrap_or_default())
    }

    /// An Envoy that is set to keep no such statistic always says 0.
    fn count(&self) -> Option<u64> {
        hostcalls::get_metric(self.0).ok().filter(|count| *count > 0)
    }

    fn note(&self) {
        let _ = hostcalls::increment_metric(self.0, 1);
    }
}

/// Says when the larger values have changed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Epoch {
    /// Counts configurations; 0 before the first.
    pub config: u64,
    /// The route table that the configuration needs.
    pub routes: u64,
    /// Counts changes to the readings and to experience.
    pub readings: u64,
    pub breakers: u64,
}

impl Epoch {
    pub fn read() -> Self {
        let changes = EPOCH_CHANGES.with(Changes::count);
        if changes.is_none() || changes != LAST_EPOCH.get().0 {
            LAST_EPOCH.set((changes, Self::from_bytes(&get(EPOCH))));
        }
        LAST_EPOCH.get().1
    }

    fn from_bytes(value: &[u8]) -> Self {
        let [config, routes, readings, breakers] = words(value);
        Self { config, routes, readings, breakers }
    }

    fn advance(change: impl Fn(Self) -> Self) {
        update(EPOCH, |value| {
            let Self { config, routes, readings, breakers } = change(Self::from_bytes(value));
            ((), Some(bytes([config, routes, readings, breakers])))
        });
        EPOCH_CHANGES.with(Changes::note);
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
    update(BREAKERS, |table| ((), table.is_empty().then(|| b"[]".to_vec())));
    Epoch::advance(|epoch| Epoch { config: epoch.config + 1, routes: config.routes, ..epoch });
}

pub fn config() -> Option<Config> {
    Config::decode(get(CONFIG).as_slice()).ok()
}

/// Empty bytes withdraw the readings.
pub fn publish_readings(readings: &[u8]) {
    publish(READINGS, readings);
}

pub fn publish_experience(experience: &[u8]) {
    publish(EXPERIENCE, experience);
}

pub fn experience() -> Experiences {
    serde_json::from_slice(&get(EXPERIENCE)).unwrap_or_default()
}

fn publish(key: &str, value: &[u8]) {
    if get(key) != value {
        set(key, value);
        Epoch::advance(|epoch| Epoch { readings: epoch.readings + 1, ..epoch });
    }
}

pub fn readings() -> Readings {
    serde_json::from_slice(&get(READINGS)).unwrap_or_default()
}

pub fn breaker_table() -> Vec<u8> {
    get(BREAKERS)
}

pub fn parse_breakers(table: &[u8]) -> Breakers {
    serde_json::from_slice(table).unwrap_or_default()
}

/// `change` says whether it changed anything. Every worker's next call sees the result.
pub fn change_breakers(change: impl Fn(&mut Breakers) -> bool) {
    let changed = update(BREAKERS, |table| {
        let mut breakers = parse_breakers(table);
        let table = change(&mut breakers).then(|| serde_json::to_vec(&breakers).ok()).flatten();
        (table.is_some(), table)
    });
    if changed {
        Epoch::advance(|epoch| Epoch { breakers: epoch.breakers + 1, ..epoch });
    }
}

pub fn with_meter<T>(key: &str, mut change: impl FnMut(&mut Meter) -> T) -> T {
    let (result, spent) = update(&["meter/", key].concat(), |value| {
        let mut meter = Meter::from_words(words(value));
        let (before, result) = (meter, change(&mut meter));
        let words = (meter != before || value.is_empty()).then(|| bytes(meter.to_words()));
        ((result, meter.spent() != before.spent()), words)
    });
    if spent {
        SPEND_CHANGES.with(Changes::note);
    }
    result
}

/// How often any key's spend has changed.
pub fn spend_changes() -> Option<u64> {
    SPEND_CHANGES.with(Changes::count)
}

/// Each VM's id, the bytes that it claims, and when it last said so. Gives them as they are after the change.
pub fn change_claims(change: impl Fn(&mut Vec<[u64; 3]>)) -> Vec<[u64; 3]> {
    update("claims", |table| {
        let mut claims = table.chunks(size_of::<[u64; 3]>()).map(words).collect();
        change(&mut claims);
        let table = claims.iter().copied().flat_map(bytes).collect();
        (claims, Some(table))
    })
}

/// Replaces a value atomically, if `change` gives a new one. It runs again if another thread got there first.
///
/// Only an existing value can be compared and swapped, so the feed creates each one before workers learn of it.
fn update<T>(key: &str, mut change: impl FnMut(&[u8]) -> (T, Option<Vec<u8>>)) -> T {
    loop {
        let (value, cas) = hostcalls::get_shared_data(key).unwrap_or_default();
        let (result, new) = change(&value.unwrap_or_default());
        if new.is_none_or(|new| hostcalls::set_shared_data(key, Some(&new), cas).is_ok()) {
            return result;
        }
    }
}

pub fn get(key: &str) -> Vec<u8> {
    hostcalls::get_shared_data(key).unwrap_or_default().0.unwrap_or_default()
}

pub fn set(key: &str, value: &[u8]) {
    let _ = hostcalls::set_shared_data(key, Some(value), None);
}

fn words<const N: usize>(bytes: &[u8]) -> [u64; N] {
    std::array::from_fn(|index| bytes.as_chunks().0.get(index).copied().map_or(0, u64::from_le_bytes))
}

fn bytes<const N: usize>(words: [u64; N]) -> Vec<u8> {
    words.map(u64::to_le_bytes).as_flattened().to_vec()
}
