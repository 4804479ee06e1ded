//! With the default limits and four workers, Envoy lives within 1 GiB.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use flate2::write::GzEncoder;
use futures::future::join_all;
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::json;
use turnout_tests::*;

use super::{MIB, assert_at_rest, envoy_memory, without_breakers};

const CAP: u64 = 1024 * MIB;
const WORKERS: usize = 4;

async fn with_four_workers(provider: &Provider) -> Router {
    Router::builder(&without_breakers(&[provider]), "").workers(WORKERS).start().await
}

/// The kernel's record of the peak stands in for a cap. Only a cgroup can cap resident memory, and that takes root.
async fn assert_survived(router: &Router, provider: &Provider) {
    assert_at_rest(router, &[provider]).await;
    let peak = envoy_memory(router, "VmHWM");
    println!("peak resident memory: {} MiB", peak / MIB);
    assert!(peak < CAP, "{} MiB", peak / MIB);
    provider.heal();
    router.call(Wire::Chat).send().await.ok();
}

/// Sends the body that many times at once, to a provider that answers none until each is refused or with it.
async fn burst(client: &reqwest::Client, router: &Router, provider: &Provider, body: &'static str, size: usize) {
    let (before, refused) = (provider.calls(), AtomicUsize::new(0));
    provider.fail(Fault::Pause(At::BeforeHeaders));
    let call = async |_| {
        let began = Instant::now();
        let reply = client.post(router.url() + Wire::Chat.path()).body(body).send().await;
        // Its refusal may close the connection while the caller is still writing.
        if !reply.as_ref().is_ok_and(|reply| reply.status() == 200) {
            refused.fetch_add(1, Ordering::Relaxed);
            assert!(began.elapsed() < Duration::from_secs(30));
            if let Ok(reply) = reply {
                assert!(reply.status() == 503 && reply.headers().contains_key("retry-after"), "{reply:?}");
            }
        }
    };
    let release = async {
        let settled = async || provider.calls() - before + refused.load(Ordering::Relaxed) == size;
        eventually("each call to be refused or with the provider", settled).await;
        provider.release();
    };
    futures::join!(join_all((0..size).map(call)), release);
    assert!((1..size).contains(&refused.into_inner()), "some are served, and some refused");
}

/// A VM's memory never shrinks, so the worst case gives each worker a burst of its own before one that they share.
#[tokio::test]
async fn bursts_of_30_mb_requests_are_refused_at_once_past_the_limit() {
    let alpha = Provider::builder("alpha", Wire::Messages).unrecorded().start();
    let router = with_four_workers(&alpha).await;
    let body = body(Wire::Chat, "ASK").to_string().replace("ASK", &"a".repeat(30_000_000)).leak();
    // Envoy gives a new connection to the worker with the fewest, so these stay open.
    let connections = [(); WORKERS].map(|()| reqwest::Client::builder().no_proxy().http2_prior_knowledge().build());
    for connection in &connections {
        burst(connection.as_ref().unwrap(), &router, &alpha, body, 10).await;
    }
    burst(&client(), &router, &alpha, body, 40).await;
    assert_survived(&router, &alpha).await;
}

#[tokio::test]
async fn replies_that_never_end_are_broken_off_before_they_fill_a_vm() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let router = with_four_workers(&alpha).await;
    let text = json!({"choices": [{"index": 0, "delta": {"content": "a".repeat(MIB as usize)}}]});
    // An event with no end, an answer with no end that a translation has to remember, and a plain reply with no end.
    for (call, piece) in [
        (router.call(Wire::Chat).streamed(), "a".repeat(MIB as usize)),
        (router.call(Wire::Responses).streamed(), format!("data: {text}\n\n")),
        (router.call(Wire::Chat), "a".repeat(MIB as usize)),
    ] {
        alpha.fail(Fault::Flood(At::AfterContent, piece.into(), 80));
        let read = async |_| {
            let mut stream = call.clone().open().await;
            let mut end = Vec::new();
            while memchr::memmem::find(&end, b"\"error\"").is_none() {
                assert!(stream.read().await, "no error ends {:?}", stream.seen);
                end.drain(..end.len().saturating_sub(10));
                end.append(&mut stream.seen.body);
            }
        };
        join_all((0..24).map(read)).await;
    }
    assert_survived(&router, &alpha).await;
}

#[tokio::test]
async fn a_caller_that_does_not_read_holds_its_provider_back() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let router = Router::start(&routing(&[&alpha]), "").await;
    let text = json!({"choices": [{"index": 0, "delta": {"content": "a".repeat(4000)}}]});
    alpha.fail(Fault::Flood(At::AfterContent, format!("data: {text}\n\n").repeat(256).into(), 200));
    let streams = join_all([Wire::Chat, Wire::Messages].map(|wire| router.call(wire).streamed().open())).await;
    let stat = async |name| router.admin().stat(name).await;
    eventually("Envoy to stop reading both", async || {
        stat("upstream_flow_control_paused_reading_total").await
            == stat("upstream_flow_control_resumed_reading_total").await + 2
    })
    .await;
    let taken = stat("upstream_cx_rx_bytes_total").await;
    assert!(taken < 32 * MIB, "Envoy took {taken} bytes, of 400 MB");
    drop(streams);
    assert_at_rest(&router, &[&alpha]).await;
}

#[tokio::test]
async fn a_vm_that_crashes_is_replaced_and_its_claim_lapses() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let router = Router::start(&routing(&[&alpha]), "").await;
    alpha.fail_next(1, Fault::Silence(At::BeforeHeaders));
    let held = tokio::spawn(router.call(Wire::Chat).ask(&"a".repeat(5 << 20)).send());
    eventually("the call to be held", async || alpha.calls() == 1).await;
    assert!(router.admin().stat("buffered_bytes").await > 5 * MIB);

    // The kernel refuses Envoy more memory, and then a small request grows inside the VM.
    let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&vec![b' '; 1 << 20]).unwrap();
    let swelling = router.call(Wire::Chat).header("content-encoding", "gzip").raw(gzip.finish().unwrap().repeat(30));
    let limit = |current| {
        let envoy = Pid::from_raw(router.envoy_pid().unwrap() as i32);
        prlimit(envoy, Resource::Data, Rlimit { current, maximum: None }).unwrap();
    };
    limit(Some(envoy_memory(&router, "VmData") + 16 * MIB));
    assert_eq!(swelling.send().await.status, 503);
    limit(None);

    eventually("calls to be served again", async || router.call(Wire::Chat).send().await.status == 200).await;
    assert!(router.admin().stat("vm_reload_success").await > 0);
    eventually("the claim to lapse", async || router.admin().stat("buffered_bytes").await == 0).await;
    alpha.stop();
    assert_eq!(held.await.unwrap().status, 503);
}
