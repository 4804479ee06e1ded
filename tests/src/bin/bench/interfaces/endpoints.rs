//! The HTTP endpoints that send nothing to a provider.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use turnout_tests::{Call, Wire, eventually};

use super::Bench;
use crate::bodies::{Filling, MODEL, agent_turn};
use crate::setup::KEY;

const PATHS: [&str; 19] = [
    "/healthz",
    "/v1/models",
    "/metrics",
    "/candidates",
    "/dispatch",
    "/offload",
    "/api/llm/routing",
    "/api/llm/routing/files",
    "/api/llm/routing/status",
    "/api/llm/routing/history",
    "/api/llm/routing/resolve?agent=chat",
    "/api/llm/routing/behaviour",
    "/api/llm/usage",
    "/api/llm/usage/series?by=key&step=hour",
    "/api/llm/calls",
    "/api/llm/keys",
    "/api/llm/tokens",
    "/api/llm/smart/experience",
    "/api/routing/export/dataset",
];

async fn succeed(call: Call) -> Result<()> {
    let reply = call.send().await;
    ensure!(reply.status < 300, "{reply:?}");
    Ok(())
}

pub async fn time(bench: &mut Bench<'_>) -> Result<()> {
    let (router, operator) = (bench.router, bench.router.operator_token());
    for path in PATHS {
        let token = if path.starts_with("/v1") { KEY } else { &operator };
        bench.time(format!("GET {path}"), async |_| succeed(router.get(path).bearer(token)).await).await?;
    }

    let post = |path: &str| router.post(path).bearer(KEY).header("x-agent", "chat");
    for (path, wire, model) in
        [("/api/llm/routing/resolve", Wire::Chat, "auto"), ("/v1/messages/count_tokens", Wire::Messages, "any")]
    {
        let turn = agent_turn(wire, 50 * bench.size, Filling::Code).replacen(MODEL, model, 1);
        bench.time(format!("POST {path}"), async |_| succeed(post(path).raw(turn.clone())).await).await?;
    }

    let mut ids = Vec::new();
    for _ in 0..super::RUNS {
        let reply = router.call(Wire::Chat).bearer(KEY).header("x-agent", "chat").model("auto").send().await.ok();
        let id = reply.header("x-turnout-request-id").unwrap_or_default().to_owned();
        let decision = || router.get(&format!("/api/llm/smart/calls/{id}")).bearer(&operator);
        eventually("the decision's record", async || succeed(decision()).await.is_ok()).await;
        ids.push(id);
    }
    let rating = |run: usize| -> Value { json!({ "request_id": ids[run], "signal": "ok" }) };
    bench.time("POST /api/me/feedback", async |run| succeed(post("/api/me/feedback").json(rating(run))).await).await
}
