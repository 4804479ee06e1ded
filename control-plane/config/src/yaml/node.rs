//! Walking a document. A reader that gives `None` has reported why, so that one pass finds every error.

use std::collections::HashSet;
use std::rc::Rc;

use serde_yaml::Value;

use super::{Document, Outline};
use crate::Problem;

/// Past this many errors, the search for near names would take longer than it is worth.
const MOST_SUGGESTIONS: usize = 100;

#[derive(Clone)]
pub(crate) struct Node<'a> {
    pub(super) value: &'a Value,
    document: &'a Document,
    outline: &'a Outline,
    /// The line of its key, or of its dash.
    line: usize,
    path: Option<Rc<Path<'a>>>,
}

struct Path<'a> {
    parent: Option<Rc<Path<'a>>>,
    step: Step<'a>,
}

enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

impl Path<'_> {
    fn text(&self) -> String {
        match (self.parent.as_ref().map(|parent| parent.text()), &self.step) {
            (None, Step::Key(key)) => excerpt(key),
            (Some(parent), Step::Key(key)) => format!("{parent}.{}", excerpt(key)),
            (parent, Step::Index(index)) => format!("{}[{index}]", parent.unwrap_or_default()),
        }
    }
}

/// As much of a user's text as belongs in a message.
pub(super) fn excerpt(text: &str) -> String {
    text.char_indices().nth(100).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

impl<'a> Node<'a> {
    pub(super) fn root(document: &'a Document, value: &'a Value, outline: &'a Outline) -> Self {
        Self { value, document, outline, line: 1, path: None }
    }

    fn problem(&self, reason: String) -> Problem {
        let path = self.path.as_ref().map(|path| path.text()).unwrap_or_default();
        Problem { path, ..Problem::of_file(self.document.file, Some(self.line), reason) }
    }

    pub fn error(&self, reason: impl Into<String>) {
        self.document.findings.borrow_mut().errors.push(self.problem(reason.into()));
    }

    pub fn warn(&self, reason: impl Into<String>) {
        self.document.findings.borrow_mut().warnings.push(self.problem(reason.into()));
    }

    pub fn refuse<T>(&self, reason: impl Into<String>) -> Option<T> {
        self.error(reason);
        None
    }

    /// An error that names whichever of `valid` is nearest to `written`, if any is near.
    pub fn error_near<'v>(&self, reason: impl Into<String>, written: &str, valid: impl IntoIterator<Item = &'v str>) {
        let errors = &mut self.document.findings.borrow_mut().errors;
        let suggestion = (errors.len() < MOST_SUGGESTIONS).then(|| nearest(written, valid)).flatten();
        errors.push(Problem { suggestion: suggestion.map(str::to_owned), ..self.problem(reason.into()) });
    }

    pub fn is_null(&self) -> bool {
        self.value.is_null()
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value, Value::Mapping(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.value, Value::Sequence(_))
    }

    /// Never repeats the value, which may be a secret in the wrong place.
    pub(super) fn expected<T>(&self, wanted: &str) -> Option<T> {
        let found = match self.value {
            Value::Null => "nothing",
            Value::Bool(_) => "true or false",
            Value::Number(_) => "a number",
            Value::String(_) => "text",
            Value::Sequence(_) => "a list",
            Value::Mapping(_) => "a map",
            Value::Tagged(_) => "a YAML tag",
        };
        self.refuse(format!("expected {wanted}, found {found}"))
    }

    /// The value that is child `shape` of the outline, and is written on the line of child `place`.
    fn child(&self, value: &'a Value, place: usize, shape: usize, step: Option<Step<'a>>) -> Self {
        let path = step.map(|step| Rc::new(Path { parent: self.path.clone(), step })).or_else(|| self.path.clone());
        let line = self.outline.child(place).map_or(self.line, |(line, _)| line);
        let outline = self.outline.child(shape).map_or(self.outline, |(_, outline)| outline);
        Self { value, document: self.document, outline, line, path }
    }

    /// Nothing is an empty list.
    pub fn items(&self) -> Option<Vec<Self>> {
        match self.value {
            Value::Null => Some(Vec::new()),
            Value::Sequence(items) => {
                Some(items.iter().enumerate().map(|(i, item)| self.child(item, i, i, Some(Step::Index(i)))).collect())
            }
            _ => self.expected("a list"),
        }
    }

    /// With merge keys applied. Nothing is an empty map.
    pub fn entries(&self) -> Option<Vec<(&'a str, Self)>> {
        let map = match self.value {
            Value::Null => return Some(Vec::new()),
            Value::Mapping(map) => map,
            _ => return self.expected("a map"),
        };
        let (mut entries, mut merged) = (Vec::with_capacity(map.len()), Vec::new());
        for (index, (key, value)) in map.iter().enumerate() {
            let child = |step| self.child(value, 2 * index, 2 * index + 1, step);
            match (key.as_str(), value) {
                (Some("<<"), Value::Sequence(maps)) => {
                    merged.extend(maps.iter().enumerate().map(|(i, map)| child(None).child(map, i, i, None)));
                }
                (Some("<<"), _) => merged.push(child(None)),
                (Some(key), _) => entries.push((key, child(Some(Step::Key(key))))),
                (None, _) => child(None).error("a key must be text; put it in quotes"),
            }
        }
        if !merged.is_empty() {
            let mut seen: HashSet<&str> = entries.iter().map(|(key, _)| *key).collect();
            entries.extend(merged.iter().filter_map(Self::entries).flatten().filter(|(key, _)| seen.insert(key)));
        }
        Some(entries)
    }

    /// A map with fixed keys. Any other key is an error.
    pub fn fields(&self, known: &[&str]) -> Option<Fields<'a>> {
        self.fields_except(known, |_, _| false)
    }

    /// As [`Self::fields`], but `handled` is first asked about each other key.
    pub fn fields_except(&self, known: &[&str], handled: impl Fn(&str, &Self) -> bool) -> Option<Fields<'a>> {
        let (entries, others): (Vec<_>, Vec<_>) = self.entries()?.into_iter().partition(|(key, _)| known.contains(key));
        for (key, node) in others.iter().filter(|(key, node)| !handled(key, node)) {
            match nearest(key, known.iter().copied()) {
                Some(near) => node.error_near("unknown key", near, [near]),
                None => node.error(format!("unknown key; the keys here are {}", known.join(", "))),
            }
        }
        Some(Fields { node: self.clone(), entries })
    }
}

