//! `turnout tokens`: the tokens of operators and their tools.

use std::io::{Write, stderr, stdout};
use std::process::ExitCode;

use reqwest::Method;
use serde_json::{Value, json};
use turnout_ledger::Role;

use super::client::Remote;
use super::table::{Table, cell, items, time};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make an operator token, and print it, this once
    Create {
        /// Who or what will hold it
        name: String,
        /// read; write, which also changes policy and revokes keys; or admin
        #[arg(long, default_value = "read")]
        role: Role,
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        remote: Remote,
    },
    /// List the operator tokens that were made here
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        remote: Remote,
    },
    /// Stop an operator token for good
    Revoke {
        name: String,
        #[command(flatten)]
        remote: Remote,
    },
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.command {
        Command::Create { name, role, json, remote } => {
            let client = remote.client()?;
            let request = client.request(Method::POST, "/api/llm/tokens").json(&json!({ "name": name, "role": role }));
            let made: Value = client.send(request).await?.json().await?;
            if json {
                writeln!(stdout(), "{made:#}")?
            } else {
                writeln!(stdout(), "{}", cell(&made["token"]))?
            }
            writeln!(stderr(), "Made the {} token {name}. Only its hash is stored, so keep it now.", role.name())?;
        }
        Command::List { json, remote } => {
            let answer: Value = remote.client()?.get("/api/llm/tokens", &()).await?;
            let mut table = Table::new(["name", "role", "created", "revoked"], &[]);
            for token in items(&answer["tokens"]) {
                table.push([
                    cell(&token["name"]),
                    cell(&token["role"]),
                    time(&token["created_ms"]),
                    time(&token["revoked_ms"]),
                ]);
            }
            if json { writeln!(stdout(), "{:#}", answer["tokens"])? } else { table.print(&mut stdout())? }
        }
        Command::Revoke { name, remote } => {
            let client = remote.client()?;
            client.send(client.request(Method::POST, "/api/llm/tokens/revoke").json(&json!({ "name": name }))).await?;
            writeln!(stdout(), "revoked the operator token {name}")?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
