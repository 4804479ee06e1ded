//! Holding, committing and ending a stream.

use turnout_wire::FailureClass::*;

use crate::support::*;
use crate::test;

fn open(caller: Wire, provider: Wire) -> Reply {
    to(provider).reply(&scan(caller, hello(caller, json!({"stream": true}))), 200, "")
}

/// A stream that has had its first content.
fn flowing(caller: Wire, provider: Wire) -> Reply {
    let mut reply = open(caller, provider);
    assert_eq!(reply.feed(format!(": wait\n\n{}", preamble(provider)).as_bytes(), false), Step::Hold);
    std::assert_matches!(reply.feed(text_event(provider, "Hi").as_bytes(), false), Step::Send(_));
    reply
}

fn quota_event(wire: Wire) -> String {
    let error = json!({"code": "insufficient_quota", "message": "Spent"});
    sse([match wire {
        Chat => json!({"error": error}),
        Responses => json!({"type": "error", "code": "insufficient_quota", "message": "Spent"}),
        Messages => json!({"type": "error", "error": error}),
    }])
}

#[test]
fn an_error_after_the_preamble_fails_the_attempt_unseen() {
    for (caller, provider) in directions() {
        let got = to(provider).streams(caller, preamble(provider) + &quota_event(provider));
        assert_eq!((got.class(), got.body.as_str()), (Some(QuotaExhausted), ""));
        assert_eq!(to(provider).streams(caller, preamble(provider)).class(), Some(Gateway5xx));
    }
}

#[test]
fn every_providers_way_of_failing_in_a_stream_is_understood() {
    let failed = json!({"type": "response.failed", "response": {"status": "failed", "error": {"code": "invalid_prompt", "message": "No"}}});
    let cases = [
        (
            Messages,
            sse([json!({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}})]),
            ProviderUnavailable,
        ),
        (
            Messages,
            sse([json!({"type": "message_delta", "delta": {"stop_reason": "model_context_window_exceeded"}})]),
            ContextExceeded,
        ),
        (Responses, sse([failed]), Refusal),
        (Chat, sse([json!({"choices": [], "x_groq": {"error": "over capacity"}})]), ProviderUnavailable),
        (
            Chat,
            sse([json!({"error": {"code": "429", "message": "Slow"}, "choices": [{"finish_reason": "error"}]})]),
            QuotaExhausted,
        ),
        (Chat, chat_stream([], "insufficient_system_resource"), ProviderUnavailable),
        (
            Chat,
            "error: {\"code\":400,\"message\":\"the request exceeds the available context size\"}\n\n".into(),
            ContextExceeded,
        ),
        (Chat, "data: {\"choices\":[\n\n".into(), Gateway5xx),
    ];
    for (wire, stream, class) in cases {
        assert_eq!(to(wire).streams(wire, &stream).class(), Some(class), "{stream}");
    }
}

#[test]
fn an_error_after_content_keeps_its_code_and_message_in_the_callers_protocol() {
    for (caller, provider) in directions() {
        let stream = preamble(provider) + &text_event(provider, "Hi") + &quota_event(provider) + &ending(provider);
        let got = to(provider).streams(caller, stream);
        assert_eq!((got.text(caller).as_str(), got.outcome), ("Hi", Some(Err(QuotaExhausted))));
        let at = if caller == Responses { "" } else { "/error" };
        assert_eq!(
            (got.joined(&format!("{at}/code")), got.joined(&format!("{at}/message"))),
            ("insufficient_quota".into(), "Spent".into())
        );
        assert!(!["[DONE]", "message_stop", "response.completed"].iter().any(|end| got.body.contains(end)), "{got:?}");
    }
}

#[test]
fn a_stream_that_stops_short_ends_in_an_error_that_agents_retry() {
    for (caller, provider) in directions() {
        let cut = &text_event(provider, "lost")[..30];
        let got = to(provider).streams(caller, preamble(provider) + &text_event(provider, "Hi") + cut);
        assert_eq!((got.text(caller).as_str(), got.outcome), ("Hi", Some(Err(Gateway5xx))));
        assert!(got.joined("/error/message").contains("503") && got.joined("/error/code") == "server_error", "{got:?}");
        assert_eq!(got.body.contains("response.failed"), caller == Responses);
    }
}

