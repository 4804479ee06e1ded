//! The input as a routing file, which is shown, pushed back and patched.

#![no_main]

use fastrand::Rng;
use serde_json::{Value, json};
use turnout_config::{Files, ROUTING_FILE, expand};
use turnout_editor::{Change, Edit, Shown, Value as Yaml, patched, pushed};
use turnout_fuzz::{choices, graft};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(text) = str::from_utf8(input) else { return };
    let Some(before) = meaning(text).filter(Value::is_object) else { return };
    let files = Files { routing: text.to_owned(), fallback: None };
    let shown = Shown::of(&files).files.routing;
    for provider in meaning(&shown).iter().filter_map(|shown| shown["providers"].as_object()).flat_map(|it| it.values())
    {
        let mut headers = provider["headers"].as_object().into_iter().flat_map(|headers| headers.values());
        assert!(headers.all(|value| value.as_str().is_none_or(|text| text.starts_with("<hidden "))), "{shown}");
    }
    if let Some(again) = pushed(&files, Some(&shown), None).ok().filter(|_| !shown.is_empty()) {
        assert_eq!(again.routing, text, "what was shown is not what comes back");
    }

    let patch = patch_of(&before, &before, &mut choices(input));
    let Change::Patch { routing, fallback } = Edit::patch(patch.clone()).change else { unreachable!() };
    let Ok(Files { routing: after, .. }) = patched(&files, &routing, &fallback) else { return };
    let mut expected = before.clone();
    merge(&mut expected, &patch);
    assert_eq!(meaning(&after).map(settings), Some(settings(expected)), "{patch} gives\n{after}");

    // An anchor ties sections together, and in brackets they share their commas.
    if !text.contains('&') && !is_in_brackets(text) {
        // A block of text has to be written anew if it would take in the line breaks that come to follow it.
        let stays = |value: &Value| !(value.is_string() && text.contains(['|', '>']));
        let unnamed = |key: &str| {
            before.get(key).is_some_and(stays) && patch.get(key).is_none() && text.matches(key).count() == 1
        };
        for line in text.split(['\r', '\n']).filter(|line| line.split_once(':').is_some_and(|(key, _)| unnamed(key))) {
            assert!(after.contains(line), "{patch} changes {line:?}:\n{after}");
        }
    }
});

fn is_in_brackets(text: &str) -> bool {
    text.split(':').next().is_some_and(|start| start.contains('{')) || text.contains("\n{") || text.contains("\r{")
}

/// `None` for a file with a tag of its own, which would pass for a map in JSON.
fn meaning(text: &str) -> Option<Value> {
    fn has_tag(value: &Yaml) -> bool {
        match value {
            Yaml::Sequence(items) => items.iter().any(has_tag),
            Yaml::Mapping(map) => map.values().any(has_tag),
            _ => matches!(value, Yaml::Tagged(_)),
        }
    }
    serde_json::to_value(expand(ROUTING_FILE, text).ok().filter(|document| !has_tag(document))?).ok()
}

/// Less the sections that only hold anchors, and with one form for each number.
fn settings(mut document: Value) -> Value {
    fn level(value: &mut Value) {
        match value {
            Value::Number(number) => *value = json!(number.as_f64().map(|number| number + 0.0)),
            Value::Array(items) => items.iter_mut().for_each(level),
            Value::Object(members) => members.values_mut().for_each(level),
            _ => {}
        }
    }
    level(&mut document);
    let sections = document.as_object().cloned().unwrap_or_default().into_iter();
    Value::Object(sections.filter(|(name, _)| !turnout_config::holds_anchors(name)).collect())
}

/// Names some of a map's keys, and perhaps a new one.
fn patch_of(map: &Value, document: &Value, rng: &mut Rng) -> Value {
    let keys = map.as_object().into_iter().flat_map(|map| map.keys());
    let keys: Vec<&str> = keys.map(String::as_str).chain([["new", "a: b", "no", "é"][rng.usize(..4)]]).collect();
    let named: Vec<&str> = (0..rng.usize(1..3)).map(|_| keys[rng.usize(..keys.len())]).collect();
    let change = |key: &str| match (&map[key], rng.u8(..6)) {
        (_, 0) => Value::Null,
        (inner @ Value::Object(_), 2..) => patch_of(inner, document, rng),
        (Value::Array(items), 2..) => {
            let mut items: Vec<Value> = items.iter().filter(|_| rng.u8(..3) > 0).cloned().collect();
            items.insert(rng.usize(..=items.len()), new_value(document, rng));
            items.into()
        }
        _ => new_value(document, rng),
    };
    Value::Object(named.iter().map(|key| (*key).to_owned()).zip(named.iter().copied().map(change)).collect())
}

fn new_value(document: &Value, rng: &mut Rng) -> Value {
    let mut odd =
        json!([7, 0.25, true, "", "word", "1e3", "*a # b", "a\nb: c", "\u{85}\t'\"", [], {}, ["x".repeat(120)]]);
    if rng.bool() {
        graft::somewhere(&mut odd, rng).clone()
    } else {
        graft::somewhere(&mut document.clone(), rng).clone()
    }
}

/// RFC 7386.
fn merge(target: &mut Value, patch: &Value) {
    let Value::Object(patch) = patch else { return *target = patch.clone() };
    if !target.is_object() {
        *target = json!({});
    }
    for (key, change) in patch {
        match change {
            Value::Null => drop(target.as_object_mut().and_then(|map| map.remove(key))),
            change => merge(&mut target[key], change),
        }
    }
}
