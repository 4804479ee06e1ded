use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_yaml::Value;
use turnout_config::{ROUTING_FILE, expand};

use super::{Desk, ROUTING, admin, patch};
use crate::yaml;

fn patched(text: &str, patch: &str) -> String {
    apply(text, &serde_yaml::from_str(patch).unwrap()).unwrap()
}

fn apply(text: &str, patch: &serde_yaml::Value) -> Result<String, crate::Error> {
    let patched = crate::patch::apply(ROUTING_FILE, text, &turnout_config::expand(ROUTING_FILE, text)?, patch)?;
    Ok(patched.map_or_else(|| text.to_owned(), |(text, _)| text))
}

#[test]
fn a_unicode_line_break_is_named_and_costs_no_comment() {
    for line_break in ['\u{85}', '\u{2028}', '\u{2029}'] {
        let patch = serde_yaml::from_str("c: 3").unwrap();
        let refusal = apply(&format!("a:{line_break}b: 2 # kept\n"), &patch).unwrap_err().to_string();
        assert!(refusal.contains("line 1 has a Unicode line break"), "{refusal}");
    }
}

#[test]
fn a_patch_that_would_take_other_lines_with_it_is_refused() {
    let text = "a:\n >-\n one: two\n  three: {' four\nb: 2 # kept\n";
    let refusal = apply(text, &serde_yaml::from_str("a: {c: 3}").unwrap()).unwrap_err().to_string();
    assert!(refusal.contains("cannot be applied in place"), "{refusal}");
}

#[test]
fn a_block_of_text_at_the_files_end_keeps_its_value() {
    assert_eq!(patched("a: |\n  text", "b: 7"), "a: text\nb: 7");
    assert_eq!(patched("a: | # kept\n  text\nb: 7", "b: null"), "a: | # kept\n  text\n");
}

#[test]
fn a_one_field_patch_changes_that_field_alone_whatever_the_line_ends() {
    for (change, old, new) in [
        ("providers: {acme: {models: {small: a-nano}}}", "small:  a-mini ", "small:  a-nano "),
        ("providers: {acme: {models: {high: a-ultra}}}", "\"a-max\"", "\"a-ultra\""),
        ("defaults: {fg-chat: {provider: local}}", "   { provider: acme,", "   { provider: local,"),
        ("routes: {bg-review: {complexity: medium}}", "high   # it", "medium   # it"),
        (
            "semantic_routing: {targets: [{provider: local, require_network: corporate, enabled: true}]}",
            "false     # too",
            "true     # too",
        ),
    ] {
        let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        for spell in [str::to_owned, windows, |text: &str| text.trim_end().to_owned()] {
            let desk = Desk::new();
            std::fs::write(desk.path(ROUTING_FILE), spell(ROUTING)).unwrap();
            assert_eq!(desk.save(&patch(change, "")).changes.len(), 1);
            assert_eq!(desk.files().routing, spell(&ROUTING.replace(old, new)), "{change}");
        }
    }
}

#[test]
fn entries_come_and_go_in_the_style_around_them() {
    for (text, change, expected) in [
        ("a:\n    b: 1 # b\n\n# c\nc: 2\n", "a: {d: {e: f}}", "a:\n    b: 1 # b\n    d: { e: f }\n\n# c\nc: 2\n"),
        ("a:\r\n  b: 1", "a: {c: 2}", "a:\r\n  b: 1\r\n  c: 2"),
        ("a: { b: 1, c: 2 } # a\n", "a: {c: null, d: 'no'}", "a: { b: 1, d: \"no\" } # a\n"),
        ("a:\r  b: 1\r  c: 2\r", "a: {b: null, d: 3}", "a:\r  c: 2\r  d: 3\r"),
        ("a: { b: 1, c: 2 }\n", "a: {b: null}", "a: { c: 2 }\n"),
        ("a: # none\nb: 1\n", "a: {k: {x: 1}}", "a: # none\n  k: { x: 1 }\nb: 1\n"),
        ("a: {} # none\n", "a: {k: 1}", "a: # none\n  k: 1\n"),
        ("a: # keys\n  k: 1\nb: 1\n", "a: {k: null}", "a: {} # keys\nb: 1\n"),
        ("# empty\n", "a: {b: [c]}", "# empty\na:\n  b: [c]\n"),
        ("a:\n- x # x\n- y # y\n- z # z\n", "a: [w, x, z]", "a:\n- w\n- x # x\n- z # z\n"),
        ("a:\n  - k: 1\n    id: x\n", "a: [{id: x}]", "a:\n  - id: x\n"),
        ("a: [\n  x, # x\n  y, # y\n]\n", "a: [y]", "a: [\n  y, # y\n]\n"),
        ("a: |\n  one\n  # two\nb: 1\n", "a: \"x\\ny: z\"", "a: \"x\\ny: z\"\nb: 1\n"),
        ("{\"a\": {\"b\": \"c\"}}", "a: {b: d}", "{\"a\": {\"b\": \"d\"}}"),
    ] {
        assert_eq!(patched(text, change), expected);
    }
}

