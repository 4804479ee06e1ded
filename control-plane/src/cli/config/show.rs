//! The router's answers, for a terminal.

use std::io::{Result, Write, stderr};

use serde_json::Value;

use crate::cli::table::{Table, cell, items, printable};

const MOST_NAMED: usize = 5;

fn keys(list: &Value) -> String {
    let named: Vec<String> = items(list).take(MOST_NAMED).map(cell).collect();
    match items(list).count() - named.len() {
        0 => printable(&named.join(", ")),
        more => printable(&format!("{} and {more} more", named.join(", "))),
    }
}

fn warn(warnings: &Value) -> Result<()> {
    items(warnings).try_for_each(|it| {
        let words = [&it["path"], &it["reason"]].map(cell).into_iter().filter(|word| !word.is_empty());
        let place = format!("{}:{}", cell(&it["file"]), cell(&it["line"]));
        writeln!(stderr(), "warning: {place}: {}", printable(&words.collect::<Vec<_>>().join(": ")))
    })
}

fn diff(diff: &Value, out: &mut dyn Write) -> Result<()> {
    cell(diff).lines().try_for_each(|line| writeln!(out, "{}", printable(line)))
}

pub fn saved(answer: &Value, out: &mut dyn Write) -> Result<()> {
    warn(&answer["warnings"])?;
    let (version, changes) = (cell(&answer["configVersion"]), keys(&answer["changes"]));
    match changes.is_empty() {
        _ if answer["previousVersion"] == *version => writeln!(out, "no change: the version is still {version}")?,
        true => writeln!(out, "saved {version}, with no value changed")?,
        false => writeln!(out, "saved {version}: {changes}")?,
    }
    let envoys = items(&answer["envoys"]);
    let serving = items(&answer["envoys"]).filter(|it| it["configVersion"] == *version).count();
    writeln!(out, "served by {serving} of {} Envoys", envoys.count())
}

pub fn preview(answer: &Value, out: &mut dyn Write) -> Result<()> {
    warn(&answer["config"]["warnings"])?;
    diff(&answer["diff"], out)?;
    if items(&answer["adminOnly"]).next().is_some() {
        writeln!(out, "needs an admin token: {}", keys(&answer["adminOnly"]))?;
    }
    writeln!(out, "valid, and not saved")
}

pub fn status(answer: &Value, mut out: &mut dyn Write) -> Result<()> {
    writeln!(out, "loaded {}", cell(&answer["configVersion"]))?;
    cell(&answer["readOnly"]).lines().try_for_each(|line| writeln!(out, "{}", printable(line)))?;
    cell(&answer["error"]).lines().try_for_each(|line| writeln!(out, "refused on disk: {}", printable(line)))?;
    let mut table = Table::new(["envoy", "version", "error"], &[]);
    items(&answer["envoys"]).for_each(|it| table.push(["node", "configVersion", "error"].map(|key| cell(&it[key]))));
    table.print(&mut out)
}

fn entries<'a>(entries: impl Iterator<Item = &'a Value>, mut out: &mut dyn Write) -> Result<()> {
    let mut table = Table::new(["version", "at", "by", "action", "changes", "note"], &[]);
    for entry in entries {
        let [version, at, by, action, note] = ["version", "at", "by", "action", "note"].map(|key| cell(&entry[key]));
        let at = at.parse::<jiff::Timestamp>().map_or(at, |time| format!("{time:.0}"));
        table.push([version, at, by, action, keys(&entry["changes"]), note]);
    }
    table.print(&mut out)
}

pub fn history(answer: &Value, out: &mut dyn Write) -> Result<()> {
    entries(items(&answer["history"]), out)
}

pub fn version(answer: &Value, out: &mut dyn Write) -> Result<()> {
    entries(std::iter::once(answer), out)?;
    diff(&answer["diff"], out)
}
