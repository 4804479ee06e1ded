//! `turnout keys create`.

use std::io::{Write, stderr, stdout};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use turnout_config::{Config, Files, ROUTING_FILE, TokenSource};
use turnout_routing::{Auth, Snapshot, token_digest};
use yaml_edit::{Document, YamlFile};

use super::file::LockedFile;

#[derive(clap::Args)]
pub struct Args {
    /// The name under which its calls are counted
    name: String,
    /// The folder that holds llm-routing.yaml
    #[arg(long, value_name = "DIR", default_value = "config")]
    config: PathBuf,
    /// The provider/model patterns that it may reach, such as 'acme/*' [default: all]
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    allow: Vec<String>,
    /// The agent of all its calls, whatever they claim
    #[arg(long)]
    agent: Option<String>,
    /// The job of all its calls, such as bg-writer
    #[arg(long)]
    job: Option<String>,
    /// Dollars that it may spend in each period
    #[arg(long, value_name = "USD")]
    budget: Option<f64>,
    /// The budget's period, in UTC
    #[arg(long, default_value = "month", value_parser = ["day", "week", "month"], requires = "budget")]
    per: String,
    /// Requests per minute
    #[arg(long, value_name = "N")]
    rpm: Option<u64>,
    /// Tokens per minute
    #[arg(long, value_name = "N")]
    tpm: Option<u64>,
    /// Dollars of predicted cost per call
    #[arg(long, value_name = "USD")]
    max_cost: Option<f64>,
    /// Print the name and the token as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let token = format!("tk-{}", crate::state::random_token()?);
    let digest = token_digest(&token);
    Files::read(&args.config)?;
    let file = LockedFile::open(&args.config.join(ROUTING_FILE))?;
    let files = Files::read(&args.config)?;
    let before = files.parse(&args.config).context("no key was added, as the configuration has errors")?;
    ensure!(!before.snapshot.keys.contains_key(&*args.name), "a key named {:?} already exists", args.name);

    let routing = with_key(&files.routing, &args.name, &entry(args, &digest))?;
    let edited = Files { routing, ..files };
    let after = edited.parse(&args.config).context("no key was added, as it would not be valid")?;
    ensure!(
        only_adds(&before, &after, &args.name, &digest),
        "no key was added: `keys` in {ROUTING_FILE} comes from an alias or a merge, so write the key there by hand"
    );
    file.replace(&edited.routing)?;

    match args.json {
        true => writeln!(stdout(), "{:#}", json!({ "name": args.name, "token": token }))?,
        false => writeln!(stdout(), "{token}")?,
    }
    let mut notes = stderr();
    writeln!(notes, "Added the key {} to {ROUTING_FILE}. Only its hash is stored, so keep the token now.", args.name)?;
    if before.snapshot.auth == Auth::None && after.snapshot.auth == Auth::Keys {
        writeln!(notes, "This first key turns authentication on: from now on, every call needs a key.")?;
    }
    let known: Vec<_> = before.warnings.iter().map(|warning| (&warning.path, &warning.reason)).collect();
    for warning in after.warnings.iter().filter(|warning| !known.contains(&(&warning.path, &warning.reason))) {
        writeln!(notes, "warning: {warning}")?;
    }
    Ok(())
}

/// One line of YAML. Text is written as JSON, so that it stays text.
fn entry(args: &Args, digest: &str) -> String {
    let text = |text: &str| Value::from(text).to_string();
    let patterns = args.allow.iter().map(|pattern| text(pattern.trim())).collect::<Vec<_>>();
    let fields = [
        ("token_sha256", Some(text(digest))),
        ("allow", (!patterns.is_empty()).then(|| format!("[{}]", patterns.join(", ")))),
        ("agent", args.agent.as_deref().map(text)),
        ("job", args.job.as_deref().map(text)),
        ("budget", args.budget.map(|usd| format!("{{ usd: {usd}, per: {} }}", args.per))),
        ("rpm", args.rpm.map(|rpm| rpm.to_string())),
        ("tpm", args.tpm.map(|tpm| tpm.to_string())),
        ("max_cost", args.max_cost.map(|usd| usd.to_string())),
    ];
    let fields: Vec<_> = fields.into_iter().filter_map(|(name, value)| Some(format!("{name}: {}", value?))).collect();
    format!("{{ {} }}", fields.join(", "))
}

fn with_key(routing: &str, name: &str, entry: &str) -> anyhow::Result<String> {
    let cannot = || format!("no key was added: {ROUTING_FILE} cannot be edited in place");
    let file: YamlFile = routing.parse().with_context(cannot)?;
    let root = file.document().and_then(|document| document.as_mapping()).with_context(cannot)?;
    let entry = entry.parse::<Document>()?.as_mapping().with_context(cannot)?;
    match root.get_mapping("keys") {
        Some(keys) => drop(keys.set(name, entry)),
        None => {
            let keys = yaml_edit::Mapping::new();
            keys.set(name, entry);
            root.set("keys", keys);
        }
    }
    Ok(file.to_string())
}

fn only_adds(before: &Config, after: &Config, name: &str, digest: &str) -> bool {
    let (mut tokens, mut keys) = (after.tokens.clone(), after.snapshot.keys.clone());
    keys.remove(name);
    let (version, auth) = (before.snapshot.version.clone(), before.snapshot.auth);
    tokens.remove(name) == Some(TokenSource::Sha256(digest.to_owned()))
        && tokens == before.tokens
        && after.connections == before.connections
        && Snapshot { version, auth, keys, ..Snapshot::clone(&after.snapshot) } == *before.snapshot
}
