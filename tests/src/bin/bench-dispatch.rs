//! How long `turnout dispatch --next-command` takes, from its start to its exit, against a running router.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;
use turnout_tests::{Provider, Router, Wire, routing};

const RUNS: usize = 200;
const TARGET: Duration = Duration::from_millis(30);

#[tokio::main]
async fn main() -> Result<()> {
    let alpha = Provider::start("alpha", Wire::Chat);
    let rung = |index: usize| match index % 2 {
        0 => json!({ "id": format!("relay-{index}"), "kind": "relay", "spec": "pool/medium" }),
        _ => json!({ "id": format!("cli-{index}"), "kind": "cli", "command": "no-such-agent", "args": ["{task}"] }),
    };
    let ladder = json!((1..=8).map(rung).collect::<Vec<_>>());
    let sections = format!(
        "pools: {{ medium: [alpha/alpha-small, alpha/alpha-medium, alpha/alpha-high] }}\nladder: {ladder}\n\
         cli_lane: {{ command: echo, args: ['{{spec}}', '{{task}}'] }}\n"
    );
    let router = Router::start(&(routing(&[&alpha]) + &sections), "").await;

    if cfg!(debug_assertions) {
        println!("This is a debug build: its figures mean nothing.");
    }
    println!("turnout dispatch --next-command on a ladder of 8 rungs, {RUNS} runs each.");
    for task in ["Fix the test.".to_owned(), "Fix the 'test'.\n".repeat(6400)] {
        let mut command = router.command();
        command.args(["dispatch", "--next-command", "--url", &router.url(), "-t", &task]);
        let mut times = Vec::new();
        for _ in 0..RUNS {
            let started = Instant::now();
            let output = command.output()?;
            times.push(started.elapsed());
            ensure!(output.status.success() && output.stdout.starts_with(b"echo pool/medium "), "{output:?}");
        }
        times.sort();
        let (median, slow) = (times[RUNS / 2], times[RUNS * 99 / 100]);
        println!("a task of {:>6} bytes: p50 {median:.1?}, p99 {slow:.1?}", task.len());
        ensure!(cfg!(debug_assertions) || median < TARGET, "the median is over {TARGET:?}");
    }
    Ok(())
}
