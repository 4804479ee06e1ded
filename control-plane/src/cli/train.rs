//! `turnout train`: new weights for the structural signal.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use turnout_learn::Case;

#[derive(clap::Args)]
pub struct Args {
    /// Labelled cases, scored prompts or an export, as JSON Lines. They add to the built-in asks
    #[arg(value_name = "FILE")]
    cases: Vec<PathBuf>,
    /// Where to write the weights
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let cases = read_labelled(&args.cases)?;
    let weights = turnout_learn::train(&cases.iter().collect::<Vec<_>>())?;
    replace(&args.out, weights.as_bytes()).with_context(|| format!("cannot write {}", args.out.display()))?;
    let mut out = std::io::stdout();
    writeln!(out, "Trained on the built-in asks and {} more cases; wrote {}", cases.len(), args.out.display())?;
    let (name, digest) = (args.out.file_name().unwrap_or_default(), hex::encode(Sha256::digest(weights.as_bytes())));
    writeln!(out, "To use it, put it in the configuration's folder, and add this under smart_routing:")?;
    writeln!(out, "weights: {{ file: {}, sha256: \"{digest}\" }}", name.display())?;
    Ok(ExitCode::SUCCESS)
}

/// A running router may be watching the file, and must never see half of it.
fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let path = std::path::absolute(path)?;
    let readable = std::os::unix::fs::PermissionsExt::from_mode(0o644);
    let mut file = tempfile::Builder::new().permissions(readable).tempfile_in(path.parent().unwrap_or(&path))?;
    file.write_all(bytes)?;
    file.persist(&path)?;
    Ok(())
}

pub fn read_labelled(paths: &[PathBuf]) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for path in paths {
        let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        let read = Case::parse_all(&text).with_context(|| path.display().to_string())?;
        let (labelled, unlabelled): (Vec<_>, Vec<_>) = read.into_iter().partition(|case| case.label.is_some());
        ensure!(!labelled.is_empty(), "{} has no case with an expected_tier, scores or a rating", path.display());
        if !unlabelled.is_empty() {
            eprintln!("{}: {} cases have no label, and are left out", path.display(), unlabelled.len());
        }
        cases.extend(labelled);
    }
    Ok(cases)
}
