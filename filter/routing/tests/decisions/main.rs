//! The decision, on configurations as an operator writes them.

mod examples;
mod pools;
mod properties;
mod smart;

use std::path::Path;
use std::sync::Arc;

use turnout_routing::Snapshot;

const ROUTING: &str = include_str!("llm-routing.yaml");
const FALLBACK: &str = include_str!("llm-fallback.yaml");

/// The workstation's configuration, after each of these replacements in its text.
fn edited(edits: &[(&str, &str)]) -> Arc<Snapshot> {
    let mut files = [ROUTING, FALLBACK].map(str::to_owned);
    for (old, new) in edits {
        let file = files.iter_mut().find(|file| file.contains(old)).unwrap_or_else(|| panic!("no file holds {old}"));
        *file = file.replacen(old, new, 1);
    }
    let config = turnout_config::parse(Path::new("."), &files[0], Some(&files[1]));
    config.unwrap_or_else(|problems| panic!("{problems}")).snapshot
}
