//! The configuration changes through the HTTP API and `turnout config`, and the next call follows it.

use std::fs;

use serde_json::{Value, json};
use turnout_tests::*;

use crate::fallback::routing_with;

const API: &str = "/api/llm/routing";
const SECRET: &str = "org-secret-4711";

pub fn on_disk(router: &Router) -> [String; 2] {
    ["llm-routing.yaml", "llm-fallback.yaml"].map(|name| fs::read_to_string(router.config_dir().join(name)).unwrap())
}

pub async fn token(router: &Router, name: &str, role: &str) -> String {
    router.cli(&["tokens", "create", name, "--role", role]).await.ok().stdout.trim().to_owned()
}

async fn send(router: &Router, token: &str, method: &str, path: &str, body: Value) -> Reply {
    router.request(method, &format!("{API}{path}")).bearer(token).json(body).send().await
}

async fn server(router: &Router) -> String {
    router.call(Wire::Chat).send().await.ok().served_by().to_owned()
}

#[tokio::test]
async fn a_patch_changes_one_line_and_the_next_call_and_a_bad_save_changes_nothing() {
    let (alpha, beta) = (Provider::start("alpha", Wire::Chat), Provider::start("beta", Wire::Chat));
    let accounts = routing_with(&[(&alpha, &format!("headers: {{ x-org: {SECRET} }}")), (&beta, "timeout_ms: 9000")]);
    let routing = format!(
        "# Accounts.\n{}\n# Offload.\nsemantic_routing:\n  targets:\n    - provider: beta   # the rack\n      \
         enabled: false   # too slow\n",
        accounts.replace("high }\n", "high }   # people wait on this\n")
    );
    let fallback = format!("# Spares.\n{}", chain(&[&alpha, &beta]));
    let router = Router::start(&routing, &fallback).await;
    let (writer, reader) = (token(&router, "ci", "write").await, token(&router, "eye", "read").await);
    let shown = router.api(API).await;
    assert_eq!(shown["resolves"]["defaults.fg-chat"]["route"]["model"], "alpha-high");

    let change = json!({ "defaults": { "fg-chat": { "provider": "beta" } }, "wait": true, "note": "try beta" });
    let preview = send(&router, &reader, "POST", "/preview", json!({ "patch": change })).await.ok().json();
    assert_eq!(preview["config"]["resolves"]["defaults.fg-chat"]["route"]["model"], "beta-high");
    assert_eq!(send(&router, &reader, "PATCH", "", change.clone()).await.status, 403);
    assert_eq!(send(&router, "none", "PATCH", "", change.clone()).await.status, 401);
    assert_eq!(on_disk(&router), [&*routing, &fallback]);

    let saved = send(&router, &writer, "PATCH", "", change).await.ok().json();
    assert_eq!((&saved["changes"], &saved["served"]), (&json!(["defaults.fg-chat.provider"]), &json!(true)));
    assert_eq!(server(&router).await, "beta/beta-high");
    let mut routing = routing.replace("fg-chat: { provider: alpha", "fg-chat: { provider: beta");
    assert_eq!(on_disk(&router), [&*routing, &fallback]);

    let mut targets = shown["semanticRouting"]["targets"].clone();
    targets[0]["enabled"] = true.into();
    send(&router, &writer, "PATCH", "", json!({ "semanticRouting": { "targets": targets } })).await.ok();
    routing = routing.replace("false   # too slow", "true   # too slow");

    let moved =
        json!({ "merge": { "routing": { "providers": { "alpha": { "base_url": "http://127.0.0.1:9/v1" } } } } });
    let half_bad =
        json!({ "routing": format!("{routing}# new\n"), "fallback": "chains: { alpha: [{ provider: bet }] }" });
    let stale = json!({ "baseVersion": shown["configVersion"], "fallback": { "sameProviderRetries": 1 } });
    for (method, body, status, kind, named) in [
        ("PUT", half_bad, 400, "ROUTING_CONFIG_INVALID", "chains.alpha[0].provider"),
        ("PATCH", moved, 403, "ADMIN_REQUIRED", "providers.alpha.base_url"),
        ("PATCH", stale, 409, "STALE_VERSION", "read it again"),
        ("PATCH", json!({ "route": {} }), 400, "INVALID_REQUEST", "unknown field `route`"),
        ("PUT", json!({ "routing": "#".repeat(5 << 20) }), 400, "ROUTING_CONFIG_INVALID", "4 MiB"),
    ] {
        let refused = send(&router, &writer, method, "", body).await;
        assert_eq!((refused.status, &refused.json()["type"]), (status, &json!(kind)), "{}", refused.raw());
        assert!(refused.raw().contains(named), "{}", refused.raw());
        assert_eq!(on_disk(&router), [&*routing, &fallback]);
    }

    let base = router.api(API).await["configVersion"].clone();
    let race = |route: &str| {
        let body = json!({ "baseVersion": base, "routes": { route: { "provider": "beta", "callerModels": "any" } } });
        send(&router, &writer, "PATCH", "", body)
    };
    let (first, second) = tokio::join!(race("bg-a"), race("bg-b"));
    assert_eq!((first.status.min(second.status), first.status.max(second.status)), (200, 409));
    assert_eq!(router.api(API).await["routes"].as_object().unwrap().len(), 1);

    let history = router.api(&format!("{API}/history")).await;
    let entry = router.api(&format!("{API}/history/{}", saved["configVersion"].as_str().unwrap())).await;
    assert_eq!([&entry["by"], &entry["action"], &entry["note"]], ["ci", "patch", "try beta"]);
    assert!(entry["diff"].as_str().unwrap().contains("\n+  fg-chat: { provider: beta"), "{entry}");
    assert_eq!(history["history"].as_array().unwrap().len(), 4);
    assert!(!format!("{shown}{preview}{saved}{history}{entry}{}", router.logs()).contains(SECRET));
}

