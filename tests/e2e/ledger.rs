//! The ledger: one row for each call, the providers' own totals, and the questions that it answers.

use std::collections::BTreeSet;
use std::path::Path;

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection, SqliteConnection};
use turnout_tests::*;

use crate::fallback::routing_with;

const WIRES: [Wire; 3] = [Wire::Chat, Wire::Responses, Wire::Messages];

/// What [`Usage::DEFAULT`] costs on a [`priced`] model, in dollars.
pub const CALL_USD: f64 = 0.001;

/// A provider's keys that price its `medium` and `high` models, and leave `small` unpriced.
pub fn priced(provider: &Provider) -> String {
    let (name, price) = (provider.name(), "{ price: { input: 2, output: 10, cache_read: 0.2, cache_write: 4 } }");
    format!("model_info: {{ {name}-medium: {price}, {name}-high: {price} }}")
}

pub fn priced_routing(providers: &[&Provider]) -> String {
    let prices: Vec<_> = providers.iter().map(|provider| priced(provider)).collect();
    routing_with(&providers.iter().copied().zip(prices.iter().map(String::as_str)).collect::<Vec<_>>())
}

pub fn request_id(reply: &Reply) -> String {
    reply.header("x-turnout-request-id").unwrap_or_else(|| panic!("no request id: {reply:?}")).to_owned()
}

/// The call's row, once it is there.
pub async fn story(router: &Router, id: &str) -> Value {
    let read = router.get(&format!("/api/llm/calls/{id}")).bearer(&router.operator_token());
    eventually_some("the call's row", async || Some(read.clone().send().await).filter(|it| it.status == 200))
        .await
        .json()
}

/// The usage by `by`, once it accounts for that many calls, as rows or as lost.
pub async fn usage_of(router: &Router, calls: usize, by: &str) -> Value {
    let seen =
        |usage: &Value| (usage["totals"]["calls"].as_u64().unwrap() + usage["lost_calls"].as_u64().unwrap()) as usize;
    let path = format!("/api/llm/usage?by={by}");
    let usage =
        eventually_some("the ledger", async || Some(router.api(&path).await).filter(|it| seen(it) >= calls)).await;
    assert_eq!(seen(&usage), calls, "{usage:#}");
    usage
}

pub async fn sqlite(path: &Path) -> SqliteConnection {
    SqliteConnectOptions::new().filename(path).create_if_missing(true).connect().await.unwrap()
}

