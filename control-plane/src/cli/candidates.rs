//! `turnout candidates`: every deployment's figures, side by side.

use std::io::{self, Write};
use std::process::ExitCode;

use serde_json::Value;

use super::client::Remote;
use super::table::{Table, cell, items, printable};
use crate::api::Selection;

/// Each leaderboard's column, and its signal.
const BOARDS: [(&str, &str); 7] = [
    ("AA-AG", "aa_agentic"),
    ("BFCL", "bfcl_overall"),
    ("AA-CO", "aa_coding"),
    ("AIDER", "aider_pass_rate"),
    ("AA-IQ", "aa_intelligence"),
    ("ARENA", "arena_rating"),
    ("HARD", "arena_hard"),
];
const LEGEND: &str = "\
CAP/4c5p: 4 capability signals of 5 published. neut: no evidence. ?: a fuzzy name match.
~: another host's figure for the same model. !: a ceiling that the deployment stated itself.";
const NO_MODELS: &str = "\
No model is in use here. One joins an effort pool if it is free, takes tools, and reaches the floor with three published
signals. `turnout catalog show` gives each model's effort, and `turnout candidates --all` its price.";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Print every field as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let answer: Value = args.remote.client()?.get("/candidates", &args.selection).await?;
    let out = &mut io::stdout().lock();
    if args.json {
        writeln!(out, "{answer:#}")?;
        return Ok(ExitCode::SUCCESS);
    }
    // Two tables, so that each fits a terminal: one row to a model, and then one to a credential.
    let figures: Vec<_> = score_columns().chain(["FIT", "CTX", "$/M IN/OUT"]).collect();
    let mut models = Table::new(["MODEL"], &figures);
    let mut credentials =
        Table::new(["MODEL", "KEY", "POOLS", "HEALTH", "BREAKER", "QUOTA"], &["P95", "JITTER", "CALLS", "OK%"]);
    let mut previous = &Value::Null;
    for row in items(&answer["candidates"]) {
        if std::mem::replace(&mut previous, &row["spec"]) != &row["spec"] {
            let scores = score_cells(&row["capability"], &row["scores"]["cap"], &row["capabilityMatch"]["match"]);
            let rest = [decimals(&row["scores"]["fit"], 1), context(&row["context"]), price(&row["price"])];
            models.push([cell(&row["spec"])].into_iter().chain(scores).chain(rest));
        }
        let (health, observed) = (&row["health"], &row["observed"]);
        let pools = items(&row["pools"]).map(cell).collect::<Vec<_>>().join(",");
        let words = [cell(&row["spec"]), key(&row["credential"]), pools, cell(&health["verdict"])];
        let figures = [&health["p95Ms"], &health["jitterMs"], &observed["calls"], &observed["successPct"]];
        let state = [breaker(&row["breaker"]), quota(&row["quota"])];
        credentials.push(words.into_iter().chain(state).chain(figures.map(|it| decimals(it, 0))));
    }
    if previous.is_null() {
        writeln!(out, "{NO_MODELS}")?;
    } else {
        models.print(out)?;
        writeln!(out)?;
        credentials.print(out)?;
        writeln!(out, "\n{LEGEND}")?;
    }
    for (source, warnings) in answer["catalog"]["warnings"].as_object().into_iter().flatten() {
        items(warnings).try_for_each(|warning| writeln!(out, "warning: {source}: {}", printable(&cell(warning))))?;
    }
    Ok(ExitCode::SUCCESS)
}

pub fn score_columns() -> impl Iterator<Item = &'static str> {
    BOARDS.into_iter().map(|(column, _)| column).chain(["RAW", "CAP"])
}

pub fn score_cells(rating: &Value, cap: &Value, matched: &Value) -> impl Iterator<Item = String> {
    let published = rating["signals"].as_object().map_or(0, serde_json::Map::len);
    let doubt = if matched == "fuzzy" { "?" } else { "" };
    let cap = match rating["raw"] {
        Value::Null => "neut".to_owned(),
        _ => format!("{doubt}{}/{}c{published}p", decimals(cap, 1), rating["capabilitySignals"]),
    };
    let boards = BOARDS.map(|(_, signal)| decimals(&rating["signals"][signal], usize::from(signal != "arena_rating")));
    boards.into_iter().chain([decimals(&rating["raw"], 1), cap])
}

fn decimals(number: &Value, places: usize) -> String {
    number.as_f64().map(|number| format!("{number:.places$}")).unwrap_or_default()
}

fn mark(figure: &Value) -> &'static str {
    match (figure["reference"].as_bool(), figure["source"].as_str()) {
        (Some(true), _) => "~",
        (_, Some("observed")) => "!",
        _ => "",
    }
}

fn context(figure: &Value) -> String {
    match figure["value"].as_u64() {
        Some(tokens @ 10_000..) => format!("{}{}k", mark(figure), tokens / 1000),
        tokens => tokens.map(|tokens| format!("{}{tokens}", mark(figure))).unwrap_or_default(),
    }
}

fn price(figure: &Value) -> String {
    let dollars =
        |side: &str| figure["value"][side].as_f64().map(|it| if it < 0.01 { it } else { (it * 100.0).round() / 100.0 });
    let both = dollars("input").zip(dollars("output"));
    both.map(|(input, output)| format!("{}{input}/{output}", mark(figure))).unwrap_or_default()
}

fn key(credential: &Value) -> String {
    let note = match credential["state"].as_str() {
        Some("declared-missing") => " (missing)",
        _ if credential["modelAllowed"] == false => " (not for this model)",
        _ => "",
    };
    cell(&credential["label"]) + note
}

fn breaker(breaker: &Value) -> String {
    match breaker["cooldownRemainingMs"].as_u64().filter(|ms| *ms > 0) {
        Some(ms) => format!("open {}s: {}", ms.div_ceil(1000), cell(&breaker["lastError"])),
        None => "closed".to_owned(),
    }
}

/// The allowance that is nearest to being spent.
fn quota(quotas: &Value) -> String {
    let share =
        |it: &Value| it["remaining"].as_f64().unwrap_or_default() / it["limit"].as_f64().unwrap_or(1.0).max(1.0);
    let tightest = items(quotas).min_by(|a, b| share(a).total_cmp(&share(b)));
    let limit = |it: &Value| it["limit"].as_u64().map(|limit| format!("/{limit}")).unwrap_or_default();
    tightest.map(|it| format!("{}{} {}", it["remaining"], limit(it), cell(&it["kind"]))).unwrap_or_default()
}
