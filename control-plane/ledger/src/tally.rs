//! Calls added up, in memory and as the bytes of a roll-up.
//!
//! A roll-up is one value per minute, hour or day, and not a row per combination: with hundreds of keys a month has a
//! million combinations, and adding them up here is several times quicker than SQL's `GROUP BY`.

use std::sync::Arc;

use foldhash::HashMap;
use prost::Message;

use crate::{Call, Error, Outcome, Totals};

/// Callers can make up model names. Past this many names in one tally, new ones share a name.
const MOST_NAMES: usize = 20_000;
const OTHER: &str = "(other)";

/// One combination. Text is an index into the tally's names, and 0 is the empty name.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Message)]
pub struct Cell {
    #[prost(uint32, tag = "1")]
    pub key: u32,
    #[prost(uint32, tag = "2")]
    pub route: u32,
    #[prost(uint32, tag = "3")]
    pub band: u32,
    #[prost(uint32, tag = "4")]
    pub step: u32,
    #[prost(uint32, tag = "5")]
    pub provider: u32,
    #[prost(uint32, tag = "6")]
    pub model: u32,
    #[prost(uint32, tag = "7")]
    pub outcome: u32,
    #[prost(uint32, tag = "8")]
    pub source: u32,
}

/// Something on the way to an answer. Its three names depend on its kind.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Message)]
pub struct Event {
    #[prost(uint32, tag = "1")]
    pub kind: u32,
    #[prost(uint32, tag = "2")]
    pub provider: u32,
    #[prost(uint32, tag = "3")]
    pub class: u32,
    #[prost(uint32, tag = "4")]
    pub detail: u32,
}

impl Event {
    /// The provider that failed, its failure class, and the provider that served.
    pub const FALLBACK: u32 = 0;
    /// The provider, `config` or `runtime`, and the reason.
    pub const SKIP: u32 = 1;
    /// The reason, as the detail.
    pub const OFFLOAD_SKIP: u32 = 2;
    /// The note, as the detail.
    pub const CLASSIFIER: u32 = 3;
}

/// A tally as it is kept and handed on.
#[derive(Message)]
pub struct Rollup {
    #[prost(string, repeated, tag = "1")]
    names: Vec<String>,
    #[prost(message, repeated, tag = "2")]
    cells: Vec<Cell>,
    /// One for each cell.
    #[prost(message, repeated, tag = "3")]
    totals: Vec<Totals>,
    #[prost(message, repeated, tag = "4")]
    events: Vec<Event>,
    /// One for each event.
    #[prost(uint64, repeated, tag = "5")]
    counts: Vec<u64>,
}

impl Rollup {
    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        Self::decode(bytes).map_err(Error::Damaged)
    }
}

#[derive(Default)]
pub struct Tally {
    names: Vec<Arc<str>>,
    indices: HashMap<Arc<str>, u32>,
    pub cells: HashMap<Cell, Totals>,
    pub events: HashMap<Event, u64>,
}

impl Tally {
    pub fn index(&mut self, name: &str) -> u32 {
        if name.is_empty() {
            return 0;
        }
        self.indices.get(name).copied().unwrap_or_else(|| {
            self.names.push(name.into());
            let index = self.names.len() as u32;
            self.indices.insert(name.into(), index);
            index
        })
    }

    fn capped_index(&mut self, name: &str) -> u32 {
        let fits = self.names.len() < MOST_NAMES || name.is_empty() || self.indices.contains_key(name);
        self.index(if fits { name } else { OTHER })
    }

    pub fn name(&self, index: u32) -> &str {
        index.checked_sub(1).and_then(|index| self.names.get(index as usize)).map_or("", |name| name)
    }

    pub fn add(&mut self, call: &Call) {
        if call.is_billable() {
            self.add_work(call);
        }
        if call.is_billable() && !call.is_judge() {
            self.add_events(call);
        }
    }

