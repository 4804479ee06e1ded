//! Pools: interchangeable models under one name.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::gates::{Gates, Proposal};
use crate::{Decision, Name, Provider, Refusal, Snapshot, Spec};

/// How many healthy members a decision names. The rest are looked at only once an attempt has failed.
pub(crate) const HEAD: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pool {
    /// Best first.
    pub members: Vec<Spec>,
    pub reach: Reach,
}

/// What a walk along a whole pool can take. Envoy must be told before the first attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reach {
    pub credentials: usize,
    pub longest_timeout_ms: u32,
}

impl Pool {
    pub fn new(members: Vec<Spec>, providers: &BTreeMap<Name, Arc<Provider>>) -> Self {
        let mut reach = Reach::default();
        for provider in members.iter().filter_map(|spec| providers.get(&spec.provider)) {
            reach.credentials += provider.slots.len().max(1);
            reach.longest_timeout_ms = reach.longest_timeout_ms.max(provider.timeouts.default);
        }
        Self { members, reach }
    }
}

/// Where an operator sends work: `pool/NAME`, or `provider/model`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Destination {
    Pool(Name),
    Pin(Spec),
}

impl Destination {
    pub fn parse(text: &str) -> Option<Self> {
        Some(match text.split_once('/')? {
            ("", _) | (_, "") => return None,
            ("pool", name) => Self::Pool(name.into()),
            (provider, model) => Self::Pin(Spec { provider: provider.into(), model: model.into() }),
        })
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pool(name) => write!(f, "pool/{name}"),
            Self::Pin(spec) => spec.fmt(f),
        }
    }
}

/// The member and credential that hold a conversation's prompt cache.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seat {
    pub provider: Name,
    pub model: Name,
    pub slot: Option<Name>,
}

/// Who vouches for a context window, in descending authority.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WindowSource {
    /// The deployment stated it when it refused a request.
    Observed,
    Provider,
    /// Another host publishes it for the same model.
    Snapshot,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ContextWindow {
    pub tokens: Option<u32>,
    pub source: Option<WindowSource>,
    /// The members for which nobody has published one.
    pub unknown_members: usize,
}

impl Snapshot {
    /// Every model on which a call to `destination` can land.
    pub fn members<'a>(&'a self, destination: &'a Destination) -> &'a [Spec] {
        match destination {
            Destination::Pool(name) => self.pools.get(name).map_or(&[], |pool| &pool.members),
            Destination::Pin(spec) => std::slice::from_ref(spec),
        }
    }

    /// The smallest known window among the members, since failover can land on any of them.
    pub fn context_window(&self, destination: &Destination) -> ContextWindow {
        let window = |spec: &Spec| self.providers.get(&spec.provider)?.model_info.get(&spec.model)?.window();
        let windows = self.members(destination).iter().map(window);
        let (tokens, source) = windows.clone().flatten().min().unzip();
        ContextWindow { tokens, source, unknown_members: windows.filter(Option::is_none).count() }
    }
}

impl Decision {
    /// Offers the conversation's seat, and then the members in order.
    pub(crate) fn offer_pool(&mut self, gates: &Gates<'_>, name: &str) -> Result<(), Refusal> {
        let pool = gates.snapshot.pools.get(name).ok_or_else(|| Refusal::UnknownPool(name.to_owned()))?;
        let seat = gates.facts.seat.as_ref();
        let is_seat = |spec: &&Spec| seat.is_some_and(|it| it.model == spec.model && it.provider == spec.provider);
        let seated = seat.and_then(|_| pool.members.iter().find(is_seat));
        let mut healthy = 0;
        for spec in seated.into_iter().chain(pool.members.iter().filter(|spec| !is_seat(spec))) {
            if healthy == HEAD && !gates.whole_pool {
                self.folded = Some(pool.reach);
                break;
            }
            let Some(provider) = gates.snapshot.providers.get(&spec.provider) else { continue };
            let position = self.chain.len();
            self.offer(gates, Proposal { provider, model: Some(spec.model.clone()), guard: None });
            let Some(candidate) = self.chain.get_mut(position) else { continue };
            if let Some(slot) = seat.filter(|_| is_seat(&spec)).and_then(|seat| seat.slot.as_ref()) {
                candidate.slots.sort_by_key(|label| label != slot);
            }
            healthy += usize::from(gates.hindrance(candidate).is_none());
        }
        if pool.members.is_empty() { Err(Refusal::EmptyPool(name.into())) } else { Ok(()) }
    }
}
