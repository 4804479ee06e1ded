//! `turnout check`, `init`, `resolve` and `connect`.

use std::fs;
use std::process::Command;

use turnout_tests::{Fault, Output, Port, Provider, Router, Wire, chain, routing, run};

use crate::fallback::routing_with;
use crate::probes::resolve;

/// Runs `turnout` beside the router's folders, with no address or token given.
async fn turnout(router: &Router, args: &[&str]) -> Output {
    run(router.command().args(args)).await
}

#[track_caller]
fn fails_with(output: &Output, words: &str) {
    assert!(output.code == Some(1) && output.stderr.contains(words), "{output:?}");
}

#[tokio::test]
async fn check_and_resolve_from_files_run_no_command_and_contact_no_one() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let config = routing_with(&[(&alpha, "api_key_command: 'touch ran'")]) + "routes: { writer: { provider: alpha } }";
    let router = Router::builder(&config, "").stopped();
    let checked = turnout(&router, &["check"]).await.ok();
    assert!(checked.stdout.starts_with("ok: 1 provider, 1 route, 0 chains, 0 keys"), "{checked:?}");
    let warning = format!("warning: llm-routing.yaml:{}: routes.writer", config.lines().count());
    assert!(checked.stderr.starts_with(&warning), "{checked:?}");
    let resolved = turnout(&router, &["resolve", "--config", "config", "--job", "bg-x"]).await.ok();
    assert!(resolved.stdout.starts_with("defaults.background (step 3) -> alpha/alpha-medium\n"), "{resolved:?}");
    assert!(!router.config_dir().join("ran").exists());
    assert_eq!(alpha.connections(), 0);
}

#[tokio::test]
async fn check_exits_with_one_and_lists_every_error() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let router = Router::builder(&routing_with(&[(&alpha, "timeout_ms: 20")]), "retry_on: [timeouts]").stopped();
    let checked = turnout(&router, &["check"]).await;
    fails_with(&checked, "error: llm-routing.yaml:2: providers.alpha.timeout_ms");
    fails_with(&checked, "error: llm-fallback.yaml:1: retry_on[0]");
    let report = turnout(&router, &["check", "--json"]).await;
    assert_eq!((report.code, &report.json()["errors"][1]["suggestion"]), (Some(1), &"timeout".into()));
    fails_with(&turnout(&router, &["check", "--config", "absent"]).await, "turnout init");
}

#[tokio::test]
async fn init_writes_a_configuration_that_serves_each_agents_wire_and_falls_back() {
    let anthropic = Provider::builder("anthropic", Wire::Messages).any_model().start();
    let openai = Provider::builder("openai", Wire::Chat).any_model().start();
    let mut router = Router::builder("", "")
        .env("ANTHROPIC_API_KEY", anthropic.key())
        .env("ANTHROPIC_BASE_URL", format!("http://{}", anthropic.addr()))
        .env("OPENAI_API_KEY", openai.key())
        .env("OPENAI_BASE_URL", openai.url())
        .stopped();
    let said = turnout(&router, &["init"]).await.ok();
    let written = fs::read_to_string(router.config_dir().join("llm-routing.yaml")).unwrap();
    assert!(written.contains("api_key_env: OPENAI_API_KEY") && !format!("{written}{said:?}").contains("sim-key"));
    assert_eq!(turnout(&router, &["check"]).await.ok().stderr, "");

    router.launch().await;
    for serving in ["anthropic/", "openai/"] {
        for (agent, wire) in
            [("claude", Wire::Messages), ("codex", Wire::Responses), ("opencode", Wire::Chat), ("pi", Wire::Chat)]
        {
            let reply = router.call(wire).header("x-agent", agent).tools().streamed().send().await.ok();
            assert!(reply.served_by().starts_with(serving) && reply.tool_calls().len() == 1, "{agent}: {reply:?}");
        }
        anthropic.fail(Fault::Quota);
    }
}

#[tokio::test]
async fn init_is_valid_with_any_one_key_and_never_overwrites() {
    let router = Router::builder("", "").stopped();
    let vendors = ["ANTHROPIC", "OPENAI", "OPENROUTER", "DEEPSEEK", "MISTRAL", "GEMINI", "GROQ"];
    for variable in vendors.map(|vendor| format!("{vendor}_API_KEY")) {
        run(router.command().args(["init", "--config", &variable]).env(&variable, "dummy")).await.ok();
        let checked = turnout(&router, &["check", "--config", &variable]).await.ok();
        assert!(checked.stdout.starts_with("ok: 1 provider") && checked.stderr.is_empty(), "{checked:?}");
    }
    let fallback = router.config_dir().join("llm-fallback.yaml");
    fs::write(&fallback, "# mine").unwrap();
    fails_with(&run(router.command().arg("init").env("GROQ_API_KEY", "dummy")).await, "llm-fallback.yaml exists");
    assert_eq!(fs::read_to_string(fallback).unwrap(), "# mine");
    assert_eq!(fs::read_dir(router.config_dir()).unwrap().count(), 1);
}

