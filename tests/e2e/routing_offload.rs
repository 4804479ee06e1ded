//! Semantic offload: when a local server goes first, and what is said when it does not.

use turnout_tests::{At, Fault, Provider, Router, Wire, chain, eventually, routing};

use crate::fallback::routing_with;
use crate::probes::resolve;

const ROUTES: &str = "network: { mode: public }
routes:
  fg-chat/pi: { provider: alpha, complexity: from-caller }
  bg-writer: { provider: alpha, complexity: small }
  bg-audit: { provider: alpha, complexity: small, offload: false }
";

fn offload(target: &str) -> String {
    format!(
        "{ROUTES}semantic_routing: {{ enabled: true, offload_bands: [small, medium], targets: [{{ provider: laptop, {target} }}] }}\n"
    )
}

async fn until_offloading(router: &Router) {
    eventually("a probe", async || resolve(router, "agent=pi&complexity=small").await["route"]["provider"] == "laptop")
        .await;
}

#[tokio::test]
async fn a_wedged_target_costs_its_own_timeout_and_then_the_routes_chain_takes_over() {
    let [alpha, beta, laptop] = ["alpha", "beta", "laptop"].map(|name| Provider::start(name, Wire::Chat));
    let providers = routing_with(&[(&alpha, ""), (&beta, ""), (&laptop, "timeout_ms: 2000")]);
    let router = Router::start(&(providers + &offload("enabled: true")), &chain(&[&alpha, &beta])).await;
    until_offloading(&router).await;
    let cheap = router.call(Wire::Chat).header("x-agent", "pi").set("reasoning_effort", "low");
    assert_eq!(cheap.clone().send().await.ok().served_by(), "laptop/laptop-small");
    router
        .wait_for_log("route fg-chat/pi (step 1, offloaded from alpha) -> laptop/laptop-small > alpha/alpha-small")
        .await;

    laptop.fail(Fault::Silence(At::BeforeHeaders));
    alpha.fail(Fault::Quota);
    let reply = cheap.send().await.ok();
    assert_eq!((reply.served_by(), reply.attempts()), ("beta/beta-small", 3));
}

#[tokio::test]
async fn each_reason_not_to_offload_keeps_the_call_on_its_route() {
    let [alpha, laptop] = ["alpha", "laptop"].map(|name| Provider::start(name, Wire::Chat));
    let providers = routing(&[&alpha, &laptop]);
    let router = Router::start(&providers, "").await;
    for (target, process, reason) in [
        ("enabled: true", "audit", "the route sets offload: false"),
        ("enabled: true, scope: [fg, bg]", "", "band \"high\" is not in offload_bands"),
        ("enabled: true, require_network: corporate", "writer", "no offload target for network public"),
        ("enabled: false", "writer", "switched off: laptop (off)"),
        ("enabled: true, offload_bands: [small]", "other", "takes bands [small] and this call is medium"),
        ("enabled: true, scope: [fg]", "writer", "target \"laptop\" serves scope [fg] and this is bg work"),
    ] {
        router.edit(&[&*providers, &offload(target)].concat(), "").await;
        if target.contains("true") && !target.contains("corporate") {
            until_offloading(&router).await;
        }
        let job = if process.is_empty() { "fg-chat".to_owned() } else { format!("bg-{process}") };
        let route = &resolve(&router, &format!("job={job}")).await["route"];
        assert!(route["offloadSkipped"].as_str().unwrap().contains(reason), "{route}");
        let reply = router.call(Wire::Chat).set("process", process).send().await.ok();
        assert_eq!(reply.served_by(), format!("alpha/{}", route["model"].as_str().unwrap()));
    }
    assert_eq!(laptop.calls(), 0);
}
