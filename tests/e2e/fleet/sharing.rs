//! What one control plane is told, or learns, holds on the other.

use serde_json::json;
use turnout_tests::*;

use super::cluster::Fleet;
use super::servers::PASSWORD;
use crate::ledger::request_id;
use crate::smart::{EASY, tiers};

async fn both_planes(routing: &str, keys: &[(&str, &str)]) -> Fleet {
    let mut fleet = Fleet::prepare(routing, keys).await;
    for plane in 0..2 {
        fleet.start_plane(plane).await;
    }
    fleet
}

#[tokio::test]
async fn the_configuration_and_its_history_live_in_postgres_and_saves_that_race_all_count() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let mut fleet = both_planes(&routing(&[&alpha]), &[("team", "")]).await;
    std::fs::remove_dir_all(fleet.path("config")).unwrap();
    let first = fleet.api(0, "/api/llm/routing").await["configVersion"].take();
    let patch = |plane: usize, route: String, base: Option<&serde_json::Value>| {
        let patch = json!({ "routes": { route: { "provider": "alpha", "complexity": "small" } }, "baseVersion": base });
        fleet.request("PATCH", &fleet.planes[plane].api, "/api/llm/routing").json(patch).send()
    };
    let saves = futures::future::join_all((0..8).map(|nth| patch(nth % 2, format!("bg-{nth}"), None))).await;
    saves.into_iter().for_each(|reply| drop(reply.ok()));
    assert_eq!(patch(1, "bg-late".into(), Some(&first)).await.status, 409);
    run(fleet.command().args(["keys", "create", "made"])).await.ok();

    fleet.kill_plane(0);
    std::fs::remove_dir_all(fleet.path("state-0")).unwrap();
    fleet.start_plane(0).await;
    let shown = fleet.api(0, "/api/llm/routing").await;
    assert_eq!(shown["documents"]["routing"]["routes"].as_object().unwrap().len(), 8);
    assert!(shown["documents"]["routing"]["keys"]["made"].is_object() && shown["readOnly"].is_null(), "{shown}");
    let history = fleet.api(1, "/api/llm/routing/history").await["history"].take();
    assert_eq!((history.as_array().unwrap().len(), &history[9]["version"]), (10, &first));
    fleet.post(1, "/api/llm/routing/rollback", json!({ "version": first })).await;
    eventually("the rollback", async || fleet.api(0, "/api/llm/routing").await["configVersion"] == first).await;

    fleet.postgres.kill();
    fleet.until_both_log("PostgreSQL is away").await;
    let refused = fleet.request("POST", &fleet.planes[0].api, "/api/llm/routing/rollback").json(json!({})).send().await;
    assert_eq!((refused.status, &refused.json()["type"]), (503, &json!("STORE_UNAVAILABLE")));
    for (args, reason) in [
        (&[][..], "cannot open PostgreSQL at 127.0.0.1"),
        (&["--postgres", &format!("mysql://u:{PASSWORD}@127.0.0.1:1/d")], "--postgres: it is not a URL like"),
        (&["--postgres", ""], "--authority postgres needs --postgres"),
    ] {
        let output = run(fleet.command().args(["serve", "--grpc", "127.0.0.1:0"]).args(args)).await;
        assert!(output.code == Some(1) && output.stderr.contains(reason), "{output:?}");
        assert!(!output.stderr.contains(PASSWORD));
    }
}

