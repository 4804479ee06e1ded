//! What this Envoy tells the others, and does with what they tell it. None of it waits for the ledger.

use turnout_proto::{Backlog, Seat, Tidings};

use crate::{affinity, shared};

/// While the control plane is away. A seat that is dropped only costs a cache miss on another Envoy.
const MOST_WAITING_SEATS: usize = 16_384;

#[derive(Default)]
pub struct WaitingSeats(Vec<Seat>);

impl WaitingSeats {
    /// Use of a rate does not wait, because it would fill the others' buckets long after it has drained from this one.
    pub fn keep(&mut self, tidings: Tidings) {
        if self.0.len() < MOST_WAITING_SEATS {
            self.0.extend(tidings.seats);
        }
    }

    pub fn take(&mut self) -> Option<Tidings> {
        (!self.0.is_empty()).then(|| Tidings { seats: std::mem::take(&mut self.0), ..Tidings::default() })
    }
}

pub fn backlogs<'a>(keys: impl Iterator<Item = &'a String>) -> Option<Tidings> {
    let mut tidings = Tidings::default();
    for key in keys {
        if !tidings.backlogs.contains_key(key) {
            let [reported, unreported, resets_ms] = shared::with_meter(key, |meter| meter.backlog());
            tidings.backlogs.insert(key.clone(), Backlog { reported, unreported, resets_ms });
        }
    }
    (!tidings.backlogs.is_empty()).then_some(tidings)
}

pub fn hear(tidings: &Tidings, now_ms: u64) {
    tidings.seats.iter().for_each(|seat| _ = affinity::take(seat));
    for (key, levels) in &tidings.levels {
        shared::with_meter(key, |meter| meter.raise(levels.pair(), now_ms));
    }
    for (key, used) in &tidings.used {
        shared::with_meter(key, |meter| meter.absorb(used.pair(), now_ms));
    }
    for floor in &tidings.floors {
        shared::with_meter(&floor.key, |meter| meter.spent_at_least(floor.nano_usd, floor.resets_ms));
    }
}
