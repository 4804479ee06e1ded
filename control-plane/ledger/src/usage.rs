//! Who spent what.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use crate::column::words;
use crate::tally::{Cell, Tally};
use crate::window::{DAY_MS, HOUR_MS, floor};
use crate::{Error, Ledger, Lost, Outcome, Totals, Window};

words! {
    pub enum Group {
        Key = "key",
        Account = "account",
        /// Always `provider/model`: one model on two accounts is different money.
        Model = "model",
        Route = "route",
        /// In UTC.
        Day = "day",
        /// A day whose calls are no longer kept counts in its first hour.
        Hour = "hour",
        Outcome = "outcome",
    }
}

#[derive(Clone, Debug, Default)]
pub struct UsageQuery {
    pub window: Window,
    pub by: Vec<Group>,
    pub key: Option<String>,
    pub account: Option<String>,
    pub route: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Usage {
    pub window: Window,
    pub by: Vec<Group>,
    /// By day or hour if asked, and then the dearest first.
    pub rows: Vec<UsageRow>,
    pub totals: Totals,
    /// Of all keys, accounts and routes, as nothing is known about them.
    pub lost_calls: u64,
    pub lost: Lost,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct UsageRow {
    /// Empty for a call that had no key, route or account.
    #[serde(flatten)]
    pub group: BTreeMap<Group, String>,
    #[serde(flatten)]
    pub totals: Totals,
}

impl Ledger {
    pub async fn usage(&self, query: &UsageQuery) -> Result<Usage, Error> {
        let by = |group| query.by.contains(&group);
        let kept = |is_kept: bool, index: u32| if is_kept { index } else { 0 };
        let span_ms = if by(Group::Hour) { Some(HOUR_MS) } else { by(Group::Day).then_some(DAY_MS) };
        let mut periods = BTreeMap::<i64, Tally>::new();
        let read = self.read(query.window, span_ms.unwrap_or(DAY_MS), |start_ms, rollup| {
            let tally = periods.entry(span_ms.map_or(0, |span_ms| floor(start_ms, span_ms))).or_default();
            let wanted = [&query.key, &query.account, &query.route].map(|name| Some(tally.index(name.as_ref()?)));
            tally.merge(rollup, |cell| {
                let mut pairs = wanted.into_iter().zip([cell.key, cell.provider, cell.route]);
                pairs.all(|(wanted, index)| wanted.is_none_or(|wanted| wanted == index)).then(|| Cell {
                    key: kept(by(Group::Key), cell.key),
                    provider: kept(by(Group::Account) || by(Group::Model), cell.provider),
                    model: kept(by(Group::Model), cell.model),
                    route: kept(by(Group::Route), cell.route),
                    outcome: kept(by(Group::Outcome), cell.outcome),
                    ..Cell::default()
                })
            });
        });
        let window = read.await?;

        let (mut rows, mut totals) = (Vec::new(), Totals::default());
        for (start_ms, tally) in &periods {
            let start = Timestamp::from_millisecond(*start_ms).unwrap_or(Timestamp::MAX);
            let first = rows.len();
            rows.extend(tally.cells.iter().map(|(cell, totals)| UsageRow {
                group: query.by.iter().map(|group| (*group, label(*group, tally, cell, start))).collect(),
                totals: *totals,
            }));
            let rank = |row: &UsageRow| Reverse((row.totals.cost_nano_usd, row.totals.all_tokens()));
            rows[first..]
                .sort_unstable_by(|one, other| rank(one).cmp(&rank(other)).then_with(|| one.group.cmp(&other.group)));
        }
        rows.iter().for_each(|row| totals.add(&row.totals));
        let lost = self.lost(window).await?;
        Ok(Usage { window, by: query.by.clone(), rows, totals, lost_calls: lost.calls(), lost })
    }
}

fn label(group: Group, tally: &Tally, cell: &Cell, start: Timestamp) -> String {
    match group {
        Group::Key => tally.name(cell.key).to_owned(),
        Group::Account => tally.name(cell.provider).to_owned(),
        Group::Model if cell.provider == 0 => String::new(),
        Group::Model => [tally.name(cell.provider), tally.name(cell.model)].join("/"),
        Group::Route => tally.name(cell.route).to_owned(),
        Group::Day => start.strftime("%F").to_string(),
        Group::Hour => start.to_string(),
        Group::Outcome => Outcome::ALL.get(cell.outcome as usize).map_or("", |outcome| outcome.name()).to_owned(),
    }
}
