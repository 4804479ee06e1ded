//! A folder that holds a copy of the configuration, and remembers which version it started from.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use turnout_config::{FALLBACK_FILE, Files, ROUTING_FILE};

use crate::cli::table::cell;

const VERSION_FILE: &str = ".turnout-version";

/// The folder is the whole configuration, so a fallback file that is missing is an empty one.
pub fn read(dir: &Path) -> Result<Value> {
    let Files { routing, fallback } = Files::read(dir)?;
    Ok(json!({ "routing": routing, "fallback": fallback.unwrap_or_default() }))
}

/// Never over files that are there: they may hold edits, or the secrets that this copy hides.
pub fn write(dir: &Path, answer: &Value) -> Result<()> {
    let texts = [
        (ROUTING_FILE, cell(&answer["files"]["routing"])),
        (FALLBACK_FILE, cell(&answer["files"]["fallback"])),
        (VERSION_FILE, cell(&answer["configVersion"]) + "\n"),
    ];
    for path in [ROUTING_FILE, FALLBACK_FILE].map(|name| dir.join(name)) {
        ensure!(path.symlink_metadata().is_err(), "{} exists; pull into a new folder", path.display());
    }
    let mut texts = texts.iter().filter(|(_, text)| !text.is_empty());
    let written =
        fs::create_dir_all(dir).and_then(|()| texts.try_for_each(|(name, text)| fs::write(dir.join(name), text)));
    written.with_context(|| format!("cannot write to {}", dir.display()))
}

pub fn pulled_version(dir: &Path) -> Option<String> {
    fs::read_to_string(dir.join(VERSION_FILE)).ok().map(|text| text.trim().to_owned())
}

/// After a push, a folder that was pulled starts from the version that it made.
pub fn advance(dir: &Path, version: &str) -> Result<()> {
    let path = dir.join(VERSION_FILE);
    if path.exists() {
        fs::write(&path, format!("{version}\n"))
            .with_context(|| format!("it is saved, but cannot write {}", path.display()))?;
    }
    Ok(())
}
