//! Seeded property tests of the scanner, the splice, the event reader and the translators.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde::de::IgnoredAny;

use crate::support::*;
use crate::test;

fn check<S: Strategy>(cases: u32, strategy: S, property: impl Fn(S::Value)) {
    let config = Config { cases, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let held = runner.run(&strategy, |value| {
        property(value);
        Ok(())
    });
    held.unwrap();
}

/// Long enough to cross vector boundaries, and rich in what ends or escapes a string.
fn text() -> impl Strategy<Value = String> {
    let pieces =
        ["\\", "\"", "\n", "\\\\\\", "a", "日", "😀", "!#", "\u{1}", "0123456789abcdefghijklmnopqrstu", "\n\ndata: "];
    vec(select(pieces.to_vec()), 0..24).prop_map(|pieces| pieces.concat())
}

fn value() -> impl Strategy<Value = Value> {
    let keys = ["type", "role", "content", "text", "id", "signature", "tools", "tool_calls", "effort", "name", "k\"\\"];
    let words =
        ["user", "assistant", "system", "tool", "text", "image", "thinking", "reasoning", "tool_result", "function"];
    let numbers = (-1000..1000).prop_map(|number| json!(f64::from(number) / 8.0));
    let leaves = prop_oneof![
        text().prop_map(Value::from),
        select(words.to_vec()).prop_map(Value::from),
        numbers,
        Just(Value::Null),
        any::<bool>().prop_map(Value::from)
    ];
    leaves.prop_recursive(4, 24, 5, move |inner| {
        let object = btree_map(select(keys.to_vec()), inner.clone(), 0..5).prop_map(|members| json!(members));
        prop_oneof![vec(inner, 0..4).prop_map(Value::from), object]
    })
}

/// Replaces one value somewhere inside `within`.
fn graft(within: &mut Value, path: &[Index], scion: Value) {
    let children: Vec<_> = match within {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(members) => members.values_mut().collect(),
        _ => Vec::new(),
    };
    let count = children.len();
    match path.split_first().filter(|_| count > 0) {
        Some((step, rest)) => graft(children.into_iter().nth(step.index(count)).unwrap(), rest, scion),
        None => *within = scion,
    }
}

#[test]
fn the_scanner_accepts_what_serde_json_accepts() {
    let damage = vec((any::<Index>(), select(b"\"{}[],: \n0-.e\x01".to_vec())), 0..3);
    check(3000, (value(), damage), |(value, damage)| {
        let mut inner = value.to_string().into_bytes();
        for (at, byte) in damage {
            let at = at.index(inner.len());
            inner[at] = byte;
        }
        let body = [br#"{"messages":[1,"#, inner.as_slice(), b"]}"].concat();
        let ours = Request::scan(Operation::Chat, body.clone()).is_ok();
        match serde_json::from_slice::<IgnoredAny>(&body) {
            // Escapes are left to whoever decodes the string.
            Err(error) if error.to_string().contains("escape") => {}
            theirs => assert_eq!(ours, theirs.is_ok(), "{}", String::from_utf8_lossy(&body)),
        }
    });
}

#[test]
fn a_string_ends_where_it_should_at_every_alignment() {
    for (length, backslashes) in (0..160).flat_map(|length| (0..4).map(move |backslashes| (length, backslashes))) {
        let model = format!("{}{}\"{}", "a".repeat(length), "\\".repeat(backslashes), "\\".repeat(backslashes));
        let body = format!(r#"{{"model":{},"messages":["{}"]}}"#, json!(model), "b".repeat(100));
        assert_eq!(scan(Chat, &body).summary().model.as_ref(), Some(&model));
        let broken = body.replacen("\":\"", &format!("\":\"{}\t", "c".repeat(length)), 1);
        assert!(Request::scan(Operation::Chat, broken.into()).is_err());
    }
}

#[test]
fn a_splice_changes_the_model_and_the_routers_fields_and_nothing_else() {
    let keys = ["model", "agent", "process", "provider", "a", "n", "subscription", "z"];
    check(500, (btree_map(select(keys.to_vec()), text(), 0..8), value(), any::<bool>()), |(fields, other, pretty)| {
        let mut body = json!(fields);
        (body["messages"], body["other"]) = (json!([{"role": "user", "content": "a"}]), other);
        let sent = to(Chat).gets(Chat, if pretty { format!("{body:#}") } else { body.to_string() });
        body["model"] = json!("target");
        body.as_object_mut()
            .unwrap()
            .retain(|key, _| !["agent", "process", "provider", "subscription"].contains(&key.as_str()));
        assert_eq!(sent, body);
    });
}

#[test]
fn any_text_survives_any_direction_and_any_chunking() {
    let direction = select(directions().collect::<Vec<_>>());
    check(400, (direction, vec(text(), 1..5), 1..90usize, any::<bool>()), |((caller, provider), texts, size, crlf)| {
        let events: String = texts.iter().map(|text| text_event(provider, text)).collect();
        let stream = (preamble(provider) + &events + &ending(provider)).replace('\n', if crlf { "\r\n" } else { "\n" });
        let reply = to(provider).reply(&scan(caller, hello(caller, json!({"stream": true}))), 200, "");
        let got = feed(reply, stream.as_bytes().chunks(size));
        assert_eq!((got.text(caller), got.outcome), (texts.concat(), Some(Ok(()))));
    });
}

#[test]
fn an_odd_request_is_refused_or_gives_valid_json() {
    let targets = [
        (Dialect::Compatible, "a"),
        (Dialect::Gemini, "gemini-3"),
        (Dialect::DeepSeek, "a"),
        (Dialect::OpenRouter, "claude-haiku-4-5"),
    ];
    check(
        1000,
        (select(WIRES.to_vec()), select(targets.to_vec()), any::<bool>(), vec(any::<Index>(), 0..5), value()),
        |(caller, (dialect, model), in_list, path, scion)| {
            let mut body: Value = serde_json::from_str(given(caller).request).unwrap();
            graft(if in_list { &mut body[list(caller)] } else { &mut body }, &path, scion);
            let Ok(request) = Request::scan(operation(caller), body.to_string().into()) else { return };
            for target in WIRES.map(|wire| to(wire).of(dialect, model).elsewhere()) {
                if target.prepare(&request).is_ok() {
                    target.gets(caller, &body);
                }
            }
        },
    );
}

#[test]
fn an_odd_reply_fails_or_gives_valid_json() {
    let direction = select(directions().collect::<Vec<_>>());
    check(
        1000,
        (direction, any::<bool>(), vec(any::<Index>(), 1..7), value()),
        |((caller, provider), stream, path, scion)| {
            let mut answer: Value = serde_json::from_str(given(provider).reply).unwrap();
            graft(&mut answer, &path, scion);
            let got = to(provider).answers(caller, hello(caller, json!({"stream": stream})), answer);
            match &got.failure {
                Some(failure) => assert!(serde_json::from_slice::<Value>(&failure.body).is_ok()),
                None if stream => assert!(!got.events().is_empty()),
                None => assert!(got.json().is_object()),
            }
        },
    );
}
