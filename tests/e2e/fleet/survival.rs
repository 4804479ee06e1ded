//! Three Envoys and two control planes, under load, while each thing that they lean on is killed in turn.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::sync::watch;
use turnout_tests::*;

use super::cluster::Fleet;
use super::servers::PASSWORD;
use crate::fallback::routing_with;
use crate::keys::assert_budget_spent;
use crate::ledger::{CALL_USD, request_id};

const RPM: usize = 30;
/// Slow enough that an Envoy which counted for itself would take many seconds to use the rate up.
const PACE: Duration = Duration::from_millis(200);
const ROUNDS: [&str; 3] = ["after_redis", "without_postgres", "after_plane"];

/// Two callers on each Envoy, one of them streaming. Any failure ends its task with a panic.
struct Load {
    ids: Arc<Mutex<Vec<String>>>,
    stop: watch::Sender<bool>,
    callers: tokio::task::JoinSet<()>,
}

impl Load {
    fn start(fleet: &Fleet) -> Self {
        let mut load = Self { ids: Arc::default(), stop: watch::Sender::new(false), callers: Default::default() };
        for call in (0..3).flat_map(|envoy| [fleet.call(envoy, "load"), fleet.call(envoy, "load").streamed()]) {
            let (ids, stop) = (load.ids.clone(), load.stop.subscribe());
            load.callers.spawn(async move {
                let mut pace = tokio::time::interval(Duration::from_millis(20));
                while !stop.has_changed().unwrap_or(true) {
                    let reply = call.clone().send().await.ok();
                    assert!(!reply.is_stream() || reply.completed(), "{reply:?}");
                    ids.lock().unwrap().push(request_id(&reply));
                    pace.tick().await;
                }
            });
        }
        load
    }

    async fn goes_on(&self) {
        let before = self.ids.lock().unwrap().len();
        eventually("more calls", async || self.ids.lock().unwrap().len() > before + 300).await;
    }

    async fn finish(self) -> Vec<String> {
        self.stop.send_replace(true);
        self.callers.join_all().await;
        std::mem::take(&mut self.ids.lock().unwrap())
    }
}

/// The first Envoy spends it. The others are asked for a free model, so asking spends nothing.
async fn a_budget_holds(fleet: &Fleet, round: &str) {
    let key = format!("budget_{round}");
    let free = |envoy| fleet.call(envoy, &key).model("pool/free");
    free(2).send().await.ok();
    for _ in 0..2 {
        fleet.call(0, &key).send().await.ok();
    }
    for envoy in 0..3 {
        let refused = async || Some(free(envoy).send().await).filter(|reply| reply.status != 200);
        assert_budget_spent(&eventually_some("the budget to be spent everywhere", refused).await);
    }
}

async fn a_rate_holds(fleet: &Fleet, round: &str) {
    let (key, started) = (format!("rate_{round}"), Instant::now());
    for _ in 0..RPM {
        fleet.call(0, &key).send().await.ok();
    }
    let mut over = 0;
    for envoy in [2, 1] {
        let mut pace = tokio::time::interval_at(tokio::time::Instant::now() + PACE, PACE);
        loop {
            pace.tick().await;
            let reply = fleet.call(envoy, &key).send().await;
            if reply.status != 200 {
                assert!(reply.status == 429 && reply.raw().contains("requests per minute"), "{reply:?}");
                break;
            }
            over += 1;
            assert!(over < RPM, "Envoy {envoy} has a rate of its own");
        }
    }
    println!("{round}: {over} calls beyond a rate of {RPM} were served in {:?}", started.elapsed());
}

/// A failure seats a conversation on the pool's second member. The budget and the rate then show that later news
/// has arrived, as a call that came too early would take a seat itself.
async fn all_three_hold(fleet: &Fleet, first_member: &Provider, round: &str) {
    let talk = |envoy, session: &str| fleet.call(envoy, "talk").model("pool/two").header("x-session-id", session);
    first_member.fail_next(1, Fault::Status(503));
    assert_eq!(talk(0, round).send().await.ok().served_by(), "gamma/gamma-high");
    a_budget_holds(fleet, round).await;
    a_rate_holds(fleet, round).await;
    for envoy in 0..3 {
        assert_eq!(talk(envoy, &format!("new {round} {envoy}")).send().await.ok().served_by(), "beta/beta-high");
        assert_eq!(talk(envoy, round).send().await.ok().served_by(), "gamma/gamma-high", "{round}, Envoy {envoy}");
    }
}

