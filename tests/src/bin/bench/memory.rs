//! Memory: under many open streams, and over a long run.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::value_parser;
use futures::{StreamExt, TryStreamExt, stream};
use turnout_tests::{At, Ca, Fault, Port, Wire};

use crate::load::{Load, Pace};
use crate::setup::{self, Bulk, FALLBACK};
use crate::usage::resident_kb;
use crate::workloads::Workload;

#[derive(clap::Args)]
pub struct StreamsOptions {
    #[arg(long, default_value_t = 10_000, value_parser = value_parser!(u32).range(1..))]
    streams: u32,
}

/// Each caller has a connection of its own. The provider speaks HTTP/2 over TLS, and pauses after its first words.
pub async fn streams(options: &StreamsOptions) -> Result<()> {
    let small = Workload::stream("100 B", Wire::Chat);
    let body = Workload::turn_128kb().body.replacen('{', r#"{"stream":true,"#, 1);
    let large = Workload { name: "128 KB".to_owned(), body, ..small.clone() };
    for workload in [small, large] {
        let ca = Ca::generate();
        let provider = setup::provider().tls(&ca).text(&workload.reply).start();
        let (router, turnout) = setup::turnout("turnout", &setup::routing(&provider, &Bulk::default())).await;
        let load = Load::new(&turnout, &workload);
        load.round(Pace::ONE_CALL).await?;
        let before = resident_kb(turnout.serving[0])?;

        provider.fail(Fault::Pause(At::AfterContent));
        let open = async |_| {
            let mut connection = load.connect().await?;
            anyhow::Ok((load.open(&mut connection).await?, connection))
        };
        let opened: Vec<_> = stream::iter(0..options.streams).map(open).buffer_unordered(16).try_collect().await?;
        ensure!(provider.open_replies() == opened.len(), "only {} streams are open", provider.open_replies());
        let each = (resident_kb(turnout.serving[0])? - before) / f64::from(options.streams);

        provider.release();
        let finish = async |(response, _connection)| load.finish(response).await.map(drop);
        stream::iter(opened).map(Ok).try_for_each_concurrent(None, finish).await?;
        router.assert_vm_never_restarted().await;
        println!(
            "{} open streams, requests of {}: {each:.0} KB each in Envoy; all finished",
            options.streams, workload.name
        );
    }
    Ok(())
}

#[derive(clap::Args)]
pub struct SoakOptions {
    #[arg(long, default_value_t = 10, value_parser = value_parser!(u32).range(1..))]
    minutes: u32,
    /// Reloads in each minute
    #[arg(long, default_value_t = 50, value_parser = value_parser!(u32).range(1..))]
    reloads: u32,
    /// Requests a second
    #[arg(long, default_value_t = 200, value_parser = value_parser!(u32).range(1..))]
    rate: u32,
}

/// Each reload renames a provider that takes no calls and moves it to one of ten ports, so routes change too.
pub async fn soak(options: &SoakOptions) -> Result<()> {
    let provider = setup::provider().start();
    let routing = setup::routing(&provider, &Bulk::default());
    let (router, turnout) = setup::turnout("turnout", &routing).await;
    let workload = Workload::turn_128kb();
    let load = Load::new(&turnout, &workload);
    load.teach(&provider).await?;
    let pace = Pace { connections: 16, length: Duration::from_secs(60), rate: Some(options.rate) };
    let ports = [(); 10].map(|()| Port::free());

    println!("{:>6}{:>10}{:>9}{:>10}{:>18}", "minute", "calls", "reloads", "Envoy MB", "control plane MB");
    for minute in 1..=options.minutes {
        let reload = async {
            let mut due = tokio::time::interval(pace.length / options.reloads);
            for (nth, port) in (0..options.reloads).zip(ports.iter().cycle()) {
                due.tick().await;
                let moved = provider.yaml_with(&format!("base_url: 'http://{}/v1'", port.addr()));
                router.edit(&routing.replacen('\n', &format!("\n  m{minute}-{nth}-{moved}\n"), 1), FALLBACK).await;
            }
        };
        tokio::join!(load.round(pace), reload).0?;
        let (envoy, control_plane) = (resident_kb(turnout.serving[0])? / 1024.0, resident_kb(router.pid())? / 1024.0);
        println!(
            "{minute:>6}{:>10}{:>9}{envoy:>10.1}{control_plane:>18.1}",
            provider.calls(),
            minute * options.reloads
        );
    }
    router.assert_vm_never_restarted().await;
    Ok(())
}
