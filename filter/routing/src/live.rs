//! The runtime facts that a decision depends on.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Cooling, Experiences, Name, Secrets, Snapshot};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Network {
    Public,
    Corporate,
}

impl Network {
    pub const ALL: [Self; 2] = [Self::Public, Self::Corporate];

    pub fn name(self) -> &'static str {
        match self {
            Self::Public => "public",
            Self::Corporate => "corporate",
        }
    }

    pub fn name_or_unknown(network: Option<Self>) -> &'static str {
        network.map_or("unknown", Self::name)
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What the control plane last observed. Expired readings are the same as none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Readings {
    /// The sensor's reading.
    pub network: Option<Network>,
    /// Whether each probed provider answered.
    pub reachable: BTreeMap<Name, bool>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Live {
    /// `None` while it is unknown.
    pub network: Option<Network>,
    pub reachable: BTreeMap<Name, bool>,
    /// The slots whose key could not be read, by provider.
    pub missing_keys: BTreeMap<Name, BTreeSet<Name>>,
    pub cooling: Cooling,
    pub experience: Arc<Experiences>,
}

impl Live {
    pub fn new(snapshot: &Snapshot, secrets: &Secrets, readings: Readings) -> Self {
        let mut missing_keys = BTreeMap::<Name, BTreeSet<Name>>::new();
        for (id, provider) in &snapshot.providers {
            for slot in provider.slots.iter().filter(|slot| secrets.credential(id, &slot.label).is_none()) {
                missing_keys.entry(id.clone()).or_default().insert(slot.label.clone());
            }
        }
        let network = snapshot.network.or(readings.network);
        Self { network, reachable: readings.reachable, missing_keys, ..Self::default() }
    }

    /// For judging files alone: every key is there, every provider answers, and a sensor reads `public`.
    pub fn assumed(snapshot: &Snapshot) -> Self {
        Self {
            network: snapshot.network.or(Some(Network::Public)),
            reachable: snapshot.providers.keys().map(|id| (id.clone(), true)).collect(),
            ..Self::default()
        }
    }
}
