//! Key paths, such as `providers.acme.models.small`, and what differs between two documents.

use serde_yaml::Value;

/// An item of a list is its index.
pub(crate) type Path = Vec<String>;

/// Whether `path` is at or below `pattern`, in which `*` stands for any one key.
pub(crate) fn is_under(path: &[String], pattern: &str) -> bool {
    let mut keys = path.iter();
    pattern.split('.').all(|wanted| keys.next().is_some_and(|key| wanted == "*" || wanted == key))
}

/// The loader ignores these sections, so their values matter only where an alias puts them.
pub(crate) fn holds_anchors(path: &[String]) -> bool {
    path.first().is_some_and(|section| turnout_config::holds_anchors(section))
}

pub(crate) fn children(value: &Value) -> Vec<(String, &Value)> {
    match value {
        Value::Mapping(map) => map.iter().filter_map(|(key, value)| Some((key.as_str()?.to_owned(), value))).collect(),
        Value::Sequence(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        _ => Vec::new(),
    }
}

pub(crate) fn get<'v>(value: &'v Value, path: &[String]) -> Option<&'v Value> {
    path.iter().try_fold(value, |value, key| match value {
        Value::Sequence(items) => items.get(key.parse::<usize>().ok()?),
        _ => value.get(key),
    })
}

/// Every value that has nothing inside it.
pub(crate) fn leaves<'v>(value: &'v Value, path: &mut Path, visit: &mut impl FnMut(&Path, &'v Value)) {
    let children = children(value);
    if children.is_empty() {
        visit(path, value);
    }
    for (key, child) in children {
        path.push(key);
        leaves(child, path, visit);
        path.pop();
    }
}

pub(crate) struct Difference<'v> {
    pub path: Path,
    pub before: Option<&'v Value>,
    pub after: Option<&'v Value>,
}

/// An empty file is the same as an empty map.
pub(crate) fn differences<'v>(before: &'v Value, after: &'v Value) -> Vec<Difference<'v>> {
    let mut found = Vec::new();
    compare_keys(before, after, &[], &mut found);
    found.retain(|difference| !holds_anchors(&difference.path));
    found
}

fn compare_keys<'v>(before: &'v Value, after: &'v Value, path: &[String], found: &mut Vec<Difference<'v>>) {
    let added = children(after).into_iter().filter(|(key, _)| get(before, std::slice::from_ref(key)).is_none());
    for (key, _) in children(before).into_iter().chain(added) {
        let key = [key];
        match (get(before, &key), get(after, &key)) {
            (before, after) if before == after => {}
            (Some(before), Some(after)) if is_comparable(before, after) => {
                compare_keys(before, after, &[path, &key].concat(), found);
            }
            (before, after) => found.push(Difference { path: [path, &key].concat(), before, after }),
        }
    }
}

fn is_comparable(before: &Value, after: &Value) -> bool {
    match (before, after) {
        (Value::Sequence(before), Value::Sequence(after)) => before.len() == after.len(),
        _ => before.is_mapping() && after.is_mapping(),
    }
}
