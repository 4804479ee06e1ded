//! Secrets that operators write in the routing file. They leave as `"<hidden PATH>"`, and come back by that name.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_yaml::Value;
use turnout_config::{ROUTING_FILE, expand};

use crate::Error;
use crate::error::problem;
use crate::path::{self, Path};
use crate::recent::Recent;
use crate::yaml::{self, Node, Shape, Source};

const PREFIX: &str = "<hidden ";

/// The loader never repeats a value under these in a message.
const SECRETS: [&str; 8] = [
    "providers.*.headers",
    "providers.*.api_key_command",
    "providers.*.credentials.*.api_key_command",
    "keys.*.token_sha256",
    "providers.*.cli.env",
    "ladders.*.*.env",
    "ladder.*.env",
    "cli_lane.env",
];

/// These are secret when they have a query.
const URLS: [&str; 2] = ["providers.*.base_url", "network.sensor"];

fn is_secret(path: &[String], value: &Value) -> bool {
    let under = |patterns: &[&str]| patterns.iter().any(|pattern| path::is_under(path, pattern));
    match value {
        Value::String(text) if text.contains('?') || text.starts_with(PREFIX) => under(&SECRETS) || under(&URLS),
        Value::String(_) | Value::Number(_) => under(&SECRETS),
        _ => false,
    }
}

fn placeholder(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| text.starts_with(PREFIX))
}

/// As a value or as a key, at any depth.
pub(crate) fn has_placeholders(value: &Value) -> bool {
    match value {
        Value::Mapping(map) => map.keys().chain(map.values()).any(has_placeholders),
        Value::Sequence(items) => items.iter().any(has_placeholders),
        _ => placeholder(value).is_some(),
    }
}

/// A routing file with its secrets taken out.
#[derive(Default)]
pub(crate) struct Hidden {
    pub text: String,
    pub document: Value,
    /// By placeholder.
    originals: HashMap<String, Written>,
}

/// A secret where it is written, which for an alias is at its anchor.
struct Written {
    span: std::ops::Range<usize>,
    spelling: String,
    value: Value,
    path: Path,
    /// Its column, outside brackets. A spelling is certain to mean the same only in the same setting.
    setting: Option<usize>,
}

impl Hidden {
    /// `None` unless the loader's own reading confirms that no secret is left.
    pub fn of(text: &str) -> Option<Arc<Self>> {
        static RECENT: Recent<String, Hidden> = Recent::new();
        RECENT.get(text, || Self::read(text).ok_or(())).ok()
    }

    fn read(text: &str) -> Option<Self> {
        let (mut originals, mut splices) = (HashMap::new(), Vec::new());
        for secret in secrets(text) {
            let mut name = format!("{PREFIX}{}>", secret.path.join("."));
            while originals.contains_key(&name) {
                name.insert(name.len() - 1, '+');
            }
            splices.push((secret.span.clone(), yaml::quoted(&name)));
            originals.insert(name, secret);
        }
        let text = yaml::splice(text, splices)?;
        let document = expand(ROUTING_FILE, &text).ok()?;
        let mut exposed = false;
        path::leaves(&document, &mut Path::new(), &mut |path, value| {
            exposed |= is_secret(path, value) && !placeholder(value).is_some_and(|it| originals.contains_key(it));
        });
        (!exposed).then_some(Self { text, document, originals })
    }

    /// Puts the secrets back into a draft, which means `document`. None may land where a reply or a message would show it.
    pub fn restore(&self, draft: &str, document: &Value) -> Result<String, Error> {
        self.check_places(document, &mut Path::new())?;
        if !has_placeholders(document) {
            return Ok(draft.to_owned());
        }
        let restore = |place: Written| {
            let original = self.originals.get(placeholder(&place.value)?)?;
            let as_written = place.setting == original.setting;
            let text = if as_written { original.spelling.clone() } else { yaml::inline(&original.value) };
            is_secret(&place.path, &original.value).then_some((place.span, text))
        };
        let restored = yaml::splice(draft, secrets(draft).into_iter().filter_map(restore).collect());
        let restored = restored.unwrap_or_else(|| draft.to_owned());
        let mut left = None;
        path::leaves(&expand(ROUTING_FILE, &restored)?, &mut Path::new(), &mut |path, value| {
            if placeholder(value).is_some() && !path::holds_anchors(path) {
                left = Some(problem(ROUTING_FILE, path, "there is no such hidden value; write the value itself"));
            }
        });
        left.map_or(Ok(restored), Err)
    }

