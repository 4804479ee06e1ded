//! Real agents on both sides of a dispatch, and the vendor's CLI as a provider.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;
use turnout_tests::*;

const TASK: &str = "--version is \"not\" a flag; $(echo nor) {task}\na second line";

/// A scratch folder, and a proxy that refuses all that is not on loopback.
struct Sandbox(TempDir, ConnectProxy);

impl Sandbox {
    fn new() -> Self {
        Self(TempDir::new().unwrap(), ConnectProxy::start())
    }

    fn launcher_env(&self, router: &Router) -> Value {
        json!({ "BASE": router.url(), "SCRATCH": self.0.path(), "PROXY": self.1.url(), "CLIENTS_DIR": clients() })
    }

    /// For Claude Code without its launcher, started by a `turnout` whose own environment is clean.
    fn claude_env(&self) -> Value {
        json!({
            "HOME": self.0.path(), "CLAUDE_CONFIG_DIR": self.0.path(), "ANTHROPIC_AUTH_TOKEN": "dummy",
            "HTTPS_PROXY": self.1.url(), "NO_PROXY": "127.0.0.1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1", "DISABLE_TELEMETRY": "1", "DISABLE_ERROR_REPORTING": "1",
        })
    }

    async fn launch(&self, name: &str, router: &Router, args: &[&str]) -> String {
        let (mut command, env) = (Command::new(launcher(name)), self.launcher_env(router));
        command.envs(env.as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap())));
        run(command.args(args).stdin(Stdio::null())).await.ok().stdout
    }
}

fn clients() -> PathBuf {
    let usual = || std::env::home_dir().unwrap().join(".cache/turnout-clients");
    std::env::var_os("CLIENTS_DIR").map_or_else(usual, PathBuf::from)
}

fn claude() -> PathBuf {
    clients().join("npm/node_modules/@anthropic-ai/claude-code-linux-x64/claude")
}

fn launcher(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("clients/{name}.sh"))
}

/// `configuration` is given the router, which is not running yet.
async fn start(configuration: impl FnOnce(&Router) -> String) -> Router {
    let mut router = Router::builder("", "").stopped();
    router.write(&(configuration(&router) + "\nmcp: { max_wait_ms: 80000 }\n"), "");
    router.launch().await;
    router
}

fn got_the_task(provider: &Provider) -> bool {
    provider.last_request().mentions(&json!(TASK).to_string())
}

#[tokio::test]
async fn claude_code_dispatches_a_task_that_codex_answers_through_the_router() {
    let alpha = Provider::builder("alpha", Wire::Messages).tool("dispatch", json!({ "task": TASK })).start();
    let beta = Provider::builder("beta", Wire::Responses).rounds(0).start();
    let (host, lane) = (Sandbox::new(), Sandbox::new());
    let router = start(|router| {
        let (command, env) = (launcher("codex"), lane.launcher_env(router));
        let codex = json!({ "id": "codex", "kind": "cli", "command": command, "args": ["exec", "{task}"], "env": env });
        routing(&[&alpha, &beta]).replace(&alpha.yaml(), &alpha.yaml_with("fg_transport: bridge"))
            + &format!("routes: {{ fg-chat/codex: {{ provider: beta }} }}\nladder: [{codex}]")
    })
    .await;

    let server = json!({ "command": turnout_binary(), "args": ["mcp", "--url", router.url()], "alwaysLoad": true });
    let servers = json!({ "mcpServers": { "turnout": server } }).to_string();
    let args = ["-p", "Hand this off", "--mcp-config", &servers, "--allowedTools", "mcp__turnout__dispatch"];
    assert!(host.launch("claude", &router, &args).await.contains(&alpha.text()));
    let turn = alpha.last_request();
    assert!(turn.mentions(&beta.text()) && turn.mentions("lane: codex"), "{}", turn.json()["messages"]);
    assert!(got_the_task(&beta));
}

#[tokio::test]
async fn a_transposed_lane_runs_claude_code_spawned_or_pasted() {
    let (alpha, sandbox) = (Provider::builder("alpha", Wire::Messages).rounds(0).start(), Sandbox::new());
    let router = start(|router| {
        let mut env = sandbox.claude_env();
        env["ANTHROPIC_BASE_URL"] = format!("{}/v1/dispatch", router.url()).into();
        env["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] = "{contextWindow}".into();
        env["CLAUDECODE"] = Value::Null;
        let lane = json!({ "command": claude(), "args": ["-p", "{task}", "--model", "{spec}"], "env": env });
        let known = alpha.yaml_with("model_info: { alpha-small: { context_length: 131072 } }");
        routing(&[&alpha]).replace(&alpha.yaml(), &known)
            + "pools: { medium: [alpha/alpha-small] }\nladder: [{ id: pool, kind: relay, spec: pool/medium }]\n"
            + &format!("cli_lane: {lane}")
    })
    .await;

    let mut mcp = router.mcp().await;
    assert_eq!(mcp.dispatch(json!({ "task": TASK })).await.answer(), alpha.text());
    assert!(got_the_task(&alpha) && alpha.last_request().json()["model"] == "alpha-small");
    assert_eq!(mcp.dispatch(json!({ "task": "doctor" })).await.answer(), alpha.text());

    let (line, calls) = (router.cli(&["dispatch", "--next-command", "-t", TASK]).await.ok().stdout, alpha.calls());
    assert!(line.contains("CLAUDE_CODE_MAX_CONTEXT_TOKENS=131072") && line.lines().count() == 1, "{line}");
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &line]).env_clear().env("PATH", "/usr/bin:/bin").current_dir(&sandbox.0);
    assert_eq!(run(&mut shell).await.ok().stdout.trim(), alpha.text());
    assert!(alpha.calls() > calls && got_the_task(&alpha));
}

