//! Calls drawn from a seed: a wire, a provider, what it does wrong, and how the caller reads.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use futures::future::join_all;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use turnout_tests::*;

use super::{MIB, assert_at_rest, envoy_memory};

const WIRES: [Wire; 3] = [Wire::Chat, Wire::Responses, Wire::Messages];
const LANES: usize = 12;
/// For each lane, in each of the two rounds.
const CALLS: usize = 30;
/// So large that keeping one request in twenty would pass the bound on growth.
const ASK_BYTES: usize = 1 << 20;
const MOST_GROWTH: u64 = 16 * MIB;

fn fault(rng: &mut Rng) -> Fault {
    let at = [At::BeforeHeaders, At::AfterPreamble, At::AfterContent][rng.usize(..3)];
    let garbage = |rng: &mut Rng| {
        let starts = ["", "data: ", "data: {", "{\"choices\":[", "event: error\ndata: ", "<html>", "\r"];
        let start = starts[rng.usize(..starts.len())].bytes();
        let end = ["", "\n\n"][rng.usize(..2)].bytes();
        start.chain((0..rng.usize(..2000)).map(|_| rng.u8(..))).chain(end).collect()
    };
    match rng.u8(..14) {
        0 => Fault::Reset(at),
        1 => Fault::Silence(at),
        2 => Fault::Cut(at),
        3 => Fault::ErrorEvent(at),
        4 | 5 => Fault::Truncate(rng.usize(..100)),
        6 | 7 => Fault::Garbage(at, garbage(rng)),
        8 => Fault::Flood(at, [": ping\n\n", "x", " "][rng.usize(..3)].repeat(4096).into(), 4),
        9 => Fault::Trickle(rng.usize(1..40)),
        10 => Fault::Drip(Duration::from_millis(rng.u64(..10))),
        11 => Fault::Status([400, 429, 500, 503][rng.usize(..4)]),
        12 => Fault::Raw { status: 200, headers: Vec::new(), chunks: vec![garbage(rng)] }
            .header("content-encoding", "gzip"),
        _ => Fault::Gzip,
    }
}

/// Makes one call, and says how it ended for the caller.
async fn play(router: &Router, provider: &Provider, spare: &Provider, rng: &mut Rng) -> &'static str {
    let (wire, streamed, fault) = (WIRES[rng.usize(..3)], rng.u8(..4) > 0, fault(rng));
    let case = format!("{wire} on {}, streamed: {streamed}, {fault:?}", provider.wire());
    let never_ends = matches!(fault, Fault::Silence(_) | Fault::Flood(..));
    provider.fail(fault);
    let mut body = body(wire, "ASK");
    (body["process"], body["stream"]) = (provider.name().into(), streamed.into());
    let body = body.to_string().replace("ASK", &"a".repeat(ASK_BYTES));

    let manner = rng.u8(..8);
    if manner == 0 {
        let head =
            format!("POST {} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n", wire.path(), body.len());
        let sent = if rng.bool() { body.len() } else { rng.usize(..body.len()) };
        let mut socket = TcpStream::connect(router.addr()).await.unwrap();
        socket.write_all((head + &body[..sent]).as_bytes()).await.unwrap();
        return "left";
    }
    let mut stream = router.call(wire).raw(body).open().await;
    let by_spare = stream.seen.header("x-turnout-served-by").is_some_and(|name| name.starts_with(spare.name()));
    if manner == 1 || never_ends && stream.seen.is_stream() && !by_spare {
        stream.read().await;
        return "left";
    }
    while stream.read().await {
        if manner == 2 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
    let reply = stream.seen;
    if reply.status >= 400 || reply.broken || !reply.error().is_null() {
        assert!(!reply.completed(), "{case}: {reply:?}");
        return if reply.status >= 400 { "refused" } else { "broke off" };
    }
    assert_eq!(reply.text(), if by_spare { spare.text() } else { provider.text() }, "{case}: {reply:?}");
    if by_spare { "fell back" } else { "answered" }
}

#[tokio::test]
async fn no_fault_restarts_the_filter_leaks_memory_or_passes_for_an_answer() {
    let seed = std::env::var("TURNOUT_SEED").map_or(1, |seed| seed.parse().unwrap());
    let start = |name: &str, wire| Provider::builder(name, wire).unrecorded().start();
    let lanes: Vec<_> = (0..LANES).map(|lane| start(&format!("lane{lane}"), WIRES[lane % 3])).collect();
    let spare = start("spare", Wire::Chat);
    // Half of the lanes have a fallback, whose longer timeout also sends them through the internal listener.
    let entries: String = lanes.iter().map(|lane| format!("  {}\n", lane.yaml_with("timeout_ms: 1000"))).collect();
    let routing = super::without_breakers(&[&spare]).replacen("providers:\n", &format!("providers:\n{entries}"), 1);
    let routes = lanes.iter().map(|lane| format!("  bg-{0}: {{ provider: {0}, complexity: high }}\n", lane.name()));
    let routing = format!("{routing}routes:\n{}", routes.collect::<String>());
    let chains = lanes.iter().step_by(2).map(|lane| format!("  {}: [{{ provider: spare }}]\n", lane.name()));
    let router = Router::start(&routing, &format!("chains:\n{}", chains.collect::<String>())).await;

    let (mut rng, mut endings, mut resident) = (Rng::with_seed(seed), BTreeMap::new(), Vec::new());
    for _ in 0..2 {
        let lane = async |(provider, mut rng): (&Provider, Rng)| {
            let mut endings = Vec::new();
            for _ in 0..CALLS {
                endings.push(play(&router, provider, &spare, &mut rng).await);
            }
            endings
        };
        for ending in join_all(lanes.iter().map(|it| (it, rng.fork())).map(lane)).await.concat() {
            *endings.entry(ending).or_insert(0) += 1;
        }
        assert_at_rest(&router, &lanes.iter().chain([&spare]).collect::<Vec<_>>()).await;
        resident.push(envoy_memory(&router, "RssAnon"));
    }
    println!("seed {seed}: {endings:?}, resident {resident:?}");
    assert!(endings.len() == 5 && endings.values().all(|count| *count >= 10), "{endings:?}");
    assert!(resident[1] < resident[0] + MOST_GROWTH, "{resident:?}");
}