#[test]
fn a_patch_means_only_what_it_names_through_aliases_and_merge_keys() {
    let text = "a: &x { p: 1, q: 2 }\nb: *x\nc:\n  <<: *x\n  r: 3\n";
    for (change, expected) in [
        ("b: {p: 9}", "a: &x { p: 1, q: 2 }\nb: { <<: *x, p: 9 }\nc:\n  <<: *x\n  r: 3\n"),
        ("c: {p: 9}", "a: &x { p: 1, q: 2 }\nb: *x\nc:\n  <<: *x\n  r: 3\n  p: 9\n"),
        ("a: {p: 9}", "a: &x { p: 9, q: 2 }\nb: { <<: *x, p: 1 }\nc:\n  <<: *x\n  r: 3\n  p: 1\n"),
        ("c: {p: null}", "a: &x { p: 1, q: 2 }\nb: *x\nc:\n  r: 3\n  q: 2\n"),
        ("a: null", "b:\n  p: 1\n  q: 2\nc:\n  r: 3\n  p: 1\n  q: 2\n"),
    ] {
        assert_eq!(patched(text, change), expected);
    }
}

#[test]
fn a_patch_cannot_smuggle_in_yaml_of_its_own() {
    let desk = Desk::new();
    for (change, named) in [("routes: {bg-a: {'<<': {provider: acme}}}", "routes.bg-a"), ("x-token: a", "x-token")] {
        assert!(desk.refusal(&admin(), &patch(change, "")).to_string().contains(named));
    }
    let text = "x\n    base_url: *token # &a";
    let saved = desk.save(&crate::Edit::patch(serde_json::json!({"providers": {"acme": {"description": text}}})));
    assert_eq!(saved.changes, ["providers.acme.description"]);
}

const LAYOUTS: [&str; 4] = [
    "# top\na: &x { a: 1, b: [a, b] }  # c\nb: *x\nc:\n  <<: *x\n  # own\n  c: &s 'é'   # t\n  d:\n\nd: [*s, *x]\n",
    "---\na:\n    - a: 1 # one\n      id: b\n    # two\n    - &i c\n    - - a\n      - *i\n    -\nb: &m\n    a: !!str 5\n    b: >\n      folded\n    c: {a, b: }\nc: {<<: [*m, {d: 1}]}",
    "\u{feff}a: {\r\n  a: 1, # one\r\n  b: [\r\n    a, b,\r\n    c\r\n  ]\r\n}\r\n'b':\r\n- a\r\n- b\r\n\"c\":\r\n  plain\r\n  text\r\n",
    "a: &a\n  a: &b\n    a: &c [a]\nb: &d\n  <<: *a\n  b: *b\nc:\n  <<: *d\n  c: *c\nd: &e\n",
];

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        3 => Just(Value::Null),
        3 => "[a-c]".prop_map(Value::from),
        1 => "(true|no|1e3|0x1|~|a: b|- a|#|\\*x|a{120})".prop_map(Value::from),
        1 => any::<String>().prop_map(Value::from),
        1 => any::<i8>().prop_map(Value::from),
    ];
    leaf.prop_recursive(
        3,
        12,
        3,
        |inner| prop_oneof![1 => prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from), 3 => map(inner)],
    )
}

fn map(values: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    prop::collection::vec(("[a-d]".prop_map(Value::from), values), 0..3)
        .prop_map(|entries| Value::Mapping(entries.into_iter().collect()))
}

/// RFC 7386, apart from the editor's own.
fn merge(target: &mut serde_json::Value, patch: serde_json::Value) {
    let serde_json::Value::Object(patch) = patch else { return *target = patch };
    if !target.is_object() {
        *target = serde_json::json!({});
    }
    for (key, change) in patch {
        match change.is_null() {
            true => drop(target.as_object_mut().unwrap().remove(&key)),
            false => merge(&mut target[key], change),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_run_of_patches_means_what_it_says(layout in 0..LAYOUTS.len(), patches in prop::collection::vec(map(value()), 1..4)) {
        let json = |text: &str| serde_json::to_value(expand(ROUTING_FILE, text).unwrap()).unwrap();
        let mut text = LAYOUTS[layout].to_owned();
        for patch in patches {
            let mut expected = json(&text);
            merge(&mut expected, serde_json::to_value(&patch).unwrap());
            let result = apply(&text, &patch);
            prop_assert!(result.is_ok(), "{} on\n{text}", yaml::inline(&patch));
            text = result.unwrap();
            prop_assert_eq!(json(&text), expected);
        }
    }
}
