//! How long each command, endpoint, tool and page takes, on a small router and a large one.

mod commands;
mod edits;
mod endpoints;
mod grpc;
mod mcp;
mod pages;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::json;
use turnout_tests::{Provider, Router};

use crate::load::{Load, Pace};
use crate::median;
use crate::setup::{self, Bulk};
use crate::workloads::Workload;

const RUNS: usize = 5;
/// The asks, models and rows in each file that a command reads.
const SMALL_FILES: usize = 20;
const LARGE_FILES: usize = 20_000;

#[derive(clap::Args)]
pub struct Options {
    /// How long the large router takes calls first, to fill its ledger
    #[arg(long, default_value_t = 10)]
    seconds: u64,
}

/// A router, and what has been timed on it.
struct Bench<'a> {
    router: &'a Router,
    provider: &'a Provider,
    routing: &'a str,
    /// How many items a file or a task holds.
    size: usize,
    /// Each run in milliseconds, by what was run.
    times: Vec<(String, Vec<f64>)>,
}

impl Bench<'_> {
    /// `work` is given the number of its run.
    async fn time(&mut self, name: impl Into<String>, mut work: impl AsyncFnMut(usize) -> Result<()>) -> Result<()> {
        let (name, mut times) = (name.into(), Vec::new());
        for run in 0..RUNS {
            let start = Instant::now();
            work(run).await.with_context(|| name.clone())?;
            times.push(start.elapsed().as_secs_f64() * 1e3);
        }
        self.times.push((name, times));
        Ok(())
    }
}

pub async fn run(options: &Options) -> Result<()> {
    let small = measure(&Bulk::default(), SMALL_FILES, Duration::ZERO).await?.1;
    let (calls, large) = measure(&Bulk::large(), LARGE_FILES, Duration::from_secs(options.seconds)).await?;
    println!("The median of {RUNS} runs, and the slowest, in ms.");
    println!("Large is 1,000 providers, 10,000 routes, 10,000 keys, {calls} calls, and files of {LARGE_FILES} items.");
    println!("{:>9}{:>9}{:>9}", "small", "large", "slowest");
    for ((name, small), (_, large)) in small.into_iter().zip(large) {
        let slowest = large.iter().copied().fold(0.0, f64::max);
        println!("{:>9.1}{:>9.1}{slowest:>9.1}  {name}", median(small), median(large));
    }
    Ok(())
}

/// Also gives how many calls filled the ledger.
async fn measure(bulk: &Bulk, size: usize, length: Duration) -> Result<(usize, Vec<(String, Vec<f64>)>)> {
    let provider = setup::provider().start();
    let ladder = json!([
        {"id": "relay", "kind": "relay", "spec": "pool/large"},
        {"id": "echo", "kind": "cli", "command": "echo", "args": ["{task}"]},
    ]);
    let routing = format!("{}ladder: {ladder}\n", setup::routing(&provider, bulk));
    let (mut router, gateway) = setup::turnout("turnout", &routing).await;
    let workload = Workload::chat();
    let load = Load::new(&gateway, &workload);
    load.teach(&provider).await?;
    load.round(Pace { connections: 16, length, rate: None }).await?;
    let calls = provider.calls();

    let mut bench = Bench { router: &router, provider: &provider, routing: &routing, size, times: Vec::new() };
    commands::questions(&mut bench).await?;
    endpoints::time(&mut bench).await?;
    mcp::time(&mut bench).await?;
    pages::time(&mut bench).await?;
    grpc::time(&mut bench).await?;
    edits::time(&mut bench).await?;
    commands::work_on_files(&mut bench).await?;

    let (mut times, mut starts) = (bench.times, Vec::new());
    for _ in 0..RUNS {
        router.stop().await;
        let start = Instant::now();
        router.launch().await;
        starts.push(start.elapsed().as_secs_f64() * 1e3);
    }
    times.push(("turnout up, until it serves".to_owned(), starts));
    Ok((calls, times))
}
