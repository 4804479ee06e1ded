//! Times scoring a catalogue and ranking all of it into pools, at several sizes.

use std::path::Path;
use std::time::{Duration, Instant};

use turnout_catalog::{Catalog, Index, Listing, Observations, Ranker, Signal, Source};
use turnout_routing::Price;

const ROUNDS: usize = 9;
const ROUTING: &str = "
providers: { host: { impl: openrouter, models: { small: maker/model-0 } } }
defaults: { fg-chat: { provider: host, complexity: small }, background: { provider: host, complexity: small } }
pools:
  all: { include: free }
  low: { include: free, effort: low }
  medium: { include: free, effort: medium }
  high: { include: free, effort: high }
  xhigh: { include: free, effort: xhigh }
";
const SIGNALS: [Signal; 6] = [
    Signal::AaAgentic,
    Signal::BfclOverall,
    Signal::AaCoding,
    Signal::AaIntelligence,
    Signal::BfclIrrelevance,
    Signal::AiderWellFormed,
];

/// Every model is free. Signals are missing in every pattern, and a third of the names match only fuzzily.
fn catalog(models: usize) -> Catalog {
    let mut catalog = Catalog::default();
    let edition = catalog.sources.entry(Source::Openrouter).or_default();
    for model in 0..models {
        let signals = SIGNALS.into_iter().enumerate().filter(|(at, _)| (model % 63 + 1) >> at & 1 == 1);
        let signals = signals.map(|(at, signal)| (signal, (model * 37 % 80 + model * (at + 3) % 20) as f64));
        let suffix = if model % 3 == 0 { "-preview" } else { "" };
        edition.scores.insert(format!("model-{model}{suffix}"), signals.collect());
        let price = Some(Price { input: 0.0, output: 0.0, cache_read: None, cache_write: None });
        let listing = Listing { price, context: Some(131_072), tools: Some(true), ..Listing::default() };
        edition.listings.entry("openrouter".into()).or_default().insert(format!("maker/model-{model}").into(), listing);
    }
    catalog
}

fn main() -> anyhow::Result<()> {
    let config = turnout_config::parse(Path::new("."), ROUTING, None)?;
    println!("Calibrating, scoring and ranking into five pools; medians of {ROUNDS} rounds.");
    for models in [200, 2000, 20_000] {
        let round = |_| {
            let (mut catalog, started) = (catalog(models), Instant::now());
            catalog.settle();
            let ranked = Ranker::new(&config, &Index::new(catalog), &Observations::default()).config();
            assert_eq!(ranked.snapshot.pools["all"].members.len(), models);
            started.elapsed()
        };
        let mut rounds: Vec<Duration> = (0..ROUNDS).map(round).collect();
        rounds.sort();
        println!("{models:>6} models {:>9.1} ms", 1000.0 * rounds[ROUNDS / 2].as_secs_f64());
    }
    Ok(())
}
