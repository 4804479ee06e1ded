//! `turnout keys create`.

use std::io::{Write, stderr, stdout};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use serde_json::json;
use turnout_config::ROUTING_FILE;
use turnout_editor::{Author, Change, Draft, Edit, Editor, Error, Mapping, Value};
use turnout_ledger::StateStore;
use turnout_routing::{Auth, token_digest};

#[derive(clap::Args)]
pub struct Args {
    /// The name under which its calls are counted
    name: String,
    /// The folder that holds llm-routing.yaml
    #[arg(long, value_name = "DIR", default_value = "config")]
    config: PathBuf,
    #[command(flatten)]
    authority: crate::fleet::Authority,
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

pub async fn run(args: &Args) -> anyhow::Result<()> {
    let token = format!("tk-{}", crate::state::random_token()?);
    let saved = add(args, &token_digest(&token)).await.context("no key was added")?;
    let (before, after) = (&saved.before.config, &saved.after.config);

    match args.json {
        true => writeln!(stdout(), "{:#}", json!({ "name": args.name, "token": token }))?,
        false => writeln!(stdout(), "{token}")?,
    }
    let (mut notes, place) = (stderr(), args.authority.database()?.map_or("", |_| " in PostgreSQL"));
    writeln!(
        notes,
        "Added the key {} to {ROUTING_FILE}{place}. Only its hash is stored, so keep the token now.",
        args.name
    )?;
    if before.snapshot.auth == Auth::None && after.snapshot.auth == Auth::Keys {
        writeln!(notes, "This first key turns authentication on: from now on, every call needs a key.")?;
    }
    let known: Vec<_> = before.warnings.iter().map(|warning| (&warning.path, &warning.reason)).collect();
    for warning in after.warnings.iter().filter(|warning| !known.contains(&(&warning.path, &warning.reason))) {
        writeln!(notes, "warning: {warning}")?;
    }
    Ok(())
}

/// Starts again when another edit comes between the look for the name and the save.
async fn add(args: &Args, digest: &str) -> anyhow::Result<Draft> {
    let editor = match args.authority.database()? {
        Some(home) => crate::fleet::authority::editor(&args.config, StateStore::open(home).await?.into())?,
        None => Editor::open(&args.config, None)?,
    };
    loop {
        let current = editor.version().context("the configuration has errors")?.config.snapshot.clone();
        ensure!(!current.keys.contains_key(&*args.name), "a key named {:?} already exists", args.name);
        let keys = Mapping::from_iter([(args.name.as_str().into(), entry(args, digest))]);
        let routing = Mapping::from_iter([("keys".into(), keys.into())]).into();
        let change = Change::Patch { routing, fallback: Value::Null };
        match editor.save(&Author::local(), &Edit { base_version: Some(current.version.to_string()), ..change.into() })
        {
            Err(Error::Stale { .. }) => {}
            saved => return Ok(saved?),
        }
    }
}

fn entry(args: &Args, digest: &str) -> Value {
    let budget = |usd: f64| Mapping::from_iter([("usd".into(), usd.into()), ("per".into(), args.per.as_str().into())]);
    let fields = [
        ("token_sha256", Some(digest.into())),
        ("allow", (!args.allow.is_empty()).then(|| args.allow.iter().map(|pattern| pattern.trim()).collect())),
        ("agent", args.agent.as_deref().map(Value::from)),
        ("job", args.job.as_deref().map(Value::from)),
        ("budget", args.budget.map(budget).map(Value::from)),
        ("rpm", args.rpm.map(Value::from)),
        ("tpm", args.tpm.map(Value::from)),
        ("max_cost", args.max_cost.map(Value::from)),
    ];
    Value::Mapping(fields.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect())
}
