//! Each direction's request, plain reply and stream, against the files in `tests/golden`.
//! With `TURNOUT_BLESS=1` the files are written instead; review the difference.

use crate::support::*;
use crate::test;

macro_rules! expected {
    ($($direction:literal),*) => {
        [$([
            include_str!(concat!("../golden/expected/", $direction, ".request.json")),
            include_str!(concat!("../golden/expected/", $direction, ".reply.json")),
            include_str!(concat!("../golden/expected/", $direction, ".reply.sse")),
        ]),*]
    };
}

/// In the order of `directions`.
const EXPECTED: [[&str; 3]; 9] = expected!(
    "chat-on-chat",
    "chat-on-responses",
    "chat-on-messages",
    "responses-on-chat",
    "responses-on-responses",
    "responses-on-messages",
    "messages-on-chat",
    "messages-on-responses",
    "messages-on-messages"
);

fn check(caller: Wire, provider: Wire, suffix: &str, got: &str, expected: &str) {
    let name = format!("{}-on-{}.{suffix}", caller.name(), provider.name());
    if std::env::var_os("TURNOUT_BLESS").is_some() {
        return std::fs::write(format!("{}/tests/golden/expected/{name}", env!("CARGO_MANIFEST_DIR")), got).unwrap();
    }
    assert_eq!(got, expected, "{name}");
}

fn request(caller: Wire, streamed: bool) -> Request {
    scan(caller, given(caller).request.replace(r#""stream": true"#, &format!(r#""stream": {streamed}"#)))
}

#[test]
fn requests_match_their_golden_files() {
    for ((caller, provider), [expected, ..]) in directions().zip(EXPECTED) {
        let got = to(provider).bytes(&request(caller, true));
        serde_json::from_str::<Value>(&got).unwrap();
        check(caller, provider, "request.json", &got, expected);
    }
}

#[test]
fn replies_match_their_golden_files_when_split_at_any_byte() {
    for ((caller, provider), [_, plain, stream]) in directions().zip(EXPECTED) {
        let forms =
            [(false, given(provider).reply, "reply.json", plain), (true, given(provider).stream, "reply.sse", stream)];
        for (streamed, answer, suffix, expected) in forms {
            let plan = to(provider).prepare(&request(caller, streamed)).unwrap().reply;
            let reply =
                || Reply::new(plan.clone(), &ReplyHead { status: 200, content_type: "", content_encoding: "" }, None);
            let whole = feed(reply(), [answer.as_bytes()]);
            check(caller, provider, suffix, &whole.body, expected);
            assert_eq!(whole.outcome, Some(Ok(())));
            assert_eq!(feed(reply(), answer.as_bytes().chunks(1)), whole);
            for at in 0..answer.len() {
                let (first, second) = answer.as_bytes().split_at(at);
                assert_eq!(feed(reply(), [first, second]), whole, "{caller:?} on {provider:?}, split at {at}");
            }
        }
    }
}

#[test]
fn any_line_ending_gives_the_same_events() {
    for ((caller, provider), ending) in directions().flat_map(|direction| [(direction, "\r\n"), (direction, "\r")]) {
        let (request, stream) = (request(caller, true), given(provider).stream);
        let usual = feed(to(provider).reply(&request, 200, ""), [stream.as_bytes()]);
        for size in [1, 2, 7, stream.len()] {
            let got = feed(to(provider).reply(&request, 200, ""), stream.replace('\n', ending).as_bytes().chunks(size));
            assert_eq!((got.body.replace(ending, "\n"), got.usage), (usual.body.clone(), usual.usage));
        }
    }
}

#[test]
fn a_plain_reply_to_a_streamed_call_becomes_a_stream() {
    for (caller, provider) in directions() {
        let got = to(provider).answers(caller, given(caller).request, given(provider).reply);
        assert_eq!((got.text(caller).as_str(), got.outcome), ("Opening 日本語.txt 😀", Some(Ok(()))), "{got:?}");
        let arguments = match caller {
            Chat => got.joined("/choices/0/delta/tool_calls/0/function/arguments"),
            Responses => got.joined("/item/arguments"),
            Messages => got.joined("/delta/partial_json"),
        };
        assert!(arguments.starts_with(r#"{"path":"日本語.txt"}"#), "{got:?}");
    }
}