pub(crate) struct Fields<'a> {
    pub node: Node<'a>,
    entries: Vec<(&'a str, Node<'a>)>,
}

impl<'a> Fields<'a> {
    /// Also a key with no value. A restriction is read this way, so that leaving it blank never lifts it.
    pub fn written(&self, key: &str) -> Option<&Node<'a>> {
        self.entries.iter().find(|(name, _)| *name == key).map(|(_, node)| node)
    }

    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.written(key).filter(|node| !node.is_null())
    }

    pub fn require(&self, key: &str) -> Option<&Node<'a>> {
        self.get(key).or_else(|| self.node.refuse(format!("\"{key}\" is missing")))
    }

    pub fn flag(&self, key: &str, default: bool) -> bool {
        self.get(key).and_then(Node::flag).unwrap_or(default)
    }

    /// The first of `keys` that is written. A second one is an error.
    pub fn one_of<'k>(&self, keys: &[&'k str]) -> Option<(&'k str, &Node<'a>)> {
        let mut written = keys.iter().filter_map(|key| Some((*key, self.written(key)?)));
        let first = written.next()?;
        written.for_each(|(_, node)| node.error(format!("this cannot stand beside {}; keep one of them", first.0)));
        Some(first)
    }
}

fn nearest<'v>(written: &str, valid: impl IntoIterator<Item = &'v str>) -> Option<&'v str> {
    let written = excerpt(written).to_lowercase();
    let scored = valid.into_iter().map(|name| (strsim::jaro_winkler(&written, &name.to_lowercase()), name));
    scored.filter(|(score, _)| *score > 0.75).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}
