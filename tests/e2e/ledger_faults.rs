//! The ledger when the control plane dies, Envoy's queue fills, or the disk does.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::{StreamExt, stream};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
use turnout_tests::*;

use crate::keys::{assert_budget_spent, spent_usd, with_keys};
use crate::ledger::{CALL_USD, assert_one_row_each, priced_routing, request_id, usage_of};

async fn metric(router: &Router, series: &str) -> usize {
    let page = router.get("/metrics").bearer(&router.operator_token()).send().await.ok().raw();
    let value = page.lines().find_map(|line| line.strip_prefix(series));
    value.unwrap_or_else(|| panic!("no {series} in {page}")).trim().parse().unwrap()
}

#[tokio::test]
async fn no_row_is_lost_or_doubled_when_the_control_plane_is_killed_under_load() {
    const OUTAGE: Duration = Duration::from_secs(30);
    let alpha = Provider::builder("alpha", Wire::Chat).unrecorded().start();
    let keys = [("team", "budget: { usd: 1000, per: month }")];
    let mut router = with_keys(&priced_routing(&[&alpha]), "", &keys).separate().workers(2).start().await;
    let (call, done) = (router.call(Wire::Chat).bearer("token-team"), AtomicBool::new(false));

    let load = async {
        let (mut ids, mut pace) = (Vec::new(), tokio::time::interval(Duration::from_millis(10)));
        while !done.load(Ordering::Relaxed) {
            pace.tick().await;
            ids.push(request_id(&call.clone().set("stream", ids.len() % 2 == 0).send().await.ok()));
        }
        ids
    };
    let kills = async {
        // The short ones strike while the queue from the long one is being taken in.
        for outage in [OUTAGE, Duration::ZERO, Duration::ZERO] {
            let logged = router.logs().matches("route ").count();
            eventually("a batch", async || router.logs().matches("route ").count() > logged).await;
            router.kill_control_plane();
            tokio::time::sleep(outage).await;
            router.launch().await;
        }
        done.store(true, Ordering::Relaxed);
    };
    let (ids, ()) = tokio::join!(load, kills);

    let usage = usage_of(&router, ids.len(), "key").await;
    assert_eq!([&usage["lost_calls"], &usage["totals"]["output_tokens"]], [0, alpha.totals().output]);
    assert!((spent_usd(&router, "team").await - ids.len() as f64 * CALL_USD).abs() < 1e-9);
    assert_one_row_each(&router, ids).await;
}

#[tokio::test]
async fn past_the_queues_limit_calls_go_on_and_the_loss_is_counted_and_shown() {
    const CALLS: usize = 2200;
    let alpha = Provider::builder("alpha", Wire::Chat).unrecorded().start();
    // Every report names all of these as skipped, so that few calls fill the 64 MiB.
    let names: Vec<_> = (0..120).map(|number| format!("keyless-{number:0>50}")).collect();
    let fields = format!("base_url: {:?}, api_key_env: UNSET, models: {{ high: {} }}", alpha.url(), "m".repeat(200));
    let providers: String = names.iter().map(|name| format!("  {name}: {{ {fields} }}\n")).collect();
    let routing = routing(&[&alpha]).replace("providers:\n", &format!("providers:\n{providers}"));
    let hops: Vec<_> = names.iter().map(|name| format!("{{ provider: {name} }}")).collect();
    let mut router =
        Router::builder(&routing, &format!("chains: {{ alpha: [{}] }}", hops.join(", "))).separate().start().await;

    router.kill_control_plane();
    stream::iter(0..CALLS).for_each_concurrent(8, async |_| drop(router.call(Wire::Chat).send().await.ok())).await;
    router.launch().await;

    let usage = usage_of(&router, CALLS, "account").await;
    let lost = usage["lost"]["queue_full"].as_u64().unwrap() as usize;
    assert!(lost > 0 && lost < CALLS / 4, "{usage:#}");
    assert_eq!(router.api("/api/llm/routing/behaviour").await["totals"]["lost_calls"], lost);
    assert_eq!(metric(&router, r#"turnout_lost_calls_total{cause="queue_full"}"#).await, lost);
    assert!(router.cli(&["usage"]).await.ok().stdout.contains(&format!("Calls missing from these figures: {lost} ")));
    router.wait_for_log("queue of reports was full").await;
}

/// Every write that the control plane makes past this offset of a file fails.
fn limit_file_size(router: &Router, bytes: Option<u64>) {
    let limit = getrlimit(Resource::Fsize);
    let limit = Rlimit { current: bytes.or(limit.current), ..limit };
    prlimit(Pid::from_raw(router.pid() as i32), Resource::Fsize, limit).unwrap();
}

#[tokio::test]
async fn on_a_full_disk_calls_and_budgets_go_on_and_the_loss_is_counted_and_shown() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let keys = [("team", "budget: { usd: 0.01, per: month }"), ("other", ""), ("leaked", "")];
    let mut router = with_keys(&priced_routing(&[&alpha]), "", &keys).start().await;
    let [team, other, leaked] = keys.map(|(name, _)| router.call(Wire::Chat).bearer(&format!("token-{name}")));
    team.clone().send().await.ok();
    usage_of(&router, 1, "key").await;

    limit_file_size(&router, Some(router.state_dir().join("ledger.sqlite-wal").metadata().unwrap().len()));
    for _ in 0..4 {
        team.clone().send().await.ok();
    }
    assert_eq!(usage_of(&router, 5, "key").await["lost"]["write_failed"], 4);
    router.wait_for_log("the ledger cannot be written").await;

    // Now not even the log can be written.
    limit_file_size(&router, Some(0));
    for _ in 0..5 {
        team.clone().send().await.ok();
    }
    assert_eq!(usage_of(&router, 10, "key").await["lost_calls"], 9);
    assert_budget_spent(&team.clone().send().await);
    let lost = r#"turnout_lost_calls_total{cause="write_failed"}"#;
    eventually("the metrics", async || metric(&router, lost).await == 10).await;
    assert_eq!(metric(&router, "turnout_ledger_writable").await, 0);
    assert_eq!(router.api("/api/llm/routing/behaviour").await["totals"]["lost_calls"], 10);
    let revoked = router.cli(&["keys", "revoke", "leaked"]).await;
    assert!(revoked.code == Some(1) && revoked.stderr.contains("could not be saved"), "{revoked:?}");
    let models = router.get("/v1/models").bearer("token-leaked");
    eventually("the key to stop", async || models.clone().send().await.status == 401).await;

    limit_file_size(&router, None);
    other.send().await.ok();
    usage_of(&router, 12, "key").await;
    router.cli(&["keys", "revoke", "leaked"]).await.ok();
    router.restart().await;
    assert_eq!(usage_of(&router, 12, "key").await["lost_calls"], 10);
    assert_budget_spent(&team.send().await);
    assert_eq!(leaked.send().await.status, 401);
}
