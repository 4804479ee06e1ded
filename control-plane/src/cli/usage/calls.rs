//! `turnout usage calls` and `turnout usage call`.

use std::io::{self, BufWriter, Write, stdout};

use anyhow::ensure;
use serde_json::Value;
use turnout_ledger::Outcome;

use super::{Format, Selection, cost, exact_cost, without_flag};
use crate::cli::client::Remote;
use crate::cli::table::{Table, cell, items, printable, time};

const PAGE: usize = 1000;
/// Fields of a call, and the headings of the CSV.
const CSV: [&str; 22] = [
    "id",
    "timestamp",
    "key",
    "agent",
    "job",
    "project",
    "task_id",
    "route_key",
    "route_band",
    "routing_source",
    "provider",
    "model",
    "chain_position",
    "outcome",
    "status",
    "error",
    "latency_ms",
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "tokens_estimated",
];

#[derive(clap::Args)]
#[command(mut_arg("key", without_flag))]
pub struct List {
    /// How many, newest first
    #[arg(long, default_value_t = 20, value_name = "N")]
    limit: usize,
    /// Only those that were completed, failed, refused or abandoned
    #[arg(long)]
    outcome: Option<Outcome>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    remote: Remote,
}

#[derive(clap::Args)]
pub struct One {
    /// As in the x-turnout-request-id header
    request_id: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    remote: Remote,
}

pub async fn list(args: List) -> anyhow::Result<()> {
    let client = args.remote.client()?;
    let mut table = match args.format.csv {
        true => Table::new(CSV, &["total_cost_usd"]),
        false => Table::new(["id", "time", "key", "route", "model", "outcome"], &["ms", "tokens", "cost"]),
    };
    let (mut calls, mut wanted, mut after) = (Vec::new(), args.limit, None);
    while wanted > 0 {
        let request = client.request(reqwest::Method::GET, "/api/llm/calls").query(&args.selection);
        let paging = [("limit", Some(wanted.min(PAGE).to_string())), ("after", after.take())];
        let outcome = ("outcome", args.outcome.map(|outcome| outcome.name().to_owned()));
        let query: Vec<_> = paging.into_iter().chain([outcome]).filter(|(_, value)| value.is_some()).collect();
        let page: Value = client.send(request.query(&query)).await?.json().await?;
        for call in items(&page["calls"]) {
            match args.format {
                Format { json: true, .. } => calls.push(call.clone()),
                Format { csv: true, .. } => table
                    .push(CSV.map(|field| cell(&call[field])).into_iter().chain([exact_cost(&call["total_cost_usd"])])),
                _ => table.push(row(call)),
            }
        }
        after = page["next"].as_str().map(str::to_owned);
        wanted = if after.is_some() { wanted.saturating_sub(PAGE) } else { 0 };
    }
    let out = &mut BufWriter::new(stdout());
    match args.format {
        Format { json: true, .. } => writeln!(out, "{:#}", Value::Array(calls))?,
        Format { csv: true, .. } => table.print_csv(out)?,
        _ => table.print(out)?,
    }
    Ok(out.flush()?)
}

fn row(call: &Value) -> [String; 9] {
    let counts = ["total_tokens", "cache_read_tokens", "cache_write_tokens"].map(|field| call[field].as_u64());
    let estimated = if call["tokens_estimated"] == true { "~" } else { "" };
    let tokens = format!("{estimated}{}", counts.into_iter().flatten().sum::<u64>());
    let [id, key, route, outcome, ms] =
        ["id", "key", "route_key", "outcome", "latency_ms"].map(|field| cell(&call[field]));
    [id, time(&call["started_ms"]), key, route, spec(call), outcome, ms, tokens, cost(&call["total_cost_usd"])]
}

fn spec(of: &Value) -> String {
    joined([cell(&of["provider"]), cell(&of["model"])], "/")
}

fn joined(parts: impl IntoIterator<Item = String>, between: &str) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(between)
}

pub async fn one(args: One) -> anyhow::Result<()> {
    let id = args.request_id.trim();
    let is_id = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    ensure!(is_id, "{id:?} is not a request id; see a reply's x-turnout-request-id, or `turnout usage calls`");
    let call: Value = args.remote.client()?.get(&format!("/api/llm/calls/{id}"), &()).await?;
    if args.json {
        writeln!(stdout(), "{call:#}")?
    } else {
        tell(&call, &mut stdout().lock())?
    }
    Ok(())
}

fn tell(call: &Value, out: &mut impl Write) -> io::Result<()> {
    let facts = |of: &Value, facts: &[(&str, &str, &str)]| {
        let fact = |(before, field, after): &(&str, &str, &str)| match cell(&of[field]) {
            text if text.is_empty() || text == "0" && after.is_empty() => String::new(),
            text => format!("{before}{text}{after}"),
        };
        joined(facts.iter().map(fact), ", ")
    };
    let trail = &call["attempt_trail"];
    let mut lines = vec![
        ("call", facts(call, &[("", "id", ""), ("", "timestamp", ""), ("", "operation", "")])),
        ("caller", facts(call, &[("key ", "key", ""), ("agent ", "agent", ""), ("job ", "job", "")])),
        ("for", facts(call, &[("project ", "project", ""), ("task ", "task_id", "")])),
        ("route", cell(if call["summary"] == "" { &call["route_key"] } else { &call["summary"] })),
        ("band", facts(call, &[("", "route_band", ""), ("from ", "band_source", "")])),
        ("config", facts(call, &[("version ", "config_version", ""), ("network ", "network", "")])),
        ("imported", if call["routing_source"] == "live" { String::new() } else { cell(&call["routing_source"]) }),
        ("offload", facts(trail, &[("none: ", "offloadSkipped", "")])),
    ];
    for skip in items(&trail["skipped"]) {
        lines.push(("skipped", format!("{}: {} ({})", spec(skip), cell(&skip["reason"]), cell(&skip["kind"]))));
    }
    for attempt in items(&trail["attempts"]) {
        let result = facts(attempt, &[("", "error", ""), ("status ", "status", ""), ("", "ms", " ms")]);
        let counts = [
            ("", "input", " in"),
            ("", "output", " out"),
            ("", "cache_read", " cache read"),
            ("", "cache_write", " cache write"),
        ];
        let estimated = if attempt["tokens"]["estimated"] == true { " (estimated)" } else { "" };
        let tokens = facts(&attempt["tokens"], &counts) + estimated;
        lines.push(("attempt", format!("{}: {}", spec(attempt), joined([result, tokens], "; "))));
    }
    let times = [("first token after ", "first_token_ms", " ms"), ("", "latency_ms", " ms in all")];
    let result = [("", "outcome", ""), ("", "error", ""), ("status ", "status", "")];
    lines.push(("outcome", facts(call, &[&result[..], &times].concat())));
    lines.push(("cost", cost(&call["total_cost_usd"])));
    lines.retain(|(_, text)| !text.is_empty());
    lines.iter().try_for_each(|(label, text)| writeln!(out, "{label:<9}{}", printable(text)))
}