    fn add_work(&mut self, call: &Call) {
        let cell = Cell {
            key: self.index(&call.key),
            route: self.index(&call.route_key),
            band: self.index(&call.route_band),
            step: call.route_step,
            provider: self.index(&call.provider),
            model: self.capped_index(&call.model),
            outcome: call.outcome as u32,
            source: call.routing_source as u32,
        };
        let mut attempts = call.attempt_trail.attempts.iter().rev();
        let mut totals = attempts.next().map(Totals::of).unwrap_or_default();
        totals.calls = (!call.is_judge()).into();
        totals.fallback_calls = call.chain_position.is_some_and(|position| position > 0).into();
        totals.offloaded_calls = (!call.offloaded_from.is_empty()).into();
        totals.unpriced_calls = totals.unpriced_attempts;
        let mut unpriced = totals.unpriced_attempts;
        self.cells.entry(cell).or_default().add(&totals);
        for attempt in attempts.filter(|attempt| attempt.tokens.is_some()) {
            let (provider, model) = (self.index(&attempt.provider), self.capped_index(&attempt.model));
            let mut totals = Totals::of(attempt);
            totals.unpriced_calls = totals.unpriced_attempts.saturating_sub(unpriced);
            unpriced += totals.unpriced_attempts;
            let cell = Cell { provider, model, outcome: Outcome::Failed as u32, ..cell };
            self.cells.entry(cell).or_default().add(&totals);
        }
    }

    fn add_events(&mut self, call: &Call) {
        let trail = &call.attempt_trail;
        if let Some((last, earlier)) = trail.attempts.split_last()
            && (last.error.is_empty() || (200..300).contains(&call.status))
        {
            // A provider that was tried again is one hop, with its last failure.
            let hops = earlier.chunk_by(|one, next| one.provider == next.provider).filter_map(<[_]>::last);
            for failed in hops.filter(|failed| failed.provider != last.provider) {
                self.add_event(Event::FALLBACK, &failed.provider, &failed.error, &last.provider);
            }
        }
        for skipped in &trail.skipped {
            // This one reason states each call's own figure, so no two calls would share it.
            let reason =
                if skipped.code == "too_costly" { "the predicted cost is over max_cost" } else { &skipped.reason };
            self.add_event(Event::SKIP, &skipped.provider, &skipped.kind, reason);
        }
        for (kind, note) in [(Event::OFFLOAD_SKIP, &trail.offload_skipped), (Event::CLASSIFIER, &trail.classifier)] {
            if !note.is_empty() {
                self.add_event(kind, "", "", note);
            }
        }
    }

    fn add_event(&mut self, kind: u32, provider: &str, class: &str, detail: &str) {
        let (provider, class, detail) = (self.index(provider), self.index(class), self.capped_index(detail));
        *self.events.entry(Event { kind, provider, class, detail }).or_default() += 1;
    }

    /// Adds a roll-up. `place` says where each of its cells goes, if anywhere.
    pub fn merge(&mut self, rollup: &Rollup, place: impl Fn(Cell) -> Option<Cell>) {
        let mut known = vec![0; rollup.names.len()];
        let mut own = |tally: &mut Self, index: u32, find: fn(&mut Self, &str) -> u32| {
            let position = (index as usize).wrapping_sub(1);
            let (Some(known), Some(name)) = (known.get_mut(position), rollup.names.get(position)) else { return 0 };
            if *known != 0 {
                return *known;
            }
            let found = find(tally, name);
            if tally.name(found) == name {
                *known = found;
            }
            found
        };
        for (cell, totals) in rollup.cells.iter().zip(&rollup.totals) {
            let [key, route, band, provider] =
                [cell.key, cell.route, cell.band, cell.provider].map(|index| own(self, index, Self::index));
            let model = own(self, cell.model, Self::capped_index);
            if let Some(cell) = place(Cell { key, route, band, provider, model, ..*cell }) {
                self.cells.entry(cell).or_default().add(totals);
            }
        }
        for (event, count) in rollup.events.iter().zip(&rollup.counts) {
            let [provider, class] = [event.provider, event.class].map(|index| own(self, index, Self::index));
            let detail = own(self, event.detail, Self::capped_index);
            *self.events.entry(Event { provider, class, detail, ..*event }).or_default() += count;
        }
    }

    pub fn into_rollup(self) -> Rollup {
        let (cells, totals) = self.cells.into_iter().unzip();
        let (events, counts) = self.events.into_iter().unzip();
        Rollup { names: self.names.iter().map(|name| name.to_string()).collect(), cells, totals, events, counts }
    }
}
