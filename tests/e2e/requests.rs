//! Requests that are odd, broken, too large or not allowed.

use std::io::Write;

use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use turnout_tests::*;

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Sends these bytes as they are, and gives the reply up to the end of its JSON.
async fn exchange(router: &Router, request: &[u8]) -> String {
    let mut socket = tokio::net::TcpStream::connect(router.addr()).await.unwrap();
    socket.write_all(request).await.unwrap();
    let mut reply = Vec::new();
    while !reply.ends_with(b"}") && socket.read_buf(&mut reply).await.unwrap() > 0 {}
    String::from_utf8_lossy_owned(reply)
}

#[tokio::test]
async fn bad_requests_get_their_answer_in_the_callers_format_and_crash_nothing() {
    let alpha = Provider::builder("alpha", Wire::Chat).also(Wire::Responses).also(Wire::Messages).start();
    let router = Router::start(&routing(&[&alpha]), "").await;
    let deep = format!(r#"{{"messages":[],"input":[],"x":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    let bomb = gzip(&vec![b' '; 1 << 20]).repeat(33);
    for wire in [Wire::Chat, Wire::Responses, Wire::Messages] {
        let call = || router.call(wire);
        for (call, status, named) in [
            (call().raw(""), 400, "empty"),
            (call().raw(r#"{"model": "x", "messages": ["#), 400, "JSON"),
            (call().raw("[]"), 400, "object"),
            (call().raw(&b"\xff\xfe{\0}\0"[..]), 400, ""),
            (call().raw(deep.clone()), 400, "256"),
            (call().raw(vec![b' '; (32 << 20) + 1]), 413, "32 MiB"),
            (call().raw(bomb.clone()).header("content-encoding", "gzip"), 413, "32 MiB"),
            (call().header("content-encoding", "gzip"), 400, "gzip"),
            (call().header("content-encoding", "compress"), 415, "compress"),
            (call().model("x\r\nx-injected: 1"), 400, "model"),
            (call().header("x-agent", &"a".repeat(300)), 400, "agent"),
        ] {
            let reply = call.send().await;
            assert_eq!(reply.status, status, "{wire:?} {reply:?}");
            assert!(reply.json()["error"]["message"].as_str().unwrap().contains(named), "{reply:?}");
            assert_eq!(reply.json()["type"] == "error", wire == Wire::Messages, "{reply:?}");
        }
    }
    assert!(router.post("/api/complete").raw("{").send().await.json()["error"].is_string());
    assert_eq!(router.get("/v1/chat/completions").send().await.header("allow"), Some("POST"));
    assert_eq!(router.get("/v1/files").send().await.status, 404);
    assert_eq!(router.get("/turnout/resume/guess").send().await.status, 404);
    assert_eq!(router.get("/api/llm/routing/resolve?tools=maybe").send().await.status, 400);
    assert_eq!(alpha.calls(), 0);

    let head = "POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\n";
    let announced = exchange(&router, format!("{head}content-length: 99999999999\r\n\r\n").as_bytes()).await;
    assert!(announced.starts_with("HTTP/1.1 413"), "{announced}");
    let good = body(Wire::Chat, "hi").to_string();
    let chunked = format!("transfer-encoding: chunked\r\n\r\n{:x}\r\n{good}\r\n0\r\n\r\n", good.len());
    let latin1 = b"openai-beta: caf\xe9\r\nx-name: caf\xc3\xa9\r\nuser-agent: after\r\n";
    let latin1 = exchange(&router, &[head.as_bytes(), latin1, chunked.as_bytes()].concat()).await;
    assert!(latin1.starts_with("HTTP/1.1 200"), "{latin1}");
    let sent = alpha.last_request();
    assert_eq!([sent.header("openai-beta"), sent.header("user-agent")], [None, Some("after")]);
    let compressed = router.call(Wire::Chat).raw(gzip(good.as_bytes())).header("content-encoding", "gzip");
    assert_eq!(compressed.send().await.ok().text(), alpha.text());
    assert_eq!(alpha.last_request().header("content-encoding"), None);
    router.assert_vm_never_restarted().await;
}

#[tokio::test]
async fn a_request_may_end_in_http2_trailers() {
    let (alpha, beta, router) = crate::fallback::pair(Wire::Chat).await;
    alpha.fail(Fault::Quota);
    let client = reqwest::Client::builder().no_proxy().http2_prior_knowledge().build().unwrap();
    for (text, status) in [(body(Wire::Chat, "hi").to_string(), 200), (String::new(), 400)] {
        let trailers = reqwest::header::HeaderMap::from_iter([("x-sum".parse().unwrap(), "1".parse().unwrap())]);
        let body = Full::new(Bytes::from(text)).with_trailers(async { Some(Ok(trailers)) });
        let request = client.post(format!("{}/v1/chat/completions", router.url())).body(reqwest::Body::wrap(body));
        assert_eq!(request.send().await.unwrap().status(), status);
    }
    assert_eq!(beta.last_request().json()["model"], "beta-high");
    router.assert_vm_never_restarted().await;
}

#[tokio::test]
async fn a_large_body_reaches_each_attempt_whole_however_it_is_framed() {
    let (alpha, beta) = (Provider::start("alpha", Wire::Chat), Provider::start("beta", Wire::Chat));
    let routing = routing(&[&alpha, &beta]) + "breakers: { enabled: false }\n";
    let router = Router::start(&routing, &chain(&[&alpha, &beta])).await;
    alpha.fail(Fault::Quota);
    let ask: String = (0..200_000).map(|number| format!("{number} ")).collect();
    let text = body(Wire::Chat, &ask).to_string();
    let url = format!("{}/v1/chat/completions", router.url());
    let http2 = reqwest::Client::builder().no_proxy().http2_prior_knowledge().build().unwrap();
    let trailed = || {
        let trailers = reqwest::header::HeaderMap::from_iter([("x-sum".parse().unwrap(), "1".parse().unwrap())]);
        reqwest::Body::wrap(Full::new(Bytes::from(text.clone())).with_trailers(async { Some(Ok(trailers)) }))
    };
    let in_pieces = || {
        let pieces: Vec<_> = text.as_bytes().chunks(100_001).map(|piece| std::io::Result::Ok(piece.to_vec())).collect();
        reqwest::Body::wrap_stream(futures::stream::iter(pieces))
    };
    for (served, request) in (1..).zip([
        client().post(&url).body(text.clone()),
        client().post(&url).body(in_pieces()),
        http2.post(&url).body(in_pieces()),
        http2.post(&url).body(in_pieces()).header("content-length", text.len()),
        http2.post(&url).body(trailed()).header("content-length", text.len()),
    ]) {
        assert_eq!(request.send().await.unwrap().status(), 200);
        for provider in [&alpha, &beta] {
            assert!(provider.calls() == served && provider.last_request().json()["messages"][0]["content"] == ask);
        }
    }
    router.assert_vm_never_restarted().await;
}

#[tokio::test]
async fn past_the_cap_on_buffered_bytes_a_call_is_refused_until_there_is_room() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let router = Router::start(&(routing(&[&alpha]) + "limits: { buffered_mib: 64 }\n"), "").await;
    let large = router.call(Wire::Chat).ask(&"x".repeat(22 << 20));
    alpha.fail_next(2, Fault::Pause(At::BeforeHeaders));
    let held = [large.clone(), large.clone()].map(|call| tokio::spawn(call.send()));
    eventually("both to be in flight", async || alpha.calls() == 2).await;

    let refused = large.clone().send().await;
    assert!(refused.status == 503 && refused.raw().contains("limits.buffered_mib"), "{refused:?}");
    router.call(Wire::Chat).send().await.ok();
    alpha.release();
    for call in held {
        call.await.unwrap().ok();
    }
    large.send().await.ok();
}

#[tokio::test]
async fn without_keys_no_web_page_can_call_and_with_keys_nobody_else() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let router = Router::builder(&routing(&[&alpha]), "").env("TEAM", "team-token").start().await;
    let calls = || [router.call(Wire::Chat), router.get("/api/llm/routing/resolve"), router.get("/v1/models")];
    for call in calls() {
        for (name, value) in [("host", "evil.test"), ("origin", "https://evil.test"), ("sec-fetch-site", "cross-site")]
        {
            assert_eq!(call.clone().header(name, value).send().await.status, 403, "{name}");
        }
        call.header("origin", &router.url()).send().await.ok();
    }
    assert_eq!(router.get("/api/llm/routing").send().await.status, 401);

    router.edit(&(routing(&[&alpha]) + "keys: {}\n"), "").await;
    assert_eq!(router.call(Wire::Chat).bearer("team-token").send().await.status, 401);
    router.edit(&(routing(&[&alpha]) + "keys: { team: { token_env: TEAM } }\n"), "").await;
    for call in calls() {
        assert_eq!(call.clone().send().await.status, 401);
        assert_eq!(call.clone().bearer("wrong").send().await.status, 401);
        call.clone().bearer("team-token").send().await.ok();
        call.clone().header("x-api-key", "team-token").send().await.ok();
        call.header("x-turnout-key", "team-token").header("host", "llm.example").send().await.ok();
    }
    assert_eq!(router.call(Wire::Chat).bearer(&router.operator_token()).send().await.status, 401);
    assert_eq!(router.api("/api/llm/routing/resolve").await["route"]["provider"], "alpha");
    let models = router.get("/v1/models").bearer("team-token").send().await.json();
    assert_eq!((&models["object"], &models["data"][0]["id"]), (&json!("list"), &json!("default")));

    let quoted = json!({"error": {"message": format!("Incorrect API key provided: {}", alpha.key())}});
    alpha.fail(Fault::reply(401, quoted));
    let reply = router.call(Wire::Chat).bearer("team-token").send().await;
    assert_eq!(reply.error()["message"], "Incorrect API key provided: [redacted]");
    assert!(!router.logs().contains(&alpha.key()) && !router.logs().contains("team-token"));
}

#[tokio::test]
async fn only_envoy_gets_the_snapshot() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let router = Router::start(&routing(&[&alpha]), "").await;
    let client = reqwest::Client::builder().no_proxy().http2_prior_knowledge().build().unwrap();
    let discovery = "envoy.service.discovery.v3.AggregatedDiscoveryService/StreamAggregatedResources";
    for method in ["turnout.v1.Feed/Follow", discovery] {
        let request =
            client.post(format!("http://{}/{method}", router.grpc_addr())).bearer_auth(router.operator_token());
        let response = request.header("content-type", "application/grpc").send().await.unwrap();
        assert_eq!(response.headers()["grpc-status"], "16", "{method}");
    }
}
