//! `turnout resolve`: where a call would go, and why.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::anyhow;
use serde::de::{DeserializeOwned, IntoDeserializer, value};
use serde_json::Value;
use turnout_routing::{Live, Network, Question, explain};
use turnout_wire::Operation;

use super::client::Remote;

#[derive(clap::Args)]
pub struct Args {
    /// fg-chat, or bg-PROCESS [default: fg-chat]
    #[arg(long)]
    job: Option<String>,
    /// Such as claude, codex, opencode or pi
    #[arg(long)]
    agent: Option<String>,
    /// The band or the effort that the caller declares
    #[arg(long)]
    complexity: Option<String>,
    /// The model that the caller asks for
    #[arg(long)]
    model: Option<String>,
    /// The request carries tools, as nearly every agent's does
    #[arg(long)]
    tools: bool,
    /// The request carries images
    #[arg(long)]
    images: bool,
    /// Judge the call as if on this network: public or corporate
    #[arg(long, value_parser = word::<Network>)]
    network: Option<Network>,
    /// chat, responses, messages, complete, count_tokens or embeddings [default: the agent's own]
    #[arg(long, value_parser = word::<Operation>)]
    wire: Option<Operation>,
    /// The name of the turnout key that makes the call
    #[arg(long, value_name = "NAME")]
    key_name: Option<String>,
    /// The size of the prompt, for max_cost
    #[arg(long, value_name = "N", default_value_t = 0)]
    input_tokens: u64,
    /// The request's output limit, for max_cost
    #[arg(long, value_name = "N")]
    max_output: Option<u64>,
    /// The classifier lowered the call to --complexity
    #[arg(long)]
    classified: bool,
    /// The request is a subagent's
    #[arg(long)]
    subagent: bool,
    /// What follows @relay: in a subagent's prompt
    #[arg(long, value_name = "SPEC")]
    directive: Option<String>,
    /// Answer from the files in this folder, as if every key were there and every provider up
    #[arg(long, value_name = "DIR")]
    config: Option<PathBuf>,
    /// Print the whole explanation as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    remote: Remote,
}

pub fn word<T: DeserializeOwned>(text: &str) -> Result<T, value::Error> {
    T::deserialize(text.into_deserializer())
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { job, agent, complexity, model, tools, images, network, wire, input_tokens, max_output, .. } = args;
    let (key, subagent, directive, caller) = (args.key_name, args.subagent, args.directive, None);
    let question = Question {
        classified: args.classified,
        job,
        agent,
        complexity,
        model,
        tools,
        images,
        network,
        wire,
        key,
        input_tokens,
        max_output,
        subagent,
        directive,
        caller,
    };
    let answer = match &args.config {
        Some(dir) => {
            let snapshot =
                crate::knowledge::enrich_from_files(&turnout_config::load(dir)?, &args.remote.state)?.snapshot;
            explain(&snapshot, &Live::assumed(&snapshot), &question).map_err(|error| anyhow!(error))?
        }
        None => args.remote.client()?.get("/api/llm/routing/resolve", &question).await?,
    };
    if args.json {
        writeln!(io::stdout(), "{answer:#}")?;
    } else {
        print(&answer, &mut io::stdout().lock())?;
    }
    Ok(ExitCode::SUCCESS)
}

fn print(answer: &Value, out: &mut impl Write) -> io::Result<()> {
    let route = &answer["route"];
    let list = |key: &str| answer[key].as_array().into_iter().flatten();
    let mut rows = vec![("network", text(&answer["request"]["network"]))];
    if !route["complexity"].is_null() {
        rows.push(("band", format!("{}, from {}", text(&route["complexity"]), text(&route["complexitySource"]))));
    }
    if !route["offloadSkipped"].is_null() {
        rows.push(("offload", format!("none: {}", text(&route["offloadSkipped"]))));
    }
    for (position, link) in list("chain").enumerate() {
        let seconds = link["timeoutMs"].as_f64().unwrap_or_default() / 1000.0;
        let mut notes = format!("{} wire, timeout {seconds} s", text(&link["wire"]));
        notes.extend((link["passthrough"] == true).then_some(", with the caller's own credentials"));
        notes.extend((link["available"] == false).then_some(", its last probe failed"));
        let label = if position == 0 { "first" } else { "then" };
        rows.push((label, format!("{}/{} ({notes})", text(&link["provider"]), text(&link["model"]))));
    }
    for skip in list("skipped") {
        rows.push((
            "skipped",
            format!("{}: {} ({})", text(&skip["provider"]), text(&skip["reason"]), text(&skip["kind"])),
        ));
    }
    let refusal = &answer["refusal"];
    if !refusal.is_null() {
        rows.push((
            "refused",
            format!("{} {}: {}", refusal["status"], text(&refusal["code"]), text(&refusal["message"])),
        ));
    }
    writeln!(out, "{}", text(&answer["summary"]))?;
    rows.iter().try_for_each(|(label, value)| writeln!(out, "  {label:<8} {value}"))
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().replace(char::is_control, " ")
}
