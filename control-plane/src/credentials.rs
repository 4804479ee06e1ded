//! Reads the secrets that a configuration names. No value, and nothing that a command prints, is ever logged.

mod command;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use turnout_config::{Config, SecretSource, TokenSource, is_header_value};
use turnout_routing::{Name, Secret, Secrets, token_digest};

use self::command::Commands;
use crate::plan::Plan;

const LONGEST_KEY: u64 = 16 << 10;

/// A key, or why there is none.
type Reading = Result<Secret, Missing>;

#[derive(Clone, Debug, PartialEq)]
enum Missing {
    Empty,
    /// A command's first run has not ended.
    Pending,
    Because(String),
}

#[derive(Default)]
pub struct Reader {
    commands: Commands,
    /// What each key file held when it was last read.
    files: BTreeMap<PathBuf, Reading>,
    /// What has been logged and is still so.
    complaints: BTreeSet<String>,
}

impl Reader {
    /// Waits for every command. `seal` is left blank.
    pub async fn read(&mut self, config: &Config) -> Secrets {
        self.read_after(config, None).await
    }

    /// While `last` is being served, a slow command is not waited for.
    pub async fn read_after(&mut self, config: &Config, last: Option<&Plan>) -> Secrets {
        let sources = || config.connections.values().flat_map(|connection| connection.keys.values());
        self.commands.update(sources(), last.is_none()).await;
        let files = self.read_files(sources()).await;

        let (mut secrets, mut complaints) = (Secrets::default(), BTreeSet::new());
        for (id, connection) in &config.connections {
            for (label, source) in &connection.keys {
                let reading = match source {
                    SecretSource::Env(name) => variable(name),
                    SecretSource::File(path) => files.get(path).cloned().unwrap_or(Err(Missing::Empty)),
                    SecretSource::Command { .. } => match self.commands.reading(source) {
                        Err(Missing::Pending) => former_key(last, config, id, label).ok_or(Missing::Pending),
                        reading => reading,
                    },
                };
                match reading {
                    Ok(key) => drop(secrets.credentials.entry(id.clone()).or_default().insert(label.clone(), key)),
                    Err(missing) => {
                        let slot = if &**label == "default" { id.to_string() } else { format!("{id}#{label}") };
                        complaints.insert(format!("{slot} has no key and is skipped: {}", explain(source, &missing)));
                    }
                }
            }
            if !connection.headers.is_empty() {
                secrets.headers.insert(id.clone(), connection.headers.clone());
            }
        }
        for (name, source) in &config.tokens {
            let digest = digest(source).and_then(|digest| match secrets.tokens.get(&digest) {
                Some(holder) => Err(format!("its token is also that of {holder}")),
                None => Ok(digest),
            });
            match digest {
                Ok(digest) => drop(secrets.tokens.insert(digest, name.clone())),
                Err(reason) => drop(complaints.insert(format!("the turnout key {name} cannot be used: {reason}"))),
            }
        }
        complaints.difference(&self.complaints).for_each(|complaint| tracing::warn!("{complaint}"));
        self.complaints = complaints;
        secrets
    }

    /// Which keys the last reading could not get, and why.
    pub fn complaints(&self) -> impl Iterator<Item = &String> {
        self.complaints.iter()
    }

    async fn read_files(&mut self, sources: impl Iterator<Item = &SecretSource>) -> BTreeMap<PathBuf, Reading> {
        let paths: BTreeSet<PathBuf> = sources
            .filter_map(|source| if let SecretSource::File(path) = source { Some(path.clone()) } else { None })
            .collect();
        let read_all = move || paths.into_iter().map(|path| (path.clone(), file(&path))).collect();
        let mut files: BTreeMap<_, _> = tokio::task::spawn_blocking(read_all).await.unwrap_or_default();
        // A file that is being rewritten is empty for an instant, so its last key lasts for one more reading.
        for (path, before) in std::mem::replace(&mut self.files, files.clone()) {
            if files.get(&path) == Some(&Err(Missing::Empty)) && before.is_ok() {
                files.insert(path, before);
            }
        }
        files
    }
}

/// The key that a slot has been served with, unless its provider has moved.
fn former_key(last: Option<&Plan>, config: &Config, id: &Name, label: &Name) -> Option<Secret> {
    let (before, now) = (last?.config.connections.get(id)?, config.connections.get(id)?);
    let in_place = before.base_url == now.base_url && before.upstream == now.upstream;
    last?.secrets.credential(id, label).filter(|_| in_place).cloned()
}

fn digest(source: &TokenSource) -> Result<String, String> {
    match source {
        TokenSource::Sha256(digest) => Ok(digest.clone()),
        TokenSource::Env(name) => variable(name)
            .map(|token| token_digest(token.expose()))
            .map_err(|missing| explain(&SecretSource::Env(name.clone()), &missing)),
    }
}

fn explain(source: &SecretSource, missing: &Missing) -> String {
    let place = match source {
        SecretSource::Env(name) => format!("the variable {name}"),
        SecretSource::File(path) => format!("the file {path:?}"),
        SecretSource::Command { .. } => "its api_key_command".to_owned(),
    };
    match missing {
        Missing::Empty => format!("{place} gives nothing"),
        Missing::Pending => format!("{place} has not finished yet"),
        Missing::Because(reason) => format!("{place} {reason}"),
    }
}

fn variable(name: &str) -> Reading {
    key(std::env::var_os(name).ok_or(Missing::Because("is not set".to_owned()))?.as_encoded_bytes())
}

fn file(path: &Path) -> Reading {
    let read = || {
        // Opening a pipe would wait for a writer.
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut bytes = Vec::new();
        File::open(path)?.take(LONGEST_KEY + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    key(&read().map_err(|error| Missing::Because(format!("cannot be read: {error}")))?)
}

fn key(bytes: &[u8]) -> Reading {
    let text = String::from_utf8_lossy(bytes);
    match text.trim_start_matches('\u{feff}').trim() {
        _ if bytes.len() as u64 > LONGEST_KEY => Err(Missing::Because("gives more than 16 KiB".to_owned())),
        "" => Err(Missing::Empty),
        text if is_header_value(text) => Ok(Secret::new(text)),
        _ => Err(Missing::Because("gives something other than one line of printable ASCII".to_owned())),
    }
}
