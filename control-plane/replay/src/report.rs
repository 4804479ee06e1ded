//! Adding up the differences.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use turnout_ledger::Window;
use turnout_routing::{Name, Spec};

use crate::recorded::Recorded;
use crate::side::Outcome;

const EXAMPLES: usize = 3;
/// Callers choose the models of pins, so there is no other bound on the kinds of change. The totals stay exact.
const MOST_CHANGES: usize = 10_000;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    #[serde(skip_deserializing)]
    pub window: Window,
    pub live_version: String,
    pub draft_version: String,
    /// The sum of the next four.
    pub calls: u64,
    pub unchanged: u64,
    pub moved: u64,
    pub refused: u64,
    pub admitted: u64,
    /// Rows with no facts to replay: imports, and requests that were refused before they were routed.
    pub unrecorded: u64,
    /// Calls made under the live configuration, whose recorded decision it does not repeat.
    pub unrepeated: u64,
    pub cost: Cost,
    /// Refusals first, then by the number of calls.
    pub changes: Vec<Change>,
}

/// Over the calls whose model has a price on both sides.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cost {
    pub before_usd: f64,
    pub after_usd: f64,
    pub change_usd: f64,
    pub unpriced_calls: u64,
    /// Those among them that the draft moves to a model with no price, or whose price it takes away.
    pub unpriced_changes: u64,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub kind: Kind,
    /// Under the draft.
    pub route: String,
    /// `provider/model`, or why the call is not served.
    pub from: String,
    pub to: String,
    pub calls: u64,
    pub tokens: u64,
    /// `None` when a price is unknown.
    pub change_usd: Option<f64>,
    /// Ids of calls.
    pub examples: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Refused,
    Moved,
    /// It is refused or fails under the live configuration.
    Admitted,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Refused => "refused",
            Self::Moved => "moved",
            Self::Admitted => "admitted",
        }
    }
}

type Landing = Result<Spec, &'static str>;
type Move = (Kind, Name, Landing, Landing);

#[derive(Default)]
pub(crate) struct Tally {
    pub unrecorded: u64,
    unrepeated: u64,
    unchanged: u64,
    /// By [`Kind`].
    changed: [u64; 3],
    unpriced: u64,
    unpriced_changes: u64,
    before: i128,
    after: i128,
    groups: BTreeMap<Move, Group>,
}

struct Group {
    calls: u64,
    tokens: u64,
    cost_change: Option<i128>,
    examples: Vec<String>,
}

impl Tally {
    pub fn add(&mut self, call: &Recorded<'_>, before: &Outcome, after: &Outcome) {
        self.unrepeated += u64::from(before.strays);
        let kind = match (&before.served_by, &after.served_by) {
            (Ok(from), Ok(to)) if from != to => Some(Kind::Moved),
            (Ok(_), Err(_)) => Some(Kind::Refused),
            (Err(_), Ok(_)) => Some(Kind::Admitted),
            _ => None,
        };
        let costs = before.cost.map(i128::from).zip(after.cost.map(i128::from));
        if let Some((before, after)) = costs {
            (self.before, self.after) = (self.before + before, self.after + after);
        } else {
            self.unpriced += 1;
            self.unpriced_changes += u64::from(after.cost.is_none() && (kind.is_some() || before.cost.is_some()));
        }
        let Some(kind) = kind else { return self.unchanged += 1 };
        self.changed[kind as usize] += 1;
        let usage = call.usage();
        let key = (kind, after.route.clone(), before.served_by.clone(), after.served_by.clone());
        if self.groups.len() == MOST_CHANGES && !self.groups.contains_key(&key) {
            return;
        }
        let group =
            self.groups.entry(key).or_insert(Group { calls: 0, tokens: 0, cost_change: Some(0), examples: Vec::new() });
        group.calls += 1;
        group.tokens = [usage.input, usage.output, usage.cache_read, usage.cache_write]
            .into_iter()
            .fold(group.tokens, u64::saturating_add);
        group.cost_change = group.cost_change.zip(costs).map(|(sum, (before, after))| sum + after - before);
        if group.examples.len() < EXAMPLES {
            group.examples.push(call.id.to_string());
        }
    }

    pub fn report(self, live_version: &str, draft_version: &str, window: Window) -> Report {
        let usd = |nano: i128| nano as f64 / 1e9;
        let name = |landing: Landing| landing.map_or_else(str::to_owned, |spec| spec.to_string());
        let change = |((kind, route, from, to), group): (Move, Group)| Change {
            kind,
            route: route.to_string(),
            from: name(from),
            to: name(to),
            calls: group.calls,
            tokens: group.tokens,
            change_usd: group.cost_change.map(usd),
            examples: group.examples,
        };
        let mut changes: Vec<Change> = self.groups.into_iter().map(change).collect();
        changes.sort_by_key(|change| (change.kind, Reverse(change.calls)));
        let [refused, moved, admitted] = self.changed;
        Report {
            window,
            live_version: live_version.to_owned(),
            draft_version: draft_version.to_owned(),
            calls: self.unchanged + moved + refused + admitted,
            unchanged: self.unchanged,
            moved,
            refused,
            admitted,
            unrecorded: self.unrecorded,
            unrepeated: self.unrepeated,
            cost: Cost {
                before_usd: usd(self.before),
                after_usd: usd(self.after),
                change_usd: usd(self.after - self.before),
                unpriced_calls: self.unpriced,
                unpriced_changes: self.unpriced_changes,
            },
            changes,
        }
    }
}