#[tokio::test]
async fn what_one_control_plane_learns_the_other_knows_and_a_newcomer_is_told() {
    let [alpha, beta] = ["alpha", "beta"].map(|name| Provider::start(name, Wire::Chat));
    let routing = routing(&[&alpha, &beta]).replace(&alpha.yaml(), &alpha.yaml_with(&tiers("alpha", [""; 3])))
        + "smart_routing: { enabled: true }\n\
           pools: { two: { members: [beta/beta-small, beta/beta-high], benchmark_sort: false },\n  \
           long: { members: [alpha/alpha-high, beta/beta-high], benchmark_sort: false } }\n\
           ladders: { medium: [{ id: lane, kind: cli, command: 'true', args: ['{task}'] }] }\n";
    let mut fleet = Fleet::prepare(&routing, &[("team", ""), ("gone", ""), ("slow", "rpm: 1")]).await;
    fleet.start_plane(0).await;
    fleet.add_envoy(&[0]).await;
    fleet.until_envoys_serve().await;

    // A seat and a rate, from before the second control plane and its Envoy exist.
    let talk =
        |fleet: &Fleet, envoy, session| fleet.call(envoy, "team").model("pool/two").header("x-session-id", session);
    beta.fail_next(1, Fault::Status(503));
    assert_eq!(talk(&fleet, 0, "old").send().await.ok().served_by(), "beta/beta-high");
    let rated = fleet.call(0, "team").model("auto").ask(EASY).send().await.ok();
    fleet.call(0, "slow").send().await.ok();
    let decision = fleet.request("GET", &fleet.planes[0].api, &format!("/api/llm/smart/calls/{}", request_id(&rated)));
    eventually("the decision", async || decision.clone().send().await.status == 200).await;
    fleet.start_plane(1).await;
    fleet.add_envoy(&[1]).await;
    fleet.until_envoys_serve().await;
    assert_eq!(fleet.call(1, "slow").send().await.status, 429);
    assert_eq!(talk(&fleet, 1, "old").send().await.ok().served_by(), "beta/beta-high");
    assert_eq!(talk(&fleet, 1, "new").send().await.ok().served_by(), "beta/beta-small");

    fleet.call(1, "gone").send().await.ok();
    fleet.post(0, "/api/llm/keys/revoke", json!({ "name": "gone" })).await;
    eventually("the revocation", async || fleet.call(1, "gone").send().await.status == 401).await;
    let token = fleet.post(0, "/api/llm/tokens", json!({ "name": "ci", "role": "read" })).await["token"].take();
    let as_ci = |plane: usize| {
        fleet.anonymous("GET", &fleet.planes[plane].api, "/api/llm/keys").bearer(token.as_str().unwrap())
    };
    eventually("the new token", async || as_ci(1).send().await.status == 200).await;
    fleet.post(1, "/api/llm/tokens/revoke", json!({ "name": "ci" })).await;
    eventually("its revocation", async || as_ci(0).send().await.status == 401).await;

    fleet.post(0, "/dispatch", json!({ "exhausted": "lane" })).await;
    eventually("the lane to cool", async || fleet.api(1, "/dispatch").await["ladder"][0]["state"] == "exhausted").await;

    // One call on each control plane, and a rating of the first on the second, make one experience.
    fleet.call(1, "team").model("auto").ask(EASY).send().await.ok();
    fleet.post(1, "/api/me/feedback", json!({ "request_id": request_id(&rated), "signal": "weak" })).await;
    for plane in 0..2 {
        eventually("one experience", async || {
            let models = fleet.api(plane, "/api/llm/smart/experience").await["models"].take();
            let models = models.as_array().unwrap();
            let weak =
                |it: &serde_json::Value| it["ratings"].as_array().unwrap().iter().any(|it| it.as_f64() < Some(0.0));
            models.iter().map(|it| it["samples"].as_u64().unwrap()).sum::<u64>() == 2 && models.iter().any(weak)
        })
        .await;
    }

    let message = "This model's maximum context length is 2000 tokens. However, you requested 9000 tokens.";
    alpha
        .fail_next(1, Fault::reply(400, json!({ "error": { "message": message, "code": "context_length_exceeded" } })));
    let long = "/api/llm/routing/resolve?input_tokens=8000&model=pool/long";
    let resolve = async |path| fleet.request("GET", &fleet.envoys[1].port, path).send().await.json();
    assert_eq!(resolve(long).await["chain"][0]["model"], "alpha-high");
    assert_eq!(fleet.call(0, "team").send().await.status, 400);
    eventually("the ceiling", async || resolve(long).await["skipped"][0]["code"] == "too_long").await;

    let pool = "/api/llm/routing/resolve?model=pool/two";
    assert_eq!(resolve(pool).await["chain"][0]["model"], "beta-small");
    beta.fail_next(1, Fault::RateLimit { retry_after: 600 });
    assert_eq!(talk(&fleet, 0, "another").send().await.ok().served_by(), "beta/beta-high");
    eventually("the breaker", async || resolve(pool).await["chain"][0]["model"] == "beta-high").await;

    std::fs::write(fleet.path("bfcl.csv"), "Model,Overall Acc,Irrelevance Detection\nrated (FC),41.5%,80%\n").unwrap();
    run(fleet.command().args(["catalog", "sync", "--state", "state-0", "bfcl=bfcl.csv"])).await.ok();
    let show = async || run(fleet.command().args(["catalog", "show", "--state", "state-1"])).await.stdout;
    eventually("the catalogue", async || show().await.contains("rated")).await;
}
