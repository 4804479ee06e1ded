//! `turnout mcp`, with shell scripts for lanes.

use rustix::process::Signal;
use serde_json::{Value, json};
use turnout_tests::*;

use crate::dispatch::{HOSTILE_TASKS, echo, relay, script, with};

/// It ignores SIGTERM, and leaves a child, an orphan and a process in a session of its own. The task names its file.
const STUBBORN: &str = r#"trap '' TERM; sleep 600 & echo $$ $! >"$1.new"; (sleep 600 & echo $! >>"$1.new")
    setsid sleep 600 & echo $! >>"$1.new"; mv "$1.new" "$1"; wait"#;

/// A lane that dispatches to itself, through an MCP server that is not told how deep it is.
fn recursive() -> Value {
    let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "lane", "version": "1" } });
    let call = json!({ "name": "dispatch", "arguments": on("recursive") });
    let lines = [
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello }),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call }),
    ];
    let text =
        r#"trap 'exit 0' TERM; (echo "$LINES"; sleep 600) | "$TURNOUT" mcp | (grep -m1 '"id":2'; kill $$) & wait"#;
    let lines = lines.map(|line| line.to_string()).join("\n");
    with(
        script("again", text),
        "env",
        json!({ "LINES": lines, "TURNOUT": turnout_binary(), "TURNOUT_DISPATCH_DEPTH": null }),
    )
}

async fn start(providers: &[&Provider], ladders: Value, sections: &str) -> Router {
    Router::start(&(routing(providers) + &format!("ladders: {ladders}\n{sections}\n")), "").await
}

async fn processes(router: &Router, file: &str) -> Vec<String> {
    let read = async || std::fs::read_to_string(router.project_dir().join(file)).ok();
    let ids: Vec<_> = eventually_some("the lane to start", read).await.split_whitespace().map(str::to_owned).collect();
    assert_eq!(ids.len(), 4);
    ids
}

fn on(tier: &str) -> Value {
    json!({ "task": "do it", "tier": tier })
}

