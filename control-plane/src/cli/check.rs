//! `turnout check`. It reads no secret, runs no command and contacts no one.

use std::io::{Write, stderr, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;
use turnout_config::Problems;

#[derive(clap::Args)]
pub struct Args {
    /// The folder that holds llm-routing.yaml and llm-fallback.yaml
    #[arg(long, value_name = "DIR", default_value = "config")]
    config: PathBuf,
    /// Print the errors and warnings as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (snapshot, errors, warnings) = match turnout_config::load(&args.config) {
        Ok(config) => (Some(config.snapshot), Vec::new(), config.warnings),
        Err(Problems(errors)) => (None, errors, Vec::new()),
    };
    if args.json {
        let version = snapshot.as_ref().map(|snapshot| &snapshot.version);
        let report =
            json!({ "ok": errors.is_empty(), "configVersion": version, "errors": errors, "warnings": warnings });
        writeln!(stdout(), "{report:#}")?;
    } else {
        errors.iter().try_for_each(|error| writeln!(stderr(), "error: {error}"))?;
        warnings.iter().try_for_each(|warning| writeln!(stderr(), "warning: {warning}"))?;
        if let Some(snapshot) = &snapshot {
            let counts = [
                (snapshot.providers.len(), "provider"),
                (snapshot.routes.len(), "route"),
                (snapshot.fallback.chains.len(), "chain"),
                (snapshot.keys.len(), "key"),
            ];
            let counts = counts.map(|(count, noun)| format!("{count} {noun}{}", if count == 1 { "" } else { "s" }));
            writeln!(stdout(), "ok: {} (version {})", counts.join(", "), snapshot.version)?;
        }
    }
    Ok(if errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
