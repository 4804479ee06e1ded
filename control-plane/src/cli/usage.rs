//! `turnout usage`: who spent what, and what became of each call.

mod calls;
mod import;
mod moving;

use std::io::{Write, stderr, stdout};
use std::process::ExitCode;

use serde::Serialize;
use serde_json::Value;
use turnout_ledger::Group;

use super::client::Remote;
use super::table::{Table, cell, items};

/// Fields of the router's answer, and the headings of the CSV.
const FIGURES: [&str; 5] = ["calls", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"];
const MARKS: [&str; 3] = ["unpriced_calls", "unpriced_attempts", "estimated_attempts"];

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, mut_arg("key", without_flag))]
pub struct Args {
    #[command(subcommand)]
    command: Option<Box<Command>>,
    /// Any of key, account, model, route, day, hour and outcome, with commas between
    #[arg(long, value_delimiter = ',', default_value = "model", value_name = "GROUPS")]
    by: Vec<Group>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    remote: Remote,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the latest calls
    Calls(calls::List),
    /// Tell one call's full story
    Call(calls::One),
    /// Import an llm-proxy token_usage database; no row is ever imported twice
    Import(import::Args),
    /// Copy a state folder's ledger, revocations, tokens and ratings into PostgreSQL; nothing is copied twice
    Move(moving::Args),
}

/// Here `--key` selects by a key's name. Taken as a credential, it would quietly select everything.
fn without_flag(credential: clap::Arg) -> clap::Arg {
    credential.long("key-token").hide(true)
}

#[derive(clap::Args, Serialize)]
struct Selection {
    /// A date or time in UTC, an age such as 7d or 12h, or `all`
    #[arg(long, default_value = "30d", value_name = "WHEN")]
    since: String,
    /// The same; a date includes that whole day
    #[arg(long, value_name = "WHEN")]
    until: Option<String>,
    /// Only the calls of the key with this name
    #[arg(long = "key", alias = "key-name", value_name = "NAME")]
    #[serde(rename = "key")]
    key_name: Option<String>,
    /// Only this provider's
    #[arg(long, value_name = "ID")]
    account: Option<String>,
    /// Only this route's
    #[arg(long, value_name = "KEY")]
    route: Option<String>,
}

#[derive(clap::Args)]
#[group(multiple = false)]
struct Format {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print CSV
    #[arg(long)]
    csv: bool,
}

pub async fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    match args.command.take().map(|command| *command) {
        Some(Command::Calls(list)) => calls::list(list).await?,
        Some(Command::Call(one)) => calls::one(one).await?,
        Some(Command::Import(import)) => return import::run(import).await,
        Some(Command::Move(moving)) => moving::run(moving).await?,
        None => summarise(args).await?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn summarise(args: Args) -> anyhow::Result<()> {
    let groups: Vec<_> = args.by.iter().map(|group| group.name()).collect();
    let path = format!("/api/llm/usage?by={}", groups.join(","));
    let usage: Value = args.remote.client()?.get(&path, &args.selection).await?;
    let out = &mut std::io::BufWriter::new(stdout());
    let names = |row: &Value| groups.iter().map(|group| cell(&row[group])).collect::<Vec<_>>();
    if args.format.json {
        writeln!(out, "{usage:#}")?;
    } else if args.format.csv {
        let mut table = Table::new(groups.iter().copied(), &[&FIGURES[..], &["cost_usd"], &MARKS].concat());
        for row in items(&usage["rows"]) {
            let (figures, marks) = (FIGURES.map(|name| cell(&row[name])), MARKS.map(|name| cell(&row[name])));
            table.push(names(row).into_iter().chain(figures).chain([exact_cost(&row["cost_usd"])]).chain(marks));
        }
        table.print_csv(out)?;
        loss(&usage).iter().try_for_each(|loss| writeln!(stderr(), "warning: {loss}"))?;
    } else {
        let edge = |name, open: &str| usage["window"][name].as_str().unwrap_or(open).to_owned();
        writeln!(out, "From {} to {}\n", edge("since", "the first call"), edge("until", "now"))?;
        let figures = ["calls", "input", "output", "cache read", "cache write", "cost"];
        let mut table = Table::new(groups.iter().copied(), &figures);
        let mut push = |names: Vec<String>, row: &Value| {
            table.push(names.into_iter().chain(FIGURES.map(|name| cell(&row[name]))).chain([marked_cost(row)]));
        };
        items(&usage["rows"]).for_each(|row| push(names(row), row));
        push(
            (0..groups.len()).map(|column| if column == 0 { "total" } else { " " }.to_owned()).collect(),
            &usage["totals"],
        );
        table.print(out)?;
        let notes = notes(&usage["totals"]).chain(loss(&usage)).collect::<Vec<_>>();
        if !notes.is_empty() {
            writeln!(out, "\n{}", notes.join("\n"))?;
        }
    }
    Ok(out.flush()?)
}

/// Never an empty cell, which a spreadsheet would add up as zero.
fn exact_cost(usd: &Value) -> String {
    usd.as_f64().map_or_else(|| "unknown".to_owned(), |usd| format!("{usd:.9}"))
}

fn cost(usd: &Value) -> String {
    match usd.as_f64() {
        None => "unknown".to_owned(),
        Some(usd) if usd > 0.0 && usd < 0.00005 => "<$0.0001".to_owned(),
        Some(usd) => format!("${usd:.4}"),
    }
}

fn marked_cost(row: &Value) -> String {
    let known = !row["cost_usd"].is_null();
    let estimated = if known && row["estimated_attempts"] != 0 { "~" } else { "" };
    let partial = if known && row["unpriced_attempts"] != 0 { "+" } else { "" };
    format!("{estimated}{}{partial}", cost(&row["cost_usd"]))
}

fn notes(totals: &Value) -> impl Iterator<Item = String> {
    [
        ("unpriced_calls", "Calls to models with no known price, which the cost leaves out (+)"),
        ("estimated_attempts", "Attempts that ended without reporting usage, and are estimated (~)"),
    ]
    .into_iter()
    .filter(|(field, _)| totals[field] != 0)
    .map(|(field, note)| format!("{note}: {}", totals[field]))
}

fn loss(usage: &Value) -> Option<String> {
    let (queue, disk) = (&usage["lost"]["queue_full"], &usage["lost"]["write_failed"]);
    let calls = usage["lost_calls"].as_u64().filter(|calls| *calls > 0)?;
    Some(format!("Calls missing from these figures: {calls} ({queue} from a full queue, {disk} from failed writes)"))
}
