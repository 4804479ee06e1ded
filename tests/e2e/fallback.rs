//! Falling back inside Envoy: every way in which an attempt can fail, and what the next provider then sees.

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use turnout_tests::*;

const WIRES: [Wire; 3] = [Wire::Chat, Wire::Responses, Wire::Messages];

/// These tests fail one provider over and over, and expect it to be asked each time.
pub fn always_tried(routing: String) -> String {
    routing + "breakers: { enabled: false }\n"
}

/// The routing file, with more keys for some of the providers.
pub fn routing_with(providers: &[(&Provider, &str)]) -> String {
    let plain = routing(&providers.iter().map(|(provider, _)| *provider).collect::<Vec<_>>());
    let extended = providers.iter().filter(|(_, extra)| !extra.is_empty());
    always_tried(
        extended.fold(plain, |text, (provider, extra)| text.replace(&provider.yaml(), &provider.yaml_with(extra))),
    )
}

/// The address of a server that sends a 103, and then fails.
pub async fn hinting_server() -> String {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    let hinting = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = hinting.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = hinting.accept().await {
            tokio::spawn(async move {
                let reply = "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 503 Busy\r\ncontent-length: 2\r\nconnection: close\r\n\r\n{}";
                let _ = socket.read(&mut [0; 4096]).await;
                let _ = socket.write_all(reply.as_bytes()).await;
                let _ = socket.read_to_end(&mut Vec::new()).await;
            });
        }
    });
    address
}

pub async fn pair(wire: Wire) -> (Provider, Provider, Router) {
    let (alpha, beta) = (Provider::start("alpha", wire), Provider::start("beta", wire));
    let router = Router::start(&routing_with(&[(&alpha, ""), (&beta, "")]), &chain(&[&alpha, &beta])).await;
    (alpha, beta, router)
}

#[tokio::test]
async fn a_failure_before_the_first_content_falls_back_unseen() {
    for wire in WIRES {
        let (alpha, beta, router) = pair(wire).await;
        let faults = [
            Fault::Quota,
            Fault::Status(500),
            Fault::Status(503),
            Fault::ContextOverflow,
            Fault::Empty,
            Fault::Reset(At::AfterPreamble),
            Fault::ErrorEvent(At::AfterPreamble),
            Fault::Cut(At::AfterPreamble),
            Fault::reply(502, "<html>Bad gateway</html>"),
            Fault::reply(307, "").header("location", &format!("{}/elsewhere", alpha.url())),
            Fault::reply(429, "{}").header("x-envoy-ratelimited", "true"),
        ];
        for fault in faults {
            for call in [router.call(wire), router.call(wire).streamed()] {
                alpha.fail_next(1, fault.clone());
                let reply = call.send().await.ok();
                assert_eq!((reply.served_by(), reply.attempts()), ("beta/beta-high", 2), "{wire:?} {fault:?}");
                assert_eq!(reply.text(), beta.text(), "{wire:?} {fault:?}");
                assert!(!reply.raw().contains("alpha"), "{reply:?}");
            }
        }
        let reply = router.call(wire).streamed().send().await.ok();
        assert_eq!((reply.served_by(), reply.attempts()), ("alpha/alpha-high", 1));
        assert_eq!(reply.header("x-turnout-route"), Some("defaults.fg-chat"));
        router.assert_vm_never_restarted().await;
    }
}

#[tokio::test]
async fn a_stream_that_fails_after_content_never_ends_as_if_it_had_succeeded() {
    for wire in WIRES {
        let (alpha, beta, router) = pair(wire).await;
        for fault in [Fault::Cut(At::AfterContent), Fault::ErrorEvent(At::AfterContent)] {
            alpha.fail_next(1, fault.clone());
            let reply = router.call(wire).streamed().send().await;
            assert!(!reply.completed() && !reply.error().is_null(), "{fault:?} {reply:?}");
        }
        alpha.fail_next(1, Fault::Pause(At::AfterContent));
        let mut stream = router.call(wire).streamed().open().await;
        stream.first_text().await;
        alpha.stop();
        assert!(stream.finish().await.broken);
        assert_eq!(beta.calls(), 0);
    }
}

