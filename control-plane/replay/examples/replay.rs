//! Fills a ledger with a day of calls over 35 routes and 8 accounts, and times their replay.

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use turnout_ledger::{Batch, Call, DAY_MS, Ledger, SmartStore, Window};
use turnout_proto as proto;
use turnout_replay::Trial;
use turnout_routing::{Facts, Live, Snapshot, decide};

const ROUTES: u64 = 35;
const ACCOUNTS: u64 = 8;
const BATCH: u64 = 5000;
const FIRST_MS: u64 = 20_000 * DAY_MS as u64;

#[derive(Parser)]
struct Options {
    /// How many calls to replay. Each takes about 1 KB in the temporary folder.
    #[arg(long, default_value_t = 1_000_000)]
    calls: u64,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Options { calls } = Options::parse();
    let state = tempfile::tempdir()?;
    let (ledger, live) = (Ledger::open(state.path()).await?, snapshot(0)?);
    let smart = SmartStore::open(state.path()).await?;
    let healthy = Live::assumed(&live);
    eprintln!("recording {calls} calls");
    for first in (0..calls).step_by(BATCH as usize) {
        let rows = (first..calls.min(first + BATCH)).map(|row| call(&live, &healthy, row, calls));
        ledger
            .record(Batch { calls: rows.collect::<Result<_>>()?, ..Batch::default() }, 0)
            .await
            .failure
            .map_or(Ok(()), Err)?;
    }
    for (name, shift, moved) in [("the live configuration", 0, 0), ("a draft that moves every call", 3, calls)] {
        let started = Instant::now();
        let report = Trial::new(live.clone(), snapshot(shift)?).run(&ledger, &smart, Window::ALL).await?;
        println!("{:<60}{:>8.2} s", format!("replay {calls} calls through {name}"), started.elapsed().as_secs_f64());
        ensure!((report.calls, report.moved, report.unrepeated) == (calls, moved, 0), "{report:?}");
    }
    Ok(())
}

/// Route N goes to account N + `shift`, and each account falls back to the next two.
fn snapshot(shift: u64) -> Result<Arc<Snapshot>> {
    let (mut routing, mut fallback) = ("providers:\n".to_owned(), "chains:\n".to_owned());
    for account in 0..ACCOUNTS {
        let info = format!("model_info: {{ model: {{ price: {{ input: {account}, output: 9 }} }} }}");
        let models = "models: { medium: model }, capabilities: { tools: true }";
        writeln!(routing, "  account-{account}: {{ base_url: 'https://llm.example/v1', {models}, {info} }}")?;
        let [next, last] = [1, 2].map(|step| (account + step) % ACCOUNTS);
        writeln!(fallback, "  account-{account}: [{{ provider: account-{next} }}, {{ provider: account-{last} }}]")?;
    }
    routing.push_str("defaults: { fg-chat: { provider: account-0 }, background: { provider: account-0 } }\nroutes:\n");
    for route in 0..ROUTES {
        writeln!(routing, "  bg-service-{route}: {{ provider: account-{} }}", (route + shift) % ACCOUNTS)?;
    }
    Ok(turnout_config::parse(Path::new("."), &routing, Some(&fallback))?.snapshot)
}

/// One call in twenty falls back.
fn call(snapshot: &Snapshot, live: &Live, row: u64, rows: u64) -> Result<Call> {
    let job = format!("bg-service-{}", row % ROUTES);
    let facts = Facts {
        job,
        agent: Some("codex".into()),
        model: Some("asked".into()),
        tools: true,
        input_tokens: 9000,
        ..Facts::default()
    };
    let decision = decide(snapshot, live, &facts);
    let failures = usize::from(row.is_multiple_of(20));
    let usage =
        proto::Usage { input_tokens: 1000, output_tokens: 300, cache_read_tokens: 8000, ..proto::Usage::default() };
    let attempts = decision.chain.iter().take(failures + 1).enumerate().map(|(position, candidate)| proto::Attempt {
        provider: candidate.provider.id.to_string(),
        model: candidate.model.to_string(),
        credential: "default".into(),
        wire: "chat".into(),
        duration_ms: 2400,
        error: if position < failures { "quota_exhausted".into() } else { String::new() },
        usage: (position == failures).then_some(usage),
        ..proto::Attempt::default()
    });
    Ok(Call::from(proto::CallReport {
        id: format!("00000000-0000-7000-8000-{row:012}"),
        started_ms: FIRST_MS + row * DAY_MS as u64 / rows,
        config_version: snapshot.version.to_string(),
        operation: "chat".into(),
        routing: Some(proto::Routing {
            route_key: facts.job.clone(),
            summary: decision.summary(),
            network: "public".into(),
            facts: serde_json::to_string(&facts)?,
            ..proto::Routing::default()
        }),
        attempts: attempts.collect(),
        outcome: proto::Outcome::Completed.into(),
        ..proto::CallReport::default()
    }))
}