#[tokio::test]
async fn only_a_lane_that_is_not_available_passes_the_task_on() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let missing = json!({ "id": "gone", "kind": "cli", "command": "no-such-agent", "args": ["{task}"] });
    let spent = |id| with(script(id, "echo 'Usage limit reached. Try again in 3 hours.' >&2; exit 1"), "quota", id);
    let (broken, blank) = (|id| script(id, "exit 3"), script("blank", "echo '```'"));
    let env = r#"cat; echo "$SET|${HOME-unset}|$COPY|${TURNOUT_ADMIN_TOKEN-unset}|$TURNOUT_DISPATCH_DEPTH|$API_TIMEOUT_MS|${PWD##*/}""#;
    let ladders = json!({
        "medium": [echo("echo")],
        "walk": [missing, spent("spent"), with(echo("twin"), "quota", "spent"), broken("broken"), blank, echo("echo")],
        "alone": [spent("unreported"), echo("echo")],
        "polite": [script("no", "echo I cannot help with that."), echo("echo")],
        "policy": [script("no", "echo 'This violates our Usage Policy'; exit 1"), echo("echo")],
        "broken": [broken("a"), broken("b")],
        "long": [broken("a"), broken("b"), broken("c"), broken("d"), echo("echo")],
        "recursive": [recursive()],
        "flood": [script("flood", "yes"), echo("echo")],
        "env": [with(script("env", env), "env", json!({ "SET": "a b", "HOME": null, "COPY": { "from": "TURNOUT_URL" } }))],
    });
    let router = start(&[&alpha], ladders, "mcp: { allowed_roots: [../project], max_wait_ms: 80000 }").await;
    let mut mcp = router.mcp().await;

    for task in HOSTILE_TASKS {
        assert_eq!(mcp.dispatch(json!({ "task": task })).await.answer(), format!("1<{task}>"));
    }
    assert_eq!(mcp.dispatch(on("env")).await.answer(), format!("a b|unset|{}|unset|1|1800000|project", router.url()));

    let walked = mcp.dispatch(on("walk")).await;
    let fates = ["gone skipped", "spent failed", "twin skipped", "broken failed", "blank failed", "echo completed"];
    assert_eq!((walked.attempts(), walked.field("lane"), walked.answer()), (fates.into(), "echo", "1<do it>"));
    assert_eq!(walked.field("attempt"), "gone skipped (no-such-agent is not installed)");
    assert_eq!(router.api("/dispatch?tier=walk").await["order"], json!(["gone", "broken", "blank", "echo"]));
    assert!(mcp.call("dispatch_lanes", json!({ "tier": "walk" })).await.text.contains("3. twin [exhausted]"));
    assert_eq!(mcp.dispatch(with(on("walk"), "lane", "twin")).await.attempts(), ["twin completed"]);

    assert_eq!(mcp.dispatch(on("polite")).await.answer(), "I cannot help with that.");
    assert_eq!(mcp.dispatch(on("policy")).await.attempts(), ["no failed"]);
    let flood = mcp.dispatch(on("flood")).await;
    flood.assert_error("more than 16 MiB");
    assert!(flood.attempts() == ["flood failed"] && flood.text.len() < 100_000);

    mcp.dispatch(on("broken")).await.assert_error("\n\nEvery lane ran and failed on its own: do the work here.");
    mcp.dispatch(with(on("broken"), "lane", "a")).await.assert_error("\n\nOnly the lane that you named was tried.");
    mcp.dispatch(on("long")).await.assert_error("\n\nThese lanes did not run: echo.");

    for (key, value, words) in [
        ("task", " ".into(), "the task is empty"),
        ("task", "x".repeat(200_000).into(), "a task of at most"),
        ("tier", "none".into(), "there is no ladder for tier"),
        ("lane", "none".into(), "has no lane"),
        ("cwd", "..".into(), "outside mcp.allowed_roots"),
        ("cwd", "none".into(), "none is not a folder"),
        ("schema", json!({ "type": "object" }), r#"need mode: "answer""#),
        ("colour", "red".into(), "unknown field `colour`"),
    ] {
        mcp.dispatch(with(on("medium"), key, value)).await.assert_error(words);
    }
    mcp.job("dispatch_result", "../../state").await.assert_error("there is no job");

    let deepest = mcp.dispatch(on("recursive")).await;
    assert!(
        deepest.answer().contains("nested 3 deep") && deepest.text.matches("lane: again").count() == 3,
        "{deepest:?}"
    );
    let mut nested = router.mcp_with(&[("TURNOUT_DISPATCH_DEPTH", "3")]).await;
    nested.dispatch(on("medium")).await.assert_error("nested 3 deep");

    let mut tokenless = router.mcp_with(&[]).await;
    assert!(tokenless.dispatch(on("alone")).await.field("note").contains("for this MCP server alone"));
    assert_eq!(tokenless.dispatch(on("alone")).await.attempts(), ["unreported skipped", "echo completed"]);
    assert_eq!(router.api("/dispatch?tier=alone").await["next"]["id"], "unreported");
}

