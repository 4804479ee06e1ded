//! `turnout mcp`, with lanes that answer at once.

use anyhow::{Result, ensure};
use serde_json::json;
use turnout_tests::Mcp;

use super::Bench;
use crate::setup::KEY;

pub async fn time(bench: &mut Bench<'_>) -> Result<()> {
    let (router, operator) = (bench.router, bench.router.operator_token());
    let start = async || router.mcp_with(&[("TURNOUT_ADMIN_TOKEN", &operator), ("TURNOUT_KEY", KEY)]).await;
    let list = async |_| {
        ensure!(start().await.request("tools/list", json!({})).await["tools"][0].is_object(), "no tools");
        Ok(())
    };
    bench.time("MCP: start, and list the tools", list).await?;

    let (mut mcp, task, mut job) = (start().await, "word ".repeat(bench.size), String::new());
    let call = async |mcp: &mut Mcp, tool: &str, arguments| {
        let reply = mcp.call(tool, arguments).await;
        ensure!(!reply.is_error, "{:.2000}", reply.text);
        Ok(reply)
    };
    for (lane, mode) in [("relay", "answer"), ("echo", "agent")] {
        let dispatch = async |_| {
            let reply = call(&mut mcp, "dispatch", json!({ "task": task, "lane": lane, "mode": mode })).await?;
            ensure!(!reply.answer().is_empty(), "no answer");
            reply.field("jobId").clone_into(&mut job);
            Ok(())
        };
        bench.time(format!("MCP dispatch, to the {lane} lane"), dispatch).await?;
    }
    for tool in ["dispatch_status", "dispatch_result", "dispatch_cancel", "dispatch_lanes"] {
        let arguments = if tool == "dispatch_lanes" { json!({}) } else { json!({ "jobId": job }) };
        bench.time(format!("MCP {tool}"), async |_| call(&mut mcp, tool, arguments.clone()).await.map(drop)).await?;
    }
    Ok(())
}
