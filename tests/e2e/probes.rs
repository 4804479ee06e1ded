//! Health probes and the network sensor.

use std::sync::{Arc, Mutex};

use axum::response::{IntoResponse, Redirect, Response};
use serde_json::{Value, json};
use turnout_tests::{Ca, ConnectProxy, Provider, Router, Wire, chain, eventually, routing};

use crate::fallback::routing_with;

const QUICK: &str = "probes: { interval_ms: 100 }\n";

/// A server that gives one reply to every request, until it is given another.
struct Fixed {
    url: String,
    reply: Arc<Mutex<Box<dyn Fn() -> Response + Send>>>,
}

impl Fixed {
    async fn start(first: impl IntoResponse + Clone + Send + 'static) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Self { url, reply: Arc::new(Mutex::new(Box::new(Response::default))) };
        server.set(first);
        let reply = server.reply.clone();
        let app = axum::Router::new().fallback(async move || reply.lock().unwrap()());
        tokio::spawn(axum::serve(listener, app).into_future());
        server
    }

    fn set(&self, reply: impl IntoResponse + Clone + Send + 'static) {
        *self.reply.lock().unwrap() = Box::new(move || reply.clone().into_response());
    }
}

fn location(place: &str) -> String {
    json!({"network": {"location": place}}).to_string()
}

pub async fn resolve(router: &Router, query: &str) -> Value {
    router.get(&format!("/api/llm/routing/resolve?{query}")).send().await.ok().json()
}

async fn comes_to(router: &Router, model: &str) {
    eventually(model, async || router.call(Wire::Chat).send().await.ok().served_by() == model).await;
}

async fn network_becomes(router: &Router, network: &str) {
    eventually(network, async || resolve(router, "").await["request"]["network"] == network).await;
}

/// Lets several rounds of probes pass.
async fn rounds_of(provider: &Provider) {
    let before = provider.probes().len();
    eventually("more probes", async || provider.probes().len() > before + 3).await;
}

/// Offloads every call to `target`.
fn offload_to(target: &str, keys: &str) -> String {
    format!(
        "semantic_routing: {{ enabled: true, offload_bands: [high], targets: [{{ provider: {target}, enabled: true, {keys} }}] }}\n"
    )
}

#[tokio::test]
async fn a_target_serves_only_while_its_probe_succeeds() {
    let [alpha, rack] = ["alpha", "rack"].map(|name| Provider::start(name, Wire::Chat));
    rack.fail_models(404);
    let router =
        Router::start(&[&routing_with(&[(&alpha, ""), (&rack, "")]), QUICK, &offload_to("rack", "")].concat(), "")
            .await;
    rounds_of(&rack).await;
    assert_eq!(router.call(Wire::Chat).send().await.ok().served_by(), "alpha/alpha-high");
    assert_eq!(resolve(&router, "").await["skipped"][0]["code"], "unreachable");
    assert_eq!(rack.calls(), 0);

    rack.heal();
    comes_to(&router, "rack/rack-high").await;
    assert_eq!(rack.probes()[0].header("authorization"), Some("Bearer sim-key-rack"));
    rack.stop();
    eventually("the target to drop out", async || router.call(Wire::Chat).send().await.ok().attempts() == 1).await;
    rack.restart();
    comes_to(&router, "rack/rack-high").await;
}

#[tokio::test]
async fn another_account_is_unreachable_only_when_nothing_answers() {
    let alpha = Provider::start("alpha", Wire::Messages);
    alpha.fail_models(500);
    let router = Router::start(&(routing(&[&alpha]) + QUICK), "").await;
    rounds_of(&alpha).await;
    assert_eq!(resolve(&router, "").await["chain"][0]["available"], true);
    router.call(Wire::Messages).send().await.ok();
    let probe = &alpha.probes()[0];
    assert_eq!(
        [probe.header("x-api-key"), probe.header("anthropic-version")],
        [Some("sim-key-alpha"), Some("2023-06-01")]
    );
    alpha.stop();
    eventually("it to be unavailable", async || resolve(&router, "").await["chain"][0]["available"] == false).await;
}

#[tokio::test]
async fn a_confined_provider_is_untouched_on_another_network_and_on_an_unknown_one() {
    let [inside, alpha, rack] = ["inside", "alpha", "rack"].map(|name| Provider::start(name, Wire::Chat));
    let sensor = Fixed::start("not json").await;
    let config = [
        &routing_with(&[(&inside, "networks: [corporate]"), (&alpha, ""), (&rack, "")]),
        QUICK,
        &offload_to("rack", "require_network: corporate"),
        &format!("network: {{ sensor: '{}', interval_ms: 100 }}\n", sensor.url),
    ];
    let router = Router::start(&config.concat(), &chain(&[&inside, &alpha])).await;
    let untouched_on = async |network| {
        network_becomes(&router, network).await;
        rounds_of(&alpha).await;
        let before = [inside.connections(), rack.connections()];
        rounds_of(&alpha).await;
        assert_eq!(router.call(Wire::Chat).send().await.ok().served_by(), "alpha/alpha-high");
        assert_eq!([inside.connections(), rack.connections()], before);
    };
    untouched_on("unknown").await;
    sensor.set(location("cafe"));
    untouched_on("public").await;
    assert_eq!([inside.connections(), rack.connections()], [0, 0]);

    sensor.set(location("vpn"));
    comes_to(&router, "rack/rack-high").await;
    rounds_of(&inside).await;
    sensor.set((axum::http::StatusCode::SERVICE_UNAVAILABLE, location("corporate")));
    untouched_on("unknown").await;
}

