//! Virtual models over time: a seeded simulation of calls, outcomes and ratings.

use std::path::Path;
use std::sync::Arc;

use turnout_routing::{Experiences, Facts, Live, Rating, Seat, Served, Signals, Snapshot, decide};
use turnout_signals::Tier;

const ROUTING: &str = "
providers:
  a:
    base_url: http://127.0.0.1:1/v1
    models: { small: cheap }
    model_info:
      cheap: { auto_eligible: true, quality_tier: balanced, price: { input: 1, output: 1, cache_read: 0.1 } }
      peer: { auto_eligible: true, quality_tier: balanced, price: { input: 1.3, output: 1.3, cache_read: 0.13 } }
      dear: { auto_eligible: true, quality_tier: premium, price: { input: 10, output: 10 } }
      weak: { auto_eligible: true, price: { input: 0.1, output: 0.1 } }
defaults: { fg-chat: &route { provider: a, complexity: small }, background: *route }
smart_routing: { enabled: true, diagnostics: true }
";

struct World {
    snapshot: Arc<Snapshot>,
    learned: Experiences,
    seed: u32,
}

impl World {
    fn new() -> Self {
        let snapshot = turnout_config::parse(Path::new("."), ROUTING, None).unwrap().snapshot;
        Self { snapshot, learned: Experiences::default(), seed: 0 }
    }

    fn decide(&mut self, tool_step: bool, incumbent: Option<&str>) -> turnout_routing::Decision {
        self.seed += 1;
        let signals = Signals { verdict: Some(Tier::Medium), seed: Some(self.seed), tool_step, ..Signals::default() };
        let facts = Facts {
            job: "fg-chat".to_owned(),
            model: Some("auto".to_owned()),
            input_tokens: 50_000,
            smart: Some(Box::new(signals)),
            seat: incumbent.map(|model| Seat { provider: "a".into(), model: model.into(), slot: None }),
            ..Facts::default()
        };
        let live = Live { experience: Arc::new(self.learned.clone()), ..Live::assumed(&self.snapshot) };
        let decision = decide(&self.snapshot, &live, &facts);
        let recorded = serde_json::from_str(&serde_json::to_string(&facts).unwrap()).unwrap();
        assert_eq!(decide(&self.snapshot, &live, &recorded), decision, "the recorded facts repeat the decision");
        decision
    }

    /// The share of 200 new conversations, `seconds` apart, that `watched` gets. Only it can fail or be rated.
    fn share(&mut self, watched: &str, seconds: f32, fails: bool, rating: Option<Rating>) -> f64 {
        let mut got = 0;
        for _ in 0..200 {
            let model = self.decide(false, None).chain[0].model.clone();
            let (experience, is_watched) = (self.learned.of("a", &model), *model == *watched);
            if is_watched && fails {
                experience.fail()
            } else {
                experience.succeed(Served::default())
            }
            rating.into_iter().filter(|_| is_watched).for_each(|rating| experience.rate(Tier::Medium, rating));
            got += i32::from(is_watched);
            self.learned.age(seconds);
        }
        f64::from(got) / 200.0
    }
}

#[test]
fn traffic_leaves_a_failing_model_and_returns_once_it_has_recovered() {
    let mut world = World::new();
    assert!(world.share("cheap", 5.0, false, None) > 0.8);
    assert!(world.share("cheap", 5.0, true, None) < 0.05);
    world.share("cheap", 10.0, false, None);
    assert!(world.share("cheap", 5.0, false, None) > 0.8);
}

#[test]
fn traffic_leaves_a_model_that_is_rated_weak_and_returns_once_it_pleases() {
    let mut world = World::new();
    assert!(world.share("cheap", 60.0, false, Some(Rating::Weak)) < 0.05);
    world.share("cheap", 1800.0, false, Some(Rating::Ok));
    assert!(world.share("cheap", 60.0, false, None) > 0.8);
}

#[test]
fn a_rating_of_strong_sends_such_requests_a_tier_down() {
    let mut world = World::new();
    assert_eq!(world.share("weak", 1.0, false, None), 0.0);
    (0..3).for_each(|_| world.learned.of("a", "cheap").rate(Tier::Medium, Rating::Strong));
    assert!(world.share("weak", 1.0, false, None) > 0.8);
}

#[test]
fn an_untried_model_gets_trials_but_never_inside_a_tool_loop() {
    let mut world = World::new();
    let mut heads = |tool_step, incumbent| -> std::collections::BTreeSet<String> {
        (0..200).map(|_| world.decide(tool_step, incumbent).chain[0].model.to_string()).collect()
    };
    assert!(heads(false, None).iter().eq(["cheap", "peer"]));
    assert!(heads(true, None).iter().eq(["cheap"]));
    assert!(heads(true, Some("dear")).iter().eq(["dear"]));
}

#[test]
fn a_switch_pays_for_the_cache_that_it_loses() {
    let mut world = World::new();
    world.learned.of("a", "peer").succeed(Served { cached_share: Some(0.9), latency_ms: None });
    let decision = world.decide(false, Some("peer"));
    let (head, card) = &decision.smart.unwrap().scorecards[0];
    let dollars = (5000.0 * 1.3 + 45_000.0 * 0.13 + 768.0 * 1.3) / 1e6;
    assert!(&*head.model == "peer" && (card.predicted_cost - dollars).abs() < 1e-6, "{head} {card:?}");
}
