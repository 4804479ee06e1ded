//! The two things that are compared: turnout, and the same Envoy with no filter.

use std::net::SocketAddr;
use std::process::Command;

use serde_json::{Value, json};
use turnout_tests::{Port, Process, Provider, Router, envoy_binary, eventually};

use crate::workloads::{AUTO, POOL};

pub const KEY: &str = "benchmark-key-0123456789abcdef";

pub struct Gateway {
    pub addr: SocketAddr,
    pub envoy: u32,
    pub control_plane: Option<u32>,
}

/// Each provider has a route, a price and a fallback. The key has a budget, and the ledger is on.
pub async fn turnout(providers: &[Provider], spare: &Provider) -> (Router, Gateway) {
    let (mut entries, mut routes, mut chains) = (String::new(), String::new(), String::new());
    for provider in providers.iter().chain([spare]) {
        let price = format!("model_info: {{ {}-high: {{ price: {{ input: 0.1, output: 0.4 }} }} }}", provider.name());
        let models = if provider.name() == AUTO { eligible_models() } else { price };
        entries += &format!("  {}\n", provider.yaml_with(&models));
    }
    let spare = spare.name();
    for name in providers.iter().map(Provider::name) {
        routes += &format!("  fg-chat/{name}: {{ provider: {name}, complexity: high, caller_models: published }}\n");
        chains += &format!("  {name}: [{{ provider: {spare} }}]\n");
    }
    let default = format!("{{ provider: {spare}, complexity: high }}");
    let mut routing = format!(
        "providers:\n{entries}routes:\n{routes}defaults: {{ fg-chat: {default}, background: {default} }}\n\
         smart_routing: {{ enabled: true }}\nkeys:\n  bench: {{ token_env: BENCH_KEY, budget: {{ usd: 1000000, per: month }} }}\n"
    );
    if providers.iter().any(|provider| provider.name() == POOL.0) {
        let (name, size) = POOL;
        let rest: String = (1..size).map(|member| format!(", {name}/model-{member}")).collect();
        routing += &format!("pools: {{ large: {{ members: [{name}/{name}-high{rest}], benchmark_sort: false }} }}\n");
    }
    let router = Router::builder(&routing, &format!("chains:\n{chains}")).env("BENCH_KEY", KEY).start().await;
    let envoy = router.envoy_pid().expect("a running Envoy");
    let gateway = Gateway { addr: router.addr(), envoy, control_plane: Some(router.pid()) };
    (router, gateway)
}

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

/// Envoy with its default settings, picking the provider by `x-agent`.
pub async fn floor(providers: &[Provider], port: &Port) -> (Process, Gateway) {
    let address = |addr: SocketAddr| json!({"socket_address": {"address": addr.ip(), "port_value": addr.port()}});
    let typed = |name: &str| format!("type.googleapis.com/envoy.extensions.filters.{name}");
    let route = |provider: &Provider| {
        let agent = json!({"name": "x-agent", "string_match": {"exact": provider.name()}});
        json!({"match": {"prefix": "/", "headers": [agent]}, "route": {"cluster": provider.name()}})
    };
    let cluster = |provider: &Provider| {
        let endpoints = json!([{"lb_endpoints": [{"endpoint": {"address": address(provider.addr())}}]}]);
        json!({"name": provider.name(), "load_assignment": {"cluster_name": provider.name(), "endpoints": endpoints}})
    };
    let host = json!({"name": "all", "domains": ["*"], "routes": providers.iter().map(route).collect::<Value>()});
    let manager = json!({
        "@type": typed("network.http_connection_manager.v3.HttpConnectionManager"),
        "stat_prefix": "floor",
        "route_config": {"virtual_hosts": [host]},
        "http_filters": [{"name": "router", "typed_config": {"@type": typed("http.router.v3.Router")}}],
    });
    let chains = json!([{"filters": [{"name": "http", "typed_config": manager}]}]);
    let bootstrap = json!({"static_resources": {
        "listeners": [{"address": address(port.addr()), "filter_chains": chains}],
        "clusters": providers.iter().map(cluster).collect::<Value>(),
    }});
    let mut command = Command::new(envoy_binary());
    command.args(["--concurrency", "1", "--disable-hot-restart", "--log-level", "error", "--config-yaml"]);
    let process = Process::spawn(command.arg(bootstrap.to_string()));
    eventually("Envoy to listen", async || std::net::TcpStream::connect(port.addr()).is_ok()).await;
    let gateway = Gateway { addr: port.addr(), envoy: process.id(), control_plane: None };
    (process, gateway)
}
