//! What is kept from one sync to the next.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use turnout_config::Effort;
use turnout_routing::{Name, Price};

use crate::calibration::Anchors;
use crate::{Ratings, Signal, Signals, Source, name};

/// A member stays in an effort pool until it is more than this far below the floor.
const HYSTERESIS: f64 = 2.0;
const FEWEST_SIGNALS: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Catalog {
    pub sources: BTreeMap<Source, Edition>,
    pub calibration: BTreeMap<Signal, Anchors>,
    /// The highest effort that each model qualifies for. It qualifies for every lower one too.
    pub efforts: BTreeMap<String, Effort>,
    /// What went wrong the last time that each source was read.
    pub warnings: BTreeMap<Source, Vec<String>>,
}

/// A source's last good data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Edition {
    pub synced_at: String,
    /// By normalised name.
    pub scores: BTreeMap<String, Signals>,
    /// By host, and then by the host's own id for the model.
    pub listings: BTreeMap<Name, BTreeMap<Name, Listing>>,
    /// The base URLs of hosts.
    pub addresses: BTreeMap<Name, String>,
}

impl Edition {
    pub fn models(&self) -> usize {
        self.scores.len().max(self.listings.values().map(BTreeMap::len).sum())
    }
}

/// What one host says of one model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Listing {
    pub price: Option<Price>,
    pub context: Option<u32>,
    pub max_output: Option<u32>,
    pub tools: Option<bool>,
    pub images: Option<bool>,
    /// It makes embeddings, pictures or sound, which its token price does not cover.
    pub not_chat: bool,
}

impl Catalog {
    /// Each model's signals. Of two sources for one signal, the later in [`Source::ALL`] is its publisher.
    pub(crate) fn signals(&self) -> BTreeMap<&str, Signals> {
        let (mut merged, mut spellings) = (BTreeMap::<&str, Signals>::new(), HashMap::new());
        for (name, signals) in self.sources.values().flat_map(|edition| &edition.scores) {
            let name = *spellings.entry(name::key(name)).or_insert(name.as_str());
            merged.entry(name).or_default().extend(signals);
        }
        merged
    }

    /// After sources have changed: calibrates the signals that are new, and moves models between efforts.
    pub fn settle(&mut self) {
        let models = self.signals();
        let mut unseen: BTreeSet<Signal> = models.values().flat_map(Signals::keys).copied().collect();
        unseen.retain(|signal| !self.calibration.contains_key(signal));
        let anchors = |signal| Anchors::of(models.values().filter_map(|it| it.get(&signal).copied()).collect());
        let new: Vec<_> = unseen.into_iter().filter_map(|signal| Some((signal, anchors(signal)?))).collect();
        self.calibration.extend(new);

        let mut efforts = BTreeMap::new();
        for rating in Ratings::new(self).iter().filter(|rating| rating.signals.len() >= FEWEST_SIGNALS) {
            let held = self.efforts.get(&rating.name).copied();
            let floor = |effort: Effort| effort.floor() - if held >= Some(effort) { HYSTERESIS } else { 0.0 };
            let reached = |effort: &Effort| rating.raw.is_some_and(|raw| raw.round() >= floor(*effort));
            efforts.extend(Effort::ALL.into_iter().rfind(reached).map(|effort| (rating.name.clone(), effort)));
        }
        self.efforts = efforts;
    }
}
