use std::fmt::{self, Write};
use std::sync::Arc;

use turnout_wire::Wire;

use crate::pool::HEAD;
use crate::skip::list;
use crate::{
    Band, CallerModels, Cooldown, Destination, Influences, Mode, Name, Network, OffloadSkip, Provider, Reach,
    Selection, Skip, Skipped,
};

/// The chain that a call will walk, and how it came about.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub choice: Choice,
    pub network: Option<Network>,
    /// The route's own provider, when an offload target went in front of it.
    pub offloaded_from: Option<Name>,
    pub offload_skipped: Option<OffloadSkip>,
    pub chain: Vec<Candidate>,
    pub skipped: Vec<Skipped>,
    /// Set exactly when the chain is empty.
    pub refusal: Option<Refusal>,
    /// The chain is only the head of a pool. [`Decision::unfold`] gives the rest.
    pub folded: Option<Reach>,
    /// No candidate is healthy, and the chain is the one that recovers first.
    pub all_cooling: Option<Cooldown>,
    pub influences: Influences,
    pub smart: Option<Box<Selection>>,
}

/// Who chose the candidates.
#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    Route {
        key: Name,
        step: u8,
        band: Band,
        band_source: BandSource,
        model_profile: Option<Name>,
    },
    /// The caller named a model, as the route `key` lets it or not.
    Named {
        key: Name,
        step: u8,
    },
    Pool {
        key: Name,
        step: u8,
        name: Name,
    },
    Smart {
        key: Name,
        step: u8,
        mode: Mode,
    },
    /// The caller's offload rule sent it where `subagents` maps its tier.
    Subagents {
        tier: Name,
        to: Destination,
    },
    Embeddings {
        name: Name,
    },
    StoredResponse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BandSource {
    Route,
    Caller,
    Classifier,
    /// The route is `from-caller`, and the caller declared nothing.
    Default(crate::Class),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub provider: Arc<Provider>,
    pub model: Name,
    pub wire: Wire,
    /// The labels of the credentials to try, in order. Empty when the call carries no key of the provider's.
    pub slots: Vec<Name>,
    /// The call goes on with the caller's own body, model and credentials.
    pub passthrough: bool,
    pub timeout_ms: u32,
    /// How many candidates were proposed before it, skipped ones included. Above 0, it serves as a fallback.
    pub rank: usize,
    /// It is one of several equals, so any failure that is not the caller's own moves past it.
    pub pooled: bool,
}

impl Candidate {
    /// The attempt goes to the control plane, which runs the vendor's CLI.
    pub fn by_cli(&self) -> bool {
        self.provider.by_cli && !self.passthrough
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.provider.id, self.model)
    }
}

impl Choice {
    pub fn is_pooled(&self) -> bool {
        matches!(self, Self::Pool { .. } | Self::Smart { .. } | Self::Subagents { to: Destination::Pool(_), .. })
    }

    /// As `x-turnout-route` and the ledger name it.
    pub fn route_key(&self) -> Name {
        match self {
            Self::Route { key, .. } | Self::Named { key, .. } | Self::Pool { key, .. } | Self::Smart { key, .. } => {
                key.clone()
            }
            Self::Subagents { tier, .. } => ["subagents.", tier].concat().into(),
            Self::Embeddings { name } => format!("embeddings.{name}").into(),
            Self::StoredResponse => "stored-response".into(),
        }
    }

    pub fn step(&self) -> Option<u8> {
        match self {
            Self::Route { step, .. }
            | Self::Named { step, .. }
            | Self::Pool { step, .. }
            | Self::Smart { step, .. } => Some(*step),
            Self::Subagents { .. } | Self::Embeddings { .. } | Self::StoredResponse => None,
        }
    }

    pub fn band(&self) -> Option<Band> {
        match self {
            Self::Route { band, .. } => Some(*band),
            _ => None,
        }
    }

    pub fn band_source(&self) -> Option<String> {
        let Self::Route { key, step, band_source, .. } = self else { return None };
        Some(match band_source {
            BandSource::Route if *step == 3 => key.to_string(),
            BandSource::Route => ["route ", key].concat(),
            BandSource::Classifier => "classifier".to_owned(),
            BandSource::Caller => "caller".to_owned(),
            BandSource::Default(class) => ["defaults.", class.name(), " (the caller declared none)"].concat(),
        })
    }
}

impl Decision {
    /// The one line that is logged for a call, and that `/resolve` gives for it.
    pub fn summary(&self) -> String {
        let mut line = String::with_capacity(128);
        line.push_str(&self.choice.route_key());
        if let Some(step) = self.choice.step() {
            let _ = match (&self.choice, &self.offloaded_from) {
                (Choice::Named { .. }, _) => write!(line, " (step {step}, named by the caller)"),
                (Choice::Pool { name, .. }, _) => write!(line, " (step {step}, pool/{name} named by the caller)"),
                (Choice::Smart { mode, .. }, _) => write!(line, " (step {step}, {mode} named by the caller)"),
                (_, Some(provider)) => write!(line, " (step {step}, offloaded from {provider})"),
                (_, None) => line.write_str(&[" (step ", &step.to_string(), ")"].concat()),
            };
        }
        if let Choice::Subagents { to, .. } = &self.choice {
            let _ = write!(line, " (offloaded to {to})");
        }
        let shown = if self.chain.first().is_some_and(|it| it.pooled) { HEAD } else { usize::MAX };
        for (position, candidate) in self.chain.iter().take(shown).enumerate() {
            line.extend([if position == 0 { " -> " } else { " > " }, &candidate.provider.id, "/", &candidate.model]);
        }
        if self.folded.is_some() || self.chain.len() > shown {
            line.push_str(" > ...");
        }
        if self.chain.is_empty() {
            line.push_str(" -> NO ELIGIBLE PROVIDER");
        }
        line
    }
}

