//! What a batch of calls adds to each metric.

use foldhash::HashMap;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::Histogram;
use turnout_ledger::{Attempt, Call, Outcome, usd};
use turnout_routing::Snapshot;

use super::{By, Dollars, Metrics, set};
use crate::telemetry::labels;

/// The series of one metric that a batch has met. Finding one in its family takes a lock, and a copy of each label.
struct Series<'a, const N: usize, M = Counter> {
    family: &'a By<N, M>,
    names: [&'static str; N],
    met: HashMap<[&'a str; N], M>,
}

impl<'a, const N: usize, M: Clone> Series<'a, N, M> {
    fn of(family: &'a By<N, M>, names: [&'static str; N]) -> Self {
        Self { family, names, met: HashMap::default() }
    }

    fn get(&mut self, values: [&'a str; N]) -> &M {
        let labels = || set(std::array::from_fn(|index| (self.names[index], values[index])));
        self.met.entry(values).or_insert_with(|| self.family.get_or_create(&labels()).clone())
    }
}

struct Counting<'a> {
    snapshot: &'a Snapshot,
    /// The label of each provider's model.
    models: HashMap<[&'a str; 2], &'a str>,
    calls: Series<'a, 4>,
    refusals: Series<'a, 1>,
    fallbacks: Series<'a, 2>,
    offloads: Series<'a, 2>,
    duration: Series<'a, 1, Histogram>,
    first_token: Series<'a, 1, Histogram>,
    attempts: Series<'a, 2>,
    tokens: Series<'a, 3>,
    cost: Series<'a, 2, Dollars>,
    unpriced: Series<'a, 2>,
    estimated: Series<'a, 2>,
    key_calls: Series<'a, 2>,
    key_cost: Series<'a, 1, Dollars>,
}

impl Metrics {
    pub fn count(&self, calls: &[Call], snapshot: &Snapshot) {
        let mut counting = Counting {
            snapshot,
            models: HashMap::default(),
            calls: Series::of(&self.calls, ["route", "provider", "model", "outcome"]),
            refusals: Series::of(&self.refusals, ["code"]),
            fallbacks: Series::of(&self.fallbacks, ["route", "provider"]),
            offloads: Series::of(&self.offloads, ["route", "provider"]),
            duration: Series::of(&self.duration, ["provider"]),
            first_token: Series::of(&self.first_token, ["provider"]),
            attempts: Series::of(&self.attempts, ["provider", "result"]),
            tokens: Series::of(&self.tokens, ["provider", "model", "type"]),
            cost: Series::of(&self.cost, ["provider", "model"]),
            unpriced: Series::of(&self.unpriced, ["provider", "model"]),
            estimated: Series::of(&self.estimated, ["provider", "model"]),
            key_calls: Series::of(&self.key_calls, ["key", "outcome"]),
            key_cost: Series::of(&self.key_cost, ["key"]),
        };
        for call in calls {
            if !call.is_judge() {
                counting.call(call);
            }
            call.attempt_trail.attempts.iter().for_each(|attempt| counting.attempt(call, attempt));
        }
    }
}

impl<'a> Counting<'a> {
    fn model(&mut self, provider: &'a str, model: &'a str) -> &'a str {
        self.models.entry([provider, model]).or_insert_with(|| labels::model(self.snapshot, provider, model))
    }

    fn call(&mut self, call: &'a Call) {
        let (route, provider) = (labels::route(self.snapshot, &call.route_key), call.provider.as_str());
        let (model, outcome) = (self.model(provider, &call.model), call.outcome.name());
        self.calls.get([route, provider, model, outcome]).inc();
        if !call.key.is_empty() {
            self.key_calls.get([&call.key, outcome]).inc();
        }
        if call.outcome == Outcome::Refused {
            self.refusals.get([&call.error]).inc();
        }
        if call.chain_position.is_some_and(|position| position > 0) {
            self.fallbacks.get([route, provider]).inc();
        }
        if !call.offloaded_from.is_empty() {
            self.offloads.get([route, provider]).inc();
        }
        if call.outcome == Outcome::Completed && call.is_billable() {
            self.duration.get([provider]).observe(f64::from(call.latency_ms) / 1000.0);
        }
        if let Some(ms) = call.first_token_ms.filter(|_| call.is_billable()) {
            self.first_token.get([provider]).observe(f64::from(ms) / 1000.0);
        }
    }

    fn attempt(&mut self, call: &'a Call, attempt: &'a Attempt) {
        let provider = attempt.provider.as_str();
        let result = match attempt.error.as_str() {
            "" if call.outcome == Outcome::Abandoned => "abandoned",
            "" => "ok",
            class => class,
        };
        self.attempts.get([provider, result]).inc();
        let Some(tokens) = attempt.tokens.filter(|_| call.is_billable()) else { return };
        let model = self.model(provider, &attempt.model);
        let counts = [tokens.input, tokens.output, tokens.cache_read, tokens.cache_write];
        for (kind, count) in ["input", "output", "cache_read", "cache_write"].into_iter().zip(counts) {
            if count > 0 {
                self.tokens.get([provider, model, kind]).inc_by(count.unsigned_abs());
            }
        }
        if tokens.estimated {
            self.estimated.get([provider, model]).inc();
        }
        let Some(cost) = attempt.cost_nano_usd.map(|cost| usd(cost.unsigned_abs())) else {
            self.unpriced.get([provider, model]).inc();
            return;
        };
        self.cost.get([provider, model]).inc_by(cost);
        if !call.key.is_empty() {
            self.key_cost.get([&call.key]).inc_by(cost);
        }
    }
}
