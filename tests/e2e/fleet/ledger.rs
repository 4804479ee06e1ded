//! The same queries on both databases, and moving from one to the other.

use serde_json::{Value, json};
use turnout_ledger::{
    Batch, Call as Row, CallFilter, DAY_MS, Group, Home, LabelKind, Ledger, SmartCall, SmartStore, UsageQuery, Window,
};
use turnout_proto as proto;
use turnout_tests::*;

use super::servers::Postgres;
use crate::keys::{assert_budget_spent, with_keys};
use crate::ledger::{CALL_USD, priced_routing, request_id, story, usage_of};

const START_MS: i64 = 20_514 * DAY_MS;
const CALLS: i64 = 700;

fn row(nth: i64) -> Row {
    let usage = proto::Usage { input_tokens: nth.unsigned_abs() << 30, output_tokens: 3, ..Default::default() };
    let (provider, cost_nano_usd) = (format!("p{}", nth % 3), (nth % 5 > 0).then_some(7));
    let agent = "it's\0 \"odd\" ? $1 rowid ☃\n".to_owned();
    Row::from(proto::CallReport {
        id: format!("{}-{nth}", ["a", "B", "_"][nth as usize % 3]),
        started_ms: (START_MS + nth / 3 * 1_234_567).unsigned_abs(),
        operation: if nth % 50 == 0 { "judge" } else { "chat" }.into(),
        caller: Some(proto::Caller { key: format!("k{}", nth % 2), agent, ..Default::default() }),
        routing: Some(proto::Routing { route_key: "bg".into(), summary: "a \"b\"\n\\".into(), ..Default::default() }),
        attempts: vec![proto::Attempt { provider, usage: Some(usage), cost_nano_usd, ..Default::default() }],
        first_token_ms: (nth % 4 == 0).then_some(u32::MAX),
        charge_nano_usd: if nth == 1 { u64::MAX } else { 7 },
        ..Default::default()
    })
}

/// Writes in every way that there is, and then asks every question.
async fn answers(home: Home) -> Vec<Value> {
    let ledger = Ledger::open(home.clone()).await.unwrap();
    for (lost, calls) in [(2, 0..300), (5, 250..600), (5, 550..CALLS)] {
        ledger.fold().await.unwrap();
        let batch = Batch { instance: "envoy".into(), calls: calls.map(row).collect(), lost };
        let failure = ledger.record(batch, START_MS + 2 * DAY_MS).await.failure;
        assert!(failure.is_none(), "{failure:?}");
    }
    let mut answers = vec![json!(ledger.prune(START_MS + DAY_MS).await.unwrap())];
    let ledger = Ledger::open(home.clone()).await.unwrap();
    ledger.reload_spend(100_000, &mut 0).await.unwrap();
    answers.push(json!(ledger.spent(&[("k0", 0), ("k1", 0)]).await));
    for window in [Window::ALL, Window::new(Some(START_MS + DAY_MS + 5), Some(START_MS + 3 * DAY_MS - 5))] {
        let query = UsageQuery { window, by: vec![Group::Hour, Group::Key, Group::Account], ..Default::default() };
        answers.extend([json!(ledger.usage(&query).await.unwrap()), json!(ledger.behaviour(window).await.unwrap())]);
    }
    assert_eq!([&answers[2]["totals"]["calls"], &answers[2]["lost_calls"]], [CALLS - CALLS / 50, 5]);
    for (key, judge) in [(None, None), (Some("k1"), Some(false)), (None, Some(true)), (Some("\0"), None)] {
        let filter = CallFilter { key: key.map(Into::into), judge, ..Default::default() };
        let first = ledger.calls(&filter, None, 5).await.unwrap();
        answers.extend([json!(first.calls), json!(ledger.calls(&filter, first.next.as_ref(), 5).await.unwrap().calls)]);
    }
    let decisions = ledger.decisions(ledger.first_page(Window::ALL).await.unwrap().unwrap().0).await.unwrap();
    let mut decisions: Vec<Value> = decisions.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    decisions.sort_by_key(|line| line[0].to_string());
    answers.push(decisions.into());

    let smart = SmartStore::open(home).await.unwrap();
    let call = |id: &str, started_ms| SmartCall { id: id.into(), started_ms, ..Default::default() };
    for (id, answered) in [("new", true), ("unheard", false)] {
        assert!(smart.label(id, LabelKind::Hearing, &json!({ "answered": answered }).to_string(), 9000).await.unwrap());
    }
    assert_eq!(smart.record(&[call("old", 1), call("new", 9), call("new", 9)], 9000).await.unwrap(), ["old", "new"]);
    assert_eq!(smart.record(&[call("new", 9), call("unheard", 9)], 9000).await.unwrap(), ["unheard"]);
    for first in [true, false] {
        assert_eq!(smart.label("new", LabelKind::Feedback, "weak", 9000).await.unwrap(), first);
    }
    for (version, body) in [(1, "a"), (2, "b"), (2, "c"), (8, "d")] {
        smart.save_experience(version, body).await.unwrap();
    }
    smart.prune(5).await.unwrap();
    assert_eq!([smart.experience(1).await.unwrap(), smart.experience(7).await.unwrap()], [None, Some("c".into())]);
    assert_eq!(smart.call("old").await.unwrap(), None);
    for (kind, rows) in [(None, 2), (Some(LabelKind::Hearing), 1)] {
        let labelled = smart.labelled(kind, 0, 10).await.unwrap();
        assert_eq!(labelled.len(), rows);
        answers.push(format!("{labelled:?}").into());
    }
    answers
}

