//! Mutations that keep JSON valid, and so reach the code behind the scanner.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::parse;

/// Changes one value of a document or of an event, or drops or repeats an event. Half the time, libFuzzer mutates.
pub fn mutate(data: &mut [u8], size: usize, most: usize, seed: u32) -> usize {
    let rng = &mut Rng::with_seed(seed.into());
    let mutated = rng.bool().then(|| document(&data[..size], rng).or_else(|| stream(&data[..size], rng)));
    match mutated.flatten().filter(|text| text.len() <= most) {
        Some(text) => {
            data[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, most),
    }
}

fn stream(bytes: &[u8], rng: &mut Rng) -> Option<String> {
    let mut events: Vec<String> = str::from_utf8(bytes).ok()?.split_inclusive("\n\n").map(str::to_owned).collect();
    let at = rng.choice(0..events.len())?;
    match rng.u8(..4) {
        0 => drop(events.remove(at)),
        1 => events.insert(rng.usize(..events.len()), events[at].clone()),
        _ => {
            let (head, data) = events[at].split_once("data: ")?;
            events[at] = format!("{head}data: {}\n\n", document(data.as_bytes(), rng)?);
        }
    }
    Some(events.concat())
}

fn document(bytes: &[u8], rng: &mut Rng) -> Option<String> {
    let mut root = parse(bytes)?;
    let odd = json!([null, true, false, 0, 1, -1, 0.5, 1e30, u64::MAX, "", " ", "\"\\\n", "{", "{}", "[]", [], {}]);
    let scion = if rng.bool() { somewhere(&mut root, rng).clone() } else { rng.choice(odd.as_array()?)?.clone() };
    match (somewhere(&mut root, rng), rng.u8(..3)) {
        (Value::Array(items), 0) if !items.is_empty() => drop(items.remove(rng.usize(..items.len()))),
        (Value::Array(items), 1) => items.insert(rng.usize(..=items.len()), scion),
        (Value::Object(members), 0) => drop(members.remove(&rng.choice(members.keys())?.clone())),
        (Value::Object(members), 1) => members.extend(scion.as_object()?.clone()),
        (Value::String(text), 0 | 1) => {
            let at = text.floor_char_boundary(rng.usize(..=text.len()));
            match rng.choice(["\\", "\"", "\n", "\\u", "\\ud83d", "\u{feff}", ",", ";", "é", ""])? {
                "" => text.truncate(at),
                piece => text.insert_str(at, piece),
            }
        }
        (place, _) => *place = scion,
    }
    Some(root.to_string())
}

/// A value within, more often than not a deep one.
pub fn somewhere<'v>(value: &'v mut Value, rng: &mut Rng) -> &'v mut Value {
    let count = value.as_array().map(Vec::len).or(value.as_object().map(|members| members.len())).unwrap_or(0);
    if count == 0 || rng.u8(..5) == 0 {
        return value;
    }
    let child = match value {
        Value::Object(members) => members.values_mut().nth(rng.usize(..count)).expect("it is within the count"),
        items => &mut items[rng.usize(..count)],
    };
    somewhere(child, rng)
}
