//! The JSON scanner and the splice, against serde_json.

#![no_main]

#[allow(dead_code, unused_imports, unused_macros, reason = "the wire crate's private module, in part")]
#[path = "../../filter/wire/src/json/mod.rs"]
mod json;

use fastrand::Rng;
use json::{Fault, Json, Splice};
use serde::de::IgnoredAny;
use serde_json::Value;
use turnout_fuzz::{WIRES, choices, graft, parse, show};
use turnout_wire::Request;

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    graft::mutate(data, size, most, seed)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let body = input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input);
    let ours = Json::parse(input);
    if ours != Err(Fault::TooDeep) {
        let theirs = serde_json::from_slice::<IgnoredAny>(&without_escapes(body));
        assert_eq!(ours.is_ok(), theirs.is_ok(), "{ours:?}, and serde_json says {theirs:?}");
    }
    let value = parse(body);
    if let (Ok(ours), Some(value)) = (ours, &value) {
        reads_as(ours, value);
        splices(input, ours, value.clone(), &mut choices(input));
    }
    for request in WIRES.iter().filter_map(|(_, operation)| Request::scan(*operation, input.to_vec()).ok()) {
        assert!(ours.is_ok(), "the scan takes what is not JSON");
        let Some(value) = &value else { continue };
        let summary = request.summary();
        assert_eq!(summary.model.as_deref(), value["model"].as_str().filter(|model| !model.is_empty()));
        assert_eq!(summary.stream, value["stream"] == true);
    }
    let text = show(input);
    assert_eq!(parse(&json::to_vec(&*text)), Some(Value::String(text)));
});

/// The scanner leaves escapes to whoever decodes the text, so each becomes one that is valid.
fn without_escapes(body: &[u8]) -> Vec<u8> {
    let mut escaped = false;
    let plain = |&byte: &u8| {
        let plain = if escaped && byte >= b' ' { b'n' } else { byte };
        escaped = !escaped && byte == b'\\';
        plain
    };
    body.iter().map(plain).collect()
}

fn reads_as(ours: Json<'_>, value: &Value) {
    assert_eq!(ours.is_set(), !value.is_null());
    assert_eq!(ours.boolean(), value.as_bool());
    assert_eq!(ours.number(), value.as_f64());
    assert_eq!(ours.string().as_deref(), value.as_str());
    let items = value.as_array().map_or(&[][..], Vec::as_slice);
    assert_eq!((ours.items().count(), ours.has_items()), (items.len(), !items.is_empty()));
    for ((item, [kind]), value) in ours.records(["type"]).zip(items) {
        assert_eq!(kind.string().as_deref(), value["type"].as_str());
        reads_as(item, value);
    }
    assert!(ours.members().all(|member| value.get(member.key.string()).is_some()));
    for (key, value) in value.as_object().into_iter().flatten() {
        reads_as(ours.get(key), value);
    }
}

fn splices(input: &[u8], root: Json<'_>, mut expected: Value, rng: &mut Rng) {
    let mut splice = Splice::new(input);
    edit(&mut splice, root, &mut expected, rng);
    let spliced = splice.apply();
    let spliced = spliced.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&spliced);
    assert_eq!(parse(spliced), Some(expected), "{}", show(spliced));
}

/// Makes the same edits to both.
fn edit(splice: &mut Splice<'_>, ours: Json<'_>, value: &mut Value, rng: &mut Rng) {
    match value {
        Value::Array(items) => {
            let mut own = ours.items();
            items.retain_mut(|item| {
                let (ours, stays) = (own.next().expect("both have as many"), rng.bool());
                if stays {
                    edit(splice, ours, item, rng)
                } else {
                    splice.remove(ours.raw())
                }
                stays
            });
        }
        Value::Object(members) => {
            members.retain(|key, member| {
                let stays = rng.u8(..3) > 0;
                if stays {
                    edit(splice, ours.get(key), member, rng)
                } else {
                    splice.remove_field(ours, key)
                }
                stays
            });
            if !members.is_empty() && ours.get("new").raw().is_empty() && rng.bool() {
                splice.insert(ours, "new", true);
                members.insert("new".into(), true.into());
            }
        }
        _ if rng.bool() => {
            splice.replace(ours, "a \"new\" value");
            *value = "a \"new\" value".into();
        }
        _ => {}
    }
}
