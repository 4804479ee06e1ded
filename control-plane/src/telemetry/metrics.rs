//! The Prometheus metrics.

mod counting;

use std::fmt;
use std::sync::atomic::AtomicU64;

use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};
use turnout_ledger::Lost;

const SECONDS: [f64; 14] = [0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 15.0, 30.0, 60.0, 120.0, 300.0];

type By<const N: usize, M = Counter> = Family<[(&'static str, String); N], M>;
type Dollars = Counter<f64, AtomicU64>;
type Level = Gauge<f64, AtomicU64>;

pub struct Metrics {
    calls: By<4>,
    refusals: By<1>,
    fallbacks: By<2>,
    offloads: By<2>,
    duration: By<1, Histogram>,
    first_token: By<1, Histogram>,
    attempts: By<2>,
    tokens: By<3>,
    cost: By<2, Dollars>,
    unpriced: By<2>,
    estimated: By<2>,
    key_calls: By<2>,
    key_cost: By<1, Dollars>,
    lost: By<1>,
    ledger_writable: Gauge,
    registry: Registry,
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

fn set<const N: usize>(labels: [(&'static str, &str); N]) -> [(&'static str, String); N] {
    labels.map(|(name, value)| (name, value.to_owned()))
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("turnout");
        let r = &mut registry;
        let seconds = || By::<1, Histogram>::new_with_constructor(|| Histogram::new(SECONDS));
        let metrics = Self {
            calls: add(r, "calls", "Calls, by where their last attempt went", By::default()),
            refusals: add(r, "refusals", "Calls that the router turned away", By::default()),
            fallbacks: add(r, "fallbacks", "Calls that went past the head of their chain", By::default()),
            offloads: add(r, "offloads", "Calls that were sent to an offload target first", By::default()),
            duration: add(r, "call_duration_seconds", "From a completed call's start to its end", seconds()),
            first_token: add(r, "first_token_seconds", "From a call's start to its first content", seconds()),
            attempts: add(r, "attempts", "Attempts on providers, by failure class", By::default()),
            tokens: add(r, "tokens", "Tokens billed; the four types add up", By::default()),
            cost: add(r, "cost_usd", "The cost of the attempts whose price is known", By::default()),
            unpriced: add(r, "unpriced_attempts", "Billable attempts whose price is unknown", By::default()),
            estimated: add(r, "estimated_attempts", "Billable attempts whose tokens are an estimate", By::default()),
            key_calls: add(r, "key_calls", "Calls, by turnout key", By::default()),
            key_cost: add(r, "key_cost_usd", "The known cost of each key's calls", By::default()),
            lost: add(r, "lost_calls", "Calls that are missing from the ledger", By::default()),
            ledger_writable: add(r, "ledger_writable", "0 if the last write to the ledger failed", Gauge::default()),
            registry,
        };
        // A counter that first appears with a value shows no increase, so an alert would miss the first loss.
        metrics.count_lost(Lost::default());
        metrics.ledger_writable.set(1);
        metrics
    }

    pub fn count_lost(&self, lost: Lost) {
        for (cause, calls) in [("queue_full", lost.queue_full), ("write_failed", lost.write_failed)] {
            self.lost.get_or_create(&set([("cause", cause)])).inc_by(calls);
        }
    }

    pub fn set_ledger_writable(&self, writable: bool) {
        self.ledger_writable.set(writable.into());
    }

    /// The OpenMetrics text, given each budget's key, limit and spend.
    pub fn encode<'a>(&self, budgets: impl IntoIterator<Item = (&'a str, f64, f64)>) -> Result<String, fmt::Error> {
        // Made afresh, so that a budget that is removed leaves no series behind.
        let mut current = Registry::with_prefix("turnout");
        let limits = add(&mut current, "budget_limit_usd", "Each key's budget", By::<1, Level>::default());
        let spends =
            add(&mut current, "budget_spent_usd", "What it has spent in this period", By::<1, Level>::default());
        for (key, limit, spent) in budgets {
            limits.get_or_create(&set([("key", key)])).set(limit);
            spends.get_or_create(&set([("key", key)])).set(spent);
        }
        let mut page = String::new();
        text::encode_registry(&mut page, &self.registry)?;
        text::encode(&mut page, &current)?;
        Ok(page)
    }
}
