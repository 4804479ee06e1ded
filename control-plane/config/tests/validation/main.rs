//! What the two files may say, and how each mistake is reported.

mod dispatch;
mod examples;
mod keys;
mod providers;
mod routes;
mod yaml;

use std::path::Path;

use turnout_config::{Config, Problem, Problems};

const DEFAULTS: &str = "defaults: { fg-chat: { provider: acme, complexity: high }, background: { provider: acme } }\n";
const ACME: &str = "acme: { base_url: 'https://llm.acme.example/v1', models: { small: s, medium: m, high: h } }";

/// A valid file with the provider `acme`, one more provider and more sections.
fn file(provider: &str, sections: &str) -> String {
    format!("providers:\n  {ACME}\n  {provider}\n{DEFAULTS}{sections}\n")
}

fn parse(routing: &str, fallback: &str) -> Result<Config, Problems> {
    turnout_config::parse(Path::new("/etc/turnout"), routing, Some(fallback).filter(|text| !text.is_empty()))
}

#[track_caller]
fn valid(routing: &str, fallback: &str) -> Config {
    parse(routing, fallback).unwrap_or_else(|problems| panic!("{problems}\n{routing}"))
}

#[track_caller]
fn errors(routing: &str, fallback: &str) -> Vec<Problem> {
    parse(routing, fallback).err().unwrap_or_else(|| panic!("it was accepted:\n{routing}\n{fallback}")).0
}

/// Asserts that there is exactly one problem, at `path`, whose message holds `words`.
#[track_caller]
fn only(problems: &[Problem], path: &str, words: &str) {
    let matches =
        matches!(problems, [one] if one.path == path && one.line.is_some() && one.to_string().contains(words));
    assert!(matches, "expected only {path}: …{words}…, got {problems:#?}");
}