#[test]
fn a_missing_last_blank_line_does_not_break_a_finished_stream() {
    for (caller, provider) in directions() {
        let got = to(provider)
            .streams(caller, (preamble(provider) + &text_event(provider, "Hi") + &ending(provider)).trim_end());
        assert!(got.outcome == Some(Ok(())) && got.body.ends_with("\n\n"), "{got:?}");
    }
}

#[test]
fn a_providers_pings_become_the_callers_keep_alives() {
    for (caller, provider) in directions().filter(|(caller, provider)| caller != provider) {
        let Step::Send(sent) = flowing(caller, provider).feed(b": ping\n\n", false) else { panic!("nothing sent") };
        let kind = match caller {
            Chat => ": keep-alive",
            Responses => "event: response.in_progress",
            Messages => "event: ping",
        };
        assert!(sent.starts_with(kind.as_bytes()));
    }
}

#[test]
fn on_its_own_wire_a_long_stream_passes_untouched_and_nothing_is_kept() {
    for wire in WIRES {
        let mut reply = flowing(wire, wire);
        let (held, event) = (reply.held(), text_event(wire, "the \"error\" in usage\" of a signature"));
        for _ in 0..1000 {
            assert_eq!(reply.feed(event.repeat(2).as_bytes(), false), Step::Pass);
        }
        assert_eq!((reply.held(), reply.outcome()), (held, None));
    }
}

#[test]
fn no_event_waits_for_a_later_one() {
    for (caller, provider) in directions() {
        let mut reply = flowing(caller, provider);
        for word in ["first", "second", "third"] {
            match reply.feed(text_event(provider, word).as_bytes(), false) {
                Step::Send(sent) => assert!(sent.ends_with(b"\n\n") && String::from_utf8_lossy(&sent).contains(word)),
                step => assert_eq!(step, Step::Pass),
            }
        }
    }
}

#[test]
fn a_preamble_is_not_held_without_bound() {
    let comments = ": wait\n\n".repeat(140_000);
    let mut reply = open(Messages, Messages);
    assert_eq!(reply.feed(preamble(Messages).as_bytes(), false), Step::Hold);
    std::assert_matches!(reply.feed(comments.as_bytes(), false), Step::Send(_));
    std::assert_matches!(open(Messages, Messages).feed(comments.as_bytes(), false), Step::Failed(_));
}

#[test]
fn a_cut_by_the_output_limit_is_reported_as_one() {
    let stream = chat_stream([json!({"content": "Hi"})], "length");
    assert_eq!(to(Chat).streams(Messages, &stream).joined("/delta/stop_reason"), "max_tokens");
    let responses = to(Chat).streams(Responses, &stream);
    assert_eq!(responses.joined("/response/incomplete_details/reason"), "max_output_tokens");
    assert_eq!(to(Responses).streams(Chat, responses.body).joined("/choices/0/finish_reason"), "length");
}

#[test]
fn a_small_reply_cannot_swell_into_a_huge_stream() {
    let blocks = format!(r#"{{"content":[{}{{}}],"stop_reason":"end_turn"}}"#, "{},".repeat(250_000));
    assert!(to(Messages).streams(Messages, blocks).failure.unwrap().message.contains("250000 items"));

    let long = "a".repeat(100_000);
    let item = json!({"type": "message", "id": long, "content": vec![json!({"text": "a"}); 100]});
    let start = sse([json!({"type": "message_start", "message": {"model": long}})]);
    for got in [
        to(Responses).streams(Responses, json!({"output": [item]})),
        to(Messages).streams(Chat, start + &text_event(Messages, "a").repeat(100) + &ending(Messages)),
    ] {
        assert!(got.outcome == Some(Ok(())) && got.body.len() < 5 * long.len(), "{} bytes", got.body.len());
    }
}

#[test]
fn nothing_follows_the_routers_own_error_event_however_the_stream_is_cut() {
    for wire in WIRES {
        let failed = sse([json!({"type": "response.failed", "response": {"id": "too-late"}})]);
        let stream = preamble(wire) + &text_event(wire, "Hi") + "data: {\"usage\"\n\n" + &failed;
        let [whole, cut] = [stream.len(), 1].map(|size| feed(open(wire, wire), stream.as_bytes().chunks(size)));
        assert!(whole.body.contains("not valid JSON") && !whole.body.contains("too-late"), "{whole:?}");
        assert_eq!(cut, whole);
    }
}