/// Through an Envoy's main port. When it returns, all three serve it.
async fn a_push_reaches_all(fleet: &Fleet, route: &str) {
    let patch = json!({ "routes": { route: { "provider": "alpha", "complexity": "small" } }, "wait": true });
    let (push, started) = (fleet.request("PATCH", &fleet.envoys[0].port, "/api/llm/routing"), Instant::now());
    let saved = push.json(patch).send().await.ok().json();
    let took = started.elapsed();
    let nodes: Vec<_> = saved["envoys"].as_array().unwrap().iter().map(|envoy| &envoy["node"]).collect();
    assert_eq!(json!([saved["served"], nodes]), json!([true, ["envoy-0", "envoy-1", "envoy-2"]]), "{saved}");
    for envoy in &fleet.envoys {
        let health = fleet.request("GET", &envoy.port, "/healthz").send().await.ok().json();
        assert_eq!(health["configVersion"], saved["configVersion"]);
    }
    println!("{route}: the push was served by all three after {took:?}");
    assert!(took < Duration::from_secs(15), "{took:?}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn three_envoys_and_two_control_planes_outlive_redis_postgres_and_a_control_plane() {
    let [alpha, beta, gamma] = ["alpha", "beta", "gamma"].map(|name| Provider::start(name, Wire::Chat));
    let prices = crate::ledger::priced(&alpha)
        .replace(": { alpha-medium", ": { alpha-small: { price: { input: 0, output: 0 } }, alpha-medium");
    let routing = routing_with(&[(&alpha, &prices), (&beta, ""), (&gamma, "")])
        + "pools: { free: [alpha/alpha-small], two: { members: [beta/beta-high, gamma/gamma-high], benchmark_sort: false } }\n";
    let (budget, rate) = (format!("budget: {{ usd: {}, per: month }}", 2.0 * CALL_USD), format!("rpm: {RPM}"));
    let rounds = ROUNDS.iter().chain(&["without_redis"]);
    let metered: Vec<_> =
        rounds.flat_map(|it| [(format!("budget_{it}"), &budget), (format!("rate_{it}"), &rate)]).collect();
    let mut keys = vec![("load", "budget: { usd: 1000, per: month }, rpm: 1000000"), ("talk", "")];
    keys.extend(metered.iter().map(|(name, limits)| (name.as_str(), limits.as_str())));

    // The first two Envoys find only the first control plane alive, and the third knows only the second.
    let mut fleet = Fleet::prepare(&routing, &keys).await;
    fleet.start_plane(0).await;
    fleet.add_envoy(&[0, 1]).await;
    fleet.add_envoy(&[0, 1]).await;
    fleet.until_envoys_serve().await;
    fleet.start_plane(1).await;
    fleet.add_envoy(&[1]).await;
    fleet.until_envoys_serve().await;
    for plane in 0..2 {
        let known = async || fleet.api(plane, "/api/llm/routing").await["runtime"]["envoys"][2].is_object();
        eventually("each control plane to know all three", known).await;
    }
    let load = Load::start(&fleet);
    for route in ["bg-one", "bg-two", "bg-three"] {
        load.goes_on().await;
        a_push_reaches_all(&fleet, route).await;
    }

    fleet.redis.kill();
    fleet.until_both_log("Redis is away").await;
    load.goes_on().await;
    a_budget_holds(&fleet, "without_redis").await;
    a_push_reaches_all(&fleet, "bg-without-redis").await;
    fleet.redis.launch().await;
    fleet.until_both_log("Redis is back").await;
    all_three_hold(&fleet, &beta, ROUNDS[0]).await;

    fleet.postgres.kill();
    fleet.until_both_log("PostgreSQL is away").await;
    all_three_hold(&fleet, &beta, ROUNDS[1]).await;
    load.goes_on().await;
    fleet.postgres.launch().await;
    fleet.until_both_log("PostgreSQL is back").await;

    // With the ledger locked, the control plane dies holding reports that it has not acknowledged.
    let mut db = fleet.postgres.connect().await;
    sqlx::raw_sql("BEGIN; SELECT pg_advisory_xact_lock(hashtext('turnout ledger'))").execute(&mut db).await.unwrap();
    load.goes_on().await;
    fleet.kill_plane(0);
    let killed = Instant::now();
    sqlx::raw_sql("COMMIT").execute(&mut db).await.unwrap();
    for envoy in 0..2 {
        let row = format!("/api/llm/calls/{}", request_id(&fleet.call(envoy, "talk").send().await.ok()));
        let row = fleet.request("GET", &fleet.planes[1].api, &row);
        eventually("an Envoy to move", async || row.clone().send().await.status == 200).await;
    }
    println!("both Envoys had moved, and caught up, after {:?}", killed.elapsed());
    a_push_reaches_all(&fleet, "bg-after-plane").await;
    all_three_hold(&fleet, &beta, ROUNDS[2]).await;

    let mut served = load.finish().await;
    served.sort();
    let mut rows = async || -> Vec<String> {
        let ids = sqlx::query_scalar("SELECT id FROM calls WHERE key = 'load' AND outcome = 'completed' ORDER BY id");
        ids.fetch_all(&mut db).await.unwrap()
    };
    eventually("every row", async || rows().await.len() >= served.len()).await;
    assert!(rows().await == served, "the rows are not those of the calls");
    let usage = fleet.api(1, "/api/llm/usage?key=load").await;
    assert_eq!([&usage["totals"]["calls"], &usage["lost_calls"]], [served.len(), 0]);
    let spend = sqlx::query_scalar("SELECT CAST(sum(nano_usd) AS BIGINT) FROM spend WHERE key = 'load'");
    let spend: i64 = spend.fetch_one(&mut db).await.unwrap();
    assert_eq!(spend, served.len() as i64 * (CALL_USD * 1e9) as i64);
    assert!(!fleet.log(0).contains(PASSWORD) && !fleet.log(1).contains(PASSWORD));
    println!("{} calls, {0} rows", served.len());
}
