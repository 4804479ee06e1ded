//! A tour of the real Envoy, filter and control plane, with simulated providers behind them.

mod traffic;

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use tokio::signal::unix::{SignalKind, signal};
use turnout_tests::{Call, Fault, Provider, Reply, Router, Wire, eventually, turnout_binary};

use crate::traffic::{CALLS, KEYS, PAST_DAYS, is_judge};

const ROUTING: &str = include_str!("../../../../config/demo/llm-routing.yaml");
const FALLBACK: &str = include_str!("../../../../config/demo/llm-fallback.yaml");
/// In the order of their ports in the configuration.
const PROVIDERS: [(&str, Wire); 7] = [
    ("chat", Wire::Chat),
    ("messages", Wire::Messages),
    ("responses", Wire::Responses),
    ("fast", Wire::Chat),
    ("laptop", Wire::Chat),
    ("rack", Wire::Chat),
    ("judge", Wire::Chat),
];
const FIRST_PORT: u16 = 12441;
const PROVIDER_KEY: &str = "simulated-provider-key";

#[tokio::main]
async fn main() -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        outcome = demo() => outcome,
        _ = tokio::signal::ctrl_c() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}

async fn demo() -> Result<()> {
    println!("turnout demo: Envoy, the filter and the control plane are real. Every provider is SIMULATED.");
    let providers = PROVIDERS.map(|(name, wire)| simulated(name, wire));
    let [chat, messages, ..] = &providers;
    let router = start(&providers).await;
    println!("Serving config/demo at {}", router.url());

    heading("1. A routed call: the job bg-titles has a route to a small model");
    show(router.call(Wire::Chat).set("process", "titles"), chat).await?;

    heading("2. A translated call: the caller speaks Messages, and the provider Chat Completions");
    show(router.call(Wire::Messages).streamed(), chat).await?;

    heading("3. A fallback: simulated-chat has run out of quota, and the caller never sees that");
    chat.fail_next(1, Fault::Quota);
    let reply = show(router.call(Wire::Chat), messages).await?;
    let id = reply.header("x-turnout-request-id").unwrap_or_default();

    heading("4. Why it went there: the call's story, and what the next call would do");
    let story = ["usage", "call", id];
    eventually("the ledger", async || router.cli(&story).await.code == Some(0)).await;
    command(&router, &story).await;
    command(&router, &["resolve", "--job", "fg-chat"]).await;

    heading("5. What it cost, at the demo's invented prices");
    command(&router, &["usage", "--by", "model"]).await;

    heading(&format!(
        "6. The dashboard: {CALLS} SIMULATED calls, and copies of them dated over the last {PAST_DAYS} days"
    ));
    traffic::send(&router, &providers, chat).await;
    traffic::invent_past(&router).await?;
    println!("   Open {} and sign in with {}", router.dashboard_url(), router.operator_token());

    if std::io::stdout().is_terminal() || std::env::args().any(|arg| arg == "--serve") {
        hints(&router);
        std::future::pending::<()>().await;
    }
    println!("   The demo stops here, as its output is no terminal. `make demo ARGS=--serve` keeps it serving.");
    Ok(())
}

fn simulated(name: &str, wire: Wire) -> Provider {
    let name = format!("simulated-{name}");
    let reply = format!("This is a canned reply from {name}.");
    let text = if is_judge(&name) { "medium" } else { &reply }.split_inclusive(' ');
    let provider =
        Provider::builder(&name, wire).keys(&[PROVIDER_KEY]).models(&["sim-mini", "sim-standard", "sim-max"]);
    provider.text(text).unrecorded().start()
}

async fn start(providers: &[Provider]) -> Router {
    let moved = |text: String, (port, provider): (u16, &Provider)| {
        text.replace(&format!("http://127.0.0.1:{port}/v1"), &provider.url())
    };
    let routing = (FIRST_PORT..).zip(providers).fold(ROUTING.to_owned(), moved);
    let router = Router::builder(&routing, FALLBACK).default_ports().env("SIMULATED_KEY", PROVIDER_KEY);
    KEYS.iter().fold(router, |router, key| router.env(&key.to_uppercase().replace('-', "_"), key)).start().await
}

fn heading(text: &str) {
    println!("\n{text}");
}

/// Sends the call and prints its reply, which has to be that provider's.
async fn show(call: Call, expected: &Provider) -> Result<Reply> {
    let request = call.clone().request().build()?;
    let body = request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default();
    println!("   POST {} {}", request.url().path(), String::from_utf8_lossy(body));
    let reply = call.bearer(KEYS[0]).send().await;
    ensure!(reply.status == 200 && reply.text() == expected.text(), "the wrong reply: {reply:?}");
    for name in ["x-turnout-route", "x-turnout-served-by", "x-turnout-attempts"] {
        println!("   {name}: {}", reply.header(name).unwrap_or_default());
    }
    println!("   \"{}\"", reply.text());
    Ok(reply)
}

async fn command(router: &Router, args: &[&str]) {
    println!("   $ turnout {}", args.join(" "));
    router.cli(args).await.ok().stdout.lines().for_each(|line| println!("   {line}"));
}

fn hints(router: &Router) {
    let (url, key, turnout) = (router.url(), KEYS[0], turnout_binary());
    let (config, state, turnout) = (router.config_dir(), router.state_dir(), turnout.display());
    heading("Still serving, until Ctrl-C. From another terminal, try:");
    println!(
        r#"   curl -i {url}/v1/chat/completions -H 'authorization: Bearer {key}' \
     -H 'content-type: application/json' -d '{{"model": "default", "messages": [{{"role": "user", "content": "Hello"}}]}}'
   export TURNOUT_URL={url} TURNOUT_ADMIN_TOKEN=$(cat {}/admin-token)
   {turnout} usage
   {turnout} connect codex
   $EDITOR {}/llm-routing.yaml   # a saved edit serves within a second"#,
        state.display(),
        config.display(),
    );
}
