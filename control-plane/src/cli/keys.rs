//! `turnout keys`: the keys that callers present.

mod create;

use std::io::{Write, stdout};
use std::process::ExitCode;

use reqwest::Method;
use serde_json::{Value, json};

use super::client::Remote;
use super::table::{Table, cell, items};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add a key to llm-routing.yaml, and print its token, this once
    Create(create::Args),
    /// List a running router's keys, with their limits and spend
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        remote: Remote,
    },
    /// Stop a key's token for good, whatever the configuration says later
    Revoke {
        name: String,
        #[command(flatten)]
        remote: Remote,
    },
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.command {
        Command::Create(args) => create::run(&args).await?,
        Command::List { json, remote } => {
            let answer: Value = remote.client()?.get("/api/llm/keys", &()).await?;
            if json {
                writeln!(stdout(), "{:#}", answer["keys"])?
            } else {
                table(&answer["keys"]).print(&mut stdout())?
            }
        }
        Command::Revoke { name, remote } => {
            let client = remote.client()?;
            client.send(client.request(Method::POST, "/api/llm/keys/revoke").json(&json!({ "name": name }))).await?;
            writeln!(stdout(), "revoked the key {name}")?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn table(keys: &Value) -> Table {
    let mut table = Table::new(["name", "status", "allow", "agent", "job"], &["rpm", "tpm", "budget", "spent"]);
    for key in items(keys) {
        let [name, status, agent, job, rpm, tpm] =
            ["name", "status", "agent", "job", "rpm", "tpm"].map(|field| cell(&key[field]));
        let allow = match &key["allow"] {
            Value::Null => "*".to_owned(),
            patterns => items(patterns).map(cell).collect::<Vec<_>>().join(" "),
        };
        let budget = key["budget"]["usd"].as_f64().map(|usd| format!("${usd}/{}", cell(&key["budget"]["per"])));
        let spent = key["spent_usd"].as_f64().map(|usd| format!("${usd:.4}"));
        table.push([name, status, allow, agent, job, rpm, tpm, budget.unwrap_or_default(), spent.unwrap_or_default()]);
    }
    table
}
