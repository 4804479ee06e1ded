//! `/resolve` names the chain that a live call walks, whatever the configuration and the call.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use turnout_tests::{Fault, Provider, Router, Wire, eventually};

use crate::fallback::always_tried;
use crate::probes::resolve;

const NAMES: [&str; 5] = ["a", "b", "c", "d", "local"];

/// The same draws on every run.
struct Dice(TestRunner);

impl Dice {
    fn draw<S: Strategy>(&mut self, strategy: S) -> S::Value {
        strategy.new_tree(&mut self.0).unwrap().current()
    }

    fn pick(&mut self, words: &[&'static str]) -> &'static str {
        self.draw(select(words.to_vec()))
    }

    /// The routing file and the fallback file.
    fn configuration(&mut self, providers: &[Provider]) -> (String, String) {
        let (mut routing, mut fallback) = ("providers:\n".to_owned(), "chains:\n".to_owned());
        for provider in providers {
            let name = provider.name();
            let quirks = ["", "", "capabilities: { tools: false }", "networks: [corporate]", "api_key_env: UNSET"];
            let quirk = self.pick(if name == "local" { &quirks[..3] } else { &quirks });
            routing += &format!("  {}\n", provider.yaml_with(quirk));
            let others: Vec<_> = NAMES.into_iter().filter(|other| *other != name).collect();
            fallback += &format!("  {name}:\n");
            for hop in self.draw(subsequence(others, 1..=3).prop_shuffle()) {
                let guard = self.pick(&["", "", "when: { network: [public] }", "when: { network: [corporate] }"]);
                fallback += &format!("    - {{ provider: {hop}, {guard} }}\n");
            }
        }
        routing += "routes:\n";
        for key in self.draw(subsequence(vec!["fg-chat", "fg-chat/pi", "bg-x", "bg-x/pi", "bg-y/codex"], 2..=5)) {
            let (provider, band) = (self.pick(&NAMES), self.pick(&["small", "high", "from-caller", "from-caller"]));
            let more = self.pick(&["", "offload: false", "caller_models: any"]);
            routing += &format!("  {key}: {{ provider: {provider}, complexity: {band}, {more} }}\n");
        }
        let [fg, bg] = [(); 2].map(|()| self.pick(&NAMES[..4]));
        let (network, scope) = (self.pick(&["public", "corporate"]), self.pick(&["fg", "bg", "fg, bg"]));
        routing += &format!(
            "defaults: {{ fg-chat: {{ provider: {fg}, complexity: high }}, background: {{ provider: {bg} }} }}
network: {{ mode: {network} }}
semantic_routing:
  enabled: true
  offload_bands: [small, medium]
  targets: [{{ provider: local, enabled: true, scope: [{scope}] }}]
embeddings: {{ probed: [local/embed] }}\n"
        );
        (always_tried(routing), fallback)
    }
}

#[tokio::test]
async fn resolve_names_the_chain_that_a_live_call_takes() {
    let providers = NAMES.map(|name| Provider::start(name, Wire::Chat));
    let mut dice = Dice(TestRunner::deterministic());
    let router = Router::start(&turnout_tests::routing(&[&providers[0]]), "").await;
    let (mut fallbacks, mut offloads, mut refusals) = (0, 0, 0);
    for _ in 0..8 {
        let (routing, fallback) = dice.configuration(&providers);
        router.edit(&routing, &fallback).await;
        let probed = async || resolve(&router, "wire=embeddings&model=probed").await["route"]["provider"] == "local";
        eventually("the target's probe", probed).await;
        for _ in 0..25 {
            let (process, agent) = (dice.pick(&["", "x", "y"]), dice.pick(&["", "pi", "codex"]));
            let (band, model) =
                (dice.pick(&["", "small", "medium", "high"]), dice.pick(&["m", "m", "m", "m", "b/b-small"]));
            let (tools, streamed) = dice.draw(any::<(bool, bool)>());
            let job = if process.is_empty() { "fg-chat".to_owned() } else { format!("bg-{process}") };
            let query = format!("job={job}&agent={agent}&complexity={band}&model={model}&tools={tools}&wire=chat");
            let answer = resolve(&router, &query).await;
            let context = format!("{query}\n{answer:#}\n{routing}{fallback}");
            let call = router.call(Wire::Chat).model(model).set("stream", streamed);
            let call = call.header("x-process", process).header("x-agent", agent).header("x-complexity", band);
            let call = if tools { call.tools() } else { call };

            let chain = answer["chain"].as_array().unwrap();
            let calls = || providers.iter().map(Provider::calls).sum::<usize>();
            let before = calls();
            if chain.is_empty() {
                assert_eq!(answer["refusal"]["status"], call.clone().send().await.status, "{context}");
                refusals += 1;
            }
            // Each candidate serves once all those before it fail.
            for (position, link) in chain.iter().enumerate() {
                let provider = providers.iter().find(|provider| link["provider"] == provider.name()).unwrap();
                let reply = call.clone().send().await.ok();
                let expected = format!("{}/{}", provider.name(), link["model"].as_str().unwrap());
                assert_eq!((reply.served_by(), reply.attempts()), (&*expected, position + 1), "{context}");
                assert_eq!(provider.last_request().json()["model"], link["model"], "{context}");
                provider.fail(Fault::Status(502));
                fallbacks += position.min(1);
            }
            if !chain.is_empty() {
                assert_eq!(call.send().await.status, 502, "{context}");
            }
            assert_eq!(calls() - before, (1..=chain.len()).sum::<usize>() + chain.len(), "{context}");
            offloads += usize::from(!answer["route"]["offloadedFrom"].is_null());
            providers.iter().for_each(Provider::heal);
        }
    }
    assert!(fallbacks > 50 && offloads > 10 && refusals > 10, "{fallbacks} {offloads} {refusals}");
}