#[tokio::test]
async fn the_command_line_pulls_pushes_drains_and_rolls_back() {
    let (alpha, beta) = (Provider::start("alpha", Wire::Chat), Provider::start("beta", Wire::Chat));
    let routing = routing_with(&[(&alpha, &format!("headers: {{ x-org: {SECRET} }}")), (&beta, "timeout_ms: 9000")]);
    let router = Router::builder(&routing, &chain(&[&alpha, &beta])).workers(2).start().await;
    let original = on_disk(&router);
    let config = async |args: &[&str]| router.cli(&[&["config"], args].concat()).await;

    config(&["pull", "draft"]).await.ok();
    assert!(config(&["pull", "config"]).await.stderr.contains("exists; pull into a new folder"));
    let draft = router.config_dir().with_file_name("draft").join("llm-routing.yaml");
    let pulled = fs::read_to_string(&draft).unwrap();
    assert!(!pulled.contains(SECRET) && config(&["get"]).await.ok().stdout == pulled);
    fs::write(&draft, pulled.replace("complexity: high", "complexity: small")).unwrap();
    assert!(
        config(&["push", "draft", "--dry-run"])
            .await
            .ok()
            .stdout
            .contains("+  fg-chat: { provider: alpha, complexity: small")
    );
    assert_eq!(on_disk(&router), original);
    assert!(
        config(&["push", "draft"])
            .await
            .ok()
            .stdout
            .ends_with("defaults.fg-chat.complexity\nserved by 1 of 1 Envoys\n")
    );
    assert_eq!(server(&router).await, "alpha/alpha-small");
    assert_eq!(alpha.last_request().header("x-org"), Some(SECRET));

    alpha.fail_next(1, Fault::Pause(At::AfterContent));
    let mut in_flight = router.call(Wire::Chat).streamed().open().await;
    in_flight.first_text().await;
    config(&["drain", "alpha"]).await.ok();
    assert_eq!(server(&router).await, "beta/beta-small");
    alpha.release();
    assert!(in_flight.finish().await.completed());
    assert!(config(&["push", "draft"]).await.stderr.contains("409 Conflict: the edit was made against version"));
    config(&["drain", "alpha", "--undo"]).await.ok();
    assert_eq!(server(&router).await, "alpha/alpha-small");

    config(&["patch", "--fallback", "retry_on: [timeout]", "--note", "strict"]).await.ok();
    assert!(config(&["history"]).await.ok().stdout.lines().nth(1).unwrap().ends_with("strict"));
    let history = config(&["history", "--json"]).await.ok().json();
    config(&["rollback", history["history"][4]["version"].as_str().unwrap()]).await.ok();
    assert_eq!(on_disk(&router), original);
    assert_eq!(server(&router).await, "alpha/alpha-high");
    assert_eq!(config(&["status"]).await.ok().stdout.matches(&router.config_version().await).count(), 2);
}

