//! Reads and validates the two configuration files. It reads no secret, runs no command and contacts no one.

mod files;
mod pool;
mod presets;
mod problem;
mod sections;
mod yaml;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};
use turnout_dispatch::{Dispatch, Invoke};
use turnout_routing::{Name, Secret, Snapshot};
use url::Url;

pub use files::{Files, Place};
pub use pool::{Effort, PoolRule};
pub use presets::Preset;
pub use problem::{Problem, Problems};
pub use sections::{holds_anchors, is_header_value};
pub use yaml::expand;

use crate::yaml::Document;

pub const ROUTING_FILE: &str = "llm-routing.yaml";
pub const FALLBACK_FILE: &str = "llm-fallback.yaml";

/// The most that the two files may hold together, also once their aliases are expanded.
pub const MAX_BYTES: usize = 4 << 20;

#[derive(Clone, Debug)]
pub struct Config {
    pub snapshot: Arc<Snapshot>,
    pub warnings: Vec<Problem>,
    /// The enabled providers' servers, by `Endpoint::cluster`.
    pub upstreams: BTreeMap<Name, Upstream>,
    pub ledger: LedgerSettings,
    /// By the name of the turnout key.
    pub tokens: BTreeMap<Name, TokenSource>,
    /// By the id of the provider, for the enabled ones.
    pub connections: BTreeMap<Name, Connection>,
    /// Set exactly when the snapshot states no network.
    pub sensor: Option<Sensor>,
    pub probes: ProbeSettings,
    pub dispatch: Dispatch,
    /// The snapshot holds each pool as written, until the catalogue applies these.
    pub pools: BTreeMap<Name, PoolRule>,
}

/// A server, and how to reach it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Upstream {
    /// An IPv6 address has no brackets.
    pub host: String,
    pub port: u16,
    pub tls: bool,
    /// Absolute. Its certificates are trusted in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// The host and port of an HTTP proxy that takes CONNECT.
    pub proxy: Option<(String, u16)>,
}

/// What it takes to call a provider.
#[derive(Clone, Debug, PartialEq)]
pub struct Connection {
    pub base_url: Url,
    pub upstream: Upstream,
    /// By slot label.
    pub keys: BTreeMap<Name, SecretSource>,
    /// By lower-case header name.
    pub headers: BTreeMap<String, Secret>,
    pub cli: Option<VendorCli>,
}

/// The program that serves a `claude-code` provider without a key.
#[derive(Clone, Debug, PartialEq)]
pub struct VendorCli {
    pub invoke: Invoke,
    pub max_concurrent: usize,
}

/// Where a provider's key is kept.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SecretSource {
    Env(String),
    /// Absolute.
    File(PathBuf),
    /// It runs in `dir`, the configuration's folder, and prints the key.
    Command {
        program: String,
        args: Vec<String>,
        dir: PathBuf,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TokenSource {
    /// Lower-case hex.
    Sha256(String),
    Env(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LedgerSettings {
    pub retention_days: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProbeSettings {
    pub interval: Duration,
}

/// Tells which network this machine is on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sensor {
    pub source: SensorSource,
    pub interval: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SensorSource {
    /// It answers with JSON that holds `network.location`.
    Url(Url),
    /// It resolves only on the corporate network.
    Host(String),
}

pub fn load(dir: &Path) -> Result<Config, Problems> {
    Files::read(dir)?.parse(dir)
}

/// Validates the text of the two files. Paths in them are relative to `dir`, which is not touched.
pub fn parse(dir: &Path, routing: &str, fallback: Option<&str>) -> Result<Config, Problems> {
    parse_and(dir, routing, fallback, |_| ()).map(|(config, _)| config)
}

/// Also gives what `more` makes of each file.
fn parse_and<T>(
    dir: &Path,
    routing: &str,
    fallback: Option<&str>,
    more: impl Fn(&Document) -> T,
) -> Result<(Config, [T; 2]), Problems> {
    let dir = std::path::absolute(dir)
        .map_err(|error| Problem::of_file(ROUTING_FILE, None, format!("its folder has no absolute path: {error}")))?;
    let blank = fallback.filter(|text| text.trim().is_empty());
    let blank = blank.map(|_| Problem::of_file(FALLBACK_FILE, Some(1), "the file is empty, so no call falls back"));
    let fallback = fallback.unwrap_or_default();
    let version = short_hash(&[routing.as_bytes(), fallback.as_bytes()], 12).into();
    let mut room = MAX_BYTES;
    let routing = Document::parse(ROUTING_FILE, routing, &mut room);
    let fallback = Document::parse(FALLBACK_FILE, fallback, &mut room);

    let config = routing.root().map(|root| sections::read(&dir, version, &root, fallback.root().as_ref()));
    let findings = (routing.take_findings(), fallback.take_findings());
    let more = [&routing, &fallback].map(more);
    let (routing, fallback) = findings;
    let errors = [routing.errors, fallback.errors].concat();
    match config {
        Some(config) if errors.is_empty() => {
            let warnings = [routing.warnings, fallback.warnings, Vec::from_iter(blank)].concat();
            Ok((Config { warnings, ..config }, more))
        }
        _ => Err(Problems(errors)),
    }
}

/// The same on every machine and in every release.
fn short_hash(parts: &[&[u8]], digits: usize) -> String {
    let hash = parts.iter().fold(Sha256::new(), |hash, part| hash.chain_update(part).chain_update([0]));
    let mut text = hex::encode(hash.finalize());
    text.truncate(digits);
    text
}
