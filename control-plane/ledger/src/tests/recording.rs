use serde_json::json;

use super::*;
use crate::{Lost, Window};

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

#[tokio::test]
async fn calls_sent_again_in_other_batches_count_once_everywhere() {
    let (ledger, state) = ledger().await;
    let reports = |ids: std::ops::Range<u32>| ids.map(|id| report(id, now()));
    assert_eq!(record(&ledger, reports(0..300)).await.new.len(), 300);
    ledger.fold().await.unwrap();
    let ledger = Ledger::open(state.path()).await.unwrap();
    assert_eq!(record(&ledger, reports(200..500).chain(reports(450..501))).await.new.len(), 201);

    let totals = usage(&ledger, &[]).await.totals;
    assert_eq!((totals.calls, totals.input_tokens, totals.cost_nano_usd), (501, 50_100, 501_000));
    assert_eq!(ledger.spent(&[("team", 0), ("other", 0)]).await, [501_000, 0]);
    assert_eq!(Ledger::open(state.path()).await.unwrap().spent(&[("team", 0)]).await, [501_000]);
}

#[tokio::test]
async fn a_row_reads_back_as_it_was_reported() {
    let (ledger, _state) = ledger().await;
    let mut sent = report("a", MIDNIGHT);
    sent.first_token_ms = Some(12);
    sent.caller.as_mut().unwrap().agent = "it's\0 \"odd\" ☃".into();
    sent.routing.as_mut().unwrap().facts = r#"{"tools":true}"#.into();
    record(&ledger, [sent.clone()]).await;

    let call = ledger.call("a").await.unwrap().unwrap();
    sent.caller.as_mut().unwrap().agent = "it's\u{fffd} \"odd\" ☃".into();
    assert_eq!(call, Call::from(sent));
    let story = json(call.story());
    assert_eq!(story["timestamp"], "2026-03-02T00:00:00Z");
    assert_eq!([&story["total_tokens"], &story["total_cost_usd"]], [&json!(110), &json!(0.000001)]);
    assert_eq!(story["facts"], json!({"tools": true}));
    assert_eq!(ledger.call("b").await.unwrap(), None);
}

#[tokio::test]
async fn spend_belongs_to_the_day_on_which_the_call_started() {
    let (ledger, _state) = ledger().await;
    record(&ledger, [report(1, MIDNIGHT - 1), report(2, MIDNIGHT), report(3, MIDNIGHT + DAY_MS)]).await;
    let periods = [("team", MIDNIGHT - DAY_MS), ("team", MIDNIGHT), ("team", MIDNIGHT + 2 * DAY_MS)];
    assert_eq!(ledger.spent(&periods).await, [3000, 2000, 0]);
}

#[tokio::test]
async fn absurd_counts_from_a_provider_overflow_nothing() {
    let (ledger, state) = ledger().await;
    let huge = |id| proto::CallReport {
        attempts: vec![attempt("acme", u64::MAX, Some(u64::MAX))],
        charge_nano_usd: u64::MAX,
        ..report(id, now())
    };
    for batch in 0..3 {
        assert!(record(&ledger, (0..1000).map(|id| huge(batch * 1000 + id))).await.failure.is_none());
    }
    ledger.fold().await.unwrap();
    assert_eq!(usage(&ledger, &[]).await.totals.input_tokens, u64::MAX);
    assert!(Ledger::open(state.path()).await.unwrap().spent(&[("team", 0)]).await[0] >= 1 << 53);
}

#[tokio::test]
async fn reports_that_an_envoy_dropped_are_counted_once_for_each_instance() {
    let (ledger, state) = ledger().await;
    let batch = |instance: &str, lost| Batch { instance: instance.into(), calls: vec![], lost };
    for (instance, stated, new) in [("a", 5, 5), ("a", 5, 0), ("a", 3, 0), ("b", 2, 2), ("a", 9, 4)] {
        assert_eq!(ledger.record(batch(instance, stated), MIDNIGHT).await.lost.queue_full, new);
    }
    let ledger = Ledger::open(state.path()).await.unwrap();
    assert_eq!(ledger.record(batch("a", 10), MIDNIGHT + DAY_MS).await.lost.queue_full, 1);
    assert_eq!(usage(&ledger, &[]).await.lost_calls, 12);
    assert_eq!(ledger.behaviour(Window::new(Some(MIDNIGHT + 1000), None)).await.unwrap().totals.lost_calls, 1);
}