#[tokio::test]
async fn a_folder_without_a_fallback_file_is_pulled_and_pushed_back_as_it_is() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let mut router = Router::builder(&routing(&[&alpha]), "").stopped();
    drop(fs::remove_file(router.config_dir().join("llm-fallback.yaml")));
    router.launch().await;
    router.cli(&["config", "pull", "draft"]).await.ok();
    assert!(!router.config_dir().with_file_name("draft").join("llm-fallback.yaml").exists());
    let pushed = router.cli(&["config", "push", "draft"]).await.ok();
    assert!(pushed.stdout.starts_with("no change") && pushed.stderr.is_empty(), "{pushed:?}");
    assert!(router.cli(&["config", "patch", "routes.a.provider: alpha"]).await.stderr.contains("no dotted paths"));
}

/// Each pair names one provider in both files, so a pair of two versions is not valid.
#[tokio::test]
async fn a_kill_in_mid_save_leaves_a_whole_pair() {
    let pair = |name: &str| {
        let provider = "{ base_url: 'http://127.0.0.1:9/v1', models: { medium: m }, networks: [corporate] }";
        let defaults = format!("defaults: {{ fg-chat: {{ provider: {name} }}, background: {{ provider: {name} }} }}");
        [format!("providers: {{ {name}: {provider} }}\n{defaults}\n"), format!("chains: {{ {name}: [] }}\n")]
    };
    let [routing, fallback] = pair("p0");
    let router = Router::builder(&routing, &fallback).env("TURNOUT_ADMIN_TOKEN", "operator-token").stopped();
    let staged = router.config_dir().join(".llm-fallback.yaml.next");
    let (grpc, mut cut_short) = (router.grpc_addr().to_string(), 0);
    for round in 1..=40 {
        let mut serve = router.command();
        serve.args(["serve", "--config", "config", "--state", "state", "--grpc", &grpc]);
        let serving = Process::logged(&mut serve, &router.config_dir().with_file_name("log"));
        let call = |method: &str| {
            Call::new(&client(), method.parse().unwrap(), &format!("http://{grpc}"), API).bearer("operator-token")
        };
        eventually("the control plane to answer", async || call("GET").try_open().await.is_ok()).await;
        let [routing, fallback] = on_disk(&router);
        let name = fallback.split([' ', ':']).nth(3).unwrap();
        assert_eq!([routing, fallback.clone()], pair(name));
        if cut_short == 5 {
            return;
        }

        let [routing, fallback] = pair(&format!("p{round}"));
        let (old, staged_path) = (on_disk(&router)[0].clone(), staged.clone());
        let (file, answered) = (router.config_dir().join("llm-routing.yaml"), std::sync::Arc::new(()));
        let pending = std::sync::Arc::downgrade(&answered);
        // The kill comes between the two renames in odd rounds, and before the first in even ones.
        let killer = std::thread::spawn(move || {
            let is_time = || staged_path.exists() && (round % 2 == 0 || fs::read_to_string(&file).unwrap() != old);
            while !is_time() && pending.strong_count() > 0 {}
            drop(serving);
        });
        drop(call("PUT").json(json!({ "routing": routing, "fallback": fallback })).try_open().await);
        drop(answered);
        killer.join().unwrap();
        cut_short += usize::from(staged.exists());
        run(router.command().args(["check", "--config", "config"])).await.ok();
    }
}
