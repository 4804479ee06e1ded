//! Fit, which orders a pool: capability, how the deployment has behaved, and how it suits an agent's work.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde::Serialize;
use turnout_routing::{Name, Spec};

use crate::calibration::{mean, quantile};
use crate::rating::{NEUTRAL, shrink};
use crate::{Deployment, Figure, Listing};

const PROBES_KEPT: usize = 20;
const CALLS_KEPT: usize = 100;
/// Fewer probes count in proportion, and fewer calls not at all.
const ENOUGH: usize = 5;
const HOUR_MS: f64 = 3_600_000.0;

/// What this router has seen for itself.
#[derive(Clone, Debug, Default)]
pub struct Observations {
    pub now_ms: u64,
    pub probes: BTreeMap<Name, Probes>,
    pub traffic: BTreeMap<Spec, Traffic>,
    /// Each provider's own list of its models.
    pub listed: BTreeMap<Name, Arc<BTreeMap<Name, Listing>>>,
    /// The context ceilings that deployments stated when they refused a request.
    pub ceilings: BTreeMap<Spec, u32>,
}

/// A provider's latest probes, each with its HTTP status (0 for none) and its milliseconds.
#[derive(Clone, Debug, Default)]
pub struct Probes(VecDeque<(u16, f64)>);

impl Probes {
    pub fn note(&mut self, status: u16, ms: f64) {
        self.0.push_front((status, ms));
        self.0.truncate(PROBES_KEPT);
    }

    pub fn last(&self) -> Option<(u16, f64)> {
        self.0.front().copied()
    }

    /// A server that has no list of models is up when it says so.
    pub fn is_good(status: u16) -> bool {
        matches!(status, 200..=299 | 404 | 405)
    }

    fn latencies(&self) -> impl Iterator<Item = f64> {
        self.0.iter().filter(|(status, _)| Self::is_good(*status)).map(|(_, ms)| *ms)
    }

    pub fn uptime(&self) -> Option<f64> {
        mean(self.0.iter().map(|(status, _)| u8::from(Self::is_good(*status)).into()))
    }

    pub fn mean_ms(&self) -> Option<f64> {
        mean(self.latencies())
    }

    pub fn p95_ms(&self) -> Option<f64> {
        let mut sorted: Vec<f64> = self.latencies().collect();
        sorted.sort_by(f64::total_cmp);
        (!sorted.is_empty()).then(|| quantile(&sorted, 0.95))
    }

    /// The standard deviation.
    pub fn jitter_ms(&self) -> Option<f64> {
        let centre = self.mean_ms()?;
        mean(self.latencies().map(|ms| (ms - centre).powi(2))).map(f64::sqrt)
    }

    pub fn verdict(&self) -> &'static str {
        let spiky = self.latencies().count() >= 3 && self.p95_ms() > Some(3000.0);
        match (self.last(), self.mean_ms()) {
            (None, _) => "Pending",
            (Some((429, _)), _) => "Overloaded",
            (_, None) => "Not Active",
            (Some((status, _)), _) if !Self::is_good(status) => "Unstable",
            _ if spiky => "Spiky",
            (_, Some(..400.0)) => "Perfect",
            (_, Some(..1000.0)) => "Normal",
            _ => "Slow",
        }
    }

    fn score(&self) -> Option<f64> {
        let spikes = mean(self.latencies().map(|ms| u8::from(ms > 3000.0).into()));
        let parts = [(0.4, self.p95_ms(), 5000.0), (0.4, self.jitter_ms(), 2000.0), (0.2, spikes, 1.0)];
        let steadiness: f64 =
            parts.iter().filter_map(|(weight, value, worst)| Some(weight * falling((*value)?, *worst))).sum();
        Some(shrink(self.uptime()? * steadiness, self.0.len() as f64 / ENOUGH as f64))
    }
}

/// The real calls that a deployment has had.
#[derive(Clone, Debug, Default)]
pub struct Traffic {
    pub calls: u64,
    pub last_ms: u64,
    /// The latest: the milliseconds to the first content, or `None` for a failure.
    recent: VecDeque<Option<u32>>,
}

impl Traffic {
    pub fn note(&mut self, latency_ms: Option<u32>, at_ms: u64) {
        (self.calls, self.last_ms) = (self.calls + 1, self.last_ms.max(at_ms));
        self.recent.push_front(latency_ms);
        self.recent.truncate(CALLS_KEPT);
    }

    pub fn success_share(&self) -> Option<f64> {
        mean(self.recent.iter().map(|call| u8::from(call.is_some()).into()))
    }

    pub fn mean_ms(&self) -> Option<f64> {
        mean(self.recent.iter().flatten().copied().map(f64::from))
    }

    fn score(&self, now_ms: u64) -> Option<f64> {
        let success = 100.0 * self.success_share().filter(|_| self.recent.len() >= ENOUGH)?;
        let speed = self.mean_ms().map_or(NEUTRAL, |ms| falling(ms, 5000.0));
        Some(0.6 * success + 0.25 * speed + 0.15 * falling(now_ms.saturating_sub(self.last_ms) as f64, 24.0 * HOUR_MS))
    }
}

/// 100 at zero, and 0 from `worst` on.
fn falling(value: f64, worst: f64) -> f64 {
    (100.0 * (1.0 - value / worst)).clamp(0.0, 100.0)
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Fit {
    pub cap: f64,
    pub ops: f64,
    pub meta: f64,
    pub fit: f64,
}

impl Fit {
    pub(crate) fn of(deployment: &Deployment<'_>, seen: &Observations) -> Self {
        let Deployment { spec, rating, .. } = deployment;
        let cap = rating.map_or(NEUTRAL, |(rating, matched)| rating.cap(matched));
        let stability = seen.probes.get(&spec.provider).and_then(Probes::score);
        let runtime = seen.traffic.get(spec).and_then(|traffic| traffic.score(seen.now_ms));
        let ops = mean([stability, runtime].into_iter().flatten()).unwrap_or(NEUTRAL);

        let tools = deployment.tools.map_or(NEUTRAL, |tools| if tools.value { 100.0 } else { 0.0 });
        let task = deployment.exact().and_then(|rating| {
            Some(shrink(rating.task_fit?, (rating.signals.len() - rating.capability_signals) as f64 / 3.0))
        });
        let (context, output) = (size(deployment.context, 13.0, 20.0), size(deployment.max_output, 11.0, 16.0));
        let meta = 0.45 * tools + 0.35 * task.unwrap_or(NEUTRAL) + 0.15 * context + 0.05 * output;
        Self { cap, ops, meta, fit: 0.75 * cap + 0.20 * ops + 0.05 * meta }
    }
}

/// On a logarithmic scale between two powers of two. Another host's figure counts half.
fn size(tokens: Option<Figure<u32>>, least: f64, most: f64) -> f64 {
    tokens.map_or(NEUTRAL, |tokens| {
        let score = 100.0 * ((f64::from(tokens.value).log2() - least) / (most - least)).clamp(0.0, 1.0);
        shrink(score, if tokens.reference { 0.5 } else { 1.0 })
    })
}
