use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::{Error, Revocation, Role, StateStore};

#[tokio::test]
async fn every_file_is_private() {
    let (ledger, state) = ledger().await;
    let _store = StateStore::open(state.path()).await.unwrap();
    record(&ledger, [report(1, MIDNIGHT)]).await;
    let files = std::fs::read_dir(state.path()).unwrap();
    let modes: Vec<_> = files.map(|file| file.unwrap().metadata().unwrap().permissions().mode() & 0o777).collect();
    assert_eq!(modes, [0o600; 6]);
}

#[tokio::test]
async fn a_ledger_from_a_newer_version_is_refused() {
    let (ledger, state) = ledger().await;
    let migration = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
        VALUES (99, '', true, x'00', 0)";
    run(&ledger, migration).await;
    let error = Ledger::open(state.path()).await.err().unwrap().to_string();
    assert!(error.contains("ledger.sqlite was written by a newer turnout"), "{error}");
}

#[tokio::test]
async fn a_file_that_is_no_database_is_named_and_left_alone() {
    let state = TempDir::new().unwrap();
    let (path, text) = (state.path().join("ledger.sqlite"), "notes ".repeat(100));
    std::fs::write(&path, &text).unwrap();
    let error = Ledger::open(state.path()).await.err().unwrap().to_string();
    assert!(error.contains("ledger.sqlite") && error.contains("not a database"), "{error}");
    assert_eq!(std::fs::read_to_string(path).unwrap(), text);
}

#[tokio::test]
async fn a_token_is_revoked_while_the_ledger_is_locked() {
    let (ledger, state) = ledger().await;
    let _lock = ledger.db.write().await.unwrap();
    let first = Revocation { digest: "d".into(), key: "team".into(), revoked_ms: 1, revoked_by: "ops".into() };
    let store = StateStore::open(state.path()).await.unwrap();
    store.revoke(&first).await.unwrap();
    store.revoke(&Revocation { revoked_ms: 2, ..first.clone() }).await.unwrap();
    assert_eq!(StateStore::open(state.path()).await.unwrap().revocations().await.unwrap(), [first]);
}

#[tokio::test]
async fn an_operator_tokens_name_is_free_again_once_it_is_revoked() {
    let state = TempDir::new().unwrap();
    let store = StateStore::open(state.path()).await.unwrap();
    store.add_token("ops", Role::Read, "old", 1).await.unwrap();
    std::assert_matches!(store.add_token("ops", Role::Admin, "new", 2).await, Err(Error::NameTaken(_)));
    assert!(store.revoke_token("ops", 3).await.unwrap());
    assert!(!store.revoke_token("ops", 4).await.unwrap());
    store.add_token("ops", Role::Admin, "new", 5).await.unwrap();
    let tokens = store.tokens().await.unwrap();
    let tokens: Vec<_> = tokens.iter().map(|token| (&*token.digest, token.role, token.revoked_ms)).collect();
    assert_eq!(tokens, [("old", Role::Read, Some(3)), ("new", Role::Admin, None)]);
}
