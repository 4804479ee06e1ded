//! A validated configuration, as the filter holds it. It holds no provider key.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use turnout_wire::FailureClass;

use crate::{
    Band, Bands, BreakerPolicy, Class, Classifier, Complexity, Key, Name, Network, Pool, Provider, SemanticRouting,
    SmartRouting, Subagents,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    /// A short hash of the files that this was read from.
    pub version: Name,
    pub providers: BTreeMap<Name, Arc<Provider>>,
    pub routes: BTreeMap<Name, Route>,
    pub defaults: Defaults,
    pub semantic_routing: SemanticRouting,
    pub fallback: Fallback,
    /// Accounts that serve one embedding model, by the name that callers use.
    pub embeddings: BTreeMap<Name, Vec<Spec>>,
    pub pools: BTreeMap<Name, Pool>,
    pub subagents: Subagents,
    pub smart_routing: SmartRouting,
    pub classifier: Option<Classifier>,
    /// The pins that `caller_models: published` admits.
    pub published: BTreeSet<Spec>,
    pub breakers: BreakerPolicy,
    /// The network, where the operator states it. `None` leaves it to the sensor.
    pub network: Option<Network>,
    pub auth: Auth,
    pub keys: BTreeMap<Name, Arc<Key>>,
    pub limits: Limits,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Route {
    pub provider: Name,
    pub complexity: Complexity,
    /// False keeps the route's calls away from offload targets.
    pub offload: bool,
    pub caller_models: CallerModels,
    /// Models for the route's own provider, by the model that the caller asked for.
    pub model_profiles: BTreeMap<Name, Bands<Name>>,
    /// Dollars of predicted cost per call.
    pub max_cost: Option<f64>,
}

impl Default for Route {
    fn default() -> Self {
        Self {
            provider: Name::default(),
            complexity: Complexity::Fixed(Band::Medium),
            offload: true,
            caller_models: CallerModels::None,
            model_profiles: BTreeMap::new(),
            max_cost: None,
        }
    }
}

/// What a caller may name instead of taking the route.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallerModels {
    None,
    Published,
    Any,
}

impl CallerModels {
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Published => "published",
            Self::Any => "any",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Defaults {
    pub fg_chat: Route,
    pub background: Route,
}

impl Defaults {
    pub fn route(&self, class: Class) -> &Route {
        match class {
            Class::Foreground => &self.fg_chat,
            Class::Background => &self.background,
        }
    }

    /// Validation refuses `from-caller` in a default, so the band is always the one written there.
    pub fn band(&self, class: Class) -> Band {
        match self.route(class).complexity {
            Complexity::Fixed(band) => band,
            Complexity::FromCaller => Band::Medium,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fallback {
    pub chains: BTreeMap<Name, Vec<Hop>>,
    pub retry_on: BTreeSet<FailureClass>,
    /// How often a provider is tried again after a network error, before the chain advances.
    pub same_provider_retries: u8,
    pub enforce_capabilities: bool,
}

impl Default for Fallback {
    fn default() -> Self {
        let advances = |class: &FailureClass| !class.blames_caller() && *class != FailureClass::AuthFailed;
        Self {
            chains: BTreeMap::new(),
            retry_on: FailureClass::ALL.into_iter().filter(advances).collect(),
            same_provider_retries: 0,
            enforce_capabilities: true,
        }
    }
}

/// One entry of a provider's fallback chain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hop {
    pub provider: Name,
    /// The guard `when.network`.
    pub when: Option<BTreeSet<Network>>,
}

/// A model on an account, written `provider/model`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Spec {
    pub provider: Name,
    pub model: Name,
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.provider, self.model)
    }
}

/// Who may call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Auth {
    /// Programs on this machine, but no web page.
    #[default]
    None,
    Keys,
    /// Whoever an earlier Envoy filter let through.
    External,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// The request and reply bytes that one Envoy holds at a time, over all its workers.
    pub buffered_bytes: u64,
}

impl Limits {
    /// One request body, also after decompression.
    pub const REQUEST_BYTES: usize = 32 << 20;
}

impl Default for Limits {
    fn default() -> Self {
        Self { buffered_bytes: 256 << 20 }
    }
}
