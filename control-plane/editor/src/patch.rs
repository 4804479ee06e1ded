//! A merge patch (RFC 7386): maps merge, null deletes, and anything else replaces.

use serde_yaml::{Mapping, Value};

use crate::error::problem;
use crate::{Error, path, yaml};

const MAX_DEPTH: usize = 32;
/// The loader ends a line at these, as YAML 1.1 does, and the reader of the layout does not.
const OLD_BREAKS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];

/// The text with the patch applied and what it then means, unless nothing changes. The patch is over `have`, the
/// expanded text, so it changes only what it names.
pub(crate) fn apply(
    file: &'static str,
    text: &str,
    have: &Value,
    patch: &Value,
) -> Result<Option<(String, Value)>, Error> {
    if patch.is_null() {
        return Ok(None);
    }
    if !patch.is_mapping() {
        return Err(problem(file, &[], "a patch is a map of the keys to change"));
    }
    check(file, patch, &mut Vec::new())?;
    let want = merge(have.clone(), patch);
    if path::differences(have, &want).is_empty() {
        return Ok(None);
    }
    if let Some(at) = text.find(OLD_BREAKS) {
        let line = text[..at].split('\n').count();
        let reason = format!(
            "line {line} has a Unicode line break (U+0085, U+2028 or U+2029); remove it, or push the whole file instead"
        );
        return Err(problem(file, &[], &reason));
    }
    let reason = "the patch cannot be applied in place, or passes the size limit; push the whole file instead";
    let text = yaml::rewrite(file, text, have, &want).ok_or_else(|| problem(file, &[], reason))?;
    Ok(Some((text, want)))
}

fn check(file: &'static str, patch: &Value, at: &mut path::Path) -> Result<(), Error> {
    let reason = match patch {
        _ if at.len() > MAX_DEPTH => "this is nested deeper than the limit of 32 levels",
        _ if path::holds_anchors(at) => {
            "this section only holds anchors; patch the keys that use them, or push the file"
        }
        Value::Tagged(_) => "a patch cannot hold a YAML tag",
        Value::Mapping(map) if map.contains_key("<<") => "a patch cannot hold a merge key",
        Value::Mapping(map) if !map.keys().all(Value::is_string) => "a key must be text; put it in quotes",
        _ => {
            return path::children(patch).into_iter().try_for_each(|(key, child)| {
                at.push(key);
                check(file, child, at).map(|()| drop(at.pop()))
            });
        }
    };
    Err(problem(file, at, reason))
}

fn merge(target: Value, patch: &Value) -> Value {
    let Value::Mapping(patch) = patch else {
        let same_number = target.as_f64().is_some_and(|number| patch.as_f64() == Some(number));
        return if same_number { target } else { with_whole_numbers(patch) };
    };
    let mut map = if let Value::Mapping(map) = target { map } else { Mapping::new() };
    map.retain(|key, _| !patch.get(key).is_some_and(Value::is_null));
    for (key, change) in patch.iter().filter(|(_, change)| !change.is_null()) {
        let value = map.entry(key.clone()).or_insert(Value::Null);
        *value = merge(std::mem::take(value), change);
    }
    Value::Mapping(map)
}

/// Protobuf has no integers among its JSON values, and the loader takes no `5.0` for a count.
fn with_whole_numbers(value: &Value) -> Value {
    match value {
        Value::Number(number) => match number.as_f64() {
            Some(float) if number.is_f64() && float.fract() == 0.0 && float.abs() < 1e15 => (float as i64).into(),
            _ => value.clone(),
        },
        Value::Sequence(items) => items.iter().map(with_whole_numbers).collect(),
        Value::Mapping(map) => {
            Value::Mapping(map.iter().map(|(key, it)| (key.clone(), with_whole_numbers(it))).collect())
        }
        _ => value.clone(),
    }
}
