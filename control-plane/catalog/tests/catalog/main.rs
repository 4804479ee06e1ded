//! From leaderboards to pools.

mod importing;
mod ranking;
mod scoring;

use std::path::Path;

use proptest::test_runner::RngSeed;
use turnout_catalog::{Catalog, Index, Observations, Ranker, Signal, Source};
use turnout_config::Config;
use turnout_routing::Snapshot;

fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..Default::default()
    }
}

/// One signal for each dimension.
const CAPABILITIES: [Signal; 3] = [Signal::AaAgentic, Signal::AaCoding, Signal::AaIntelligence];

/// A catalogue in which every signal is calibrated on 0 to 100, so that a value is its own percentile.
fn calibrated() -> Catalog {
    let mut catalog = Catalog::default();
    let more = [Signal::BfclOverall, Signal::AiderPassRate, Signal::BfclIrrelevance, Signal::AiderWellFormed];
    for (name, value) in [("floor", 0.0), ("top", 100.0)] {
        publish(
            &mut catalog,
            name,
            &[&CAPABILITIES[..], &more].concat().iter().map(|it| (*it, value)).collect::<Vec<_>>(),
        );
    }
    catalog.sources.clear();
    catalog
}

fn publish(catalog: &mut Catalog, model: &str, signals: &[(Signal, f64)]) {
    let scores = &mut catalog.sources.entry(Source::ArtificialAnalysis).or_default().scores;
    scores.insert(model.to_owned(), signals.iter().copied().collect());
    catalog.settle();
}

/// Gives the model this raw capability.
fn rate(catalog: &mut Catalog, model: &str, raw: f64) {
    publish(catalog, model, &CAPABILITIES.map(|signal| (signal, raw)));
}

/// `providers` are flow-style entries, each an id with more keys. The first serves the defaults.
fn config(providers: &[(&str, &str)], rest: &str) -> Config {
    let entry = |(id, more): &(&str, &str)| {
        format!(
            "  {id}: {{ base_url: 'https://{id}.test/v1', capabilities: {{ tools: true }}, models: {{ small: own }}, {more} }}\n"
        )
    };
    let route = format!("{{ provider: {}, complexity: small }}", providers[0].0);
    let entries: String = providers.iter().map(entry).collect();
    let routing = format!("providers:\n{entries}defaults: {{ fg-chat: {route}, background: {route} }}\n{rest}");
    turnout_config::parse(Path::new("."), &routing, None).unwrap_or_else(|problems| panic!("{problems}"))
}

fn served(config: &Config, catalog: &Catalog, seen: &Observations) -> Snapshot {
    Snapshot::clone(&Ranker::new(config, &Index::new(catalog.clone()), seen).config().snapshot)
}