#[tokio::test]
async fn answer_mode_calls_a_relay_rung_directly() {
    let alpha = Provider::builder("alpha", Wire::Chat).tool("answer", json!({ "score": 4 })).start();
    let (beta, own) = (Provider::start("beta", Wire::Messages), Provider::start("own", Wire::Messages));
    let ladders =
        json!({ "medium": [relay("own", "own"), relay("a", "pool/a"), relay("b", "beta/beta-small"), echo("echo")] });
    let routing = routing(&[&alpha, &beta, &own])
        .replace(&own.yaml(), &own.yaml_with("fg_transport: anthropic-passthrough"))
        + &format!(
            "pools: {{ a: [alpha/alpha-small] }}\nkeys: {{ team: {{ token_env: TEAM }} }}\nladders: {ladders}\n"
        );
    let router = Router::builder(&routing, "").env("TEAM", "team-key").start().await;
    let mut mcp = router.mcp_with(&[("TURNOUT_KEY", "team-key")]).await;
    let ask = || with(on("medium"), "mode", "answer");

    let plain = mcp.dispatch(with(with(ask(), "system", "Be brief."), "maxTokens", 300)).await;
    assert_eq!((plain.answer(), plain.attempts()), (&*alpha.text(), vec!["own skipped", "a completed"]));
    assert!(alpha.last_request().mentions("Be brief.") && alpha.last_request().mentions(":300"));
    let schema = json!({ "type": "object", "properties": { "score": { "type": "number" } } });
    assert_eq!(mcp.dispatch(with(ask(), "schema", schema)).await.answer(), r#"{"score":4}"#);
    assert!(alpha.last_request().mentions(":4096"));
    assert_eq!(alpha.last_request().json()["tool_choice"]["function"]["name"], "answer");

    assert_eq!(mcp.dispatch(with(ask(), "model", "beta/beta-small")).await.answer(), beta.text());
    mcp.dispatch(with(ask(), "model", "beta/beta-high")).await.assert_error("caller_models");
    assert_eq!(mcp.dispatch(with(ask(), "lane", "echo")).await.answer(), "1<do it>");
    // Without cli_lane, agent mode has no way to a relay rung.
    assert_eq!(mcp.dispatch(on("medium")).await.field("lane"), "echo");

    alpha.fail(Fault::Status(400));
    assert_eq!(mcp.dispatch(ask()).await.attempts(), ["own skipped", "a failed"]);
    alpha.fail(Fault::Quota);
    assert_eq!(mcp.dispatch(ask()).await.answer(), beta.text());
    let refusal =
        json!({ "type": "message", "role": "assistant", "content": [], "stop_reason": "refusal", "usage": {} });
    beta.fail(Fault::reply(200, refusal));
    mcp.dispatch(ask()).await.assert_error("b failed (it refused the task)\n\nThe lane was available");
    assert_eq!(own.calls(), 0);
}

#[tokio::test]
async fn no_process_outlives_its_job() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let ladders = json!({
        "medium": [with(script("stubborn", STUBBORN), "max_concurrent", 1), echo("echo")],
        "leaves": [script("leaves", "setsid sleep 600 & echo $!")],
    });
    let router = start(&[&alpha], ladders, "mcp: { max_wait_ms: 100 }").await;
    let gone = |ids: &[String]| !ids.iter().any(|id| is_running(id));

    let cancel = async {
        let (mut mcp, mut other) = (router.mcp().await, router.mcp().await);
        let waited = mcp.call("dispatch", json!({ "task": "cancel", "waitMs": 60_000 })).await;
        assert_eq!(waited.field("note"), "waitMs 60000 was clamped to 100, which is mcp.max_wait_ms");
        let (id, ids) = (waited.field("jobId"), processes(&router, "cancel").await);
        assert!(ids.iter().all(|id| is_running(id)));
        assert_eq!(mcp.job("dispatch_status", id).await.field("walk-verdict"), "keep-running");
        assert_eq!(other.job("dispatch_status", id).await.field("walk-verdict"), "unavailable");
        other.job("dispatch_cancel", id).await.assert_error("another MCP server");
        assert!(other.call("dispatch_status", json!({})).await.text.contains(id));

        let second = mcp.dispatch(json!({ "task": "second" })).await;
        assert_eq!(second.attempts(), ["stubborn skipped", "echo completed"]);
        assert_eq!(other.result(second.field("jobId")).await.answer(), "1<second>");

        let cancelled = mcp.job("dispatch_cancel", id).await;
        assert!(gone(&ids));
        assert_eq!((cancelled.field("state"), cancelled.attempts()), ("cancelled", vec!["stubborn cancelled"]));
        assert!(!is_running(mcp.dispatch(on("leaves")).await.answer()));
        let late = mcp.dispatch(json!({ "task": "late", "timeoutMs": 500 })).await;
        late.assert_error("state: timed_out");
        late.assert_error(r#"Dispatch again with lane: "stubborn" and a larger timeoutMs"#);
    };
    let exit = async |name: &str, signal: Option<Signal>| {
        let mut mcp = router.mcp().await;
        let id = mcp.begin(json!({ "task": name, "lane": "stubborn" })).await;
        let ids = processes(&router, name).await;
        assert_eq!(mcp.job("dispatch_status", &id).await.field("walk-verdict"), "no-idle-stop");
        mcp.end(signal).await;
        assert!(gone(&ids) || signal == Some(Signal::KILL), "{name}");
        eventually("the lane to end", async || gone(&ids)).await;
        assert_eq!(router.mcp().await.job("dispatch_status", &id).await.field("state"), "killed");
    };
    tokio::join!(cancel, exit("closed", None), exit("term", Some(Signal::TERM)), exit("kill", Some(Signal::KILL)));
}

#[tokio::test]
async fn an_idle_lane_is_stopped_and_a_quiet_but_busy_one_is_not() {
    let alpha = Provider::start("alpha", Wire::Chat);
    // Each works in its own way until the file `done` appears.
    let until_done = |id, work: &str| {
        json!([script(id, &format!("until [ -e ../done ]; do {work}; done; echo over")), echo("echo")])
    };
    let connect =
        r#"exec 3<>"/dev/tcp/127.0.0.1/${TURNOUT_URL##*:}"; until [ -e ../done ]; do sleep 0.5; done; echo over"#;
    let ladders = json!({
        "idle": [script("stubborn", STUBBORN), script("broken", "exit 1")],
        "cpu": until_done("cpu", ":"),
        "output": until_done("output", "echo . >&2; sleep 0.5"),
        "working-tree": until_done("working-tree", "touch ../tree/file; sleep 0.5"),
        "router-traffic": [with(script("router-traffic", connect), "command", "bash"), echo("echo")],
        "last": [script("last", "until [ -e ../done ]; do sleep 0.5; done; echo over")],
    });
    let router = start(&[&alpha], ladders, "dispatch_walk: { idle_ms: 4000 }").await;
    let mut mcp = router.mcp().await;
    for folder in ["tree", "still"] {
        std::fs::create_dir(router.project_dir().join(folder)).unwrap();
    }
    let mut busy = Vec::new();
    for tier in ["cpu", "output", "working-tree", "router-traffic", "last"] {
        let scope = if tier == "working-tree" { "../tree" } else { "." };
        busy.push((tier, mcp.begin(json!({ "task": "work", "tier": tier, "cwd": "still", "scope": [scope] })).await));
    }
    for (tier, id) in &busy[..4] {
        let status = mcp.status_with(id, &format!("activity-basis: {tier}")).await;
        assert_eq!(status.field("walk-verdict"), "keep-running");
    }

    // It starts last and is polled throughout, so by its end the others have been watched for longer than idle_ms.
    let idle = mcp.begin(json!({ "task": "idle", "tier": "idle", "scope": ["still"] })).await;
    let ids = processes(&router, "idle").await;
    assert_eq!(mcp.status_with(&idle, "activity: advancing").await.field("walk-verdict"), "keep-running");
    let stopped = mcp.result(&idle).await;
    assert_eq!(stopped.attempts(), ["stubborn abandoned", "broken failed"]);
    stopped.assert_error(r#"Dispatch again with lane: "stubborn" to let it finish."#);
    assert!(!ids.iter().any(|id| is_running(id)));

    assert_eq!(mcp.job("dispatch_status", &busy[4].1).await.field("walk-verdict"), "no-idle-stop");
    std::fs::write(router.project_dir().join("done"), "").unwrap();
    for (tier, id) in &busy {
        assert_eq!(mcp.result(id).await.attempts(), [format!("{tier} completed")]);
    }
}
