use proptest::prelude::*;
use serde_json::{Value, json};
use turnout_catalog::Signal::*;
use turnout_catalog::{Catalog, Observations, Source, import, model_list};
use turnout_routing::{ContextWindow, Destination, Facts, Live, Spec, WindowSource, decide};

use crate::{calibrated, config, publish, rate, served};

const EFFORTS: [&str; 4] = ["low", "medium", "high", "xhigh"];

fn entry(id: &str, price: &str) -> Value {
    json!({ "id": id, "pricing": { "prompt": price, "completion": price }, "context_length": 64_000 })
}

/// Provider `a` lists these models itself.
fn listing(entries: &[Value]) -> Observations {
    Observations { listed: [("a".into(), model_list(entries).into())].into(), ..Observations::default() }
}

fn members(pool: &str, catalog: &Catalog, seen: &Observations) -> Vec<String> {
    let snapshot = served(&config(&[("a", ""), ("b", "")], &format!("pools: {{ p: {pool} }}")), catalog, seen);
    snapshot.pools["p"].members.iter().map(Spec::to_string).collect()
}

fn effort(effort: &str, catalog: &Catalog, seen: &Observations) -> Vec<String> {
    members(&format!("{{ preferred: [], include: free, effort: {effort} }}"), catalog, seen)
}

#[test]
fn a_list_is_ranked_unless_its_order_is_made_authoritative() {
    let (mut catalog, seen) = (calibrated(), Observations::default());
    [("weak", 20.0), ("strong", 90.0)].into_iter().for_each(|(model, raw)| rate(&mut catalog, model, raw));
    let list = "[a/weak, b/unknown, a/unheard, b/strong]";
    assert_eq!(members(list, &catalog, &seen), ["b/strong", "b/unknown", "a/unheard", "a/weak"]);
    let written = ["a/weak", "b/unknown", "a/unheard", "b/strong"];
    assert_eq!(members(&format!("{{ members: {list}, benchmark_sort: false }}"), &catalog, &seen), written);
    let unsorted = config(&[("a", ""), ("b", "")], &format!("benchmark_sort: false\npools: {{ p: {list} }}"));
    assert_eq!(served(&unsorted, &catalog, &seen).pools, unsorted.snapshot.pools);
}

#[test]
fn floors_are_whole_points_and_a_member_is_kept_for_two_below() {
    let (mut catalog, seen) = (calibrated(), listing(&[entry("wren", "0")]));
    for (raw, is_member) in [(59.4, false), (59.6, true), (58.0, true), (57.4, false), (59.0, false), (95.0, true)] {
        rate(&mut catalog, "wren", raw);
        assert_eq!(effort("medium", &catalog, &seen).len(), usize::from(is_member), "at {raw}");
    }
    assert_eq!(effort("low", &catalog, &seen), ["a/wren"], "a floor is no ceiling");
}

#[test]
fn an_effort_pool_needs_an_exact_name_three_signals_and_no_known_lack_of_tools() {
    let mut catalog = calibrated();
    ["exact", "fuzzy-2026", "toolless"].into_iter().for_each(|model| rate(&mut catalog, model, 90.0));
    publish(&mut catalog, "two", &[(AaAgentic, 90.0), (AaCoding, 90.0)]);
    publish(&mut catalog, "doubted", &[(AaAgentic, 90.0), (BfclIrrelevance, 1.0), (AiderWellFormed, 1.0)]);
    let mut entries = ["exact", "fuzzy", "toolless", "two", "doubted", "unrated"].map(|model| entry(model, "0"));
    entries[2]["supported_parameters"] = json!(["temperature"]);
    let mut seen = listing(&entries);
    (0..5).for_each(|_| seen.probes.entry("a".into()).or_default().note(0, 0.0));
    // Low confidence and failed probes order members, and gate none.
    assert_eq!(effort("xhigh", &catalog, &seen), ["a/exact", "a/doubted"]);
    assert_eq!(members("{ include: free }", &catalog, &seen).len(), 6, "without an effort, the whole free tail");

    let snapshot = served(&config(&[("a", "")], "pools: { p: [a/toolless] }"), &catalog, &seen);
    let facts = Facts { job: "fg-chat".into(), model: Some("pool/p".into()), ..Facts::default() };
    let refusal = |tools| decide(&snapshot, &Live::assumed(&snapshot), &Facts { tools, ..facts.clone() }).refusal;
    assert_eq!((refusal(false), refusal(true).unwrap().status().1), (None, "NO_TOOL_CAPABLE_PROVIDER"));
}