#[tokio::test]
async fn the_callers_own_errors_and_the_last_failure_come_back_unchanged() {
    let (alpha, beta, router) = pair(Wire::Chat).await;
    for status in [400, 401] {
        let body = json!({"error": {"message": "no", "type": "invalid_request_error", "odd": [1]}}).to_string();
        alpha.fail_next(1, Fault::reply(status, &body).header("x-request-id", "theirs"));
        let reply = router.call(Wire::Chat).send().await;
        assert_eq!((reply.status, reply.raw(), reply.attempts()), (status, body, 1));
        assert_eq!(reply.header("x-request-id"), Some("theirs"));
    }
    assert_eq!(beta.calls(), 0);

    alpha.fail(Fault::Status(500));
    beta.fail(Fault::RateLimit { retry_after: 7 });
    let reply = router.call(Wire::Chat).send().await;
    assert_eq!((reply.status, reply.header("retry-after"), reply.attempts()), (429, Some("7"), 2));
    assert_eq!(beta.calls(), 1);

    let reply = router.post("/api/complete").json(body(Wire::Chat, "hi")).send().await;
    assert_eq!((reply.status, &reply.json()["type"]), (429, &json!("QUOTA_EXHAUSTED")));
    assert_eq!(reply.json()["attempts"][0]["failureClass"], "gateway_5xx");
    beta.heal();
    let reply = router.post("/api/complete").json(body(Wire::Chat, "hi")).send().await.ok().json();
    assert_eq!((&reply["provider"], &reply["fallbackFrom"]), (&json!("beta"), &json!("alpha")));
    assert_eq!((&reply["content"], &reply["model"]), (&json!(beta.text()), &json!("beta-medium")));

    alpha.stop();
    beta.stop();
    let reply = router.call(Wire::Chat).send().await;
    assert_eq!((reply.status, &reply.error()["code"], reply.attempts()), (502, &json!("network_error"), 2));
}

#[tokio::test]
async fn no_provider_sees_anothers_key_or_headers_or_the_callers() {
    let (alpha, beta) = (Provider::start("alpha", Wire::Messages), Provider::start("beta", Wire::Messages));
    let gamma = Provider::builder("gamma", Wire::Messages).keyless().start();
    let providers = [(&alpha, "headers: { x-tenant: alpha-tenant }"), (&beta, "timeout_ms: 60000"), (&gamma, "")];
    let router = Router::start(&routing_with(&providers), &chain(&[&alpha, &beta, &gamma])).await;
    alpha.fail(Fault::Quota);
    beta.fail(Fault::Reset(At::BeforeHeaders));
    let call = router.call(Wire::Messages).bearer("caller-secret").header("x-api-key", "caller-secret");
    let call = call.header("cookie", "caller-secret").header("x-turnout-key", "caller-secret");
    assert_eq!(call.send().await.ok().served_by(), "gamma/gamma-high");

    assert_eq!(alpha.last_request().header("x-tenant"), Some("alpha-tenant"));
    for (provider, foreign) in [
        (&alpha, vec![beta.key()]),
        (&beta, vec![alpha.key(), "alpha-tenant".into()]),
        (&gamma, vec![alpha.key(), beta.key(), "alpha-tenant".into()]),
    ] {
        let request = provider.last_request();
        for text in foreign.iter().map(String::as_str).chain(["caller-secret", "x-envoy", "x-turnout", "x-forwarded"]) {
            assert!(!request.mentions(text), "{} saw {text}: {:?}", provider.name(), request.headers);
        }
    }
}

