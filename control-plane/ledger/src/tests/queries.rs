use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::*;
use crate::{CallFilter, HOUR_MS, Window};

fn failed(provider: &str, error: &str) -> proto::Attempt {
    proto::Attempt { error: error.into(), usage: None, status: 503, ..attempt(provider, 0, None) }
}

fn fallen_back(id: u32, mut attempts: Vec<proto::Attempt>) -> proto::CallReport {
    attempts.push(proto::Attempt { chain_position: 1, ..attempt("backup", 100, Some(3000)) });
    proto::CallReport { attempts, ..report(id, MIDNIGHT) }
}

#[tokio::test]
async fn billable_work_on_a_failed_attempt_is_charged_to_that_account() {
    let (ledger, _state) = ledger().await;
    let mut timed_out = proto::Attempt { error: "timeout".into(), ..attempt("acme", 70, Some(700)) };
    timed_out.usage.as_mut().unwrap().estimated = true;
    record(&ledger, [fallen_back(1, vec![failed("down", "network_error"), timed_out])]).await;

    let rows = usage(&ledger, &[Group::Account, Group::Outcome]).await.rows;
    let figures = |row: &crate::UsageRow| {
        let row = json(row);
        json!([
            row["account"],
            row["outcome"],
            row["calls"],
            row["input_tokens"],
            row["estimated_attempts"],
            row["cost_usd"]
        ])
    };
    assert_eq!(
        rows.iter().map(figures).collect::<Vec<_>>(),
        [json!(["backup", "completed", 1, 100, 0, 3e-6]), json!(["acme", "failed", 0, 70, 1, 7e-7])]
    );
    assert_eq!(json(ledger.call("1").await.unwrap().unwrap().story())["total_cost_usd"], 3.7e-6);
}

#[tokio::test]
async fn an_unknown_price_is_unknown_and_a_free_model_is_zero() {
    let (ledger, _state) = ledger().await;
    let on = |id, attempts| proto::CallReport { attempts, ..report(id, MIDNIGHT) };
    let unpriced_twice = vec![attempt("mystery", 1, None), attempt("enigma", 2, None)];
    record(&ledger, [report(1, MIDNIGHT), on(2, unpriced_twice), on(3, vec![attempt("free", 0, Some(0))])]).await;

    let usage = usage(&ledger, &[Group::Model]).await;
    let costs: Vec<_> = usage.rows.iter().map(|row| (&*row.group[&Group::Model], row.totals.cost_usd())).collect();
    assert_eq!(costs, [("acme/m", Some(1e-6)), ("enigma/m", None), ("mystery/m", None), ("free/m", Some(0.0))]);
    assert_eq!((usage.totals.cost_usd(), usage.totals.unpriced_calls), (Some(1e-6), 1));
    assert_eq!(json(ledger.call("2").await.unwrap().unwrap().story())["total_cost_usd"], json!(null));
}

#[tokio::test]
async fn counting_tokens_and_fetching_a_stored_response_have_rows_and_cost_nothing() {
    let (ledger, _state) = ledger().await;
    let operations = ["count_tokens", "stored_response"];
    record(&ledger, operations.map(|name| proto::CallReport { operation: name.into(), ..report(name, MIDNIGHT) }))
        .await;
    assert_eq!(usage(&ledger, &[]).await.rows, []);
    assert_eq!(ledger.spent(&[("team", 0)]).await, [0]);
    let call = ledger.call("stored_response").await.unwrap().unwrap();
    assert_eq!((call.input_tokens, call.cost_nano_usd), (0, Some(0)));
}

#[tokio::test]
async fn behaviour_shows_edges_really_taken_and_both_kinds_of_skip() {
    let (ledger, _state) = ledger().await;
    let skip = |provider: &str, reason: &str, runtime| proto::Skipped {
        provider: provider.into(),
        reason: reason.into(),
        runtime,
        ..Default::default()
    };
    let mut skipping = report(4, MIDNIGHT);
    let routing = skipping.routing.as_mut().unwrap();
    routing.skipped = vec![skip("vpn", "it is unreachable", true), skip("plain", "it lacks tools", false)];
    routing.offload_skipped = "the target is off".into();
    let nobody_served = proto::CallReport {
        attempts: vec![failed("acme", "gateway_5xx"), failed("third", "gateway_5xx")],
        outcome: proto::Outcome::Failed.into(),
        status: 503,
        ..report(3, MIDNIGHT)
    };
    let retried = fallen_back(1, vec![failed("acme", "network_error"), failed("acme", "timeout")]);
    record(&ledger, [retried, fallen_back(2, vec![failed("acme", "quota_exhausted")]), nobody_served, skipping]).await;

    let behaviour = json(ledger.behaviour(Window::ALL).await.unwrap());
    let totals = &behaviour["totals"];
    assert_eq!([&totals["calls"], &totals["fallback_calls"], &totals["failed_calls"]], [4, 2, 1]);
    assert_eq!(
        behaviour["perRoute"][0],
        json!({"route_key": "bg-writer", "route_band": "small", "route_step": 2, "provider": "backup", "model": "m",
            "calls": 2, "tokens": 230, "fallback_calls": 2, "offloaded_calls": 0, "reconstructed_calls": 0,
            "failed_calls": 0, "refused_calls": 0, "abandoned_calls": 0})
    );
    assert_eq!(
        behaviour["fallbackEdges"],
        json!([{"from": "acme", "to": "backup", "count": 2, "errors": {"quota_exhausted": 1, "timeout": 1}}])
    );
    assert_eq!(
        behaviour["skipReasons"],
        json!([{"provider": "plain", "reason": "it lacks tools", "kind": "config", "count": 1},
            {"provider": "vpn", "reason": "it is unreachable", "kind": "runtime", "count": 1}])
    );
    assert_eq!(behaviour["offloadSkips"], json!([{"reason": "the target is off", "count": 1}]));
}