/// Why a call is turned away before any provider is contacted.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "foreground claude is routed to \"{provider}\" by {route}, but \"{provider}\" has no fg_transport. \
         Set providers.{provider}.fg_transport to bridge or anthropic-passthrough"
    )]
    NoTransport { provider: Name, route: Name },
    #[error("the model \"{model}\" may not be named here: {route} has caller_models: {}", setting.name())]
    NameNotAllowed { model: String, route: Name, setting: CallerModels },
    #[error("the model \"{0}\" needs smart routing, which is off")]
    SmartRoutingOff(String),
    #[error("the model \"{0}\" has nothing to choose from: no enabled provider has a model with auto_eligible: true")]
    NoEligibleModels(Mode),
    #[error("the virtual model \"{0}\" is for chat only; name an entry of embeddings")]
    ChatOnly(Mode),
    #[error("there is no pool \"{0}\"")]
    UnknownPool(String),
    #[error(
        "pool \"{0}\" has no members: no free model is known to qualify. Run `turnout catalog sync`, or add preferred members"
    )]
    EmptyPool(Name),
    #[error("the directive \"@relay: {0}\" names no pool, virtual model or provider/model of a configured provider")]
    UnknownDirective(String),
    #[error("\"{model}\" is not in providers.{provider}.available_models")]
    UnknownModel { provider: Name, model: String },
    #[error("the model \"{model}\" is not an entry of embeddings (entries: [{}])", list(known))]
    UnknownEmbeddings { model: String, known: Vec<Name> },
    #[error("no provider can serve this call: {}", reasons(.0))]
    AllSkipped(Vec<Skipped>),
}

fn reasons(skipped: &[Skipped]) -> String {
    skipped.iter().map(|skip| format!("{}: {}", skip.provider, skip.reason)).collect::<Vec<_>>().join("; ")
}

impl Refusal {
    /// The HTTP status and the error code.
    pub fn status(&self) -> (u16, &'static str) {
        match self {
            Self::NoTransport { .. } => (501, "ROUTE_NOT_IMPLEMENTED"),
            Self::NameNotAllowed { .. } => (403, "model_not_allowed"),
            Self::SmartRoutingOff(_) => (400, "smart_routing_disabled"),
            Self::NoEligibleModels(_) => (400, "no_eligible_models"),
            Self::ChatOnly(_) => (400, "virtual_model_not_supported"),
            Self::UnknownPool(_) => (400, "unknown_pool"),
            Self::EmptyPool(_) => UNAVAILABLE,
            Self::UnknownDirective(_) => (400, "unknown_directive"),
            Self::UnknownModel { .. } | Self::UnknownEmbeddings { .. } => (404, "model_not_found"),
            // The gates run in a fixed order, so the candidate that got furthest names what stands in the way.
            Self::AllSkipped(skipped) => {
                let furthest = skipped.iter().map(|skip| obstacle(&skip.reason)).max();
                furthest.map_or(UNAVAILABLE, |(_, status)| status)
            }
        }
    }
}

const UNAVAILABLE: (u16, &str) = (503, "PROVIDER_UNAVAILABLE");

fn obstacle(skip: &Skip) -> (u8, (u16, &'static str)) {
    match skip {
        Skip::Disabled
        | Skip::Drained
        | Skip::Guard { .. }
        | Skip::WrongNetwork { .. }
        | Skip::NoTransport
        | Skip::CliOnly
        | Skip::NotOwner
        | Skip::NoModel => (0, UNAVAILABLE),
        Skip::LacksTools | Skip::ModelLacksTools => (1, (400, "NO_TOOL_CAPABLE_PROVIDER")),
        Skip::NotAssigned(_) => (0, (400, "routing_constraints_unmet")),
        Skip::LacksImages | Skip::NoRoom { .. } => (2, (400, "no_available_models")),
        Skip::Untranslatable { .. } => (3, (400, "untranslatable_request")),
        Skip::NotAllowed => (4, (403, "allowlist_exhausted")),
        Skip::TooCostly { .. } => (5, (429, "budget_exceeded")),
        Skip::NoCallerCredentials => (6, (401, "AUTH_ERROR")),
        Skip::NoSlot | Skip::MissingKey | Skip::Unreachable => (7, UNAVAILABLE),
        Skip::TooLong { .. } => (8, (400, "context_length_exceeded")),
        Skip::CoolingDown(_) => (9, (429, "cooling_down")),
    }
}
