use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};
use turnout_wire::{Dialect, ModelTraits, Wire};

use crate::{Band, Bands, Mode, Name, Network, Price, WindowSource};

/// An account that gets billed, and not the company behind it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provider {
    pub id: Name,
    /// The `impl` as written.
    pub preset: Name,
    pub account: Name,
    pub enabled: bool,
    /// It takes no new call, and routes may still name it.
    pub drained: bool,
    pub wire: Wire,
    pub dialect: Dialect,
    /// Blank only on a disabled provider.
    pub endpoint: Endpoint,
    pub auth: AuthStyle,
    /// Empty for an endpoint that takes no key.
    pub slots: Vec<Slot>,
    /// It has no key to call with. The vendor's CLI serves every call that is not passed through.
    pub by_cli: bool,
    pub tools: bool,
    /// The only networks on which it may be contacted: its own `networks`, narrowed by any `require_network`.
    pub networks: Option<BTreeSet<Network>>,
    /// It is declared as an offload target, so it is used only while a probe vouches for it.
    pub offload_target: bool,
    pub fg_transport: Option<FgTransport>,
    pub timeouts: Timeouts,
    pub models: Bands<Name>,
    pub available_models: Vec<Name>,
    pub model_info: BTreeMap<Name, ModelInfo>,
}

impl Provider {
    pub fn wire_for(&self, model: &str) -> Wire {
        self.model_info.get(model).and_then(|info| info.wire).unwrap_or(self.wire)
    }

    pub fn price(&self, model: &str) -> Option<&Price> {
        self.model_info.get(model)?.price.as_ref()
    }

    pub fn is_on_this_machine(&self) -> bool {
        let authority = &self.endpoint.authority;
        let host = authority.split(':').next().unwrap_or_default();
        host == "localhost" || authority.starts_with("[::1]") || host.parse().is_ok_and(|it: Ipv4Addr| it.is_loopback())
    }

    /// An unknown network is none of the provider's.
    pub fn serves_network(&self, network: Option<Network>) -> bool {
        self.networks.as_ref().is_none_or(|networks| network.is_some_and(|network| networks.contains(&network)))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Endpoint {
    /// The Envoy cluster. Its name changes with the address, the CA or the proxy.
    pub cluster: Name,
    pub tls: bool,
    /// The host, with the port unless that is the scheme's own.
    pub authority: String,
    /// The path of `base_url`, without a trailing slash.
    pub path: String,
    /// The query of `base_url`, without the question mark.
    pub query: String,
}

/// The header that carries a provider's key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AuthStyle {
    #[default]
    Bearer,
    XApiKey,
    ApiKey,
}

impl AuthStyle {
    pub fn header(self, key: &str) -> (&'static str, String) {
        match self {
            Self::Bearer => ("authorization", ["Bearer ", key].concat()),
            Self::XApiKey => ("x-api-key", key.to_owned()),
            Self::ApiKey => ("api-key", key.to_owned()),
        }
    }
}

/// One of a provider's keys. A provider with a single key has one slot, labelled `default`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    pub label: Name,
    /// `None` is every model.
    pub models: Option<BTreeSet<Name>>,
}

/// How a provider serves foreground Claude.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FgTransport {
    /// With the caller's body, model and credentials.
    AnthropicPassthrough,
    /// With the provider's own key and band model.
    Bridge,
}

/// How long to wait for the first content, in milliseconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timeouts {
    pub default: u32,
    pub bands: Bands<u32>,
}

impl Timeouts {
    pub fn for_band(&self, band: Option<Band>) -> u32 {
        band.and_then(|band| self.bands.get(&band)).copied().unwrap_or(self.default)
    }

    pub fn longest(&self) -> u32 {
        self.bands.values().copied().fold(self.default, u32::max)
    }
}

impl Default for Timeouts {
    fn default() -> Self {
        Self { default: 120_000, bands: Bands::new() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelInfo {
    pub wire: Option<Wire>,
    pub context_length: Option<u32>,
    /// The ceiling that the deployment stated when it refused a request.
    pub learned_context: Option<u32>,
    /// Another host's window for the same model. It is for reference, and gates nothing.
    pub reference_context: Option<u32>,
    pub price: Option<Price>,
    pub supports_images: Option<bool>,
    /// Its own host lists it without tool calls, so a pool sends it none.
    pub lacks_tools: bool,
    pub quality_tier: Option<QualityTier>,
    pub auto_eligible: bool,
    /// `None` is every mode.
    pub routing_assignments: Option<BTreeSet<Mode>>,
    pub supports_systemone: bool,
    pub traits: ModelTraits,
}

impl ModelInfo {
    /// The context window with the most authority.
    pub fn window(&self) -> Option<(u32, WindowSource)> {
        (self.learned_context.zip(Some(WindowSource::Observed)))
            .or(self.context_length.zip(Some(WindowSource::Provider)))
            .or(self.reference_context.zip(Some(WindowSource::Snapshot)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QualityTier {
    Economy,
    Balanced,
    Premium,
}
