//! How long each command and endpoint takes, on a small router and a large one.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;
use turnout_tests::{Provider, Router};

use crate::load::{Load, Pace};
use crate::median;
use crate::setup::{self, Bulk, FALLBACK, KEY};
use crate::workloads::Workload;

const RUNS: usize = 5;

const COMMANDS: [&str; 18] = [
    "check",
    "resolve --agent chat",
    "resolve --agent chat --config config",
    "connect claude",
    "candidates",
    "offload",
    "dispatch --json",
    "usage",
    "usage --by key",
    "usage calls",
    "keys list",
    "tokens list",
    "config get",
    "config status",
    "config history",
    "config patch --dry-run {routes:{fg-chat/chat:{complexity:small}}}",
    "replay --config config",
    "completions bash",
];

const ENDPOINTS: [&str; 13] = [
    "/healthz",
    "/v1/models",
    "/metrics",
    "/candidates",
    "/dispatch",
    "/offload",
    "/api/llm/routing",
    "/api/llm/routing/resolve?agent=chat",
    "/api/llm/routing/behaviour",
    "/api/llm/usage",
    "/api/llm/calls",
    "/api/llm/keys",
    "/api/routing/export/dataset",
];

#[derive(clap::Args)]
pub struct Options {
    /// How long the large router takes calls first, to fill its ledger
    #[arg(long, default_value_t = 20)]
    seconds: u64,
}

pub async fn run(options: &Options) -> Result<()> {
    let provider = setup::provider().start();
    let small = measure(&provider, &Bulk::default(), Duration::ZERO).await?;
    let before = provider.calls();
    let large = measure(&provider, &Bulk::large(), Duration::from_secs(options.seconds)).await?;
    let calls = provider.calls() - before;
    println!("Medians of {RUNS} runs, in ms. Large is 1,000 providers, 10,000 routes, 10,000 keys and {calls} calls.");
    println!("{:>9}{:>9}", "small", "large");
    for ((name, small), (_, large)) in small.iter().zip(large) {
        println!("{small:>9.1}{large:>9.1}  {name}");
    }
    Ok(())
}

async fn measure(provider: &Provider, bulk: &Bulk, length: Duration) -> Result<Vec<(String, f64)>> {
    let ladder = json!([{"id": "relay", "kind": "relay", "spec": "pool/large"}]);
    let routing = format!("{}ladder: {ladder}\n", setup::routing(provider, bulk));
    let (router, gateway) = setup::turnout("turnout", &routing).await;
    let workload = Workload::chat();
    let load = Load::new(&gateway, &workload);
    load.teach(provider).await?;
    load.round(Pace { connections: 16, length, rate: None }).await?;

    let mut times = Vec::new();
    for command in COMMANDS {
        let words: Vec<_> = command.split(' ').map(|word| word.replace(':', ": ")).collect();
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        times.push((format!("turnout {command}"), time(async |_| succeed(&router, &words)).await?));
    }
    for path in ENDPOINTS {
        let token = if path.starts_with("/v1") { KEY.to_owned() } else { router.operator_token() };
        let get = async |_| {
            let reply = router.get(path).bearer(&token).send().await;
            ensure!(reply.status == 200, "{path}: {reply:?}");
            Ok(())
        };
        times.push((format!("GET {path}"), time(get).await?));
    }

    let save = async |routing: String| {
        router.edit(&routing, FALLBACK).await;
        Ok(())
    };
    let changed = async |run| save(routing.replace("usd: 1000000", &format!("usd: 200000{run}"))).await;
    times.push(("a saved file, until it is served".to_owned(), time(changed).await?));
    let ports = [(); RUNS].map(|()| turnout_tests::Port::free());
    let moved = async |run: usize| {
        let entry = provider.yaml_with(&format!("base_url: 'http://{}/v1'", ports[run].addr()));
        save(routing.replacen('\n', &format!("\n  {entry}\n"), 1)).await
    };
    times.push(("the same with a new server".to_owned(), time(moved).await?));
    let patch = async |run| succeed(&router, &["config", "patch", &format!("keys: {{bench: {{rpm: 100{run}}}}}")]);
    times.push(("turnout config patch, until it is served".to_owned(), time(patch).await?));
    ensure!(
        fs::read_to_string(router.config_dir().join("llm-routing.yaml"))?.contains("rpm: 100"),
        "no patch was saved"
    );
    Ok(times)
}

fn succeed(router: &Router, words: &[&str]) -> Result<()> {
    let reach = [("TURNOUT_URL", router.url()), ("TURNOUT_ADMIN_TOKEN", router.operator_token())];
    let output = router.command().args(words).envs(reach).output()?;
    ensure!(output.status.success(), "turnout {}: {}", words.join(" "), String::from_utf8_lossy(&output.stderr));
    Ok(())
}

async fn time(work: impl AsyncFn(usize) -> Result<()>) -> Result<f64> {
    let mut times = Vec::new();
    for run in 0..RUNS {
        let start = Instant::now();
        work(run).await?;
        times.push(start.elapsed().as_secs_f64() * 1e3);
    }
    Ok(median(times))
}
