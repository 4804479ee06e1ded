//! Stretches of time, and the roll-ups that cover them.

use jiff::Timestamp;
use serde::{Serialize, Serializer};

pub const MINUTE_MS: i64 = 60_000;
pub const HOUR_MS: i64 = 60 * MINUTE_MS;
pub const DAY_MS: i64 = 24 * HOUR_MS;

/// The lengths of roll-ups, longest first. Each divides the one before it.
pub const SPANS: [i64; 3] = [DAY_MS, HOUR_MS, MINUTE_MS];

/// Calls that started at or after `since_ms`, and before `until_ms`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Window {
    #[serde(rename = "since", serialize_with = "edge")]
    pub since_ms: i64,
    #[serde(rename = "until", serialize_with = "edge")]
    pub until_ms: i64,
}

impl Default for Window {
    fn default() -> Self {
        Self::ALL
    }
}

impl Window {
    /// Both edges are midnights, so an open edge never splits a roll-up.
    pub const ALL: Self = Self { since_ms: 0, until_ms: DAY_MS << 30 };

    pub fn new(since_ms: Option<i64>, until_ms: Option<i64>) -> Self {
        let edge = |ms: Option<i64>, open| ms.map_or(open, |ms| ms.clamp(Self::ALL.since_ms, Self::ALL.until_ms));
        Self { since_ms: edge(since_ms, Self::ALL.since_ms), until_ms: edge(until_ms, Self::ALL.until_ms) }
    }

    pub(crate) fn contains(self, ms: i64) -> bool {
        (self.since_ms..self.until_ms).contains(&ms)
    }

    /// Before the horizon only whole days are known, so an edge there moves outward to midnight.
    pub(crate) fn widened_before(self, horizon_ms: i64) -> Self {
        Self {
            since_ms: if self.since_ms < horizon_ms { floor(self.since_ms, DAY_MS) } else { self.since_ms },
            until_ms: if self.until_ms < horizon_ms { ceiling(self.until_ms, DAY_MS) } else { self.until_ms },
        }
    }

    /// The part that whole spans fill, and what is left at its edges. No part is empty.
    pub(crate) fn split(self, span_ms: i64) -> (Option<Self>, Vec<Self>) {
        let whole = Self { since_ms: ceiling(self.since_ms, span_ms), until_ms: floor(self.until_ms, span_ms) };
        let (whole, mut edges) = if whole.since_ms < whole.until_ms {
            (Some(whole), vec![Self { until_ms: whole.since_ms, ..self }, Self { since_ms: whole.until_ms, ..self }])
        } else {
            (None, vec![self])
        };
        edges.retain(|edge| edge.since_ms < edge.until_ms);
        (whole, edges)
    }
}

pub fn floor(ms: i64, span_ms: i64) -> i64 {
    ms - ms.rem_euclid(span_ms)
}

fn ceiling(ms: i64, span_ms: i64) -> i64 {
    floor(ms + span_ms - 1, span_ms)
}

/// An open edge is null.
fn edge<S: Serializer>(ms: &i64, serializer: S) -> Result<S::Ok, S::Error> {
    Timestamp::from_millisecond(*ms).ok().filter(|_| *ms != Window::ALL.since_ms).serialize(serializer)
}
