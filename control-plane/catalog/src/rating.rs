//! Capability: what the leaderboards together say of a model, and how far to trust it.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::calibration::mean;
use crate::impute::{Estimator, Measured};
use crate::{Catalog, Dimension, Signals, name};

/// The score of anything about which nothing is known.
pub(crate) const NEUTRAL: f64 = 50.0;
/// A shorter name is contained in too many others.
const SHORTEST_FUZZY: usize = 5;

/// Draws a score towards neutral as far as confidence in it is lacking.
pub(crate) fn shrink(score: f64, confidence: f64) -> f64 {
    NEUTRAL + (score - NEUTRAL) * confidence.min(1.0)
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rating {
    pub name: String,
    /// As published.
    pub signals: Signals,
    /// From 0 to 100, measured or estimated. Empty without a capability signal.
    pub dimensions: BTreeMap<Dimension, f64>,
    /// The dimensions that were estimated, each with the estimate's R².
    pub imputed: BTreeMap<Dimension, f64>,
    pub raw: Option<f64>,
    pub confidence: f64,
    pub capability_signals: usize,
    pub task_fit: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Match {
    Exact,
    /// The id is only contained in the rated name, which may be another edition's.
    Fuzzy,
}

impl Rating {
    /// To one decimal.
    pub fn cap(&self, matched: Match) -> f64 {
        let confidence = self.confidence * if matched == Match::Fuzzy { 0.5 } else { 1.0 };
        (shrink(self.raw.unwrap_or(NEUTRAL), confidence) * 10.0).round() / 10.0
    }
}

#[derive(Default)]
pub struct Ratings {
    by_name: BTreeMap<String, Rating>,
    /// One name to a line, shortest first, so that one search finds the closest fuzzy match.
    names: String,
}

impl Ratings {
    pub fn new(catalog: &Catalog) -> Self {
        let models = catalog.signals();
        let average = |signals: &Signals, dimension: Option<Dimension>| {
            let chosen = signals.iter().filter(|(signal, _)| signal.dimension() == dimension);
            mean(chosen.map(|(signal, value)| catalog.calibration.get(signal).map_or(0.5, |it| it.percentile(*value))))
        };
        let measured: Vec<Measured> =
            models.values().map(|signals| Dimension::ALL.map(|it| average(signals, Some(it)))).collect();

        let mut estimators = BTreeMap::new();
        let mut by_name = BTreeMap::new();
        for ((name, signals), own) in models.into_iter().zip(&measured) {
            let known = own.map(|value| value.is_some());
            let (mut dimensions, mut imputed) = (BTreeMap::new(), BTreeMap::new());
            for (at, dimension) in Dimension::ALL.into_iter().enumerate().filter(|_| known.contains(&true)) {
                let value = own[at].unwrap_or_else(|| {
                    let estimator =
                        estimators.entry((known, at)).or_insert_with(|| Estimator::fit(&measured, known, at));
                    imputed.insert(dimension, estimator.quality);
                    estimator.estimate(*own)
                });
                dimensions.insert(dimension, 100.0 * value);
            }
            let capability_signals = signals.keys().filter(|signal| signal.dimension().is_some()).count();
            let coverage = ((dimensions.len() - imputed.len()) as f64 + 0.5 * imputed.values().sum::<f64>()) / 3.0;
            let rating = Rating {
                name: name.to_owned(),
                raw: dimensions.iter().map(|(dimension, value)| dimension.weight() * value).reduce(|a, b| a + b),
                confidence: 0.6 * coverage + 0.4 * (capability_signals as f64 / 5.0).min(1.0),
                task_fit: average(&signals, None).map(|value| 100.0 * value),
                capability_signals,
                signals,
                dimensions,
                imputed,
            };
            by_name.insert(name::key(name), rating);
        }
        let mut names: Vec<&str> = by_name.keys().map(String::as_str).collect();
        names.sort_by_key(|name| name.len());
        Self { names: names.join("\n"), by_name }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Rating> {
        self.by_name.values()
    }

    /// The rating for a host's model id.
    pub fn find(&self, id: &str) -> Option<(&Rating, Match)> {
        let sku = name::key(&name::sku(id));
        if let Some(rating) = self.by_name.get(&name::key(&name::normal(id))).or_else(|| self.by_name.get(&sku)) {
            return Some((rating, Match::Exact));
        }
        let at = memchr::memmem::find(self.names.as_bytes(), sku.as_bytes()).filter(|_| sku.len() >= SHORTEST_FUZZY)?;
        let start = self.names[..at].rfind('\n').map_or(0, |end| end + 1);
        Some((self.by_name.get(self.names[start..].lines().next()?)?, Match::Fuzzy))
    }
}
