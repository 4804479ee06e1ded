//! The real Claude Code starts a subagent, which leaves for a pool while its parent stays on the passthrough.

use std::path::Path;
use std::process::Command;

use serde_json::json;
use turnout_tests::*;

use crate::{connect, router};

const LOGIN: &str = "the-callers-login";

async fn delegates(prompt: &str, rules: &str, model: &str) {
    let task = json!({ "description": "Say hello", "prompt": prompt, "subagent_type": "general-purpose", "run_in_background": false });
    let max =
        Provider::builder("max", Wire::Messages).keys(&["the-routers", LOGIN]).any_model().tool("Agent", task).start();
    let cheap = Provider::start("cheap", Wire::Chat);
    let router = router(&[&max], "fg_transport: anthropic-passthrough").await;
    let routing = std::fs::read_to_string(router.config_dir().join("llm-routing.yaml")).unwrap();
    let routing = routing.replacen("providers:\n", &format!("providers:\n  {}\n", cheap.yaml()), 1);
    router
        .edit(&format!("{routing}pools: {{ low: [cheap/cheap-small], medium: [cheap/cheap-medium] }}\n{rules}"), "")
        .await;

    let (settings, scratch) = (connect(&router, &["claude", "--passthrough"]).await, tempfile::tempdir().unwrap());
    let proxy = ConnectProxy::start();
    let mut claude = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("clients/claude.sh"));
    claude.args(["-p", "Have a subagent say hello", "--allowedTools", "Bash(echo:*)"]).env("SCRATCH", scratch.path());
    claude.envs([("BASE", &*router.url()), ("PROXY", &proxy.url()), ("SETTINGS", &settings), ("OWN_KEY", LOGIN)]);
    let output = run(claude.stdin(std::process::Stdio::null())).await;

    assert!(output.code == Some(0) && output.stdout.contains(&max.text()), "{output:?}");
    assert_eq!([max.rejections(), cheap.rejections()].concat(), [""; 0]);
    assert!(cheap.last_request().mentions(TOOL_OUTPUT), "the subagent runs its own tool loop on the pool");
    for request in cheap.requests() {
        assert_eq!((request.path.as_str(), &request.json()["model"]), ("/v1/chat/completions", &json!(model)));
        assert!(
            request.mentions("Say hello with the shell") && !request.mentions(LOGIN) && !request.mentions("@relay")
        );
    }
    for request in max.requests() {
        assert_eq!(request.header("x-api-key"), Some(LOGIN));
        assert!(!request.mentions("cc_is_subagent=true"));
    }
    assert!(max.last_request().mentions(&cheap.text()), "the subagent's answer reaches its parent");
}

#[tokio::test]
async fn claude_offloads_its_subagent_by_the_rule() {
    let rules = "subagents: { default: pool/medium }\noffload: { claude: { enabled: true } }\n";
    delegates("Say hello with the shell", rules, "cheap-medium").await;
}

#[tokio::test]
async fn claude_offloads_its_subagent_by_a_directive() {
    delegates("@relay: pool/low\nSay hello with the shell", "", "cheap-small").await;
}