#[test]
fn preferred_members_come_first_whatever_they_score_or_cost() {
    let mut catalog = calibrated();
    [("weak", 5.0), ("good", 85.0), ("best", 99.0), ("left", 90.0)]
        .into_iter()
        .for_each(|(it, raw)| rate(&mut catalog, it, raw));
    let seen = listing(&[entry("weak", "0.001"), entry("good", "0"), entry("best", "0"), entry("left", "0")]);
    let pool = "{ preferred: [a/weak, a/good], include: free, exclude: [a/left], effort: xhigh }";
    assert_eq!(members(pool, &catalog, &seen), ["a/weak", "a/good", "a/best"]);
}

#[test]
fn a_free_pool_admits_nothing_paid_unpriced_or_free_only_elsewhere() {
    let mut catalog = Catalog::default();
    let elsewhere = json!({ "data": [entry("x/elsewhere", "0")] }).to_string();
    catalog.sources.insert(Source::Openrouter, import(Source::Openrouter, elsewhere.as_bytes()).unwrap().edition);
    let seen = listing(&[
        entry("free", "0"),
        json!({ "id": "declared:free" }),
        entry("paid", "0.000000000000001"),
        entry("misnamed:free", "0.001"),
        entry("varies", "-1"),
        json!({ "id": "unpriced" }),
        json!({ "id": "elsewhere" }),
        json!({ "id": "half", "pricing": { "prompt": "0" } }),
        json!({ "id": "per-call", "pricing": { "prompt": "0", "completion": "0", "request": "0.01" } }),
        json!({ "id": "music", "pricing": { "prompt": "0", "completion": "0" }, "architecture": { "output_modalities": ["audio"] } }),
    ]);
    assert_eq!(members("{ include: free }", &catalog, &seen), ["a/declared:free", "a/free"]);
}

#[test]
fn only_a_providers_own_figures_become_its_price_and_limits() {
    let model = json!({ "cost": { "input": 1, "output": 2 }, "limit": { "context": 64_000, "output": 900 } });
    let hosts = json!({ "host": { "api": "https://a.test/v1/", "models": { "wren": model, "heron": model } } });
    let mut catalog = Catalog::default();
    catalog.sources.insert(Source::ModelsDev, import(Source::ModelsDev, hosts.to_string().as_bytes()).unwrap().edition);
    let providers =
        [("a", "model_info: { heron: { price: { input: 7, output: 7 } } }"), ("b", ""), ("c", "impl: host")];
    let config = config(&providers, "pools: { p: [a/wren, b/wren, b/unknown, b/wre] }");
    let mut seen = Observations::default();
    let snapshot = served(&config, &catalog, &seen);
    let figures = |provider: &str, model: &str| {
        let info = &snapshot.providers[provider].model_info[model];
        (info.price.map(|price| price.input), info.context_length, info.traits.max_output)
    };
    assert_eq!([figures("a", "wren"), figures("c", "wren")], [(Some(1.0), Some(64_000), Some(900)); 2]);
    assert_eq!(figures("a", "heron"), (Some(7.0), Some(64_000), Some(900)));
    assert_eq!(figures("b", "wren"), (None, None, None));

    let window = |to: &str, seen: &Observations| {
        served(&config, &catalog, seen).context_window(&Destination::parse(to).unwrap())
    };
    assert_eq!(window("b/wren", &seen).source, Some(WindowSource::Snapshot));
    seen.ceilings.insert(Spec { provider: "a".into(), model: "wren".into() }, 32_000);
    let smallest = ContextWindow { tokens: Some(32_000), source: Some(WindowSource::Observed), unknown_members: 2 };
    assert_eq!(window("pool/p", &seen), smallest);
}

proptest! {
    #![proptest_config(crate::seeded(40))]

    #[test]
    fn each_effort_pool_is_within_the_one_below_through_any_syncs(
        syncs in prop::collection::vec((0..8_usize, 45.0..85.0, 45.0..85.0), 1..40),
    ) {
        let mut catalog = calibrated();
        let seen = listing(&(0..8).map(|at| entry(&format!("m{at}"), if at < 6 { "0" } else { "0.1" })).collect::<Vec<_>>());
        for (model, agentic, rest) in syncs {
            publish(&mut catalog, &format!("m{model}"), &[(AaAgentic, agentic), (AaCoding, rest), (AaIntelligence, rest)]);
        }
        let pools = EFFORTS.map(|it| effort(it, &catalog, &seen));
        for pair in pools.windows(2) {
            prop_assert!(pair[1].iter().all(|member| pair[0].contains(member)), "{pools:?}");
        }
        prop_assert!(pools[0].iter().all(|member| !["a/m6", "a/m7"].contains(&member.as_str())));
    }
}
