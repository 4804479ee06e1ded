//! `turnout replay`: what a draft would have done with the recorded calls.

use std::io::{self, Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use reqwest::Method;
use serde_json::json;
use turnout_replay::Report;

use super::client::Remote;
use super::table::Table;

/// Apart from 1, which is an error, and 2, which is a bad argument.
const OVER_A_LIMIT: u8 = 3;
const MOST_ROWS: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// The folder that holds the draft
    #[arg(long, value_name = "DIR")]
    config: PathBuf,
    /// A date, a time, an age such as 7d, or all
    #[arg(long, default_value = "24h")]
    since: String,
    /// A date, a time or an age [default: now]
    #[arg(long)]
    until: Option<String>,
    /// Exit with 3 if more calls than this would be refused or fail
    #[arg(long, value_name = "CALLS", default_value_t = 0)]
    max_refused: u64,
    /// Exit with 3 if more calls than this would move
    #[arg(long, value_name = "CALLS")]
    max_moved: Option<u64>,
    /// Exit with 3 if the calls would cost this many percent more, or if a call moves to a model with no price
    #[arg(long, value_name = "PERCENT", allow_negative_numbers = true, value_parser = percent)]
    max_cost_increase: Option<f64>,
    /// Exit with 3 if fewer calls than this were replayed
    #[arg(long, value_name = "CALLS", default_value_t = 0)]
    min_calls: u64,
    /// Print the whole report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    remote: Remote,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    text.trim_end_matches('%')
        .parse()
        .ok()
        .filter(|it: &f64| it.is_finite())
        .ok_or("expected a number such as 5 or 2.5")
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let client = args.remote.client()?;
    let request = client.request(Method::POST, "/api/llm/routing/replay");
    let request = request.query(&[("since", Some(&args.since)), ("until", args.until.as_ref())]);
    let answer = client.send(request.json(&json!({ "push": super::config::read_folder(&args.config)? }))).await?;
    let answer: serde_json::Value = answer.json().await?;
    let report: Report = serde::Deserialize::deserialize(&answer)?;
    if args.json {
        writeln!(stdout(), "{answer:#}")?
    } else {
        print(&report, &mut stdout().lock())?
    }
    let broken = args.broken_limits(&report);
    broken.iter().for_each(|limit| eprintln!("failed: {limit}"));
    Ok(if broken.is_empty() { ExitCode::SUCCESS } else { OVER_A_LIMIT.into() })
}

impl Args {
    fn broken_limits(&self, report: &Report) -> Vec<String> {
        let Report { calls, moved, refused, cost, .. } = report;
        let costlier = |percent: &f64| cost.change_usd > cost.before_usd * percent / 100.0;
        let unknown = |_: &f64| cost.unpriced_changes > 0;
        [
            (*refused > self.max_refused)
                .then(|| format!("{refused} calls would be refused, and --max-refused is {}", self.max_refused)),
            self.max_moved
                .filter(|most| moved > most)
                .map(|most| format!("{moved} calls would move, and --max-moved is {most}")),
            self.max_cost_increase.filter(costlier).map(|most| format!("the cost would rise by more than {most}%")),
            self.max_cost_increase
                .filter(unknown)
                .map(|_| format!("{} calls would go to a model with no price", cost.unpriced_changes)),
            (*calls < self.min_calls)
                .then(|| format!("{calls} calls were replayed, and --min-calls is {}", self.min_calls)),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

fn signed(usd: f64) -> String {
    format!("{}${:.4}", if usd < 0.0 { '-' } else { '+' }, usd.abs())
}

fn print(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let Report { calls, unchanged, moved, refused, admitted, unrecorded, unrepeated, cost, changes, .. } = report;
    writeln!(out, "{calls} calls, live {} against draft {}", report.live_version, report.draft_version)?;
    writeln!(out, "{unchanged} unchanged, {moved} moved, {refused} refused, {admitted} newly served")?;
    let share = (cost.before_usd > 0.0).then(|| format!(", {:+.1}%", 100.0 * cost.change_usd / cost.before_usd));
    let change = signed(cost.change_usd) + &share.unwrap_or_default();
    writeln!(out, "cost ${:.4} -> ${:.4} ({change})", cost.before_usd, cost.after_usd)?;
    for (count, note) in [
        (cost.unpriced_calls, "calls are left out of the cost: a model has no price"),
        (*unrecorded, "more calls hold no routing facts, and were not replayed"),
        (*unrepeated, "calls are decided differently today than when they were made, by the same configuration"),
    ] {
        if count > 0 {
            writeln!(out, "{count} {note}")?;
        }
    }
    if changes.is_empty() {
        return Ok(());
    }
    let mut table = Table::new(["change", "route", "from", "to", "example"], &["calls", "tokens", "cost"]);
    for it in changes.iter().take(MOST_ROWS) {
        let words =
            [it.kind.name(), &it.route, &it.from, &it.to, it.examples.first().map_or("", |id| id)].map(str::to_owned);
        let figures = [it.calls.to_string(), it.tokens.to_string(), it.change_usd.map(signed).unwrap_or_default()];
        table.push(words.into_iter().chain(figures));
    }
    writeln!(out)?;
    table.print(out)?;
    if changes.len() > MOST_ROWS {
        writeln!(out, "and {} more; --json lists them", changes.len() - MOST_ROWS)?;
    }
    Ok(())
}