#[tokio::test]
async fn a_probe_asks_the_sensor_first_when_the_last_reading_may_be_stale() {
    let [inside, alpha] = ["inside", "alpha"].map(|name| Provider::start(name, Wire::Chat));
    let sensor = Fixed::start(location("corporate")).await;
    let network = format!("network: {{ sensor: '{}', interval_ms: 60000 }}\n", sensor.url);
    let router = Router::start(
        &[&routing_with(&[(&inside, "networks: [corporate]"), (&alpha, "")]), QUICK, &network].concat(),
        "",
    )
    .await;
    rounds_of(&inside).await;
    sensor.set(location("cafe"));
    router.wait_for_log("inside is unreachable: the network has changed").await;
    let before = inside.connections();
    rounds_of(&alpha).await;
    assert_eq!(inside.connections(), before);
}

#[tokio::test]
async fn a_new_target_and_a_new_network_are_probed_at_once() {
    let [alpha, rack] = ["alpha", "rack"].map(|name| Provider::start(name, Wire::Chat));
    let daily = routing(&[&alpha, &rack]) + "probes: { interval_ms: 86400000 }\n";
    let router = Router::start(&routing(&[&alpha]), "").await;
    let on = |network: &str| {
        format!("{daily}{}network: {{ {network} }}\n", offload_to("rack", "require_network: corporate"))
    };
    router.edit(&on("mode: public"), "").await;
    assert_eq!(rack.connections(), 0);
    // This name resolves to a private address everywhere.
    router.edit(&on("sensor: localhost"), "").await;
    comes_to(&router, "rack/rack-high").await;
}

#[tokio::test]
async fn a_probe_uses_the_providers_ca_and_proxy_and_not_the_environments() {
    let (ca, proxy, ambient) = (Ca::generate(), ConnectProxy::start(), ConnectProxy::start());
    let (alpha, rack) = (Provider::start("alpha", Wire::Chat), Provider::builder("rack", Wire::Chat).tls(&ca).start());
    let with = |keys: &str| routing_with(&[(&alpha, ""), (&rack, keys)]) + &offload_to("rack", "");
    let other = Ca::generate();
    let builder = Router::builder(&with(&format!("ca_file: {:?}", other.file())), "");
    let router = builder.env("HTTPS_PROXY", ambient.url()).env("HTTP_PROXY", ambient.url()).start().await;
    assert!(router.wait_for_log("rack is unreachable").await.contains("certificate"));
    assert!(rack.probes().is_empty());

    router.edit(&with(&format!("proxy: '{}'", proxy.url())), "").await;
    eventually("both probes", async || !rack.probes().is_empty() && !alpha.probes().is_empty()).await;
    assert!(proxy.requests()[0].contains(&format!("localhost:{}", rack.addr().port())));
    assert!(ambient.requests().is_empty());
}

#[tokio::test]
async fn a_probe_of_a_plain_http_provider_takes_the_tunnel_that_its_calls_take() {
    let (alpha, rack) = (Provider::start("alpha", Wire::Chat), Provider::start("rack", Wire::Chat));
    let (proxy, name) = (ConnectProxy::start(), format!("rack.test:{}", rack.addr().port()));
    let config = routing_with(&[(&alpha, ""), (&rack, &format!("proxy: '{}'", proxy.url()))]);
    let router = Router::start(&(config.replace(&rack.addr().to_string(), &name) + &offload_to("rack", "")), "").await;
    comes_to(&router, "rack/rack-high").await;
    assert_eq!(rack.probes()[0].header("host"), Some(&*name));
    assert!(proxy.requests().iter().all(|head| head.starts_with(&format!("CONNECT {name} "))));

    rack.stop();
    assert!(router.wait_for_log("rack is unreachable").await.contains("tunnel"));
}

#[tokio::test]
async fn a_probe_follows_no_redirect() {
    let [alpha, elsewhere] = ["alpha", "elsewhere"].map(|name| Provider::builder(name, Wire::Chat).keyless().start());
    let moved = Fixed::start(Redirect::temporary(&format!("{}/models", elsewhere.url()))).await;
    let config = routing(&[&alpha, &elsewhere]).replace(&elsewhere.url(), &moved.url) + &offload_to("elsewhere", "");
    let router = Router::start(&config, "").await;
    router.wait_for_log("elsewhere is unreachable: it answered 307").await;
    assert_eq!(elsewhere.connections(), 0);
}

#[tokio::test]
async fn a_bands_model_that_leaves_the_live_list_is_warned_of_once() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let router = Router::start(&(routing(&[&alpha]) + QUICK), "").await;
    let warnings = || router.logs().matches("live list").count();
    rounds_of(&alpha).await;
    assert_eq!(warnings(), 0);
    alpha.set_models(&["alpha-small", "alpha-high"]);
    router.wait_for_log("providers.alpha.models.medium").await;
    rounds_of(&alpha).await;
    assert_eq!(warnings(), 1);
}