#[tokio::test]
async fn losses_and_spend_that_another_control_plane_counted_are_counted_once() {
    let (one, state) = ledger().await;
    let other = Ledger::open(state.path()).await.unwrap();
    for (nth, (ledger, stated, new)) in
        [(&one, 5, 5), (&other, 8, 3), (&one, 8, 0), (&one, 9, 1)].into_iter().enumerate()
    {
        let batch = Batch { instance: "a".into(), calls: vec![report(nth, now()).into()], lost: stated };
        assert_eq!(ledger.record(batch, MIDNIGHT).await.lost.queue_full, new);
        ledger.reload_spend(1, &mut 0).await.unwrap();
        assert_eq!(ledger.spent(&[("team", 0)]).await, [1000 * (nth as u64 + 1)]);
    }
}

#[tokio::test]
async fn only_the_keys_that_have_spent_since_are_named() {
    let (ledger, _state) = ledger().await;
    let by = |id, key: &str| proto::CallReport {
        caller: Some(proto::Caller { key: key.into(), ..Default::default() }),
        ..report(id, now())
    };
    let mut seen = 0;
    for (id, key) in [(1, "a"), (2, "b"), (3, "b"), (4, "a")] {
        record(&ledger, [by(id, key)]).await;
        ledger.reload_spend(1, &mut 0).await.unwrap();
        assert_eq!(ledger.spenders(&mut seen).await, [key]);
    }
    assert_eq!(ledger.spenders(&mut seen).await, [""; 0]);
    assert_eq!(ledger.spenders(&mut 0).await, ["b", "a"]);
}

#[tokio::test]
async fn on_a_full_disk_spend_and_losses_are_counted_and_saved_later() {
    let (ledger, state) = ledger().await;
    let reports = |ids: std::ops::Range<u32>| ids.map(|id| report(id, now()));
    record(&ledger, reports(0..10)).await;
    run(&ledger, "PRAGMA max_page_count = 1").await;

    let receipt = record(&ledger, reports(5..510)).await;
    assert!(receipt.failure.unwrap().to_string().contains("disk is full"));
    assert_eq!(receipt.lost, Lost { queue_full: 0, write_failed: 500 });
    assert_eq!(record(&ledger, reports(400..900)).await.lost.write_failed, 390);
    assert_eq!(ledger.spent(&[("team", 0)]).await, [900_000]);
    let shown = usage(&ledger, &[]).await;
    assert_eq!((shown.totals.calls, shown.lost_calls), (10, 890));

    run(&ledger, "PRAGMA max_page_count = 100000").await;
    assert!(record(&ledger, reports(900..901)).await.failure.is_none());
    record(&ledger, reports(901..902)).await;
    let ledger = Ledger::open(state.path()).await.unwrap();
    assert_eq!(ledger.spent(&[("team", 0)]).await, [902_000]);
    let shown = usage(&ledger, &[]).await;
    assert_eq!((shown.totals.calls, shown.lost.write_failed), (12, 890));
}

#[tokio::test]
async fn a_batch_waits_for_another_writer_and_loses_nothing() {
    let (ledger, state) = ledger().await;
    run(&ledger, "PRAGMA busy_timeout = 1").await;
    let other = Ledger::open(state.path()).await.unwrap();
    let lock = other.db.write().await.unwrap();
    let mut recording = Box::pin(record(&ledger, [report(1, MIDNIGHT)]));
    assert!(tokio::time::timeout(std::time::Duration::from_millis(100), &mut recording).await.is_err());
    lock.commit().await.unwrap();
    assert!(recording.await.failure.is_none());
    assert_eq!(usage(&other, &[]).await.totals.calls, 1);
}
