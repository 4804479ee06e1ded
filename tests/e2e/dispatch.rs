//! `/dispatch` and `turnout dispatch`. The rules of a ladder itself are tested in its own crate.

use std::process::Command;

use serde_json::{Value, json};
use turnout_tests::*;

pub const HOSTILE_TASKS: [&str; 6] = [
    r#"it's "quoted" \ `touch pwned` $(touch pwned); $HOME * !! %PATH%"#,
    "two\nlines\tand an end\n",
    "{task} {spec} {contextWindow}",
    "--help",
    "-n",
    "--",
];

/// A rung that runs a shell script, with the task as `$1`.
pub fn script(id: &str, text: &str) -> Value {
    json!({ "id": id, "kind": "cli", "command": "sh", "args": ["-c", text, "--", "{task}"] })
}

/// It prints how many arguments it got, and the first.
pub fn echo(id: &str) -> Value {
    script(id, r#"printf '%s<%s>' $# "$1""#)
}

pub fn with(mut rung: Value, key: &str, value: impl Into<Value>) -> Value {
    rung[key] = value.into();
    rung
}

pub fn relay(id: &str, spec: &str) -> Value {
    json!({ "id": id, "kind": "relay", "spec": spec })
}

async fn next_command(router: &Router, args: &[&str], env: &[(&str, &str)]) -> Output {
    let mut command = router.command();
    command.args(["dispatch", "--next-command"]).args(args).env("TURNOUT_URL", router.url());
    run(command.envs(env.iter().copied())).await
}

async fn paste(router: &Router, printed: Output) -> String {
    let mut shell = Command::new("sh");
    run(shell.args(["-c", &printed.ok().stdout]).current_dir(router.config_dir()).env("GONE", "here")).await.ok().stdout
}

#[tokio::test]
async fn each_host_gets_something_that_it_can_run() {
    let (alpha, beta) = (Provider::start("alpha", Wire::Chat), Provider::start("beta", Wire::Chat));
    let known = "model_info: { alpha-small: { context_length: 163840 }, alpha-high: { context_length: 1048576 } }";
    let missing = json!({ "id": "gone", "kind": "cli", "command": "no-such-agent", "args": ["{task}"] });
    let ladders = json!({
        "medium": [echo("echo")],
        "high": [missing, relay("pool", "pool/high"), relay("pin", "beta/beta-small")],
    });
    let cli_lane = json!({
        "command": "sh",
        "args": ["-c", r#"echo "$1|$2|${WINDOW-none}|${GONE-unset}""#, "sh", "{task}", "{spec}"],
        "env": { "WINDOW": "{contextWindow}", "GONE": null },
    });
    let routing = routing(&[&alpha, &beta]).replace(&alpha.yaml(), &alpha.yaml_with(known))
        + "pools: { high: [alpha/alpha-high, alpha/alpha-small, beta/beta-high] }\nsubagents: { default: pool/high }\n"
        + &format!("offload: {{ codex: true }}\nladders: {ladders}\ncli_lane: {cli_lane}\n");
    let router = Router::start(&routing, "").await;

    for task in HOSTILE_TASKS {
        let printed = next_command(&router, &["--tier", "medium", "-t", task], &[]).await;
        assert_eq!(paste(&router, printed).await, format!("1<{task}>"));
    }
    assert!(!router.config_dir().join("pwned").exists());

    let url = router.url();
    let routed = [("CLAUDECODE", "1"), ("ANTHROPIC_BASE_URL", &url)];
    let target = next_command(&router, &["-t", "go", "--client", "codex"], &routed).await;
    assert_eq!((target.code, &*target.stdout), (Some(2), ""));
    assert_eq!(target.stderr, "lane \"pool\" is a relay target (pool/high), not a command\n");
    assert!(next_command(&router, &["-t", "go"], &routed).await.stderr.contains("`@relay: pool/high`"));
    for env in [&routed[..1], &[]] {
        assert_eq!(
            paste(&router, next_command(&router, &["-t", "go"], env).await).await,
            "go|pool/high|163840|unset\n"
        );
    }
    let pin = next_command(&router, &["pin", "-t", "go"], &[]).await;
    assert_eq!(paste(&router, pin).await, "go|beta/beta-small|none|unset\n");
    let nothing = next_command(&router, &["--after", "pin", "-t", "go"], &[]).await;
    assert_eq!((nothing.code, &*nothing.stderr), (Some(1), "error: no lane is ready after pin\n"));
    let unknown = next_command(&router, &["--model", "some-model", "-t", "go"], &[]).await;
    assert!(unknown.stderr.contains("it names no pool, provider or virtual model"), "{unknown:?}");

    let survey = router.cli(&["dispatch", "-t", "go"]).await.ok().stdout;
    assert!(survey.contains("1. gone [unreachable]\n   reason: no-such-agent is not installed"), "{survey}");
    assert!(survey.contains("163,840 tokens (published by the serving provider; pool members unmeasured: 1)"));
    assert!(survey.lines().last().unwrap().starts_with("use: pool "), "{survey}");
    assert_eq!(router.cli(&["dispatch", "--json"]).await.ok().json()["next"]["transposed"], true);

    // The service hands a command back, and runs nothing.
    let view = router.get("/dispatch?tier=medium&task=a%20b").send().await.ok().json();
    assert_eq!(view["next"]["invoke"]["args"][3], "a b");
    assert_eq!(router.get(&format!("/dispatch?task={}", "x".repeat(4097))).send().await.status, 400);
    assert_eq!(router.get("/dispatch").header("origin", "https://evil.example").send().await.status, 403);

    assert_eq!(router.call(Wire::Chat).model("beta/beta-small").send().await.ok().served_by(), "beta/beta-small");
    assert_eq!(router.call(Wire::Chat).model("beta/beta-medium").send().await.status, 403);

    // A ceiling that a deployment states in a refusal becomes its window.
    beta.fail(Fault::ContextOverflow);
    assert_eq!(router.call(Wire::Chat).model("beta/beta-small").send().await.status, 400);
    eventually("the ceiling to be learned", async || {
        let pin = &router.api("/dispatch?lane=pin").await["next"];
        pin["contextWindow"] == 200_000 && pin["contextWindowSource"] == "observed"
    })
    .await;

    beta.fail(Fault::RateLimit { retry_after: 600 });
    router.call(Wire::Chat).model("beta/beta-small").send().await;
    eventually("the rung to cool down with its only member", async || {
        router.api("/dispatch").await["ladder"][2]["state"] == "exhausted"
    })
    .await;
}

#[tokio::test]
async fn only_an_operator_cools_a_lane_and_a_restart_keeps_it_cool() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let ladder = json!([with(echo("a"), "quota", "shared"), with(echo("b"), "quota", "shared"), echo("c"), echo("d")]);
    let routing = routing(&[&alpha]) + &format!("keys: {{ team: {{ token_env: TEAM }} }}\nladder: {ladder}\n");
    let mut router = Router::builder(&routing, "").env("TEAM", "team-key").start().await;
    let order =
        async |router: &Router| router.get("/dispatch").bearer("team-key").send().await.ok().json()["order"].clone();
    let report = |change: Value| router.post("/dispatch").json(change);

    assert_eq!(router.get("/dispatch").send().await.status, 401);
    assert_eq!(report(json!({ "exhausted": "a" })).send().await.status, 401);
    assert_eq!(report(json!({ "exhausted": "a" })).bearer("team-key").send().await.status, 403);
    for bad in
        [json!({ "exhausted": "z" }), json!({ "exhausted": "a", "ttl": 1 }), json!({ "exhausted": "a", "ttlMs": -1 })]
    {
        assert_eq!(report(bad).bearer(&router.operator_token()).send().await.status, 400);
    }
    assert_eq!(order(&router).await, json!(["a", "b", "c", "d"]));

    let spent = router.cli(&["dispatch", "-x", "a", "--outcome", "quota_exhausted", "--json"]).await.ok().json();
    assert_eq!(spent["next"]["id"], "c");
    let stated = router.cli(&["dispatch", "-x", "c", "--retry-after-ms", "7200000", "--json"]).await.ok().json();
    assert!(stated["ladder"][2]["readyAt"].as_str() > stated["ladder"][0]["readyAt"].as_str(), "{stated}");

    router.restart().await;
    assert_eq!(order(&router).await, json!(["d"]));
    assert_eq!(router.cli(&["dispatch", "b", "--json"]).await.ok().json()["next"]["id"], "b");
    router.cli(&["dispatch", "--clear", "c"]).await.ok();
    assert_eq!(order(&router).await, json!(["c", "d"]));
    router.cli(&["dispatch", "--clear"]).await.ok();
    assert_eq!(order(&router).await, json!(["a", "b", "c", "d"]));
}