#[tokio::test]
async fn postgres_gives_the_answers_that_sqlite_does() {
    let (postgres, folder) = (Postgres::start().await, tempfile::tempdir().unwrap());
    let expected = answers(folder.path().into()).await;
    for (answer, expected) in answers(Home::postgres(&postgres.url()).unwrap()).await.iter().zip(&expected) {
        assert_eq!(answer, expected);
    }
}

#[tokio::test]
async fn a_router_moves_to_postgres_with_its_calls_spend_revocations_and_tokens() {
    let (postgres, alpha) = (Postgres::start().await, Provider::start("alpha", Wire::Chat));
    let (routing, url) = (priced_routing(&[&alpha]), postgres.url());
    let budget = format!("budget: {{ usd: {}, per: month }}", 3.0 * CALL_USD);
    let keys = [("team", budget.as_str()), ("gone", ""), ("early", "")];
    let old = with_keys(&routing, "", &keys).start().await;
    let call = |router: &Router, key: &str| router.call(Wire::Chat).bearer(&format!("token-{key}")).send();

    // A folder's revocations hold from the start, before anything is moved.
    old.cli(&["keys", "revoke", "early"]).await.ok();
    let mut new = with_keys(&routing, "", &keys).env("TURNOUT_POSTGRES", &url).stopped();
    std::fs::create_dir(new.state_dir()).unwrap();
    for file in ["state.sqlite", "state.sqlite-wal"] {
        std::fs::copy(old.state_dir().join(file), new.state_dir().join(file)).unwrap();
    }
    new.launch().await;
    assert_eq!(call(&new, "early").await.status, 401);

    let first = request_id(&call(&old, "team").await.ok());
    call(&new, "team").await.ok();
    old.cli(&["keys", "revoke", "gone"]).await.ok();
    let token = old.cli(&["tokens", "create", "ci", "--role", "read"]).await.ok().stdout;
    let row = story(&old, &first).await;

    let take = async || old.cli(&["usage", "move", "--state", "state", "--postgres", &url, "--json"]).await.ok().json();
    assert_eq!(take().await, json!({ "calls": 1, "already_moved": 0, "days": 0 }));
    story(&old, &request_id(&call(&old, "team").await.ok())).await;
    assert_eq!(take().await, json!({ "calls": 1, "already_moved": 1, "days": 0 }));

    assert_eq!(story(&new, &first).await, row);
    assert_eq!(usage_of(&new, 3, "key").await["totals"]["cost_usd"], 3.0 * CALL_USD);
    assert_eq!(new.cli(&["replay", "--config", "config", "--json"]).await.ok().json()["unchanged"], 3);
    eventually("the spend", async || crate::keys::spent_usd(&new, "team").await == 3.0 * CALL_USD).await;
    eventually("the revocation", async || call(&new, "gone").await.status == 401).await;
    new.get("/api/llm/keys").bearer(token.trim()).send().await.ok();
    let refused = async || Some(call(&new, "team").await).filter(|reply| reply.status != 200);
    assert_budget_spent(&eventually_some("the budget", refused).await);
    assert!(!new.state_dir().join("ledger.sqlite").exists());
}
