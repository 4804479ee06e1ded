//! What a provider is called with: its keys' sources and its `headers`.

use std::collections::BTreeMap;
use std::path::Path;

use turnout_routing::{Name, Secret, Slot};
use url::Url;

use super::{entries, items};
use crate::yaml::{Fields, Node};
use crate::{Preset, SecretSource};

const SOURCES: [&str; 3] = ["api_key_env", "api_key_file", "api_key_command"];
const SLOT_KEYS: [&str; 6] = ["label", "api_key_env", "api_key_file", "api_key_command", "models", "enabled"];

/// These frame the request, so only Envoy and the filter may set them.
const RESERVED_HEADERS: [&str; 12] = [
    "accept-encoding",
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "expect",
    "host",
    "keep-alive",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

type Slots = (Vec<Slot>, BTreeMap<Name, SecretSource>);

pub(super) fn refuse_inline_key(key: &str, node: &Node<'_>) -> bool {
    let inline = key == "api_key";
    if inline {
        node.error("a key is never written in this file; use api_key_env, api_key_file or api_key_command");
    }
    inline
}

pub(super) fn slots(fields: &Fields<'_>, preset: &Preset, base_url: Option<&Url>, dir: &Path) -> Slots {
    let source = match fields.one_of(&["credentials", SOURCES[0], SOURCES[1], SOURCES[2]]) {
        Some(("credentials", node)) => return credentials(node, dir),
        Some((key, node)) => source(key, node, dir),
        None => base_url.and_then(|url| conventional(fields, preset, url)),
    };
    let label = Name::from("default");
    source.map(|source| (Slot { label: label.clone(), models: None }, (label, source))).into_iter().unzip()
}

/// A vendor's key that the operator did not name goes to that vendor's own server alone.
fn conventional(fields: &Fields<'_>, preset: &Preset, url: &Url) -> Option<SecretSource> {
    let variable = preset.key_env?;
    if Url::parse(preset.base_url?).is_ok_and(|vendor| vendor.origin() == url.origin()) {
        return Some(SecretSource::Env(variable.to_owned()));
    }
    if fields.get("headers").is_none() && fields.get("fg_transport").is_none() {
        let reason = format!("this is not the vendor's own address, so {variable} is not sent to it");
        fields.node.warn(format!("{reason}; it is called without a key unless you set api_key_env"));
    }
    None
}

fn credentials(node: &Node<'_>, dir: &Path) -> Slots {
    let (mut slots, mut sources) = Slots::default();
    let written = items(Some(node));
    let read: Vec<_> = written.iter().filter_map(|item| Some((item, slot(item, dir)?))).collect();
    // A provider without slots is called without a key, which is not what such a list means.
    if read.len() == written.len() && read.iter().all(|(_, (_, _, enabled))| !enabled) {
        node.error("at least one credential must be listed and enabled");
    }
    for (item, (slot, source, _)) in read.into_iter().filter(|(_, (_, _, enabled))| *enabled) {
        if sources.insert(slot.label.clone(), source).is_some() {
            item.error(format!("the label \"{}\" is used twice", slot.label));
        }
        slots.push(slot);
    }
    (slots, sources)
}

/// Also gives whether the slot is enabled.
fn slot(node: &Node<'_>, dir: &Path) -> Option<(Slot, SecretSource, bool)> {
    let fields = node.fields_except(&SLOT_KEYS, refuse_inline_key)?;
    let label = fields.require("label").and_then(Node::id);
    let models = fields.get("models").map(|node| items(Some(node)).iter().filter_map(Node::model).collect());
    let enabled = fields.flag("enabled", true);
    let (key, node) =
        fields.one_of(&SOURCES).or_else(|| node.refuse(format!("it needs one of {}", SOURCES.join(", "))))?;
    let source = source(key, node, dir)?;
    Some((Slot { label: label?, models }, source, enabled))
}

fn source(key: &str, node: &Node<'_>, dir: &Path) -> Option<SecretSource> {
    match key {
        "api_key_env" => node.variable().map(SecretSource::Env),
        "api_key_file" => node.text().map(|path| SecretSource::File(dir.join(path))),
        _ => {
            let words: Vec<&str> = match node.is_list() {
                true => node.items()?.iter().map(Node::text).collect::<Option<_>>()?,
                false => vec!["sh", "-c", node.text()?],
            };
            let mut words = words.into_iter().map(str::to_owned);
            let program = words.next().or_else(|| node.refuse("the list is empty"))?;
            Some(SecretSource::Command { program, args: words.collect(), dir: dir.to_owned() })
        }
    }
}

pub(super) fn headers(node: Option<&Node<'_>>, preset: &Preset) -> BTreeMap<String, Secret> {
    let mut headers = BTreeMap::new();
    for (name, node) in entries(node) {
        let name = name.to_ascii_lowercase();
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')) {
            node.error("this is not a valid header name");
        } else if RESERVED_HEADERS.contains(&&*name) || name.starts_with("x-envoy-") || name.starts_with("x-turnout-") {
            node.error("turnout sets this header itself");
        }
        let Some(value) = node.text().map(str::trim) else { continue };
        if !is_header_value(value) {
            node.error("a header's value must be printable ASCII on one line");
        } else if headers.insert(name, Secret::new(value)).is_some() {
            node.error("this header is written twice; header names ignore case");
        }
    }
    for (name, value) in preset.headers {
        headers.entry((*name).to_owned()).or_insert_with(|| Secret::new(*value));
    }
    headers
}

/// Whether `value` can be sent in a header as it is.
pub fn is_header_value(value: &str) -> bool {
    !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ')
}
