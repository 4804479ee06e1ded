//! What providers have said of themselves. It outlasts a restart, and holds only while their address is the same.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use turnout_catalog::{Listing, Observations};
use turnout_routing::{Name, Provider, Snapshot, Spec};

use crate::state::StateDir;

const FILE: &str = "learned.json";
/// Providers raise their limits, and a model that is kept from long prompts would never show it.
const CEILING_LIFE_MS: u64 = 7 * 24 * 3_600_000;
const MOST_CEILINGS: usize = 1024;

#[derive(Default, Serialize, Deserialize)]
pub struct Learned(BTreeMap<Name, Lessons>);

#[derive(Default, Serialize, Deserialize)]
pub struct Lessons {
    address: String,
    pub listed: Option<Arc<BTreeMap<Name, Listing>>>,
    ceilings: BTreeMap<Name, Ceiling>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Ceiling {
    tokens: u32,
    stated_ms: u64,
}

fn address(provider: &Provider) -> String {
    [&*provider.endpoint.cluster, &provider.endpoint.path].concat()
}

impl Learned {
    /// All of it can be learned again, so a file that cannot be read counts as empty.
    pub fn read(state: &Path) -> Self {
        let bytes = std::fs::read(state.join(FILE)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    pub fn save(&self, state: &StateDir) {
        if let Err(error) = serde_json::to_vec(self).map_err(Into::into).and_then(|bytes| state.write(FILE, &bytes)) {
            tracing::warn!("learned context ceilings will not outlast a restart: {error:#}");
        }
    }

    /// Keeps a page for exactly these providers. Gives those that have gone, or moved.
    pub fn follow(&mut self, snapshot: &Snapshot) -> Vec<Name> {
        let moved =
            |id: &Name, it: &mut Lessons| snapshot.providers.get(id).is_none_or(|now| address(now) != it.address);
        let moved = self.0.extract_if(.., moved).map(|(id, _)| id).collect();
        for (id, provider) in &snapshot.providers {
            self.0.entry(id.clone()).or_insert_with(|| Lessons { address: address(provider), ..Lessons::default() });
        }
        moved
    }

    pub fn of(&mut self, provider: &str) -> Option<&mut Lessons> {
        self.0.get_mut(provider)
    }

    /// Each control plane lists models for itself.
    pub fn ceilings(&self) -> Self {
        let page = |it: &Lessons| Lessons { address: it.address.clone(), listed: None, ceilings: it.ceilings.clone() };
        Self(self.0.iter().map(|(id, lessons)| (id.clone(), page(lessons))).collect())
    }

    /// Takes the ceilings that another has heard later. Says whether any differs.
    pub fn absorb(&mut self, other: &Self, now_ms: u64) -> bool {
        let mut changed = false;
        for (id, theirs) in &other.0 {
            let Some(ours) = self.0.get_mut(id).filter(|ours| ours.address == theirs.address) else { continue };
            for (model, ceiling) in &theirs.ceilings {
                let known_ms = ours.ceilings.get(model).map_or(now_ms - CEILING_LIFE_MS, |known| known.stated_ms);
                changed |= ceiling.stated_ms > known_ms && ours.note_ceiling(model, ceiling.tokens, ceiling.stated_ms);
            }
        }
        changed
    }

    pub fn forget_old(&mut self, now_ms: u64) -> bool {
        let is_old = |_: &Name, it: &mut Ceiling| now_ms.saturating_sub(it.stated_ms) > CEILING_LIFE_MS;
        self.0.values_mut().map(|lessons| lessons.ceilings.extract_if(.., is_old).count()).sum::<usize>() > 0
    }

    pub fn tell(&self, snapshot: &Snapshot, seen: &mut Observations) {
        for (id, provider) in &snapshot.providers {
            let Some(lessons) = self.0.get(id).filter(|it| it.address == address(provider)) else { continue };
            seen.listed.extend(lessons.listed.clone().map(|listed| (id.clone(), listed)));
            for (model, ceiling) in &lessons.ceilings {
                seen.ceilings.insert(Spec { provider: id.clone(), model: model.clone() }, ceiling.tokens);
            }
        }
    }
}

impl Lessons {
    /// Whether that was news.
    pub fn note_ceiling(&mut self, model: &Name, tokens: u32, stated_ms: u64) -> bool {
        let known = self.ceilings.get(model).map(|ceiling| ceiling.tokens);
        let keeps = tokens > 0 && (known.is_some() || self.ceilings.len() < MOST_CEILINGS);
        if keeps {
            self.ceilings.insert(model.clone(), Ceiling { tokens, stated_ms });
        }
        keeps && known != Some(tokens)
    }
}