    fn check_places(&self, value: &Value, at: &mut Path) -> Result<(), Error> {
        let misplaced = placeholder(value).is_some_and(|name| {
            let stays_secret = self.originals.get(name).is_none_or(|original| is_secret(at, &original.value));
            !stays_secret && !path::holds_anchors(at) && path::get(&self.document, at) != Some(value)
        });
        if misplaced || at.last().is_some_and(|key| key.starts_with(PREFIX)) {
            return Err(problem(ROUTING_FILE, at, "a hidden value cannot be used here, where it would show"));
        }
        path::children(value).into_iter().try_for_each(|(key, child)| {
            at.push(key);
            self.check_places(child, at).map(|()| drop(at.pop()))
        })
    }
}

fn secrets(text: &str) -> Vec<Written> {
    let source = Source::parse(text);
    let Some(root) = &source.root else { return Vec::new() };
    let mut search = Search { source: &source, anchors: BTreeMap::new(), path: Path::new(), found: BTreeMap::new() };
    search.walk(root, false);
    search.found.into_values().collect()
}

struct Search<'a> {
    source: &'a Source<'a>,
    /// By name and start, since a name can be given again. Each with whether it stands in brackets.
    anchors: BTreeMap<(&'a str, usize), (&'a Node, bool)>,
    path: Path,
    /// By where they start.
    found: BTreeMap<usize, Written>,
}

impl<'a> Search<'a> {
    fn walk(&mut self, node: &'a Node, in_flow: bool) {
        let flow = self.source.is_flow(node) || in_flow;
        match &node.shape {
            Shape::Scalar => self.note(node, in_flow),
            Shape::Alias(_) => {
                if let Some((anchored, in_flow)) = self.aliased(node) {
                    self.walk(anchored, in_flow);
                }
            }
            Shape::Map(entries) => entries.iter().for_each(|entry| match (&*entry.key, &entry.value.shape) {
                ("<<", _) => self.merge(&entry.value, flow),
                (key, _) => self.enter(key.to_owned(), &entry.value, flow),
            }),
            Shape::List(items) => {
                items.iter().enumerate().for_each(|(index, item)| self.enter(index.to_string(), &item.value, flow));
            }
        }
        self.anchors.extend(node.anchor.as_deref().map(|name| ((name, node.start), (node, in_flow))));
    }

    /// The last anchor of its name to have ended before it, so no alias leads into itself.
    fn aliased(&self, alias: &'a Node) -> Option<(&'a Node, bool)> {
        let Shape::Alias(name) = &alias.shape else { return None };
        let earlier = self.anchors.range((&**name, 0)..(&**name, alias.start));
        earlier.map(|(_, anchored)| *anchored).rfind(|(node, _)| node.span.end <= alias.start)
    }

    fn merge(&mut self, node: &'a Node, in_flow: bool) {
        let (node, in_flow) = self.aliased(node).unwrap_or((node, in_flow));
        match &node.shape {
            Shape::List(maps) => {
                maps.iter().for_each(|map| self.walk(&map.value, in_flow || self.source.is_flow(node)))
            }
            _ => self.walk(node, in_flow),
        }
    }

    fn enter(&mut self, key: String, node: &'a Node, in_flow: bool) {
        self.path.push(key);
        self.walk(node, in_flow);
        self.path.pop();
    }

    fn note(&mut self, node: &Node, in_flow: bool) {
        let may_be_secret = SECRETS.iter().chain(&URLS).any(|pattern| path::is_under(&self.path, pattern));
        let value = may_be_secret.then(|| self.source.scalar(node)).flatten();
        if let Some(value) = value.filter(|value| is_secret(&self.path, value)) {
            self.found.entry(node.span.start).or_insert_with(|| Written {
                span: node.span.clone(),
                spelling: self.source.of(node).to_owned(),
                value,
                path: self.path.clone(),
                setting: (!in_flow).then(|| self.source.column(node.span.start)),
            });
        }
    }
}
