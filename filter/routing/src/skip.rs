use std::collections::BTreeSet;
use std::fmt::Display;

use serde::Serialize;
use turnout_wire::Wire;

use crate::{Cooldown, Mode, Name, Network};

/// Why a candidate was left out of a chain.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Skip {
    #[error("the provider is disabled")]
    Disabled,
    #[error("the provider is drained")]
    Drained,
    #[error("its guard wants network [{}] and this is {}", list(wants), Network::name_or_unknown(*network))]
    Guard { wants: BTreeSet<Network>, network: Option<Network> },
    #[error("it serves network [{}] and this is {}", list(serves), Network::name_or_unknown(*network))]
    WrongNetwork { serves: BTreeSet<Network>, network: Option<Network> },
    #[error("it has no fg_transport, which foreground claude needs")]
    NoTransport,
    #[error("it has no key, and the vendor's CLI serves only conversations")]
    CliOnly,
    #[error("the passthrough needs the caller's own credentials, and it sent none")]
    NoCallerCredentials,
    #[error("the request carries tools and capabilities.tools is not true")]
    LacksTools,
    #[error("the request carries tools and the provider lists this model without them")]
    ModelLacksTools,
    #[error("the request carries images and supports_images is not true")]
    LacksImages,
    #[error("it has no model for this call")]
    NoModel,
    #[error("the key's allow list does not cover it")]
    NotAllowed,
    #[error("the predicted cost of ${predicted:.4} is over max_cost, ${limit}")]
    TooCostly { predicted: f64, limit: f64 },
    #[error("{feature} cannot be translated to the {} wire", wire.name())]
    Untranslatable { feature: String, wire: Wire },
    #[error("the stored response is on another account")]
    NotOwner,
    #[error("none of its credentials covers the model")]
    NoSlot,
    #[error("its key is missing")]
    MissingKey,
    #[error("it is unreachable")]
    Unreachable,
    #[error("it is cooling down after {}", .0.class.name())]
    CoolingDown(Cooldown),
    #[error("the prompt is over its context window of {ceiling} tokens")]
    TooLong { ceiling: u32 },
    #[error("its routing_assignments leave out {0}")]
    NotAssigned(Mode),
    #[error("the call needs {needed} tokens and its context_length is {context_length}")]
    NoRoom { needed: u64, context_length: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SkipKind {
    Config,
    Runtime,
}

impl Skip {
    /// A config skip is mended by editing YAML; a runtime skip by a login, a VPN or time.
    pub fn kind(&self) -> SkipKind {
        match self {
            Self::Guard { network: None, .. }
            | Self::WrongNetwork { .. }
            | Self::NoCallerCredentials
            | Self::MissingKey
            | Self::CoolingDown(_)
            | Self::Unreachable => SkipKind::Runtime,
            _ => SkipKind::Config,
        }
    }

    /// A stable name, for programs.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Disabled => "disabled",
            Self::NotAssigned(_) => "not_assigned",
            Self::NoRoom { .. } => "no_room",
            Self::Drained => "drained",
            Self::Guard { .. } => "guard",
            Self::WrongNetwork { .. } => "wrong_network",
            Self::NoTransport => "no_fg_transport",
            Self::CliOnly => "cli_only",
            Self::NoCallerCredentials => "no_caller_credentials",
            Self::LacksTools | Self::ModelLacksTools => "lacks_tools",
            Self::LacksImages => "lacks_images",
            Self::NoModel => "no_model",
            Self::NotAllowed => "not_allowed",
            Self::TooCostly { .. } => "too_costly",
            Self::Untranslatable { .. } => "untranslatable",
            Self::NotOwner => "not_owner",
            Self::NoSlot => "no_slot",
            Self::MissingKey => "missing_key",
            Self::Unreachable => "unreachable",
            Self::CoolingDown(_) => "cooling_down",
            Self::TooLong { .. } => "too_long",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Skipped {
    pub provider: Name,
    pub model: Option<Name>,
    pub reason: Skip,
}

pub(crate) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
