//! A configuration as operators may see it.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde_yaml::Value;
use similar::TextDiff;
use turnout_config::{FALLBACK_FILE, Files, ROUTING_FILE, expand};

use crate::hidden::Hidden;

const LONGEST_DIFF: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default, PartialEq, Serialize, serde::Deserialize)]
pub struct Pair<T> {
    pub routing: T,
    pub fallback: T,
}

/// With a placeholder for each secret.
pub struct Shown {
    /// The routing file is empty if its secrets cannot all be found.
    pub files: Pair<String>,
    routing: Arc<Hidden>,
    fallback: Value,
}

impl Shown {
    pub fn of(files: &Files) -> Self {
        let routing = Hidden::of(&files.routing).unwrap_or_default();
        let fallback = files.fallback.clone().unwrap_or_default();
        Self {
            fallback: expand(FALLBACK_FILE, &fallback).unwrap_or_default(),
            files: Pair { routing: routing.text.clone(), fallback },
            routing,
        }
    }

    /// With aliases expanded.
    pub fn documents(&self) -> Pair<&Value> {
        Pair { routing: &self.routing.document, fallback: &self.fallback }
    }

    /// A unified diff. A secret that changed does not show in it.
    pub fn diff(&self, after: &Self) -> String {
        let (old, new) = (&self.files, &after.files);
        let diff = |(file, old, new): (&str, &String, &String)| {
            let lines = TextDiff::configure().timeout(LONGEST_DIFF).diff_lines(old, new);
            lines.unified_diff().context_radius(2).header(&format!("a/{file}"), &format!("b/{file}")).to_string()
        };
        [(ROUTING_FILE, &old.routing, &new.routing), (FALLBACK_FILE, &old.fallback, &new.fallback)].map(diff).concat()
    }
}
