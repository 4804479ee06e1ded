//! What turnout costs per request, beside Envoy with no filter in the same run.

mod bodies;
mod gateways;
mod load;
mod workloads;

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Parser;
use turnout_tests::{Port, Provider, Wire};

use crate::load::{Round, round};

/// Compares turnout with Envoy alone, on one worker, against an instant simulated provider.
#[derive(Parser)]
struct Options {
    /// The workloads to run [default: all]
    workloads: Vec<String>,
    /// How many rounds each figure is the median of
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// The length of a round
    #[arg(long, default_value_t = 800, value_parser = clap::value_parser!(u64).range(100..=600_000))]
    millis: u64,
    #[arg(long, default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..))]
    connections: u16,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let options = Options::parse();
    let (length, connections) = (Duration::from_millis(options.millis), usize::from(options.connections));
    let mut workloads = workloads::all();
    let names: Vec<_> = workloads.iter().map(|workload| workload.name.clone()).collect();
    for name in &options.workloads {
        ensure!(names.contains(name), "no workload is named {name}. There are: {}", names.join(", "));
    }
    workloads.retain(|workload| options.workloads.is_empty() || options.workloads.contains(&workload.name));

    let start = |w: &workloads::Workload| {
        Provider::builder(&w.name, w.provider).text(&w.reply).any_model().unrecorded().start()
    };
    let providers: Vec<_> = workloads.iter().map(start).collect();
    let (spare, floor_port) = (Provider::start("spare", Wire::Chat), Port::free());
    let (_envoy, floor) = gateways::floor(&providers, &floor_port).await;
    let (router, turnout) = gateways::turnout(&providers, &spare).await;

    if cfg!(debug_assertions) {
        println!("This is a debug build: its figures mean nothing.");
    }
    println!("One worker, {connections} connections, medians of {} interleaved rounds of {length:?}.", options.rounds);
    println!("CPU is in µs per request, latency in ms. \"All\" is Envoy and the control plane together.\n");
    print_row(["workload", "gateway", "Envoy CPU", "× floor", "all CPU", "× floor", "requests/s", "p50", "p99"]);
    for (workload, provider) in workloads.iter().zip(&providers) {
        // The provider checks turnout's first request strictly, and from then on only repeats its reply.
        provider.repeat_next_reply();
        let mut sent = round(&turnout, workload, 1, Duration::ZERO).await?.requests;
        let pooled = workload.pooled();
        let series =
            [(&floor, workload), (&turnout, workload)].into_iter().chain(pooled.iter().map(|it| (&turnout, it)));
        let mut rounds = series.clone().map(|_| Vec::new()).collect::<Vec<_>>();
        for length in std::iter::once(length / 4).chain(std::iter::repeat_n(length, options.rounds.into())) {
            for ((gateway, workload), rounds) in series.clone().zip(&mut rounds) {
                rounds.push(round(gateway, workload, connections, length).await?);
            }
        }
        sent += rounds.iter().flatten().map(|round| round.requests).sum::<usize>();
        ensure!(provider.calls() == sent, "{}: {sent} requests, {} provider calls", workload.name, provider.calls());

        let [floor, turnout] = [0, 1].map(|series| &rounds[series][1..]);
        print_figures(&workload.name, "no filter", floor, floor);
        print_figures("", "turnout", turnout, floor);
        if let Some(pool) = rounds.get(2) {
            print_figures("  (× the plain route above)", "pool", &pool[1..], turnout);
        }
    }
    router.assert_vm_never_restarted().await;
    Ok(())
}

fn print_figures(workload: &str, gateway: &str, rounds: &[Round], floor: &[Round]) {
    let floor = median(floor, |round| round.envoy_cpu);
    let (envoy, total) = (median(rounds, |round| round.envoy_cpu), median(rounds, |round| round.total_cpu));
    print_row([
        workload,
        gateway,
        &format!("{envoy:.0}"),
        &format!("{:.2}", envoy / floor),
        &format!("{total:.0}"),
        &format!("{:.2}", total / floor),
        &format!("{:.0}", median(rounds, |round| round.per_second)),
        &format!("{:.2}", median(rounds, |round| round.p50)),
        &format!("{:.2}", median(rounds, |round| round.p99)),
    ]);
}

fn print_row([workload, gateway, figures @ ..]: [&str; 9]) {
    println!("{workload:<33}{gateway:<10}{}", figures.map(|figure| format!("{figure:>11}")).concat());
}

fn median(rounds: &[Round], figure: impl Fn(&Round) -> f64) -> f64 {
    let mut figures: Vec<_> = rounds.iter().map(figure).collect();
    figures.sort_by(f64::total_cmp);
    f64::midpoint(figures[(figures.len() - 1) / 2], figures[figures.len() / 2])
}
