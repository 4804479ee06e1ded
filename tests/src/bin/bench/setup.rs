//! The provider, and the gateways that the benchmark starts by itself.

use std::fmt::Write;
use std::net::SocketAddr;
use std::process::Command;

use serde_json::{Value, json};
use turnout_sim::Builder;
use turnout_tests::{Port, Process, Provider, Router, Wire, envoy_binary, eventually};

use crate::gateway::Gateway;

pub const KEY: &str = "benchmark-key-0123456789abcdef";

/// One account that speaks every wire.
pub fn provider() -> Builder {
    Provider::builder("bench", Wire::Chat).also(Wire::Responses).also(Wire::Messages).any_model().unrecorded()
}

/// How much there is in a configuration besides what the calls use.
#[derive(Default)]
pub struct Bulk {
    /// One for each further provider. Nothing listens there.
    ports: Vec<Port>,
    routes_and_keys: usize,
}

impl Bulk {
    pub fn large() -> Self {
        Self { ports: (0..1_000).map(|_| Port::free()).collect(), routes_and_keys: 10_000 }
    }
}

/// An agent named after a wire is routed to the provider on that wire, at a price and with a fallback. The key has a
/// budget. `auto` has 50 models to choose from, and `pool/large` has 200.
pub fn routing(provider: &Provider, bulk: &Bulk) -> String {
    let entry = |name: &str, keys: String| provider.yaml_with(&keys).replacen(provider.name(), name, 1);
    let (mut providers, mut routes, mut keys) = (String::new(), String::new(), String::new());
    for wire in Wire::ALL {
        let priced = format!("wire: {wire}, model_info: {{ bench-high: {{ price: {{ input: 0.1, output: 0.4 }} }} }}");
        let _ = writeln!(providers, "  {}", entry(&wire.to_string(), priced));
        let _ =
            writeln!(routes, "  fg-chat/{wire}: {{ provider: {wire}, complexity: high, caller_models: published }}");
    }
    let _ = writeln!(providers, "  {}", entry("spare", eligible_models()));
    for (nth, port) in bulk.ports.iter().enumerate() {
        let _ = writeln!(
            providers,
            "  {}",
            entry(&format!("account-{nth}"), format!("base_url: 'http://{}/v1'", port.addr()))
        );
    }
    for nth in 0..bulk.routes_and_keys {
        let _ =
            writeln!(routes, "  bg-job-{nth}: {{ provider: account-{}, complexity: small }}", nth % bulk.ports.len());
        let _ = writeln!(keys, "  team-{nth}: {{ token_sha256: 'a{nth:063x}', budget: {{ usd: 50, per: month }} }}");
    }
    let members: String = (1..200).map(|member| format!(", chat/member-{member}")).collect();
    let default = "{ provider: spare, complexity: high }";
    format!(
        "providers:\n{providers}routes:\n{routes}defaults: {{ fg-chat: {default}, background: {default} }}\n\
         smart_routing: {{ enabled: true }}\n\
         pools: {{ large: {{ members: [chat/bench-high{members}], benchmark_sort: false }} }}\n\
         keys:\n{keys}  bench: {{ token_env: BENCH_KEY, budget: {{ usd: 1000000, per: month }} }}\n"
    )
}

pub const FALLBACK: &str =
    "chains: { chat: [{ provider: spare }], responses: [{ provider: spare }], messages: [{ provider: spare }] }\n";

fn eligible_models() -> String {
    let tiers = ["economy", "balanced", "premium"].into_iter().cycle();
    let model = |(nth, tier)| {
        let price = json!({"input": 0.01 * f64::from(nth), "output": 0.04 * f64::from(nth)});
        (
            format!("model-{nth}"),
            json!({"auto_eligible": true, "quality_tier": tier, "context_length": 128_000, "price": price}),
        )
    };
    format!("model_info: {}", (1..=50).zip(tiers).map(model).collect::<Value>())
}

/// With its ledger, metrics and log of calls on, as they are by default.
pub async fn turnout(name: &str, routing: &str) -> (Router, Gateway) {
    let router = Router::builder(routing, FALLBACK).env("BENCH_KEY", KEY).start().await;
    let mut gateway = Gateway::new(name, router.addr(), vec![router.envoy_pid().expect("a running Envoy")]);
    gateway.background.push(router.pid());
    (router, gateway)
}

/// Envoy with its default settings and no filter.
pub async fn floor(provider: &Provider) -> (Process, Gateway) {
    let port = Port::free();
    let address = |addr: SocketAddr| json!({"socket_address": {"address": addr.ip(), "port_value": addr.port()}});
    let typed = |name: &str| format!("type.googleapis.com/envoy.extensions.filters.{name}");
    let route = json!({"match": {"prefix": "/"}, "route": {"cluster": "provider"}});
    let manager = json!({
        "@type": typed("network.http_connection_manager.v3.HttpConnectionManager"),
        "stat_prefix": "floor",
        "route_config": {"virtual_hosts": [{"name": "all", "domains": ["*"], "routes": [route]}]},
        "http_filters": [{"name": "router", "typed_config": {"@type": typed("http.router.v3.Router")}}],
    });
    let chains = json!([{"filters": [{"name": "http", "typed_config": manager}]}]);
    let endpoints = json!([{"lb_endpoints": [{"endpoint": {"address": address(provider.addr())}}]}]);
    let bootstrap = json!({"static_resources": {
        "listeners": [{"address": address(port.addr()), "filter_chains": chains}],
        "clusters": [{"name": "provider", "load_assignment": {"cluster_name": "provider", "endpoints": endpoints}}],
    }});
    let mut command = Command::new(envoy_binary());
    command.args(["--concurrency", "1", "--disable-hot-restart", "--log-level", "error", "--config-yaml"]);
    let process = Process::spawn(command.arg(bootstrap.to_string()));
    eventually("Envoy to listen", async || std::net::TcpStream::connect(port.addr()).is_ok()).await;
    let gateway = Gateway { translates: false, ..Gateway::new("no filter", port.addr(), vec![process.id()]) };
    (process, gateway)
}
