use turnout_catalog::Signal::*;
use turnout_catalog::{Catalog, Dimension, Fit, Index, Match, Observations, Ranker, Rating, Ratings, Source};
use turnout_routing::Spec;

use crate::{calibrated, config, publish, rate};

fn rating(catalog: &Catalog, model: &str) -> Rating {
    Ratings::new(catalog).find(model).unwrap().0.clone()
}

#[track_caller]
fn assert_near(actual: f64, expected: f64) {
    assert!((actual - expected).abs() < 1e-3, "{actual} is not {expected}");
}

#[test]
fn raw_weighs_agentic_coding_and_general_and_leaves_task_fit_out() {
    let mut catalog = calibrated();
    let capability = [(AaAgentic, 90.0), (BfclOverall, 70.0), (AaCoding, 60.0), (AaIntelligence, 40.0)];
    publish(&mut catalog, "wren", &[&capability[..], &[(BfclIrrelevance, 5.0)]].concat());
    let wren = rating(&catalog, "wren");
    assert_near(wren.raw.unwrap(), 0.40 * 80.0 + 0.35 * 60.0 + 0.25 * 40.0);
    assert_near(wren.confidence, 0.6 + 0.4 * 0.8);
    assert_eq!((wren.capability_signals, wren.signals.len()), (4, 5));
    assert_eq!((wren.cap(Match::Exact), wren.cap(Match::Fuzzy)), (62.0, 56.0));

    publish(&mut catalog, "stilt", &[(BfclIrrelevance, 99.0), (AiderWellFormed, 99.0)]);
    assert_eq!((rating(&catalog, "stilt").raw, rating(&catalog, "stilt").cap(Match::Exact)), (None, 50.0));
}

#[test]
fn calibration_is_kept_so_that_new_models_do_not_move_old_scores() {
    let mut catalog = Catalog::default();
    let models = [10.0, 20.0, 20.0, 20.0, 60.0].into_iter().enumerate();
    let scores = models.map(|(at, value)| (format!("m{at}"), [(AaCoding, value)].into()));
    catalog.sources.entry(Source::Aider).or_default().scores.extend(scores);
    catalog.settle();
    let mut catalog: Catalog = serde_json::from_str(&serde_json::to_string(&catalog).unwrap()).unwrap();
    publish(&mut catalog, "better", &[(AaCoding, 95.0)]);
    publish(&mut catalog, "between", &[(AaCoding, 32.0)]);
    // The anchors are 10, 14, 20, 20, 20, 44 and 60.
    for (model, percentile) in [("m0", 0.0), ("m1", 50.0), ("between", 82.5), ("m4", 100.0), ("better", 100.0)] {
        assert_near(rating(&catalog, model).dimensions[&Dimension::Coding], percentile);
    }
}

#[test]
fn a_missing_dimension_is_estimated_from_models_that_have_it() {
    let mut catalog = calibrated();
    publish(&mut catalog, "partial", &[(AaAgentic, 80.0), (AaCoding, 30.0)]);
    for at in 0..12 {
        if at == 11 {
            let few = rating(&catalog, "partial");
            assert_near(few.dimensions[&Dimension::General], 45.0);
            assert_eq!(few.imputed[&Dimension::General], 0.0, "eleven models give only their median");
        }
        let [agentic, coding, general] = [at * 8, at * 37 % 90, 20 + at * 5 + at % 2 * at / 6].map(f64::from);
        publish(
            &mut catalog,
            &format!("m{at}"),
            &[(AaAgentic, agentic), (AaCoding, coding), (AaIntelligence, general)],
        );
    }
    let partial = rating(&catalog, "partial");
    assert_near(partial.dimensions[&Dimension::General], 70.2110);
    assert_near(partial.imputed[&Dimension::General], 0.9996);
    assert_near(partial.confidence, 0.6 * (2.0 + 0.5 * 0.9996) / 3.0 + 0.4 * 0.4);
}

#[test]
fn a_name_matches_exactly_or_as_part_of_the_shortest_longer_one() {
    let mut catalog = calibrated();
    ["wren-2", "heron-3-2026-01-02", "heron-3-high"].into_iter().for_each(|model| rate(&mut catalog, model, 70.0));
    let ratings = Ratings::new(&catalog);
    let found = |id| ratings.find(id).map(|(rating, matched)| (rating.name.as_str(), matched));
    for id in ["Wren-2", "birds/wren-2", "birds/wren-2:free", "wren-2-free", "wren-2-contributor-free"] {
        assert_eq!(found(id), Some(("wren-2", Match::Exact)));
    }
    assert_eq!(found("heron-3"), Some(("heron-3-high", Match::Fuzzy)));
    assert_eq!((found("wren"), found("wren-2-mini")), (None, None));
}

#[test]
fn fit_blends_capability_operations_and_metadata_and_takes_unknowns_as_neutral() {
    let config = config(&[("a", "model_info: { wren: { context_length: 1048576, max_output: 2048 } }")], "");
    let mut catalog = calibrated();
    rate(&mut catalog, "wren", 75.0);
    let index = Index::new(catalog);
    let spec = |model: &str| Spec { provider: "a".into(), model: model.into() };
    let fit = |model, seen: &Observations| Ranker::new(&config, &index, seen).deployments[&spec(model)].1;
    let mut seen = Observations::default();
    assert_eq!(fit("own", &seen), Fit { cap: 50.0, ops: 50.0, meta: 50.0, fit: 50.0 });

    for call in [Some(1000), Some(1000), Some(1000), None] {
        seen.traffic.entry(spec("wren")).or_default().note(call, 0);
    }
    assert_eq!(fit("wren", &seen).ops, 50.0, "four calls are too few");
    seen.traffic.entry(spec("wren")).or_default().note(Some(1000), 0);
    let runtime = 0.6 * 80.0 + 0.25 * 80.0 + 0.15 * 100.0;
    assert_near(fit("wren", &seen).ops, runtime);
    [400.0, 600.0].into_iter().for_each(|ms| seen.probes.entry("a".into()).or_default().note(200, ms));
    // A p95 of 590 ms and a jitter of 100 ms, from two probes of the five that give full confidence.
    let stability = 50.0 + (0.4 * 88.2 + 0.4 * 95.0 + 20.0 - 50.0) * 0.4;
    let meta = 0.8 * 50.0 + 0.15 * 100.0;
    assert_near(fit("wren", &seen).fit, 0.75 * 71.0 + 0.2 * (runtime + stability) / 2.0 + 0.05 * meta);
}

#[test]
fn a_slug_and_a_dotted_version_are_one_model() {
    let mut catalog = calibrated();
    publish(&mut catalog, "wren-2-5", &[(AaCoding, 60.0)]);
    let bfcl = &mut catalog.sources.entry(Source::Bfcl).or_default().scores;
    bfcl.insert("wren-2.5".into(), [(BfclOverall, 70.0)].into());
    let ratings = Ratings::new(&catalog);
    for id in ["birds/Wren-2.5", "wren-2-5:free"] {
        let (rating, matched) = ratings.find(id).unwrap();
        assert_eq!((&*rating.name, rating.signals.len(), matched), ("wren-2.5", 2, Match::Exact));
    }
}
