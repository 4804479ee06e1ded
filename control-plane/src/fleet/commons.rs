//! What every Envoy has to know of the others' calls: conversations' seats, the use of rates, and spend that the
//! ledger has yet to take. It is the same with and without Redis, which only brings other control planes' tidings.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::broadcast;
use turnout_proto::names::{SEAT_HELD_MS, SEAT_PLACES};
use turnout_proto::{Backlog, Seat, Spend, Tidings};
use turnout_routing::Meter;

use crate::accounts::now_ms;

/// An Envoy that is behind says so twice a second.
const BACKLOG_LIFE_MS: u64 = 5000;
const SEATS_AT_ONCE: usize = 4096;
const QUEUED: usize = 4096;

pub struct Commons {
    tables: Mutex<Tables>,
    /// From any Envoy of the fleet.
    pub heard: broadcast::Sender<Arc<Tidings>>,
    /// From this control plane's own.
    pub told: broadcast::Sender<Arc<Tidings>>,
}

#[derive(Default)]
struct Tables {
    seats: HashMap<u64, Seat>,
    rates: HashMap<String, Meter>,
    /// By instance, with the time at which it was heard.
    backlogs: HashMap<String, (u64, HashMap<String, Backlog>)>,
}

impl Default for Commons {
    fn default() -> Self {
        let [heard, told] = [QUEUED; 2].map(broadcast::Sender::new);
        Self { tables: Mutex::default(), heard, told }
    }
}

impl Commons {
    fn lock(&self) -> MutexGuard<'_, Tables> {
        self.tables.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn tell(&self, instance: &str, tidings: Tidings) {
        let sent_ms = now_ms().unsigned_abs();
        let _ = self.told.send(self.hear(Tidings { instance: instance.to_owned(), sent_ms, ..tidings }, sent_ms));
    }

    /// Gives, and passes on, the part that was news.
    pub fn hear(&self, mut tidings: Tidings, at_ms: u64) -> Arc<Tidings> {
        let mut tables = self.lock();
        tidings.seats.retain(|seat| {
            let known = tables.seats.entry(seat.conversation % SEAT_PLACES).or_default();
            let is_news = known.conversation != seat.conversation || known.taken_ms < seat.taken_ms;
            is_news.then(|| known.clone_from(seat)).is_some()
        });
        for (key, used) in &tidings.used {
            tables.rates.entry(key.clone()).or_default().absorb(used.pair(), at_ms);
        }
        if !tidings.backlogs.is_empty() {
            tables.backlogs.retain(|_, (heard_ms, _)| at_ms.saturating_sub(*heard_ms) < BACKLOG_LIFE_MS);
            tables.backlogs.insert(tidings.instance.clone(), (at_ms, tidings.backlogs.clone()));
        }
        let tidings = Arc::new(tidings);
        let _ = self.heard.send(tidings.clone());
        tidings
    }

    pub fn seats(&self) -> Vec<Seat> {
        let oldest_ms = now_ms().unsigned_abs().saturating_sub(SEAT_HELD_MS);
        self.lock().seats.values().filter(|seat| seat.taken_ms > oldest_ms).cloned().collect()
    }

    /// What an Envoy that has just connected has missed.
    pub fn briefing(&self) -> Vec<Tidings> {
        let (now, seats) = (now_ms().unsigned_abs(), self.seats());
        let levels = self.lock().rates.iter().map(|(key, meter)| (key.clone(), meter.levels(now).into())).collect();
        let seats = seats.chunks(SEATS_AT_ONCE).map(|seats| Tidings { seats: seats.to_vec(), ..Tidings::default() });
        seats.chain([Tidings { levels, ..Tidings::default() }]).collect()
    }

    /// The least that each key has spent, apart from what this instance has yet to report.
    ///
    /// No Envoy's backlog is in the total that it states with it, so none is in the lowest of those totals.
    fn floors(&self, instance: &str) -> Vec<Spend> {
        let (tables, mut sums) = (self.lock(), BTreeMap::new());
        for (whose, (_, backlogs)) in &tables.backlogs {
            for (key, backlog) in backlogs {
                let (lowest, others) = sums.entry((key, backlog.resets_ms)).or_insert((u64::MAX, 0u64));
                *lowest = backlog.reported.min(*lowest);
                *others = others.saturating_add(if whose == instance { 0 } else { backlog.unreported });
            }
        }
        let floors = sums.into_iter().map(|((key, resets_ms), (lowest, others))| Spend {
            key: key.clone(),
            nano_usd: lowest.saturating_add(others),
            resets_ms,
        });
        floors.collect()
    }
}

/// Others' tidings on their way to one Envoy, added up, so that a larger fleet sends it no more messages.
#[derive(Default)]
pub struct Digest {
    tidings: Tidings,
    backlogs: bool,
}

impl Digest {
    pub fn add(&mut self, tidings: &Tidings) {
        self.tidings.seats.extend_from_slice(&tidings.seats);
        tidings.used.iter().for_each(|(key, used)| self.tidings.add_use(key, used.pair()));
        self.backlogs |= !tidings.backlogs.is_empty();
    }

    pub fn is_empty(&self) -> bool {
        !self.backlogs && self.tidings.seats.is_empty() && self.tidings.used.is_empty()
    }

    pub fn take(&mut self, commons: &Commons, instance: &str) -> Tidings {
        let Self { tidings, backlogs } = std::mem::take(self);
        Tidings { floors: if backlogs { commons.floors(instance) } else { Vec::new() }, ..tidings }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spend_that_one_envoy_sees_in_the_ledger_and_another_still_holds_counts_once() {
        let commons = Commons::default();
        // The ledger had 100. It has taken a's 30, and only b has heard so.
        for (instance, reported, unreported) in [("a", 100, 30), ("b", 130, 5)] {
            let backlogs = [("team".to_owned(), Backlog { reported, unreported, resets_ms: 9 })].into();
            commons.tell(instance, Tidings { backlogs, ..Tidings::default() });
        }
        assert_eq!(["a", "b", "c"].map(|instance| commons.floors(instance)[0].nano_usd), [105, 130, 135]);
    }
}