#[tokio::test]
async fn a_claude_code_provider_runs_the_real_cli_with_tools_off() {
    let vendor = Provider::builder("max", Wire::Messages).keys(&["dummy"]).any_model().start();
    let (beta, sandbox) = (Provider::start("beta", Wire::Chat), Sandbox::new());
    let max = json!({
        "impl": "claude-code", "base_url": vendor.url(), "models": { "medium": "claude-haiku-4.5", "high": "claude-opus-5-6" },
        "cli": { "command": claude(), "env": sandbox.claude_env() },
    });
    let routing = routing(&[&vendor, &beta]).replace(&vendor.yaml(), &format!("max: {max}"));
    let router = Router::start(&(routing + "breakers: { enabled: false }"), &chain(&[&vendor, &beta])).await;

    let file = sandbox.0.path().join("private.txt");
    std::fs::write(&file, "not for callers").unwrap();
    let ask = format!("/help me with @{}", file.display());
    let plain = router.call(Wire::Chat).header("x-process", "writer").ask(&ask).set("temperature", 0.5);
    let reply = plain.clone().send().await.ok();
    assert_eq!((reply.served_by(), reply.text()), ("max/claude-haiku-4.5", vendor.text()), "{:?}", vendor.rejections());
    assert_eq!(reply.json()["usage"]["completion_tokens"], Usage::DEFAULT.output);
    let (sent, body) = (vendor.last_request(), vendor.last_request().json());
    assert!(sent.mentions(&ask) && !sent.mentions("not for callers"), "{body}");
    assert_eq!(
        [&body["tools"], &body["model"], &body["temperature"]],
        [&json!([]), &json!("claude-haiku-4-5"), &json!(0.5)]
    );
    let streamed = router.call(Wire::Messages).streamed().send().await.ok();
    assert!(streamed.completed() && streamed.text() == vendor.text(), "{}", streamed.raw());

    for (fault, class) in [
        (Fault::RateLimit { retry_after: 1 }, "quota_exhausted"),
        (Fault::Quota, "quota_exhausted"),
        (Fault::Status(529), "provider_unavailable"),
        (Fault::Cut(At::AfterContent), "gateway_5xx"),
        (Fault::ContextOverflow, "context_exceeded"),
    ] {
        vendor.fail(fault);
        let reply = plain.clone().send().await.ok();
        assert_eq!(reply.text(), beta.text());
        let row = router.call_row(&reply).await.to_string();
        assert!(row.contains(class), "{class} in {row}");
    }
    vendor.fail(Fault::Status(400));
    assert_eq!(plain.clone().send().await.status, 400);

    // The CLI would ask again after either of these. The caller gets the model's own ending.
    vendor.heal();
    let whole = Call::on(&client(), &format!("http://{}", vendor.addr()), Wire::Messages).bearer("dummy");
    let whole = whole.header("anthropic-version", "2023-06-01").model("any").streamed().send().await.ok().raw();
    for (stop, finish) in [("max_tokens", "length"), ("refusal", "content_filter")] {
        vendor.fail(Fault::sse([whole.replace("end_turn", stop)]));
        let reply = plain.clone().send().await.ok();
        assert_eq!((reply.attempts(), &reply.json()["choices"][0]["finish_reason"]), (1, &json!(finish)));
    }
}

#[tokio::test]
async fn the_official_sdk_lists_and_calls_all_five_tools() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let ladder = "ladder: [{ id: alpha, kind: relay, spec: alpha/alpha-small }, \
                  { id: slow, kind: cli, command: sh, args: [-c, sleep 600, '{task}'] }]";
    let router = start(|_| routing(&[&alpha]) + ladder).await;
    let printed = Sandbox::new().launch("mcp_sdk", &router, &[turnout_binary().to_str().unwrap()]).await;
    let tools = "dispatch dispatch_cancel dispatch_lanes dispatch_result dispatch_status\n";
    for part in [tools, "2. slow [ready]", &alpha.text(), "walk-verdict: ", "state: cancelled"] {
        assert!(printed.contains(part), "{part} in {printed}");
    }
}
