//! Requests that Envoy finds ready in one turn of its event loop.

use futures::StreamExt;
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use turnout_tests::*;

use crate::fallback::hinting_server;
use crate::judge::{Oracle, judged, verdict};
use crate::smart::HARD;

/// Envoy stands still while they are sent, each on a connection of its own. The callers that `leave` are gone by then.
async fn at_once(router: &Router, bodies: &[String], leave: impl Fn(usize) -> bool) -> Vec<Option<String>> {
    let envoy = Pid::from_raw(router.envoy_pid().unwrap().cast_signed()).unwrap();
    kill_process(envoy, Signal::STOP).unwrap();
    let mut sockets = Vec::new();
    for (nth, body) in bodies.iter().enumerate() {
        let request = format!(
            "POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n\
             connection: close\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        let mut socket = TcpStream::connect(router.addr()).await.unwrap();
        socket.write_all(request.as_bytes()).await.unwrap();
        sockets.push((!leave(nth)).then_some(socket));
    }
    kill_process(envoy, Signal::CONT).unwrap();
    let read = async |socket: Option<TcpStream>| {
        let mut reply = String::new();
        socket?.read_to_string(&mut reply).await.unwrap();
        Some(reply)
    };
    futures::future::join_all(sockets.into_iter().map(read)).await
}

fn asking(model: &str, ask: &str) -> String {
    let mut body = body(Wire::Chat, ask);
    body["model"] = model.into();
    body.to_string()
}

fn header<'a>(reply: &'a str, name: &str) -> &'a str {
    reply.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_else(|| panic!("{reply}"))
}

#[tokio::test]
async fn each_of_a_burst_reaches_its_own_provider_and_gets_its_own_reply() {
    let [spent, alpha, beta] = ["spent", "alpha", "beta"].map(|name| Provider::start(name, Wire::Chat));
    let routing = routing(&[&spent, &alpha, &beta]).replace("complexity: high", "complexity: high, caller_models: any");
    let fallback = chain(&[&spent, &beta]);
    let router = Router::builder(&(routing + "breakers: { enabled: false }\n"), &fallback).workers(1).start().await;
    spent.fail(Fault::Quota);
    let ask = |nth: usize| format!("<{nth}>{}", "x".repeat(nth));
    let kinds = ["alpha/alpha-high", "beta/beta-high", "unnamed", "broken", "alpha/alpha-high"];
    let body = |nth: usize| if nth % 5 == 3 { ask(nth) } else { asking(kinds[nth % 5], &ask(nth)) };

    // More than a cohort holds.
    let replies = at_once(&router, &Vec::from_fn(200, body), |nth| nth % 5 == 4).await;

    for (nth, reply) in replies.iter().enumerate().filter_map(|(nth, reply)| Some((nth, reply.as_deref()?))) {
        let asked = |provider: &Provider| provider.requests().iter().filter(|it| it.mentions(&ask(nth))).count();
        let (expected, provider) = match nth % 5 {
            0 => ([0, 1, 0], &alpha),
            1 => ([0, 0, 1], &beta),
            2 => ([1, 0, 1], &beta),
            _ => {
                assert!(reply.starts_with("HTTP/1.1 400") && reply.contains("invalid_json"), "{reply}");
                continue;
            }
        };
        assert_eq!([&spent, &alpha, &beta].map(asked), expected, "{nth}: {reply}");
        assert_eq!(header(reply, "x-turnout-served-by"), format!("{0}/{0}-high", provider.name()));
        assert!(reply.contains(&provider.text()), "{reply}");
    }
    for provider in [&spent, &alpha, &beta] {
        assert_eq!(provider.rejections(), [""; 0]);
        assert!(!provider.requests().iter().any(|it| it.mentions("x-turnout")));
    }
    router.assert_vm_never_restarted().await;
}

#[tokio::test]
async fn each_of_a_burst_hears_the_judge() {
    let (alpha, oracle) = (Provider::start("alpha", Wire::Chat), Oracle::start(verdict("simple", 0.99)).await);
    let routing = judged(&alpha, &oracle, "shadow: false, deadline_s: 2, always: true");
    let router = Router::builder(&routing, "").workers(1).start().await;

    let bodies = Vec::from_fn(6, |nth| asking("auto", &format!("{HARD} {nth}")));
    for reply in at_once(&router, &bodies, |nth| nth == 2).await.into_iter().flatten() {
        assert_eq!(header(&reply, "x-turnout-served-by"), "alpha/alpha-small");
    }
    router.assert_vm_never_restarted().await;
}

#[tokio::test]
async fn the_streams_of_one_http2_connection_are_kept_apart() {
    let [alpha, beta] = ["alpha", "beta"].map(|name| Provider::start(name, Wire::Chat));
    // Each call comes back through the front, among those that are new.
    let routing = routing(&[&alpha, &beta]).replace(&alpha.addr().to_string(), &hinting_server().await);
    let router = Router::start(&(routing + "breakers: { enabled: false }\n"), &chain(&[&alpha, &beta])).await;
    let client = reqwest::Client::builder().no_proxy().http2_prior_knowledge().build().unwrap();
    let call = |nth: usize| {
        let call = Call::on(&client, &router.url(), Wire::Chat).ask(&format!("<{nth}>{}", "x".repeat(nth * 500)));
        call.set("stream", nth.is_multiple_of(2)).send()
    };

    let replies: Vec<_> = futures::stream::iter(0..200).map(call).buffered(40).collect().await;

    for (nth, reply) in replies.into_iter().map(Reply::ok).enumerate() {
        let asked = beta.requests().iter().filter(|it| it.text().contains(&format!("<{nth}>"))).count();
        assert_eq!((asked, reply.text(), reply.is_stream()), (1, beta.text(), nth.is_multiple_of(2)), "{nth}");
    }
    router.assert_vm_never_restarted().await;
}
