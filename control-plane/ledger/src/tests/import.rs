use std::path::Path;

use serde_json::json;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection};

use super::*;
use crate::{Imported, Window};

const OLDEST: &str = "
    CREATE TABLE token_usage (id INTEGER, timestamp TEXT, provider TEXT, model TEXT, process TEXT,
        input_tokens INTEGER, output_tokens INTEGER, prompt_preview TEXT);
    INSERT INTO token_usage VALUES
        (1, '2026-03-02T10:00:00.000Z', 'acme', 'm', 'writer', 100, 10, 'a private prompt'),
        (2, '2026-03-02 11:00:00', 'acme', 'm', NULL, 200, NULL, 'a private prompt');";

const UPGRADE: &str = r#"
    ALTER TABLE token_usage ADD user_hash TEXT DEFAULT 'abc123';
    ALTER TABLE token_usage ADD cache_read_tokens INTEGER DEFAULT 0;
    ALTER TABLE token_usage ADD route_key TEXT DEFAULT '';
    ALTER TABLE token_usage ADD chain_position INTEGER DEFAULT 0;
    ALTER TABLE token_usage ADD attempt_trail TEXT DEFAULT '';
    ALTER TABLE token_usage ADD routing_source TEXT DEFAULT '';
    UPDATE token_usage SET input_tokens = 90 WHERE id = 1;
    INSERT INTO token_usage VALUES
        (3, '2026-03-03T10:00:00Z', 'acme', 'm', 'writer', 1, 1, '', 'abc123', 50, 'bg-writer', 0, '', 'backfill'),
        (3, '2026-03-03T10:00:00Z', 'backup', 'm', 'writer', 2, 2, '', 'xyz789', 0, 'bg-writer', 1,
            '{"attempts":[{"provider":"acme","model":"m","error":"429: a private prompt","ms":4}]}', 'live');"#;

async fn run(path: &Path, sql: &'static str) {
    let mut file = SqliteConnectOptions::new().filename(path).create_if_missing(true).connect().await.unwrap();
    sqlx::raw_sql(sql).execute(&mut file).await.unwrap();
    file.close().await.unwrap();
}

async fn import(ledger: &Ledger, path: &Path) -> [u64; 3] {
    let imported = ledger.import(path, |_, _| {}).await.unwrap();
    assert_eq!(imported.problems, [""; 0]);
    [imported.backfill, imported.unrecorded, imported.already_imported]
}

#[tokio::test]
async fn a_file_that_is_copied_upgraded_and_grown_gives_each_row_once() {
    let (ledger, state) = ledger().await;
    let files = TempDir::new().unwrap();
    let (old, copy) = (files.path().join("token-usage.db"), files.path().join("a copy?.db"));
    run(&old, OLDEST).await;
    let before = std::fs::read(&old).unwrap();
    assert_eq!(import(&ledger, &old).await, [0, 2, 0]);
    assert_eq!(std::fs::read(&old).unwrap(), before);
    std::fs::copy(&old, &copy).unwrap();
    assert_eq!(import(&ledger, &copy).await, [0, 0, 2]);
    run(&copy, UPGRADE).await;
    assert_eq!(import(&ledger, &copy).await, [2, 0, 2]);

    let behaviour = json(ledger.behaviour(Window::ALL).await.unwrap());
    let totals = ["calls", "reconstructed_calls", "unrecorded_calls", "tokens"].map(|name| &behaviour["totals"][name]);
    assert_eq!(totals, [2, 2, 2, 56]);
    assert_eq!(
        behaviour["fallbackEdges"],
        json!([{"from": "acme", "to": "backup", "count": 1, "errors": {"error": 1}}])
    );
    let reconstructed = ledger.call("import-1772532000000-3-abc123").await.unwrap().unwrap();
    assert_eq!((reconstructed.chain_position, reconstructed.cost_nano_usd), (None, None));
    for file in std::fs::read_dir(state.path()).unwrap() {
        assert!(!String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap()).contains("private prompt"));
    }

    ledger.prune(MIDNIGHT + 10 * DAY_MS).await.unwrap();
    assert_eq!(import(&ledger, &copy).await, [0, 0, 4]);
    let totals = usage(&ledger, &[]).await.totals;
    assert_eq!((totals.calls, totals.input_tokens, totals.unpriced_calls, totals.cost_usd()), (4, 303, 4, None));
}

#[tokio::test]
async fn a_bad_row_is_named_and_can_be_imported_once_it_is_mended() {
    let (ledger, state) = ledger().await;
    let path = state.path().join("token-usage.db");
    run(&path, OLDEST).await;
    run(&path, "UPDATE token_usage SET input_tokens = 'many' WHERE id = 2").await;
    let problems = vec![r#"row 2: input_tokens is "many", which is not a count"#.to_owned()];
    let expected = Imported { unrecorded: 1, unreadable: 1, problems, ..Default::default() };
    assert_eq!(ledger.import(&path, |_, _| {}).await.unwrap(), expected);
    run(&path, "UPDATE token_usage SET input_tokens = 7 WHERE id = 2").await;
    assert_eq!(import(&ledger, &path).await, [0, 1, 1]);
}

#[tokio::test]
async fn other_files_are_refused_with_the_reason() {
    let (ledger, state) = ledger().await;
    let path = |name: &str| state.path().join(name);
    std::fs::write(path("text"), "id,timestamp\n".repeat(100)).unwrap();
    run(&path("other"), "CREATE TABLE other (id)").await;
    run(&path("narrow"), "CREATE TABLE token_usage (id)").await;
    for (name, reason) in [
        ("missing", "No such file"),
        ("text", "is not an llm-proxy token_usage database"),
        ("other", "no token_usage table"),
        ("narrow", "no timestamp column"),
    ] {
        let error = ledger.import(&path(name), |_, _| {}).await.unwrap_err().to_string();
        assert!(error.contains(reason) && error.contains(name), "{error}");
    }
}