pub async fn assert_one_row_each(router: &Router, mut sent: Vec<String>) {
    let mut ledger = sqlite(&router.state_dir().join("ledger.sqlite")).await;
    let rows: Vec<String> =
        sqlx::query_scalar("SELECT id FROM calls ORDER BY id").fetch_all(&mut ledger).await.unwrap();
    sent.sort();
    assert!(rows == sent, "{} rows for {} calls", rows.len(), sent.len());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn mixed_calls_each_have_one_row_and_add_up_to_the_providers_own_bills() {
    let calls = std::env::var("TURNOUT_TEST_CALLS").map_or(100_000, |calls| calls.parse().unwrap());
    let start = |name, wire| Provider::builder(name, wire).unrecorded().start();
    let serving = [start("alpha", Wire::Chat), start("beta", Wire::Responses), start("gamma", Wire::Messages)];
    let (down, stalling) = (start("down", Wire::Chat), start("stalling", Wire::Messages));
    down.fail(Fault::Status(503));
    stalling.fail(Fault::Silence(At::AfterContent));
    let providers: Vec<_> = serving.iter().chain([&down, &stalling]).collect();
    let routes = providers.iter().map(|it| format!("  bg-{0}: {{ provider: {0} }}\n", it.name())).collect::<String>();
    let routing = priced_routing(&providers) + "routes:\n" + &routes;
    let router = Router::builder(&routing, &chain(&[&down, &serving[1]])).workers(2).start().await;

    // Of every 20 calls, 18 are each wire to each provider, streamed and not; one falls back; one is abandoned.
    let send = |number: usize| {
        let (turn, kind) = (number / 20, number % 20);
        let (wire, provider, streamed) = match kind {
            18 => (WIRES[turn % 3], &down, turn % 2 == 0),
            19 => (WIRES[turn % 3], &stalling, true),
            _ => (WIRES[kind % 3], &serving[kind / 3 % 3], kind >= 9),
        };
        let call = router.call(wire).header("x-process", provider.name()).set("stream", streamed);
        tokio::spawn(async move {
            let mut stream = call.open().await;
            if kind == 19 {
                stream.first_text().await;
                return request_id(&stream.seen);
            }
            request_id(&stream.finish().await.ok())
        })
    };
    let ids = stream::iter(0..calls).map(send).buffer_unordered(32).map(Result::unwrap).collect().await;
    let usage = usage_of(&router, calls, "account,outcome").await;
    assert_one_row_each(&router, ids).await;

    let rows = usage["rows"].as_array().unwrap();
    assert_eq!(rows.len(), 4, "{usage:#}");
    let row = |account: &str, outcome| rows.iter().find(|row| row["account"] == account && row["outcome"] == outcome);
    for provider in &serving {
        let (row, bill) = (row(provider.name(), "completed").unwrap(), provider.totals());
        let fields = ["calls", "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"];
        assert_eq!(
            fields.map(|field| &row[field]),
            [bill.calls, bill.input, bill.cache_read, bill.cache_write, bill.output]
        );
        assert_eq!(row["estimated_attempts"], 0);
    }
    let abandoned = row("stalling", "abandoned").unwrap();
    assert_eq!([&abandoned["calls"], &abandoned["estimated_attempts"]], [calls / 20; 2]);
    assert!(abandoned["cost_usd"].as_f64().unwrap() > 0.0, "hanging up is not free");

    let mut ledger = sqlite(&router.state_dir().join("ledger.sqlite")).await;
    let costs = sqlx::query_scalar("SELECT DISTINCT cost_nano_usd FROM calls WHERE outcome = 'completed'");
    assert_eq!(costs.fetch_all(&mut ledger).await.ok(), Some(vec![(CALL_USD * 1e9) as i64]), "one reply has one cost");
    let edges = router.api("/api/llm/routing/behaviour").await["fallbackEdges"].take();
    assert_eq!(
        [&edges[0]["from"], &edges[0]["to"], &edges[0]["count"]],
        [&json!("down"), &json!("beta"), &json!(down.calls())]
    );
    router.assert_vm_never_restarted().await;
}

#[tokio::test]
async fn the_ledger_tells_where_calls_went_what_they_cost_and_why() {
    let (alpha, beta) = (Provider::start("alpha", Wire::Chat), Provider::start("beta", Wire::Chat));
    let keyless = Provider::start("keyless", Wire::Chat);
    let providers = [(&alpha, &*priced(&alpha)), (&beta, &priced(&beta)), (&keyless, "api_key_env: UNSET")];
    let routing = routing_with(&providers) + "routes:\n  bg-cheap: { provider: beta, complexity: small }\n";
    let router = Router::start(&routing, &chain(&[&alpha, &keyless, &beta])).await;
    let call = router.call(Wire::Chat);

    let streamed = call.clone().streamed().header("x-agent", "=cmd()").send().await.ok();
    assert_eq!(alpha.last_request().json()["stream_options"]["include_usage"], true);
    assert!(!streamed.raw().contains("prompt_tokens"), "a client that did not ask gets no usage chunk");
    alpha.fail_next(1, Fault::Quota);
    let fallen_back = request_id(&call.clone().send().await.ok());
    call.clone().header("x-process", "cheap").send().await.ok();
    alpha.fail_next(1, Fault::Status(400));
    let failed = request_id(&call.clone().send().await);
    let counted = router.call(Wire::Messages).path("/v1/messages/count_tokens").send().await.ok();
    assert_eq!(story(&router, &request_id(&counted)).await["total_cost_usd"], 0.0);
    usage_of(&router, 4, "model").await;

    let row = story(&router, &fallen_back).await;
    for (field, value) in [
        ("/route_key", json!("defaults.fg-chat")),
        ("/route_band", json!("high")),
        ("/route_step", json!(3)),
        ("/routing_source", json!("live")),
        ("/chain_position", json!(2)),
        ("/provider", json!("beta")),
        ("/total_tokens", json!(220)),
        ("/cache_read_tokens", json!(1000)),
        ("/total_cost_usd", json!(CALL_USD)),
        ("/config_version", json!(router.config_version().await)),
        ("/facts/job", json!("fg-chat")),
        ("/attempt_trail/attempts/0/error", json!("quota_exhausted")),
        ("/attempt_trail/skipped/0/kind", json!("runtime")),
    ] {
        assert_eq!(row.pointer(field), Some(&value), "{field} in {row:#}");
    }
    let row = story(&router, &failed).await;
    assert_eq!(json!([row["outcome"], row["status"], row["error"]]), json!(["failed", 400, "bad_request"]));
    assert!(story(&router, &request_id(&streamed)).await["first_token_ms"].is_u64());

    // With no keys, whoever can call can see how routing behaves, and no more.
    let behaviour = router.get("/api/llm/routing/behaviour?hours=24").send().await.ok().json();
    assert_eq!(behaviour["window"]["hours"], 24);
    assert_eq!([&behaviour["totals"]["calls"], &behaviour["totals"]["fallback_calls"]], [4, 1]);
    let edge = json!({"from": "alpha", "to": "beta", "count": 1, "errors": {"quota_exhausted": 1}});
    assert_eq!(behaviour["fallbackEdges"], json!([edge]));
    assert_eq!(behaviour["skipReasons"][0]["provider"], "keyless");
    let direct = Call::new(
        &client(),
        reqwest::Method::GET,
        &format!("http://{}", router.grpc_addr()),
        "/api/llm/routing/behaviour",
    );
    assert_eq!(direct.header("host", "elsewhere.test").send().await.status, 401);
    for path in ["/api/llm/usage", "/api/llm/calls", &format!("/api/llm/calls/{failed}"), "/api/llm/keys", "/metrics"] {
        assert_eq!(router.get(path).send().await.status, 401, "{path}");
    }
    for query in ["usage?by=colour", "usage?since=soon", "usage?acount=alpha", "calls?limit=0", "calls?after=x"] {
        let reply = router.get(&format!("/api/llm/{query}")).bearer(&router.operator_token()).send().await;
        assert_eq!((reply.status, &reply.json()["type"]), (400, &json!("INVALID_REQUEST")), "{query}");
    }

    let table = router.cli(&["usage"]).await.ok().stdout;
    let line =
        |start| table.lines().find(|line| line.starts_with(start)).unwrap().split_whitespace().collect::<Vec<_>>();
    assert_eq!(line("alpha/"), ["alpha/alpha-high", "2", "200", "20", "1000", "50", "$0.0010"]);
    assert_eq!(line("beta/beta-small").last(), Some(&"unknown"));
    assert_eq!(line("total").last(), Some(&"$0.0020+"));
    let csv = router.cli(&["usage", "--by", "account,route", "--route", "bg-cheap", "--csv"]).await.ok().stdout;
    assert_eq!(csv.lines().skip(1).collect::<Vec<_>>(), ["beta,bg-cheap,1,200,20,1000,50,unknown,1,1,0"]);
    assert_eq!(router.cli(&["usage", "--key", "nobody", "--json"]).await.ok().json()["rows"], json!([]));
    assert!(router.cli(&["usage", "calls", "--csv"]).await.ok().stdout.contains(",'=cmd(),"));
    assert_eq!(router.cli(&["usage", "calls", "--outcome", "failed", "--json"]).await.ok().json()[0]["id"], *failed);
    let told = router.cli(&["usage", "call", &fallen_back]).await.ok().stdout;
    for part in ["alpha/alpha-high: quota_exhausted", "its key is missing (runtime)", "200 in, 20 out", "$0.0010"] {
        assert!(told.contains(part), "{part} in {told}");
    }
}

#[tokio::test]
async fn imported_rows_count_once_and_apart_from_observed_ones() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let router = Router::start(&routing(&[&alpha]), "").await;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("token-usage.db");
    let mut file = sqlite(&path).await;
    let rows = "
        CREATE TABLE token_usage (id, timestamp, provider, model, input_tokens, output_tokens, route_key);
        WITH RECURSIVE ids (id) AS (SELECT 1 UNION SELECT id + 1 FROM ids WHERE id < 2500)
        INSERT INTO token_usage SELECT id, strftime('%FT%TZ', 'now', '-2 hours'), 'old', 'm', 3, 1,
            iif(id <= 500, 'bg-writer', '') FROM ids;";
    sqlx::raw_sql(rows).execute(&mut file).await.unwrap();
    file.close().await.unwrap();

    let import = ["usage", "import", path.to_str().unwrap(), "--state", "state"];
    let said = router.cli(&import).await.ok().stdout;
    assert_eq!(said, "imported 2500 rows (500 backfill, 2000 unrecorded); 0 were there already\n");
    assert!(router.cli(&import).await.ok().stdout.starts_with("imported 0 rows"));
    router.call(Wire::Chat).send().await.ok();
    usage_of(&router, 2501, "account").await;
    let totals = router.api("/api/llm/routing/behaviour").await["totals"].take();
    assert_eq!(["calls", "reconstructed_calls", "unrecorded_calls"].map(|name| &totals[name]), [501, 500, 2000]);

    let listed = router.cli(&["usage", "calls", "--limit", "1500", "--csv"]).await.ok().stdout;
    assert_eq!(listed.lines().skip(1).collect::<BTreeSet<_>>().len(), 1500, "more than one page");
}