#[tokio::test]
async fn pages_hold_each_call_once_even_within_one_millisecond() {
    let (ledger, _state) = ledger().await;
    let others = proto::CallReport { caller: None, ..report("theirs", MIDNIGHT + 1) };
    record(&ledger, (10..35).map(|id| report(id, MIDNIGHT + id / 10)).chain([others])).await;
    let filter = CallFilter { key: Some("team".into()), ..Default::default() };
    let (mut ids, mut after) = (Vec::new(), None);
    loop {
        let page = ledger.calls(&filter, after.as_ref(), 5).await.unwrap();
        assert_eq!(page.calls.len(), 5);
        ids.extend(page.calls.into_iter().map(|call| call.id));
        record(&ledger, [report(format!("late-{}", ids.len()), MIDNIGHT + 9)]).await;
        let Some(next) = page.next else { break };
        after = Some(next.to_string().parse().unwrap());
    }
    assert_eq!(ids, (10..35).rev().map(|id| id.to_string()).collect::<Vec<_>>());
}

#[tokio::test]
async fn old_calls_go_and_their_daily_totals_stay() {
    let (ledger, _state) = ledger().await;
    let hours = [-47, -30, -1, 0, 5];
    record(&ledger, hours.map(|hour| report(hour, MIDNIGHT + hour * HOUR_MS))).await;
    ledger.fold().await.unwrap();
    assert_eq!(ledger.prune(MIDNIGHT + 6 * HOUR_MS).await.unwrap(), 3);
    assert!(ledger.call("-1").await.unwrap().is_none() && ledger.call("0").await.unwrap().is_some());

    let window = Window::new(Some(MIDNIGHT - 40 * HOUR_MS), Some(MIDNIGHT + 1));
    let usage = ledger.usage(&UsageQuery { window, by: vec![Group::Day], ..Default::default() }).await.unwrap();
    let days: Vec<_> = usage.rows.iter().map(|row| (&*row.group[&Group::Day], row.totals.calls)).collect();
    assert_eq!(days, [("2026-02-28", 2), ("2026-03-01", 1), ("2026-03-02", 1)]);
    assert_eq!(json(usage.window)["since"], "2026-02-28T00:00:00Z");
}

#[tokio::test]
async fn hours_add_up_to_the_window_also_where_only_days_are_kept() {
    let (ledger, _state) = ledger().await;
    let minutes = [-30, 0, 59, 300, 1500];
    record(&ledger, minutes.map(|minute| report(minute, MIDNIGHT + minute * 60_000))).await;
    ledger.fold().await.unwrap();
    ledger.prune(MIDNIGHT).await.unwrap();
    let usage = usage(&ledger, &[Group::Hour]).await;
    let hours: Vec<_> = usage.rows.iter().map(|row| (&row.group[&Group::Hour][5..13], row.totals.calls)).collect();
    assert_eq!(hours, [("03-01T00", 1), ("03-02T00", 2), ("03-02T05", 1), ("03-03T01", 1)]);
}

#[test]
fn made_up_model_names_cannot_grow_a_roll_up_without_end() {
    let mut tally = crate::tally::Tally::default();
    let call = Call::from(report(1, MIDNIGHT));
    (0..30_000).for_each(|model| tally.add(&Call { model: model.to_string(), ..call.clone() }));
    assert!(tally.cells.len() <= 20_000);
    assert_eq!(tally.cells.values().map(|totals| totals.calls).sum::<u64>(), 30_000);
}

/// Times on, just before and just after the edges of minutes, hours and days.
fn awkward_time() -> impl Strategy<Value = i64> {
    (0..3i64, 0..3i64, 0..3i64, -1..2i64)
        .prop_map(|(day, hour, minute, ms)| MIDNIGHT + day * DAY_MS + hour * HOUR_MS + minute * 60_000 + ms)
}

proptest! {
    #![proptest_config(Config { cases: 8, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_window_holds_exactly_its_calls_folded_or_not(
        calls in prop::collection::vec((awkward_time(), 0..3usize, 1..1000u64), 90),
        edges in prop::collection::vec((awkward_time(), awkward_time()), 20),
    ) {
        const ACCOUNTS: [&str; 3] = ["a", "b", "c"];
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let (ledger, _state) = ledger().await;
            let mut reports = calls.iter().enumerate().map(|(id, (ms, account, tokens))| proto::CallReport {
                attempts: vec![attempt(ACCOUNTS[*account], *tokens, None)],
                ..report(id, *ms)
            });
            for _ in 0..2 {
                record(&ledger, reports.by_ref().take(30)).await;
                ledger.fold().await.unwrap();
            }
            record(&ledger, reports).await;
            for (since, until) in edges {
                let window = Window::new(Some(since), Some(until));
                let inside = || calls.iter().filter(|(ms, ..)| (since..until).contains(ms));
                assert_eq!(ledger.behaviour(window).await.unwrap().totals.counts.calls, inside().count() as u64);
                let query = UsageQuery { window, by: vec![Group::Day], account: Some("b".into()), ..Default::default() };
                let expected: u64 = inside().filter(|call| call.1 == 1).map(|call| call.2).sum();
                assert_eq!(ledger.usage(&query).await.unwrap().totals.input_tokens, expected);
            }
        });
    }
}
