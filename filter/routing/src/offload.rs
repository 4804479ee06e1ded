//! Semantic offload: cheap calls go to an unmetered endpoint first.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::skip::list;
use crate::{Band, Bands, Class, Name, Network, Route, Skip};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SemanticRouting {
    pub enabled: bool,
    pub bands: BTreeSet<Band>,
    pub targets: Vec<OffloadTarget>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OffloadTarget {
    pub provider: Name,
    pub require_network: Option<Network>,
    pub enabled: bool,
    /// The bands that it takes, each with the work that may wait on it: `offload_bands` and `scope` together.
    pub takes: Bands<BTreeSet<Class>>,
}

/// Why a call was not offloaded. Each has a different fix.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum OffloadSkip {
    #[error("the route sets offload: false")]
    RouteOptsOut,
    #[error("band \"{0}\" is not in offload_bands")]
    BandNotOffloaded(Band),
    #[error("no offload target for network {} (targets: {})", Network::name_or_unknown(*network), describe(targets))]
    NoTarget { network: Option<Network>, targets: Vec<OffloadTarget> },
    #[error("the offload target for network {} is switched off: {target} (off)", Network::name_or_unknown(*network))]
    SwitchedOff { network: Option<Network>, target: Name },
    #[error("target \"{target}\" takes bands [{}] and this call is {band}", list(takes))]
    BandNotTaken { target: Name, takes: Vec<Band>, band: Band },
    #[error("target \"{target}\" serves scope [{}] and this is {class} work", list(scope))]
    WrongScope { target: Name, scope: BTreeSet<Class>, class: Class },
    #[error("target \"{target}\" was skipped: {reason}")]
    TargetSkipped { target: Name, reason: Skip },
}

fn describe(targets: &[OffloadTarget]) -> String {
    if targets.is_empty() {
        return "none".to_owned();
    }
    list(targets.iter().map(|target| {
        let network = target.require_network.map_or("any network", Network::name);
        format!("{}{} on {network}", target.provider, if target.enabled { "" } else { " (off)" })
    }))
}

impl SemanticRouting {
    /// The provider to put in front of the route's chain. `Ok(None)` means that the question does not arise.
    pub(crate) fn target(
        &self,
        route: &Route,
        band: Band,
        class: Class,
        network: Option<Network>,
    ) -> Result<Option<&Name>, OffloadSkip> {
        let here = self.targets.iter().filter(|target| target.require_network.is_none_or(|it| Some(it) == network));
        let chosen = here.clone().find(|target| target.enabled);
        if !self.enabled || chosen.is_some_and(|target| target.provider == route.provider) {
            return Ok(None);
        }
        if !route.offload {
            return Err(OffloadSkip::RouteOptsOut);
        }
        if !self.bands.contains(&band) {
            return Err(OffloadSkip::BandNotOffloaded(band));
        }
        let Some(OffloadTarget { provider, takes, .. }) = chosen else {
            return Err(match here.into_iter().next() {
                Some(off) => OffloadSkip::SwitchedOff { network, target: off.provider.clone() },
                None => OffloadSkip::NoTarget { network, targets: self.targets.clone() },
            });
        };
        let target = provider.clone();
        match takes.get(&band) {
            None => Err(OffloadSkip::BandNotTaken { target, takes: takes.keys().copied().collect(), band }),
            Some(scope) if !scope.contains(&class) => {
                Err(OffloadSkip::WrongScope { target, scope: scope.clone(), class })
            }
            Some(_) => Ok(Some(provider)),
        }
    }
}
