//! `GET /api/llm/usage/series`: usage over time, in an answer that stays small however many names there are.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::{Value, json};
use turnout_ledger::{Group, Role, Totals, UsageQuery, UsageRow};

use super::{Query, Refusal, Visitor, window};
use crate::control::Control;

/// How many names get a series of their own.
const LEADERS: usize = 6;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Asked {
    by: String,
    step: Step,
    #[serde(default)]
    rank: Rank,
    hours: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Step {
    Hour,
    Day,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Rank {
    #[default]
    Cost,
    Tokens,
    Calls,
}

impl Rank {
    fn of(self, totals: &Totals) -> (u64, u64) {
        match self {
            Self::Cost => (totals.cost_nano_usd, totals.all_tokens()),
            Self::Tokens => (totals.all_tokens(), totals.calls),
            Self::Calls => (totals.calls, totals.all_tokens()),
        }
    }
}

pub async fn show(
    State(control): State<Arc<Control>>,
    visitor: Visitor,
    Query(asked): Query<Asked>,
) -> Result<Json<Value>, Refusal> {
    visitor.operator(Role::Read)?;
    let by: Group = asked.by.parse().map_err(|error| Refusal::invalid(format!("by: {error}")))?;
    let step = match asked.step {
        Step::Hour => Group::Hour,
        Step::Day => Group::Day,
    };
    let (window, _) = window::parse([asked.hours.as_deref(), None, None], "24", jiff::Timestamp::now())?;
    let usage = control.accounts.ledger.usage(&UsageQuery { window, by: vec![step, by], ..Default::default() }).await?;

    let names = ranked(&usage.rows, by, asked.rank);
    let leaders = &names[..names.len().min(LEADERS)];
    let mut periods = BTreeMap::<&str, Vec<Totals>>::new();
    for row in &usage.rows {
        let series = leaders.iter().position(|(name, _)| *name == row.group[&by]).unwrap_or(LEADERS);
        let parts = periods.entry(&row.group[&step]);
        parts.or_insert_with(|| vec![Totals::default(); names.len().min(LEADERS + 1)])[series].add(&row.totals);
    }
    let rows: Value = names.iter().map(|(name, totals)| json!({ "name": name, "totals": totals })).collect();
    Ok(Json(json!({
        "window": usage.window,
        "totals": usage.totals,
        "lost_calls": usage.lost_calls,
        "rows": rows,
        "leaders": leaders.len(),
        "periods": periods,
    })))
}

/// Each name with its totals, the largest first.
fn ranked(rows: &[UsageRow], by: Group, rank: Rank) -> Vec<(&str, Totals)> {
    let mut names = BTreeMap::<&str, Totals>::new();
    for row in rows {
        names.entry(&row.group[&by]).or_default().add(&row.totals);
    }
    let mut names = Vec::from_iter(names);
    names.sort_by_key(|(_, totals)| Reverse(rank.of(totals)));
    names
}
