//! What travels beside a snapshot and must never be shown.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Name;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Secrets {
    /// Provider keys, by provider and slot label. A key that could not be read is absent.
    pub credentials: BTreeMap<Name, BTreeMap<Name, Secret>>,
    /// Each provider's `headers`, with lower-case names. Operators put tokens there too.
    pub headers: BTreeMap<Name, BTreeMap<String, Secret>>,
    /// The names of turnout keys, by [`token_digest`]. A revoked token is absent.
    pub tokens: BTreeMap<String, Name>,
    /// The digests of operator tokens. They may ask for explanations, and make no calls.
    pub operators: BTreeSet<String>,
    /// Seals the ids of stored responses. It lasts as long as the state folder.
    pub seal: Secret,
}

impl Secrets {
    /// What the filter shows the control plane in an attempt on a provider that a CLI serves.
    pub fn cli_token(&self) -> String {
        token_digest(&["cli\0", self.seal.expose()].concat())
    }

    pub fn credential(&self, provider: &str, label: &str) -> Option<&Secret> {
        self.credentials.get(provider)?.get(label)
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Secret(String);

impl Secret {
    pub fn new(value: impl Into<String>) -> Self {
        Self(value.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[secret]")
    }
}

/// A token's SHA-256 in lower-case hex, as `token_sha256` holds it.
pub fn token_digest(token: &str) -> String {
    hex::encode(Sha256::digest(token))
}
