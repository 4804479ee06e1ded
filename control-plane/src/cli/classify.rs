//! `turnout classify`: the signals' view of each request on standard input.

use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::json;
use turnout_learn::Case;
use turnout_signals::{Tier, Weights};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Weights from `turnout train`, in place of the built-in ones
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
}

impl Args {
    pub fn weights(&self) -> Result<Weights> {
        let Some(path) = &self.weights else { return Ok(Weights::shipped().clone()) };
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Weights::from_bytes(bytes).with_context(|| path.display().to_string())
    }
}

/// A bad line is reported, and the others are still classified.
pub fn run(args: &Args) -> Result<ExitCode> {
    let (weights, mut out, mut code) = (args.weights()?, io::stdout().lock(), ExitCode::SUCCESS);
    for (number, line) in (1..).zip(io::stdin().lock().split(b'\n')) {
        let line = line?;
        if line.trim_ascii().is_empty() {
            continue;
        }
        match str::from_utf8(&line).map_err(Into::into).and_then(Case::unlabelled) {
            Ok(case) => {
                let assessment = case.assess(&weights);
                let (complexity, confidence) = (assessment.complexity(None), assessment.ensemble.confidence);
                let tier = Tier::of(complexity);
                let row = json!({ "id": case.id, "complexity": complexity, "tier": tier, "confidence": confidence });
                writeln!(out, "{row}")?;
            }
            Err(error) => {
                eprintln!("line {number}: {error:#}");
                code = ExitCode::FAILURE;
            }
        }
    }
    Ok(code)
}
