//! What a caller gets of a provider's response: its headers, and a body that states its length.

use serde_json::json;
use turnout_tests::*;

use crate::fallback::{pair, routing_with};
use crate::requests::gzip;

#[tokio::test]
async fn the_headers_of_a_providers_site_and_connection_stay_behind_and_the_rest_go_on() {
    let (alpha, _beta, router) = pair(Wire::Chat).await;
    let dropped = [
        ("set-cookie", "a=1"),
        ("set-cookie", "b=\u{e9}"),
        ("alt-svc", "h3=\"\u{e9}\""),
        ("access-control-allow-origin", "*"),
        ("x-turnout-estimate", "\u{e9}"),
        ("x-not-utf-8", "\u{e9}"),
    ];
    let others = [("link", "<a>"), ("link", "<b>"), ("content-type", "text/html"), ("x-turnout-attempts", "9")];
    let headers = dropped.iter().chain(&others).map(|&(name, value)| (name.to_owned(), value.to_owned()));
    alpha.fail(Fault::Headers(headers.collect()));

    for wire in Wire::ALL {
        for (call, content_type) in
            [(router.call(wire), "application/json"), (router.call(wire).streamed(), "text/event-stream")]
        {
            let reply = call.send().await.ok();
            let all = |name| reply.headers.get_all(name).iter().map(|it| it.to_str().unwrap()).collect::<Vec<_>>();
            assert!(dropped.iter().all(|(name, _)| !reply.headers.contains_key(*name)), "{reply:?}");
            assert_eq!(
                [all("link"), all("content-type"), all("x-turnout-attempts")],
                [vec!["<a>", "<b>"], vec![content_type], vec!["1"]]
            );
            let length = (!reply.is_stream()).then(|| reply.body.len().to_string());
            assert_eq!((all("content-length"), reply.text()), (Vec::from_iter(length.as_deref()), alpha.text()));
        }
    }
}

#[tokio::test]
async fn a_reply_that_states_its_length_is_judged_whole_however_it_arrives() {
    let ca = Ca::generate();
    let answer = json!({
        "choices": [{ "message": { "content": "word ".repeat(100_000) }, "finish_reason": "stop" }],
        "usage": { "prompt_tokens": 7, "completion_tokens": 11 },
    });
    let (answer, error) = (answer.to_string(), json!({ "error": { "message": "Overloaded" } }).to_string());
    let stated = |length: usize, body: &[u8], pieces: usize| {
        let chunks = body.chunks(body.len().div_ceil(pieces)).map(Vec::from).collect();
        Fault::Raw { status: 200, headers: vec![("content-length".to_owned(), length.to_string())], chunks }
    };
    for alpha in [Provider::start("alpha", Wire::Chat), Provider::builder("alpha", Wire::Chat).tls(&ca).start()] {
        let beta = Provider::start("beta", Wire::Chat);
        let router = Router::start(&routing_with(&[(&alpha, ""), (&beta, "")]), &chain(&[&alpha, &beta])).await;
        let zipped = gzip(answer.as_bytes());
        for pieces in [1, 3] {
            for fault in [
                stated(answer.len(), answer.as_bytes(), pieces),
                stated(zipped.len(), &zipped, pieces).header("content-encoding", "gzip"),
            ] {
                alpha.fail(fault);
                let reply = router.call(Wire::Chat).send().await.ok();
                assert!(reply.raw() == answer && reply.header("content-encoding").is_none());
                let row = router.call_row(&reply).await;
                assert_eq!(json!([row["outcome"], row["output_tokens"]]), json!(["completed", 11]));
            }
            for fault in
                [stated(error.len(), error.as_bytes(), pieces), stated(answer.len() + 1, answer.as_bytes(), pieces)]
            {
                alpha.fail(fault);
                assert_eq!(router.call(Wire::Chat).send().await.ok().served_by(), "beta/beta-high");
            }
        }
        router.assert_vm_never_restarted().await;
    }
}
