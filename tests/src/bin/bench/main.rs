//! What turnout costs, beside Envoy with no filter and any other gateway in the same run.

mod bodies;
mod calls;
mod chart;
mod gateway;
mod interfaces;
mod latency;
mod load;
mod memory;
mod setup;
mod usage;
mod workloads;

use anyhow::Result;
use clap::Parser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Measures turnout on one worker, against an instant simulated provider.
#[derive(Parser)]
enum Benchmark {
    /// CPU per request, beside Envoy with no filter and any peers
    Calls(calls::Options),
    /// The latency that is added to 128 KB turns at a steady rate
    Latency(latency::Options),
    /// The memory of open streams
    Streams(memory::StreamsOptions),
    /// Memory over a long run with many reloads
    Soak(memory::SoakOptions),
    /// Commands, endpoints, tools, pages and reloads, with a small configuration and a large one
    Interfaces(interfaces::Options),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let benchmark = Benchmark::parse();
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
    if cfg!(debug_assertions) {
        println!("This is a debug build: its figures mean nothing.");
    }
    match benchmark {
        Benchmark::Calls(options) => calls::run(&options).await,
        Benchmark::Latency(options) => latency::run(&options).await,
        Benchmark::Streams(options) => memory::streams(&options).await,
        Benchmark::Soak(options) => memory::soak(&options).await,
        Benchmark::Interfaces(options) => interfaces::run(&options).await,
    }
}

fn median(figures: impl IntoIterator<Item = f64>) -> f64 {
    let mut figures: Vec<_> = figures.into_iter().collect();
    figures.sort_by(f64::total_cmp);
    f64::midpoint(figures[(figures.len() - 1) / 2], figures[figures.len() / 2])
}
