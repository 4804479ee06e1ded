//! How Envoy reaches providers and is reached: TLS, HTTP/2, DNS and proxies.

use reqwest::Version;
use serde_json::json;
use turnout_tests::*;

use crate::fallback::routing_with;

#[tokio::test]
async fn a_provider_that_cannot_be_verified_or_resolved_is_refused_and_the_chain_goes_on() {
    let (ca, other_ca) = (Ca::generate(), Ca::generate());
    let misnamed = Provider::builder("misnamed", Wire::Chat).tls_as(&ca, &["other.test"]).start();
    let untrusted = Provider::builder("untrusted", Wire::Chat).tls(&other_ca).start();
    let nowhere = Provider::start("nowhere", Wire::Chat);
    let sound = Provider::builder("sound", Wire::Chat).tls(&ca).start();
    let providers = [&misnamed, &untrusted, &nowhere, &sound];
    // Without its ca_file, a provider is checked against the system's roots. Resolvers refuse .onion without asking anyone.
    let routing = routing_with(&providers.map(|provider| (provider, "")))
        .replace(&untrusted.yaml(), &format!("untrusted: {{ base_url: '{}', models: {{ high: m }} }}", untrusted.url()))
        .replace(&nowhere.addr().to_string(), "nowhere.onion");
    let router = Router::start(&routing, &chain(&providers)).await;

    let reply = router.call(Wire::Chat).streamed().send().await.ok();
    assert_eq!((reply.served_by(), reply.attempts()), ("sound/sound-high", 4));
    for refused in [&misnamed, &untrusted] {
        assert!(refused.connections() > 0 && refused.calls() == 0 && refused.probes().is_empty());
    }
    assert_eq!(sound.last_request().version, Version::HTTP_2);

    sound.fail_next(1, Fault::Trailers);
    assert_eq!(router.call(Wire::Chat).send().await.ok().text(), sound.text());
    sound.fail_next(1, Fault::Trailers);
    assert!(router.call(Wire::Chat).streamed().send().await.ok().completed());

    let names_the_cause = routing.replace("fg-chat: { provider: misnamed", "fg-chat: { provider: untrusted");
    router.edit(&names_the_cause, "").await;
    let reply = router.call(Wire::Chat).send().await;
    assert!(reply.status == 502 && reply.raw().contains("CERTIFICATE_VERIFY_FAILED"), "{reply:?}");
    router.assert_vm_never_restarted().await;
}

#[tokio::test]
async fn a_provider_is_reached_by_name_and_through_an_egress_proxy_with_a_private_ca() {
    let (ca, proxy) = (Ca::generate(), ConnectProxy::start());
    let inside = Provider::builder("inside", Wire::Chat).tls_as(&ca, &["llm.test"]).start();
    let named = Provider::builder("named", Wire::Chat).tls_as(&ca, &["localhost"]).http1_only().start();
    let through = format!("proxy: '{}', timeout_ms: 60000", proxy.url());
    let rename = |provider: &Provider, host: &str| format!("https://{host}:{}/v1", provider.addr().port());
    let routing = routing_with(&[(&inside, &through), (&named, "")])
        .replace(&inside.url(), &rename(&inside, "llm.test"))
        .replace(&named.url(), &rename(&named, "localhost"));
    let router = Router::start(&routing, &chain(&[&inside, &named])).await;

    assert_eq!(router.call(Wire::Chat).streamed().send().await.ok().served_by(), "inside/inside-high");
    assert_eq!(inside.last_request().server_name.as_deref(), Some("llm.test"));
    assert!(proxy.requests().iter().all(|it| it.contains(&format!("llm.test:{}", inside.addr().port()))));
    assert!(!proxy.requests().is_empty());

    inside.stop();
    assert_eq!(router.call(Wire::Chat).send().await.ok().served_by(), "named/named-high");
    assert_eq!(named.last_request().version, Version::HTTP_11);
}

#[tokio::test]
async fn the_main_port_and_the_channel_to_envoy_take_certificates() {
    let (ca, alpha, folder) = (Ca::generate(), Provider::start("alpha", Wire::Chat), tempfile::tempdir().unwrap());
    let (chain, key) = ca.issue_pem(&["127.0.0.1"]);
    let file = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    };
    let (chain, key, ca_file) = (file("chain.pem", &chain), file("key.pem", &key), ca.file().display().to_string());
    let main = ["--listen-cert", &chain, "--listen-key", &key];
    let grpc = ["--grpc-cert", &chain, "--grpc-key", &key, "--grpc-ca", &ca_file];
    let mut router = Router::builder(&routing(&[&alpha]), "").args(&main).args(&grpc).stopped();
    router.spawn().await;

    let root = reqwest::Certificate::from_pem(&std::fs::read(ca.file()).unwrap()).unwrap();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([root]).build().unwrap();
    let call = Call::on(&client, &format!("https://{}", router.addr()), Wire::Chat);
    let reply = eventually_some("a call over TLS", async || {
        Some(call.clone().try_open().await.ok()?.finish().await).filter(|reply| reply.status == 200)
    });
    assert_eq!(reply.await.text(), alpha.text());
    assert!(router.call(Wire::Chat).try_open().await.is_err());
}

#[tokio::test]
async fn a_connection_that_is_dropped_at_once_is_tried_once_more_at_no_cost_to_the_key_or_the_breaker() {
    // With the shorter timeout, the attempt goes through the internal listener.
    for timeout in ["timeout_ms: 3600000", "timeout_ms: 20000"] {
        let (alpha, beta) = (Provider::start("alpha", Wire::Chat), Provider::start("beta", Wire::Chat));
        let routing = routing(&[&alpha, &beta]).replace(&alpha.yaml(), &alpha.yaml_with(timeout))
            + "breakers: { cooldown_ms: 3600000 }\nprobes: { interval_ms: 86400000 }\n";
        let router = Router::start(&routing, &chain(&[&alpha, &beta])).await;
        for call in [router.call(Wire::Chat), router.call(Wire::Chat).streamed()].iter().cycle().take(6) {
            alpha.fail_next(1, Fault::Reset(At::BeforeHeaders));
            let reply = call.clone().send().await.ok();
            assert_eq!((reply.served_by(), reply.attempts()), ("alpha/alpha-high", 2));
            let dropped = &router.call_row(&reply).await["attempt_trail"]["attempts"][0];
            assert_eq!(json!([dropped["error"], dropped["tokens"]]), json!(["network_error", null]));
        }

        alpha.fail_next(1, Fault::Silence(At::BeforeHeaders));
        let waiting = tokio::spawn(router.call(Wire::Chat).send());
        eventually("the provider to be asked", async || alpha.open_replies() == 1).await;
        waiting.abort();
        let usage = crate::ledger::usage_of(&router, 7, "model").await;
        assert_eq!(usage["totals"]["estimated_attempts"], 1, "a caller that hangs up is still charged");

        // The breaker opens at the second failure that counts.
        alpha.fail(Fault::Reset(At::BeforeHeaders));
        for attempts in [3, 3, 1] {
            let reply = router.call(Wire::Chat).send().await.ok();
            assert_eq!((reply.served_by(), reply.attempts()), ("beta/beta-high", attempts));
        }
    }
}

#[tokio::test]
async fn a_provider_with_no_fallback_outlives_a_dropped_connection() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let router = Router::start(&routing(&[&alpha]), "").await;
    for (drops, status) in [(1, 200), (2, 502)] {
        alpha.fail_next(drops, Fault::Reset(At::BeforeHeaders));
        let reply = router.call(Wire::Chat).send().await;
        assert_eq!((reply.status, reply.attempts()), (status, 2));
    }
}