#[tokio::test]
async fn private_headers_from_a_caller_or_a_provider_steer_nothing() {
    let (alpha, beta, router) = pair(Wire::Chat).await;
    let forged = ["x-turnout-advance", "x-turnout-served-by", "x-turnout-hop-failed", "x-envoy-ratelimited"];
    alpha.fail_next(1, Fault::Headers(forged.map(|name| (name.to_owned(), "UT".to_owned())).into()));
    let reply = router.call(Wire::Chat).send().await.ok();
    assert_eq!((reply.served_by(), beta.calls()), ("alpha/alpha-high", 0));
    assert!(reply.headers.values().all(|value| value != "UT"), "{reply:?}");

    alpha.fail_next(1, Fault::Quota);
    let call = router.call(Wire::Chat).header("x-envoy-max-retries", "0").header("x-turnout-control", "1");
    let call = call.header("x-envoy-upstream-rq-timeout-ms", "1").header("x-turnout-hop-cluster", "turnout_control");
    assert_eq!(call.send().await.ok().served_by(), "beta/beta-high");
}

#[tokio::test]
async fn two_hundred_concurrent_fallbacks_all_succeed() {
    let (alpha, beta) = (Provider::start("alpha", Wire::Chat), Provider::start("beta", Wire::Chat));
    let routing = routing_with(&[(&alpha, ""), (&beta, "")]);
    let router = Router::builder(&routing, &chain(&[&alpha, &beta])).workers(2).start().await;
    alpha.fail(Fault::Status(503));
    beta.fail(Fault::Pause(At::BeforeHeaders));
    let calls = tokio::spawn(join_all((0..200).map(|_| router.call(Wire::Chat).streamed().send())));
    eventually("all 200 to be on their second attempt at once", async || beta.calls() == 200).await;
    beta.release();
    for reply in calls.await.unwrap() {
        assert_eq!(reply.ok().text(), beta.text());
    }
}

#[tokio::test]
async fn a_30_mb_request_falls_back_whole() {
    let (alpha, beta, router) = pair(Wire::Chat).await;
    let ask = "0123456789".repeat(3_000_000);
    alpha.fail(Fault::Quota);
    assert_eq!(router.call(Wire::Chat).ask(&ask).send().await.ok().served_by(), "beta/beta-high");
    assert!(beta.last_request().json()["messages"][0]["content"] == ask);
    eventually("its memory to be given back", async || router.admin().stat("buffered_bytes").await == 0).await;
}

#[tokio::test]
async fn each_provider_has_its_own_timeout_which_runs_to_the_first_content() {
    let [short, long, last] = ["short", "long", "last"].map(|name| Provider::start(name, Wire::Messages));
    let providers = [(&short, "timeout_ms: 1000"), (&long, "timeout_ms: 3000"), (&last, "timeout_ms: 3000")];
    let router = Router::start(&routing_with(&providers), &chain(&[&short, &long, &last])).await;
    let call = || router.call(Wire::Messages).streamed();

    // The second provider is slower than the first one's limit, and within its own.
    long.fail(Fault::Delay(Duration::from_millis(1200)));
    for at in [At::BeforeHeaders, At::AfterPreamble] {
        short.fail(Fault::Silence(at));
        assert_eq!(call().send().await.ok().served_by(), "long/long-high", "{at:?}");
    }
    short.fail(Fault::Quota);
    for at in [At::BeforeHeaders, At::AfterPreamble] {
        long.fail(Fault::Silence(at));
        assert_eq!(call().send().await.ok().served_by(), "last/last-high", "{at:?}");
    }

    // Both streams are still open when a third call, begun after them, has used up the longest limit.
    long.fail(Fault::Pause(At::AfterContent));
    let direct = call().open().await;
    short.fail_next(1, Fault::Pause(At::AfterContent));
    let hopped = call().open().await;
    long.fail(Fault::Quota);
    last.fail(Fault::Silence(At::BeforeHeaders));
    let timed_out = call().send().await;
    assert_eq!((timed_out.status, timed_out.attempts()), (504, 3));
    assert!(timed_out.raw().contains("3000 ms"), "{timed_out:?}");
    for (stream, provider) in [(direct, &long), (hopped, &short)] {
        provider.release();
        let reply = stream.finish().await.ok();
        assert!(reply.completed() && reply.text() == provider.text(), "{reply:?}");
    }
}