#[tokio::test]
async fn init_without_a_key_says_what_to_do_and_takes_a_local_server() {
    let router = Router::builder("", "").env("GROQ_API_KEY", " ").stopped();
    fails_with(&turnout(&router, &["init"]).await, "Set one of ANTHROPIC_API_KEY, OPENAI_API_KEY");
    let mut looped = router.command();
    looped.arg("init").env("OPENAI_API_KEY", "turnout-key").env("OPENAI_BASE_URL", "http://localhost:12435/v1");
    fails_with(&run(&mut looped).await, "points at turnout itself");
    assert_eq!(fs::read_dir(router.config_dir()).unwrap().count(), 0);

    turnout(&router, &["init", "--base-url", "http://127.0.0.1:11434/v1", "--model", "qwen: \"3\" #8b"]).await.ok();
    let answer = turnout(&router, &["resolve", "--config", "config", "--agent", "claude", "--tools", "--json"]).await;
    assert_eq!(answer.json()["route"]["model"], "qwen: \"3\" #8b");
}

#[tokio::test]
async fn resolve_prints_what_the_running_router_answers() {
    let [alpha, beta] = ["alpha", "beta"].map(|name| Provider::start(name, Wire::Chat));
    let router =
        Router::start(&routing_with(&[(&alpha, "api_key_env: UNSET"), (&beta, "")]), &chain(&[&alpha, &beta])).await;
    let expected = "\
defaults.background (step 3) -> beta/beta-medium
  network  public
  band     medium, from defaults.background
  first    beta/beta-medium (chat wire, timeout 120 s)
  skipped  alpha: its key is missing (runtime)
";
    assert_eq!(router.cli(&["resolve", "--job", "bg-a&b", "--tools"]).await.ok().stdout, expected);
    let printed = router.cli(&["resolve", "--agent", "pi", "--network", "corporate", "--json"]).await.ok().json();
    assert_eq!(printed, resolve(&router, "agent=pi&network=corporate").await);
    fails_with(&router.cli(&["resolve", "--complexity", "enormous"]).await, "is not small, medium, high");
    let nowhere = Port::free();
    fails_with(
        &turnout(&router, &["resolve", "--url", &format!("http://{}", nowhere.addr())]).await,
        "no router answers",
    );
}

#[tokio::test]
async fn resolve_signs_in_with_a_key_or_with_the_state_folders_token() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let config = routing(&[&alpha]) + "keys: { team: { token_env: TEAM } }";
    let router = Router::builder(&config, "").env("TEAM", "team-token").start().await;
    let url = format!("{}/v1/", router.url());
    fails_with(&turnout(&router, &["resolve", "--url", &url]).await, "--key");
    turnout(&router, &["resolve", "--url", &url, "--key", "team-token"]).await.ok();
    turnout(&router, &["resolve", "--url", &url, "--state", "state"]).await.ok();
}

#[tokio::test]
async fn connect_gives_each_agent_a_path_that_names_it() {
    let (alpha, beta) = (Provider::start("alpha", Wire::Chat), Provider::start("beta", Wire::Responses));
    let routes = "routes:
  fg-chat/codex: { provider: beta }
  fg-chat/opencode: { provider: alpha }
  fg-chat/pi: { provider: alpha }";
    let router = Router::start(&(routing(&[&alpha, &beta]) + routes), "").await;
    for (agent, wire) in [("codex", Wire::Responses), ("opencode", Wire::Chat), ("pi", Wire::Chat)] {
        let settings = router.cli(&["connect", agent]).await.ok().stdout;
        let base = settings.split('"').find_map(|word| word.strip_prefix(&router.url())).unwrap();
        let reply = router.call(wire).path(&wire.path().replace("/v1", base)).bearer("TURNOUT_KEY").send().await.ok();
        assert_eq!(reply.header("x-turnout-route"), Some(&*format!("fg-chat/{agent}")));
    }
}

#[tokio::test]
async fn connect_claude_prints_shell_that_keeps_the_address_and_the_key_as_text() {
    let router = Router::builder("", "").env("TURNOUT_KEY", "never-printed").stopped();
    let url = "http://127.0.0.1:1/it's$(id)";
    for (flags, expected) in [(&[][..], "a $key|"), (&["--passthrough"], "|x-turnout-key: a $key")] {
        let printed = turnout(&router, &[&["connect", "claude", "--url", url], flags].concat()).await.ok();
        assert!(printed.stderr.contains("x-turnout-key") && !format!("{printed:?}").contains("never-printed"));
        let script =
            printed.stdout + r#"printf %s "$ANTHROPIC_BASE_URL|$ANTHROPIC_AUTH_TOKEN|$ANTHROPIC_CUSTOM_HEADERS""#;
        let shell = run(Command::new("/bin/sh").env_clear().env("TURNOUT_KEY", "a $key").args(["-c", &script])).await;
        assert_eq!(shell.ok().stdout, format!("{url}|{expected}"));
    }
}
