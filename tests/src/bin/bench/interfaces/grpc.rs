//! The gRPC service, through grpcurl. Each time includes grpcurl's own start and its questions to reflection.

use std::fs::{self, File};
use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};
use turnout_tests::cache_folder;

use super::Bench;
use super::commands::succeed;

pub async fn time(bench: &mut Bench<'_>) -> Result<()> {
    let Bench { router, routing, .. } = *bench;
    let patch = |run: usize| json!({ "routing": { "keys": { "bench": { "tpm": 1_000_000 + run } } } });
    let methods: [(&str, &dyn Fn(usize) -> Value); 10] = [
        ("Get", &|_| json!({})),
        ("GetStatus", &|_| json!({})),
        ("Wait", &|_| json!({})),
        ("Resolve", &|_| json!({ "agent": "chat" })),
        ("Validate", &|run| json!({ "patch": patch(run) })),
        ("Patch", &|run| json!({ "patch": patch(run), "wait": true })),
        ("Push", &|run| json!({ "files": { "routing": format!("{routing}# {run}\n") }, "wait": true })),
        ("Rollback", &|_| json!({ "wait": true })),
        ("Drain", &|run| json!({ "provider": "spare", "undo": run % 2 == 1, "wait": true })),
        ("GetHistory", &|_| json!({})),
    ];
    let (file, authorization) =
        (bench.file("request.json"), format!("authorization: Bearer {}", router.operator_token()));
    for (method, request) in methods {
        let call = async |run| {
            fs::write(&file, request(run).to_string())?;
            let mut grpcurl = Command::new(cache_folder().join("grpcurl/bin/grpcurl"));
            grpcurl.env_clear().args(["-plaintext", "-H", &authorization, "-d", "@"]).stdin(File::open(&file)?);
            succeed(grpcurl.args([router.grpc_addr().to_string(), format!("turnout.ops.v1.Ops/{method}")])).map(drop)
        };
        bench.time(format!("gRPC {method}"), call).await?;
    }
    Ok(())
}
