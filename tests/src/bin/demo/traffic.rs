//! Simulated traffic for the dashboard: real calls through Envoy, and back-dated copies of them for a past.

use anyhow::Result;
use serde_json::json;
use turnout_ledger::{Batch, Call as Row, CallFilter, HOUR_MS, Ledger};
use turnout_tests::{Call, Fault, Provider, Router, Usage, Wire, eventually};

pub const CALLS: usize = 150;
pub const PAST_DAYS: usize = 30;

pub const KEYS: [&str; 3] = ["simulated-platform", "simulated-research", "simulated-services"];

const ASKS: [&str; 5] = [
    "What is the capital of Portugal?",
    "Write a function that merges two sorted lists, with tests.",
    "Design a sharded, exactly-once job queue, and prove that it survives a network partition.",
    "Explain why this query ignores its index, and rewrite it.",
    "Find the race in our lock-free cache, and propose a migration with no downtime.",
];

pub fn is_judge(provider: &str) -> bool {
    provider == "simulated-judge"
}

/// Sends calls of every kind, while `flaky` fails now and then.
pub async fn send(router: &Router, providers: &[Provider], flaky: &Provider) {
    let config = router.api("/api/llm/routing").await;
    let routes = config["routes"].as_object().into_iter().flatten();
    let processes: Vec<_> = routes.filter_map(|(key, _)| key.strip_prefix("bg-")).collect();
    let mut last = String::new();
    for turn in 0..CALLS {
        let size = 1 + (turn * 7 % 11) as u64;
        let usage = Usage { input: 900 * size, cache_read: 6000 * size, cache_write: 700 * size, output: 350 * size };
        providers.iter().filter(|it| !is_judge(it.name())).for_each(|provider| provider.set_usage(usage));
        if turn % 13 == 6 {
            flaky.fail_next(1, Fault::Status(503));
        }
        let call = call(router, turn, processes[turn * 7 / 10 % processes.len()]);
        let key = KEYS[if (4..9).contains(&(turn % 10)) { 2 } else { turn % 3 / 2 }];
        let reply = call.bearer(key).header("x-project", "simulated").send().await;
        last = reply.header("x-turnout-request-id").unwrap_or_default().to_owned();
    }
    flaky.heal();
    let row = router.get(&format!("/api/llm/calls/{last}")).bearer(&router.operator_token());
    eventually("the last call's row", async || row.clone().send().await.status == 200).await;
    let spent = router.post("/dispatch").json(json!({ "exhausted": "simulated-cli" }));
    spent.bearer(&router.operator_token()).send().await.ok();
}

fn call(router: &Router, turn: usize, process: &str) -> Call {
    let (round, chat) = (turn / 10, router.call(Wire::Chat));
    let effort = ["low", "medium", "high"][round % 3];
    match turn % 10 {
        0 => router.call(Wire::Messages).header("x-agent", "claude").streamed(),
        1 => router.call(Wire::Responses).header("x-agent", "codex").streamed(),
        2 => chat.header("x-agent", ["pi", "opencode"][round % 2]).set("reasoning_effort", effort),
        3 if round % 7 == 6 => chat.model("simulated-chat/sim-max"), // No route allows a pin, so it is refused.
        3 => chat.model(["pool/medium", "pool/small"][round % 2]),
        9 => {
            let ask = format!("{} (Simulated question {round}.)", ASKS[round % ASKS.len()]);
            chat.ask(&ask).model(["auto", "best", "auto", "fast"][round % 4])
        }
        _ => chat.set("process", process),
    }
}

/// Copies the recorded calls into each earlier hour: more by day than by night, and fewer at weekends.
pub async fn invent_past(router: &Router) -> Result<()> {
    let ledger = Ledger::open(&router.state_dir()).await?;
    let recent = ledger.calls(&CallFilter { judge: Some(false), ..CallFilter::default() }, None, 1000).await?.calls;
    let now_ms = recent.first().map_or(0, |call| call.started_ms);
    let (mut originals, mut calls) = (recent.iter().cycle().step_by(7), Vec::new());
    for hours_ago in 1..=24 * PAST_DAYS as i64 {
        let hour = now_ms / HOUR_MS - hours_ago;
        let (is_weekend, is_daytime) = ((hour / 24 + 3) % 7 >= 5, (7..19).contains(&(hour % 24)));
        let most = if is_daytime && !is_weekend { 16 + hour / 24 * 5 % 11 } else { 8 };
        for (minute, original) in (0..most - hour * 3 % 5).zip(&mut originals) {
            let (id, started_ms) = (format!("simulated-{hours_ago}-{minute}"), hour * HOUR_MS + minute * 120_000);
            calls.push(Row { id, started_ms, ..original.clone() });
        }
    }
    let receipt = ledger.record(Batch { instance: "demo".to_owned(), calls, lost: 0 }, now_ms).await;
    receipt.failure.map_or(Ok(()), |error| Err(error.into()))
}
