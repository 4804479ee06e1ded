//! `turnout offload`: shows or switches whose subagents go to the pools.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use reqwest::Method;
use serde_json::Value;
use turnout_routing::Scope;

use super::client::Remote;
use super::table::{Table, cell};
use crate::api::Switch;

/// An agent may have any name, but any other is more likely a slip.
const CLIENTS: [&str; 5] = ["claude", "codex", "opencode", "openai", "default"];

#[derive(clap::Args)]
#[command(override_usage = "turnout offload [CLIENT] [on|off] [OPTIONS]")]
pub struct Args {
    /// A client such as claude, codex or opencode [default: all], and then on or off [default: show the rules]
    #[arg(num_args = 0..=2, value_name = "WORDS")]
    words: Vec<String>,
    /// subagents, or all to move the main conversation too
    #[arg(long, value_parser = super::resolve::word::<Scope>)]
    scope: Option<Scope>,
    /// Print the rules as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let words: Vec<&str> = args.words.iter().map(String::as_str).collect();
    let switch = match words[..] {
        [state @ ("on" | "off")] => Some((state, None)),
        [client, state @ ("on" | "off")] | [state @ ("on" | "off"), client] => Some((state, Some(client.to_owned()))),
        [] | [_] | [_, "status"] if words.first().is_none_or(|it| *it == "status" || CLIENTS.contains(it)) => None,
        _ => bail!("expected on or off, as in `turnout offload claude on`"),
    };
    ensure!(switch.is_some() || args.scope.is_none(), "--scope goes with on or off");
    let router = args.remote.client()?;
    let request = match switch {
        Some((state, client)) => {
            if let Some(client) = client.as_ref().filter(|client| !CLIENTS.contains(&client.as_str())) {
                eprintln!(
                    "warning: {client:?} is not one of {}; it covers only an agent of that name",
                    CLIENTS.join(", ")
                );
            }
            router.request(Method::POST, "/offload").json(&Switch { enabled: state == "on", client, scope: args.scope })
        }
        None => router.request(Method::GET, "/offload"),
    };
    let answer: Value = router.send(request).await?.json().await?;
    if answer["served"] == false {
        eprintln!("warning: the change is saved, and not every Envoy serves it yet");
    }
    let out = &mut io::stdout().lock();
    if args.json {
        writeln!(out, "{answer:#}")?;
        return Ok(ExitCode::SUCCESS);
    }
    let entries = |key: &str| answer[key].as_object().into_iter().flatten();
    let mut rules = Table::new(["CLIENT", "OFFLOAD", "SCOPE"], &[]);
    for (client, rule) in entries("clients") {
        rules.push([
            client.clone(),
            if rule["enabled"] == true { "on" } else { "off" }.to_owned(),
            cell(&rule["scope"]),
        ]);
    }
    if answer["clients"]["default"].is_null() {
        rules.push(["default", "off", ""].map(str::to_owned));
    }
    rules.print(out)?;
    writeln!(out)?;
    entries("subagents").try_for_each(|(tier, to)| writeln!(out, "{tier} -> {}", cell(to)))?;
    if entries("subagents").next().is_none() {
        writeln!(out, "Nothing is offloaded until the configuration has a subagents section.")?;
    }
    Ok(ExitCode::SUCCESS)
}
