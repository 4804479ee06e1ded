//! `turnout usage import`. It writes to the ledger itself, whether or not a router is running on it.

use std::io::{IsTerminal, Write, stderr, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use turnout_ledger::Ledger;

use crate::cli::table::printable;

#[derive(clap::Args)]
pub struct Args {
    /// The SQLite file, which is only read
    file: PathBuf,
    /// The router's state folder
    #[arg(long, value_name = "DIR", default_value = crate::state::DEFAULT_DIR)]
    state: PathBuf,
    #[command(flatten)]
    postgres: crate::fleet::Postgres,
    /// Print the counts as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (state, database) = (args.state.display(), args.postgres.home()?);
    ensure!(
        database.is_some() || args.state.is_dir(),
        "there is no state folder {state}; give the router's with --state, or create it"
    );
    let progress = |done, total| {
        if stderr().is_terminal() {
            let _ = write!(stderr(), "\rread {done} of {total} rows{}", if done < total { "" } else { "\n" });
        }
    };
    let imported =
        Ledger::open(database.unwrap_or_else(|| (&args.state).into())).await?.import(&args.file, progress).await?;
    if args.json {
        writeln!(stdout(), "{:#}", serde_json::to_value(&imported)?)?;
    } else {
        let (backfill, unrecorded, known) = (imported.backfill, imported.unrecorded, imported.already_imported);
        let new = backfill + unrecorded;
        writeln!(
            stdout(),
            "imported {new} rows ({backfill} backfill, {unrecorded} unrecorded); {known} were there already"
        )?;
    }
    imported.problems.iter().try_for_each(|problem| writeln!(stderr(), "error: {}", printable(problem)))?;
    ensure!(imported.unreadable == 0, "{} rows were left out; mend them and import again", imported.unreadable);
    Ok(ExitCode::SUCCESS)
}
