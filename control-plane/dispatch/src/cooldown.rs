//! Which balances are spent, and until when.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Dispatch, Rung};

const LONGEST_MS: u64 = 30 * 24 * 3_600_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    RateLimited,
    QuotaExhausted,
}

/// The body of `POST /dispatch`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Change {
    pub exhausted: Option<String>,
    pub outcome: Option<Outcome>,
    pub ttl_ms: Option<u64>,
    /// The reset that the vendor stated.
    pub retry_after_ms: Option<u64>,
    pub clear: Option<Clear>,
    pub tier: Option<String>,
    pub client: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Clear {
    All(bool),
    Lane(String),
}

impl Change {
    fn duration(&self) -> SignedDuration {
        let usual = if self.outcome == Some(Outcome::QuotaExhausted) { 3_600_000 } else { 900_000 };
        SignedDuration::from_millis(self.ttl_ms.or(self.retry_after_ms).unwrap_or(usual).min(LONGEST_MS).cast_signed())
    }
}

/// When each balance is back. A balance is a `quota` bucket, or a lane that names none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cooldowns(BTreeMap<String, Timestamp>);

fn balance(lane: &str, quota: Option<&str>) -> String {
    quota.map_or_else(|| format!("lane:{lane}"), |bucket| format!("quota:{bucket}"))
}

impl Cooldowns {
    pub fn ready_at(&self, lane: &str, quota: Option<&str>, now: Timestamp) -> Option<Timestamp> {
        self.0.get(&balance(lane, quota)).copied().filter(|until| *until > now)
    }

    pub fn cool(&mut self, lane: &str, quota: Option<&str>, change: &Change, now: Timestamp) {
        self.0.retain(|_, until| *until > now);
        self.0.insert(balance(lane, quota), now.checked_add(change.duration()).unwrap_or(Timestamp::MAX));
    }

    /// `tier` is the ladder in which a lane's id is looked up first. An error changes nothing.
    pub fn apply(&mut self, change: &Change, dispatch: &Dispatch, tier: &str, now: Timestamp) -> Result<(), String> {
        let find = |id: &str| -> Result<&Rung, String> {
            let mut rungs = dispatch.ladder(tier).into_iter().flatten().chain(dispatch.rungs());
            rungs.find(|rung| rung.id == id).ok_or_else(|| format!("there is no lane {id:?}"))
        };
        match (&change.exhausted, &change.clear) {
            (Some(id), None) => self.cool(id, find(id)?.quota.as_deref(), change, now),
            (None, Some(Clear::Lane(id))) => drop(self.0.remove(&balance(id, find(id)?.quota.as_deref()))),
            (None, Some(Clear::All(true))) => self.0.clear(),
            _ => return Err(r#"give either "exhausted" with a lane, or "clear" with a lane or true"#.to_owned()),
        }
        Ok(())
    }
}
