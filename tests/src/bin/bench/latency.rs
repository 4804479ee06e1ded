//! The time that a gateway adds to an agent's turn, at a steady rate.

use std::time::Duration;

use anyhow::Result;
use clap::value_parser;

use crate::gateway::Gateway;
use crate::load::{Load, Pace, Round, interleave};
use crate::median;
use crate::setup::{self, Bulk};
use crate::workloads::Workload;

#[derive(clap::Args)]
pub struct Options {
    /// Requests a second
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(1..))]
    rate: u32,
    /// The length of each of the five rounds
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u64).range(1..=600))]
    seconds: u64,
}

pub async fn run(options: &Options) -> Result<()> {
    let provider = setup::provider().start();
    let direct = Gateway::new("no gateway", provider.addr(), Vec::new());
    let (_envoy, floor) = setup::floor(&provider).await;
    let (_router, turnout) = setup::turnout("turnout", &setup::routing(&provider, &Bulk::default())).await;
    let workload = Workload::turn_128kb();
    let loads = [&direct, &floor, &turnout].map(|gateway| Load::new(gateway, &workload));
    loads[2].teach(&provider).await?;
    let pace = Pace { connections: 16, length: Duration::from_secs(options.seconds), rate: Some(options.rate) };
    let results = interleave(&loads, &provider, pace, 5).await?;

    println!("{} at {} requests a second: medians of 5 interleaved rounds, in ms.", workload.name, options.rate);
    println!("{:<12}{:>8}{:>8}{:>11}{:>11}", "gateway", "p50", "p99", "added p50", "added p99");
    let figures = |rounds: &[Round]| [50, 99].map(|percent| median(rounds.iter().map(|it| it.percentile_ms(percent))));
    for (load, rounds) in loads.iter().zip(&results) {
        let ([p50, p99], [base50, base99]) = (figures(rounds), figures(&results[0]));
        println!("{:<12}{p50:>8.2}{p99:>8.2}{:>11.2}{:>11.2}", load.gateway.name, p50 - base50, p99 - base99);
    }
    Ok(())
}
