//! `turnout usage move`. Routers may be running on either side.

use std::io::{IsTerminal, Write, stderr, stdout};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use turnout_ledger::{Ledger, Moved, SmartStore, StateStore};

use crate::fleet::Postgres;

#[derive(clap::Args)]
pub struct Args {
    /// The state folder, which keeps all that it has
    #[arg(long, value_name = "DIR", default_value = crate::state::DEFAULT_DIR)]
    state: PathBuf,
    #[command(flatten)]
    postgres: Postgres,
    /// Print the counts as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(Args { state, postgres, json }: Args) -> anyhow::Result<()> {
    let home = postgres.home()?.context("name the database with --postgres or TURNOUT_POSTGRES")?;
    ensure!(state.join("ledger.sqlite").is_file(), "{} holds no ledger; give its folder with --state", state.display());
    StateStore::open(home.clone()).await?.take_from(&StateStore::open(&state).await?).await?;
    SmartStore::open(home.clone()).await?.take_from(&SmartStore::open(&state).await?).await?;
    let progress = |done| {
        if stderr().is_terminal() {
            let _ = write!(stderr(), "read {done} calls\r");
        }
    };
    let moved = Ledger::open(home).await?.take_from(&Ledger::open(&state).await?, progress).await?;
    if json {
        writeln!(stdout(), "{:#}", serde_json::to_value(&moved)?)?;
    } else {
        let Moved { calls, already_moved, days } = moved;
        writeln!(
            stdout(),
            "moved {calls} calls and the totals of {days} older days; {already_moved} were there already"
        )?;
    }
    Ok(())
}
