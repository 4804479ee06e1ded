//! Foreground Claude: the passthrough, the bridge and the refusal.

use serde_json::json;
use turnout_tests::*;

use crate::fallback::routing_with;

const TOKEN: &str = "team-token";

#[tokio::test]
async fn the_callers_own_credentials_reach_the_passthrough_and_nothing_else() {
    let max = Provider::builder("max", Wire::Messages).keys(&["own-key", "subscription"]).any_model().start();
    let (plain, bridge) = (Provider::start("plain", Wire::Messages), Provider::start("bridge", Wire::Messages));
    let providers = [(&max, "fg_transport: anthropic-passthrough"), (&plain, ""), (&bridge, "fg_transport: bridge")];
    let routing = routing_with(&providers) + "keys: { team: { token_env: TEAM_TOKEN } }\n";
    let router = Router::builder(&routing, &chain(&[&max, &plain, &bridge])).env("TEAM_TOKEN", TOKEN).start().await;
    let body =
        r#"{ "max_tokens": 64, "messages": [{"role": "user", "content": "h\u0069"}],  "model": "claude-opus-5" }"#;
    let claude = router.call(Wire::Messages).raw(body).header("user-agent", "claude-cli/2.1.358 (external, cli)");
    let claude = claude.path("/v1/messages?beta=true").header("anthropic-beta", "oauth-2025-04-20");
    let subscriber = claude.clone().bearer("subscription").header("x-turnout-key", TOKEN);

    assert_eq!(subscriber.clone().send().await.ok().served_by(), "max/claude-opus-5");
    let seen = max.last_request();
    assert_eq!((seen.text().as_str(), seen.path.as_str()), (body, "/v1/messages?beta=true"));
    assert_eq!(seen.header("authorization"), Some("Bearer subscription"));
    assert_eq!(seen.header("anthropic-beta"), Some("oauth-2025-04-20"));
    assert!(!seen.mentions("own-key") && !seen.mentions(TOKEN));

    max.fail_next(1, Fault::Quota);
    assert_eq!(subscriber.send().await.ok().served_by(), "bridge/bridge-high");
    assert!(!bridge.last_request().mentions("subscription"));
    assert_eq!(plain.calls(), 0, "a fallback with no fg_transport is skipped");

    // A header that authenticated to turnout is never forwarded, which leaves this caller nothing to pass through.
    assert_eq!(claude.clone().bearer(TOKEN).send().await.ok().served_by(), "bridge/bridge-high");
    assert_eq!(max.calls(), 2);

    let other_agent = router.call(Wire::Messages).bearer("subscription").header("x-turnout-key", TOKEN);
    assert_eq!(other_agent.send().await.ok().served_by(), "max/max-high");
    assert!(max.last_request().mentions("own-key") && !max.last_request().mentions("subscription"));

    router.edit(&routing.replace("fg-chat: { provider: max", "fg-chat: { provider: plain"), "").await;
    let reply = claude.bearer(TOKEN).send().await;
    assert_eq!((reply.status, &reply.json()["type"]), (501, &json!("error")));
    for named in ["ROUTE_NOT_IMPLEMENTED", "defaults.fg-chat", "providers.plain.fg_transport"] {
        assert!(reply.raw().contains(named), "{reply:?}");
    }
}

#[tokio::test]
async fn tokens_are_counted_by_the_provider_where_it_can_and_estimated_elsewhere() {
    let (alpha, beta) = (Provider::start("alpha", Wire::Messages), Provider::start("beta", Wire::Chat));
    let routing = routing(&[&alpha, &beta]) + "routes: { bg-chat: { provider: beta } }\n";
    let router = Router::start(&routing, "").await;
    let body = json!({"model": "default", "messages": [{"role": "user", "content": "word ".repeat(400)}]});
    let count = router.call(Wire::Messages).path("/v1/messages/count_tokens?beta=true").json(body);

    let counted = count.clone().send().await.ok();
    assert_eq!((counted.served_by(), counted.header("x-turnout-estimate")), ("alpha/alpha-high", None));
    alpha.fail_next(1, Fault::Status(404));
    for call in [count.clone(), count.header("x-process", "chat")] {
        let reply = call.send().await.ok();
        assert_eq!(reply.header("x-turnout-estimate"), Some("true"));
        assert!((300..800).contains(&reply.json()["input_tokens"].as_u64().unwrap()), "{reply:?}");
    }
    assert_eq!(beta.calls(), 0);
}
