//! `turnout catalog`: the public scores, prices and limits that rank pools.

mod fetch;
mod sync;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use turnout_catalog::{Match, Ratings};

use super::candidates::{score_cells, score_columns};
use super::table::{Table, cell};
use crate::knowledge::store;
use crate::state::{DEFAULT_DIR, StateDir};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// The router's state folder
    #[arg(long, value_name = "DIR", default_value = DEFAULT_DIR, global = true)]
    state: PathBuf,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Read the leaderboards and price lists. A running router takes them up by itself
    Sync(sync::Args),
    /// Print the scores of these models, or of all
    Show {
        models: Vec<String>,
        /// Print every field as JSON
        #[arg(long)]
        json: bool,
    },
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let state = StateDir::open(&args.state)?;
    match args.command {
        Command::Sync(args) => sync::run(args, &state).await,
        Command::Show { models, json } => show(&models, json, &state),
    }
}

fn show(models: &[String], json: bool, state: &StateDir) -> Result<ExitCode> {
    let catalog = store::read(state.path())?;
    ensure!(!catalog.sources.is_empty(), "{} holds no catalogue; run `turnout catalog sync`", state.path().display());
    let ratings = Ratings::new(&catalog);
    let find = |model: &String| ratings.find(model).with_context(|| format!("no leaderboard rates \"{model}\""));
    let mut found = models.iter().map(find).collect::<Result<Vec<_>>>()?;
    if models.is_empty() {
        found.extend(ratings.iter().map(|rating| (rating, Match::Exact)));
        found.sort_by(|(a, _), (b, _)| b.cap(Match::Exact).total_cmp(&a.cap(Match::Exact)));
    }
    let rows = found.into_iter().map(|(rating, matched)| {
        let mut row = json!(rating);
        (row["match"], row["cap"]) = (json!(matched), json!(rating.cap(matched)));
        row["effort"] = json!(catalog.efforts.get(&rating.name).filter(|_| matched == Match::Exact));
        row
    });
    let out = &mut io::stdout().lock();
    if json {
        writeln!(out, "{:#}", rows.collect::<Value>())?;
    } else {
        let mut table = Table::new(["MODEL", "EFFORT"], &score_columns().collect::<Vec<_>>());
        for row in rows {
            let scores = score_cells(&row, &row["cap"], &row["match"]);
            table.push([cell(&row["name"]), cell(&row["effort"])].into_iter().chain(scores));
        }
        table.print(out)?;
    }
    Ok(ExitCode::SUCCESS)
}
