mod files;
mod import;
mod moving;
mod queries;
mod recording;

use serde_json::Value;
use tempfile::TempDir;
use turnout_proto as proto;

use crate::{Batch, Call, DAY_MS, Group, Ledger, Receipt, Usage, UsageQuery};

/// 2026-03-02T00:00:00Z.
const MIDNIGHT: i64 = 20_514 * DAY_MS;

async fn ledger() -> (Ledger, TempDir) {
    let state = TempDir::new().unwrap();
    (Ledger::open(state.path()).await.unwrap(), state)
}

async fn run(ledger: &Ledger, statement: &'static str) {
    let crate::database::Database::Sqlite { writer, .. } = &ledger.db else { unreachable!() };
    sqlx::query(statement).execute(writer).await.unwrap();
}

fn attempt(provider: &str, input_tokens: u64, cost_nano_usd: Option<u64>) -> proto::Attempt {
    let usage = proto::Usage { input_tokens, output_tokens: 10, cache_read_tokens: 5, ..Default::default() };
    let (provider, model) = (provider.into(), "m".into());
    proto::Attempt { provider, model, status: 200, usage: Some(usage), cost_nano_usd, ..Default::default() }
}

/// Served by `acme` for the key `team`: 115 tokens, for 1000 billionths of a dollar.
fn report(id: impl ToString, started_ms: i64) -> proto::CallReport {
    let routing = proto::Routing { route_key: "bg-writer".into(), band: "small".into(), step: 2, ..Default::default() };
    proto::CallReport {
        id: id.to_string(),
        started_ms: started_ms.unsigned_abs(),
        operation: "chat".into(),
        caller: Some(proto::Caller { key: "team".into(), ..Default::default() }),
        routing: Some(routing),
        attempts: vec![attempt("acme", 100, Some(1000))],
        outcome: proto::Outcome::Completed.into(),
        status: 200,
        charge_nano_usd: 1000,
        ..Default::default()
    }
}

async fn record(ledger: &Ledger, reports: impl IntoIterator<Item = proto::CallReport>) -> Receipt {
    let calls = reports.into_iter().map(Call::from).collect();
    ledger.record(Batch { instance: "envoy".into(), calls, lost: 0 }, MIDNIGHT).await
}

async fn usage(ledger: &Ledger, by: &[Group]) -> Usage {
    ledger.usage(&UsageQuery { by: by.to_vec(), ..Default::default() }).await.unwrap()
}

fn json(value: impl serde::Serialize) -> Value {
    serde_json::to_value(value).unwrap()
}
