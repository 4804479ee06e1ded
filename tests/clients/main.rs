//! Real agents and SDKs through the router, against providers that think, sign their thoughts and call two tools at
//! once. `make test-clients` installs the clients and runs this.

mod client;
mod dispatch;
mod subagent;

use client::Client::{self, Claude, Codex, Opencode, Pi, Sdk};
use turnout_tests::Wire::{Chat, Messages, Responses};
use turnout_tests::*;

const BRIDGE: &str = "fg_transport: bridge";
/// The launchers' dummy key is a turnout key too.
const KEYS: &str = "keys: { agents: { token_env: AGENTS_KEY } }\n";

fn provider(name: &str, wire: Wire) -> Provider {
    Provider::builder(name, wire).thinking().parallel_calls().start()
}

/// Each provider gets the extra keys, and the first falls back to the others.
async fn router(providers: &[&Provider], extra: &str) -> Router {
    let extend = |yaml: String, provider: &&Provider| yaml.replace(&provider.yaml(), &provider.yaml_with(extra));
    let routing = providers.iter().fold(routing(providers), extend) + KEYS;
    Router::builder(&routing, &chain(providers)).env("AGENTS_KEY", "dummy").start().await
}

async fn on(client: Client, wire: Wire) {
    let alpha = provider("alpha", wire);
    let router = router(&[&alpha], BRIDGE).await;
    client.finishes_a_tool_loop(&router.url(), &alpha, &[]).await;
    router.assert_vm_never_restarted().await;
}

async fn after_quota(client: Client) {
    let [alpha, beta] = ["alpha", "beta"].map(|name| provider(name, client.wire()));
    alpha.fail(Fault::Quota);
    let router = router(&[&alpha, &beta], BRIDGE).await;
    client.finishes_a_tool_loop(&router.url(), &beta, &[]).await;
    assert!(alpha.calls() > 0 && alpha.rejections().is_empty(), "{:?}", alpha.rejections());
}

async fn with_printed_settings(client: Client) {
    let alpha = provider("alpha", client.wire());
    let router = router(&[&alpha], BRIDGE).await;
    let settings = connect(&router, &[client.name()]).await;
    client.finishes_a_tool_loop(&router.url(), &alpha, &[("SETTINGS", &settings)]).await;
    let line = router.wait_for_log("route defaults.fg-chat").await;
    assert!(line.contains(&format!("agent={:?}", client.name())), "{line}");
}

/// The file that holds what `turnout connect` printed.
async fn connect(router: &Router, args: &[&str]) -> String {
    let file = router.state_dir().join("printed-settings");
    std::fs::write(&file, router.cli(&[&["connect"], args].concat()).await.ok().stdout).unwrap();
    file.display().to_string()
}

/// Shows that the simulator is no stricter than the real API is known to be.
async fn with_no_router(client: Client) {
    let alpha = Provider::builder("alpha", client.wire()).keys(&["dummy"]).any_model().thinking().parallel_calls();
    let alpha = alpha.start();
    client.finishes_a_tool_loop(&format!("http://{}", alpha.addr()), &alpha, &[]).await;
}

macro_rules! cases {
    ($($name:ident: $case:expr;)*) => {
        $(#[tokio::test]
        async fn $name() {
            $case.await;
        })*
    };
}

macro_rules! clients {
    ($($name:ident: $client:expr => { $($more:tt)* })*) => {
        $(mod $name {
            use super::*;
            cases! {
                finishes_on_a_chat_provider: on($client, Chat);
                finishes_on_a_responses_provider: on($client, Responses);
                finishes_on_a_messages_provider: on($client, Messages);
                finishes_when_the_first_provider_is_out_of_quota: after_quota($client);
                is_accepted_by_the_simulator_with_no_router: with_no_router($client);
                $($more)*
            }
        })*
    };
}

clients! {
    claude: Claude => {
        works_with_the_printed_settings: with_printed_settings(Claude);
        keeps_its_own_login_and_model_on_the_passthrough: passthrough();
    }
    codex: Codex => {
        works_with_the_printed_settings: with_printed_settings(Codex);
    }
    opencode: Opencode(Chat) => {
        works_with_the_printed_settings: with_printed_settings(Opencode(Chat));
        speaks_responses_to_a_messages_provider: on(Opencode(Responses), Messages);
        speaks_messages_to_a_responses_provider: on(Opencode(Messages), Responses);
    }
    pi: Pi(Chat) => {
        works_with_the_printed_settings: with_printed_settings(Pi(Chat));
        speaks_responses_to_a_messages_provider: on(Pi(Responses), Messages);
        speaks_messages_to_a_responses_provider: on(Pi(Messages), Responses);
    }
    sdk_chat_streamed: Sdk(Chat, "streamed") => {}
    sdk_chat_plain: Sdk(Chat, "plain") => {}
    sdk_responses_streamed: Sdk(Responses, "streamed") => {}
    sdk_responses_plain: Sdk(Responses, "plain") => {}
    sdk_messages_streamed: Sdk(Messages, "streamed") => {}
    sdk_messages_plain: Sdk(Messages, "plain") => {}
}

async fn passthrough() {
    let alpha = Provider::builder("alpha", Messages).keys(&["the-routers", "the-callers"]).any_model();
    let alpha = alpha.thinking().parallel_calls().start();
    let router = router(&[&alpha], "fg_transport: anthropic-passthrough").await;
    let settings = connect(&router, &["claude", "--passthrough"]).await;
    Claude.finishes_a_tool_loop(&router.url(), &alpha, &[("SETTINGS", &settings), ("OWN_KEY", "the-callers")]).await;
    for request in alpha.requests() {
        assert_eq!(request.header("x-api-key"), Some("the-callers"));
        assert!(request.json()["model"].as_str().unwrap().starts_with("claude-"));
        assert!(!request.mentions("the-routers") && request.header("x-turnout-key").is_none(), "{:?}", request.headers);
    }
}
