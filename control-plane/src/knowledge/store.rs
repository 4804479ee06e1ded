//! The synced catalogue's file. `turnout catalog sync` replaces it whole, and a running router notices.

use std::io::ErrorKind;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};
use turnout_catalog::Catalog;

use crate::state::StateDir;

pub(super) const FILE: &str = "catalog.json";

pub fn written(state: &StateDir) -> Option<SystemTime> {
    state.path().join(FILE).metadata().and_then(|file| file.modified()).ok()
}

/// Empty before the first sync.
pub fn read(state: &Path) -> Result<Catalog> {
    let path = state.join(FILE);
    match std::fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Catalog::default()),
        read => serde_json::from_slice(&read.with_context(|| format!("cannot read {}", path.display()))?)
            .with_context(|| format!("{} is damaged; delete it and run `turnout catalog sync`", path.display())),
    }
}

pub fn write(state: &StateDir, catalog: &Catalog) -> Result<()> {
    state.write(FILE, &serde_json::to_vec(catalog)?).map(drop)
}
