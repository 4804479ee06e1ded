//! CPU per request.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use turnout_tests::Port;

use crate::chart::{self, Group};
use crate::gateway::Gateway;
use crate::load::{Load, Pace, Round, interleave};
use crate::setup::{self, Bulk};
use crate::{median, workloads};

#[derive(clap::Args)]
pub struct Options {
    /// The workloads to run [default: all]
    workloads: Vec<String>,
    /// How many rounds each figure is the median of
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u16).range(1..))]
    rounds: u16,
    /// The length of a round
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u64).range(100..=600_000))]
    millis: u64,
    #[arg(long, default_value_t = 16, value_parser = value_parser!(u32).range(1..))]
    connections: u32,
    /// A running gateway that sends the models `chat`, `responses` and `messages` to the provider, on those wires
    #[arg(long, value_name = "NAME,URL,PID[,model=PREFIX][,messages=PATH]", requires = "provider_port")]
    peer: Vec<Gateway>,
    /// The provider's port on 127.0.0.1 [default: a free one]
    #[arg(long)]
    provider_port: Option<u16>,
    /// Leaves out the router with 1,000 providers, 10,000 routes and 10,000 keys
    #[arg(long)]
    small: bool,
    /// Draws the figures into an SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

pub async fn run(options: &Options) -> Result<()> {
    let pace = Pace { connections: options.connections, length: Duration::from_millis(options.millis), rate: None };
    let mut workloads = workloads::all();
    let names: Vec<_> = workloads.iter().map(|workload| workload.name.clone()).collect();
    for name in &options.workloads {
        ensure!(names.contains(name), "no workload is named {name}. There are: {}", names.join(", "));
    }
    workloads.retain(|workload| options.workloads.is_empty() || options.workloads.contains(&workload.name));

    let port = options.provider_port.map_or_else(|| Some(Port::free()), Port::claim);
    let provider = setup::provider().start_on(port.context("the provider's port is in use")?);
    let (_envoy, floor) = setup::floor(&provider).await;
    let (router, turnout) = setup::turnout("turnout", &setup::routing(&provider, &Bulk::default())).await;

    println!(
        "One worker, {} connections, medians of {} interleaved rounds of {:?}.",
        pace.connections, options.rounds, pace.length
    );
    println!("CPU is in µs per request, latency in ms. \"All\" adds turnout's control plane to its Envoy.\n");
    print_row(["workload", "gateway", "CPU", "× floor", "all CPU", "× floor", "requests/s", "p50", "p99"]);
    let mut groups = Vec::new();
    for workload in &workloads {
        let mut loads = vec![Load::new(&floor, workload), Load::new(&turnout, workload)];
        loads[1].teach(&provider).await?;
        for peer in options.peer.iter().filter(|_| workload.for_peers) {
            let load = Load::new(peer, workload);
            match load.round(Pace::ONE_CALL).await {
                Ok(_) => loads.push(load),
                Err(error) => eprintln!("not served: {:.400}", format!("{error:#}").replace('\n', " ")),
            }
        }
        let compared = loads.len();

        let asker = workload.also_asks.map(|model| (model, Gateway { name: model.to_owned(), ..turnout.clone() }));
        loads.extend(asker.iter().map(|(model, gateway)| Load::asking(gateway, workload, model)));
        let bulk = (workload.at_scale && !options.small).then(Bulk::large);
        let large = match &bulk {
            Some(bulk) => Some(setup::turnout("large config", &setup::routing(&provider, bulk)).await),
            None => None,
        };
        loads.extend(large.iter().map(|(_, gateway)| Load::new(gateway, workload)));

        let results = interleave(&loads, &provider, pace, options.rounds).await?;
        for (nth, (load, rounds)) in loads.iter().zip(&results).enumerate() {
            let (title, base) = match nth {
                0 => (workload.name.as_str(), 0),
                _ if nth < compared => ("", 0),
                _ => ("  (× turnout, not the floor)", 1),
            };
            print_figures(title, &load.gateway.name, rounds, &results[base]);
        }
        let bar = |(load, rounds): (&Load, &Vec<Round>)| {
            (load.gateway.name.clone(), multiple(rounds, &results[0], |it| it.total_cpu))
        };
        let bars = loads.iter().zip(&results).take(compared).map(bar).collect();
        groups.push(Group { title: workload.name.clone(), bars });
    }
    router.assert_vm_never_restarted().await;
    if let Some(file) = &options.chart {
        std::fs::write(file, chart::draw(&groups)).with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(())
}

/// Each round is compared with its neighbour in time, because a machine's speed drifts.
fn multiple(rounds: &[Round], base: &[Round], figure: fn(&Round) -> f64) -> f64 {
    median(rounds.iter().zip(base).map(|(round, base)| figure(round) / figure(base)))
}

fn print_figures(workload: &str, gateway: &str, rounds: &[Round], base: &[Round]) {
    let of = |figure: fn(&Round) -> f64| median(rounds.iter().map(figure));
    print_row([
        workload,
        gateway,
        &format!("{:.1}", of(|round| round.serving_cpu)),
        &format!("{:.2}", multiple(rounds, base, |round| round.serving_cpu)),
        &format!("{:.1}", of(|round| round.total_cpu)),
        &format!("{:.2}", multiple(rounds, base, |round| round.total_cpu)),
        &format!("{:.0}", of(|round| round.durations.len() as f64 / round.elapsed.as_secs_f64())),
        &format!("{:.2}", of(|round| round.percentile_ms(50))),
        &format!("{:.2}", of(|round| round.percentile_ms(99))),
    ]);
}

fn print_row([workload, gateway, figures @ ..]: [&str; 9]) {
    println!("{workload:<33}{gateway:<17}{}", figures.map(|figure| format!("{figure:>11}")).concat());
}
