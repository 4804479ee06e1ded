//! What routing did, as against what it would do.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use crate::tally::{Cell, Event, Tally};
use crate::{DAY_MS, Error, Ledger, Outcome, Source, Totals, Window};

/// Every list has its largest first.
#[derive(Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Behaviour {
    pub window: Window,
    pub totals: BehaviourTotals,
    pub per_route: Vec<RouteRow>,
    pub fallback_edges: Vec<FallbackEdge>,
    pub skip_reasons: Vec<SkipReason>,
    pub offload_skips: Vec<OffloadSkip>,
    pub classifier_notes: Vec<ClassifierNote>,
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct BehaviourTotals {
    #[serde(flatten)]
    pub counts: Counts,
    /// Imported without a route, and in no other figure.
    pub unrecorded_calls: u64,
    /// Served, but missing from the ledger.
    pub lost_calls: u64,
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Counts {
    pub calls: u64,
    /// Cache traffic included.
    pub tokens: u64,
    pub fallback_calls: u64,
    pub offloaded_calls: u64,
    pub reconstructed_calls: u64,
    pub failed_calls: u64,
    pub refused_calls: u64,
    pub abandoned_calls: u64,
}

/// The provider and model are empty for calls that were refused after they were routed.
#[derive(Debug, PartialEq, Serialize)]
pub struct RouteRow {
    pub route_key: String,
    pub route_band: String,
    pub route_step: u32,
    pub provider: String,
    pub model: String,
    #[serde(flatten)]
    pub counts: Counts,
}

/// From a provider that failed to the one that served.
#[derive(Debug, PartialEq, Serialize)]
pub struct FallbackEdge {
    pub from: String,
    pub to: String,
    pub count: u64,
    pub errors: BTreeMap<String, u64>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct SkipReason {
    pub provider: String,
    pub reason: String,
    pub kind: String,
    pub count: u64,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct OffloadSkip {
    pub reason: String,
    pub count: u64,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct ClassifierNote {
    pub note: String,
    pub count: u64,
}

impl Counts {
    fn add(&mut self, cell: &Cell, totals: &Totals) {
        let calls_if = |holds: bool| if holds { totals.calls } else { 0 };
        self.calls += totals.calls;
        self.tokens = self.tokens.saturating_add(totals.all_tokens());
        self.fallback_calls += totals.fallback_calls;
        self.offloaded_calls += totals.offloaded_calls;
        self.reconstructed_calls += calls_if(cell.source == Source::Backfill as u32);
        self.failed_calls += calls_if(cell.outcome == Outcome::Failed as u32);
        self.refused_calls += calls_if(cell.outcome == Outcome::Refused as u32);
        self.abandoned_calls += calls_if(cell.outcome == Outcome::Abandoned as u32);
    }
}

impl Ledger {
    pub async fn behaviour(&self, window: Window) -> Result<Behaviour, Error> {
        let mut tally = Tally::default();
        let read = self.read(window, DAY_MS, |_, rollup| tally.merge(rollup, |cell| Some(Cell { key: 0, ..cell })));
        let window = read.await?;
        let mut behaviour = Behaviour { window, ..Behaviour::default() };
        behaviour.add_routes(&tally);
        behaviour.add_events(&tally);
        behaviour.totals.lost_calls = self.lost(window).await?.calls();
        Ok(behaviour)
    }
}

impl Behaviour {
    fn add_routes(&mut self, tally: &Tally) {
        let mut routes = BTreeMap::<_, Counts>::new();
        for (cell, totals) in &tally.cells {
            if cell.source == Source::Unrecorded as u32 {
                self.totals.unrecorded_calls += totals.calls;
                continue;
            }
            self.totals.counts.add(cell, totals);
            if cell.route != 0 {
                let names = [cell.route, cell.band, cell.provider, cell.model].map(|index| tally.name(index));
                routes.entry((names, cell.step)).or_default().add(cell, totals);
            }
        }
        for ((names, route_step), counts) in routes {
            let [route_key, route_band, provider, model] = names.map(str::to_owned);
            self.per_route.push(RouteRow { route_key, route_band, route_step, provider, model, counts });
        }
        self.per_route.sort_by_key(|row| Reverse(row.counts.tokens));
    }

    fn add_events(&mut self, tally: &Tally) {
        let names = |event: &Event| [event.provider, event.class, event.detail].map(|index| tally.name(index));
        let mut events: Vec<_> = tally.events.iter().map(|(event, count)| (*count, names(event), event.kind)).collect();
        events.sort_unstable_by_key(|(count, names, _)| (Reverse(*count), *names));
        let mut edges = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (count, names, kind) in events {
            let [provider, class, detail] = names.map(str::to_owned);
            match kind {
                Event::FALLBACK => edges.entry((provider, detail)).or_default().extend([(class, count)]),
                Event::SKIP => self.skip_reasons.push(SkipReason { provider, reason: detail, kind: class, count }),
                Event::OFFLOAD_SKIP => self.offload_skips.push(OffloadSkip { reason: detail, count }),
                Event::CLASSIFIER => self.classifier_notes.push(ClassifierNote { note: detail, count }),
                _ => {}
            }
        }
        for ((from, to), errors) in edges {
            self.fallback_edges.push(FallbackEdge { from, to, count: errors.values().sum(), errors });
        }
        self.fallback_edges.sort_by_key(|edge| Reverse(edge.count));
    }
}
