//! `command`, `args` and `env`: of a rung, of `cli_lane`, and of a provider's `cli`.

use std::path::Path;

use turnout_dispatch::{EnvValue, Invoke};
use turnout_wire::Wire;

use super::{entries, items};
use crate::VendorCli;
use crate::yaml::{Fields, Node};

pub(super) const KEYS: [&str; 3] = ["command", "args", "env"];
const SECRET_ENDINGS: [&str; 4] = ["KEY", "TOKEN", "SECRET", "PASSWORD"];
/// A dummy value is shorter than this, and no real key is.
const SHORTEST_KEY: usize = 20;

pub(super) fn read(fields: &Fields<'_>, usual: Option<&str>, dir: &Path) -> Option<Invoke> {
    let args: Vec<_> = items(fields.get("args")).iter().map(word).collect();
    let env = entries(fields.get("env")).into_iter().filter_map(|(name, node)| variable(name, &node)).collect();
    let command = match usual {
        Some(usual) if fields.get("command").is_none() => usual.to_owned(),
        _ => program(fields.require("command")?, dir)?,
    };
    Some(Invoke { command, args: args.into_iter().collect::<Option<_>>()?, env })
}

fn program(node: &Node<'_>, dir: &Path) -> Option<String> {
    match node.text()? {
        text if text.starts_with('-') || text.contains(|c: char| c.is_control() || "={".contains(c)) => {
            node.refuse("expected a program's name or path; arguments and variables go under args and env")
        }
        text if text.starts_with("./") || text.starts_with("../") => Some(dir.join(text).display().to_string()),
        text => Some(text.to_owned()),
    }
}

fn word(node: &Node<'_>) -> Option<String> {
    Some(node.word()?.to_owned()).filter(|word| !word.contains('\0')).or_else(|| node.refuse("this holds a NUL"))
}

fn variable(name: &str, node: &Node<'_>) -> Option<(String, EnvValue)> {
    if name.starts_with(|c: char| c.is_ascii_digit())
        || name.is_empty()
        || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    {
        return node.refuse("this is not a variable's name");
    }
    let secret = SECRET_ENDINGS.iter().any(|ending| name.to_ascii_uppercase().ends_with(ending));
    let value = if node.is_null() {
        EnvValue::Unset
    } else if node.is_map() {
        EnvValue::Copy { from: node.fields(&["from"])?.require("from")?.variable()? }
    } else {
        let text = word(node)?;
        if secret && text.len() >= SHORTEST_KEY {
            return node.refuse("a key is never written in this file, which callers see; write { from: VARIABLE }");
        }
        EnvValue::Set(text)
    };
    Some((name.to_owned(), value))
}

/// `wanted` says that the provider is a `claude-code` without a key.
pub(super) fn vendor_cli(provider: &Fields<'_>, wanted: bool, wire: Wire, dir: &Path) -> Option<VendorCli> {
    let node = provider.get("cli");
    if !wanted {
        return node?.refuse("only a provider with impl: claude-code and no key is served by a CLI");
    } else if wire != Wire::Messages {
        provider.node.error("the claude CLI speaks only wire: messages");
    }
    let usual = VendorCli { invoke: Invoke { command: "claude".to_owned(), ..Invoke::default() }, max_concurrent: 2 };
    let Some(node) = node else { return Some(usual) };
    let fields = node.fields(&["command", "args", "env", "max_concurrent"])?;
    let max_concurrent = fields.get("max_concurrent").and_then(|node| node.whole(1..=64));
    let invoke = read(&fields, Some(&usual.invoke.command), dir)?;
    Some(VendorCli { invoke, max_concurrent: max_concurrent.unwrap_or(usual.max_concurrent) })
}