#[tokio::test]
async fn retry_on_and_same_provider_retries_tell_a_timeout_from_a_reset() {
    let (alpha, beta) = (Provider::start("alpha", Wire::Chat), Provider::start("beta", Wire::Chat));
    let fallback = chain(&[&alpha, &beta]) + "retry_on: [network_error]\nsame_provider_retries: 2\n";
    let router =
        Router::start(&routing_with(&[(&alpha, "timeout_ms: 2000"), (&beta, "timeout_ms: 2000")]), &fallback).await;
    for (resets, served_by) in [(2, "alpha/alpha-high"), (3, "beta/beta-high")] {
        alpha.fail_next(resets, Fault::Reset(At::BeforeHeaders));
        let reply = router.call(Wire::Chat).send().await.ok();
        assert_eq!((reply.served_by(), reply.attempts()), (served_by, resets + 1));
    }
    for (fault, status) in [(Fault::Silence(At::BeforeHeaders), 504), (Fault::Quota, 429)] {
        alpha.fail_next(1, fault);
        let reply = router.call(Wire::Chat).send().await;
        assert_eq!((reply.status, reply.attempts(), beta.calls()), (status, 1, 1));
    }
}

#[tokio::test]
async fn an_informational_response_does_not_end_the_chain() {
    let [alpha, beta, gamma] = ["alpha", "beta", "gamma"].map(|name| Provider::start(name, Wire::Chat));
    let routing = routing_with(&[(&alpha, ""), (&beta, ""), (&gamma, "")]);
    let routing = routing.replace(&alpha.addr().to_string(), &hinting_server().await);
    let router = Router::start(&routing, &chain(&[&alpha, &beta, &gamma])).await;
    beta.fail(Fault::Reset(At::BeforeHeaders));
    gamma.fail(Fault::Informational(103));
    let reply = router.call(Wire::Chat).streamed().send().await.ok();
    assert_eq!((reply.served_by(), reply.attempts(), reply.text()), ("gamma/gamma-high", 4, gamma.text()));
    assert!(!gamma.last_request().mentions(&alpha.key()));
    router.assert_vm_never_restarted().await;
}

#[tokio::test]
async fn a_caller_that_hangs_up_ends_its_attempt_and_starts_no_other() {
    let (alpha, beta, router) = pair(Wire::Chat).await;
    alpha.fail(Fault::Silence(At::AfterPreamble));
    let waiting = tokio::spawn(router.call(Wire::Chat).streamed().send());
    eventually("the provider to be asked", async || alpha.open_replies() == 1).await;
    waiting.abort();
    eventually("the provider's connection to close", async || alpha.open_replies() == 0).await;
    router.wait_for_log("route defaults.fg-chat (step 3) -> alpha/alpha-high > beta/beta-high").await;
    assert_eq!(beta.calls(), 0);
    router.assert_vm_never_restarted().await;
}

#[tokio::test]
async fn a_caller_that_does_not_read_slows_its_provider_down() {
    let alpha = Provider::builder("alpha", Wire::Chat).text(vec!["x".repeat(16 << 10); 4096]).start();
    let router = Router::start(&routing(&[&alpha]), "").await;
    let stream = router.call(Wire::Chat).streamed().open().await;
    eventually("back-pressure", async || router.admin().stat("upstream_flow_control_paused_reading_total").await > 0)
        .await;
    assert!(router.admin().stat("upstream_cx_rx_bytes_total").await < 32 << 20);
    assert_eq!(stream.finish().await.text().len(), 64 << 20);
}
