//! Metrics in a real Prometheus, spans in an OTLP receiver, JSON logs, and what none of them may hold.

use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::HeaderMap;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use serde_json::{Value, json};
use turnout_tests::*;

use crate::fallback::routing_with;
use crate::keys::with_keys;
use crate::ledger::{priced, priced_routing, request_id, story, usage_of};

const DASHBOARD: &str = include_str!("../../envoy/grafana-dashboard.json");

struct Prometheus {
    port: Port,
    _process: Process,
    _folder: tempfile::TempDir,
}

impl Prometheus {
    fn scraping(router: &Router, token: &str) -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), Port::free());
        let job = json!({
            "job_name": "turnout", "scrape_interval": "1s", "authorization": {"credentials": token},
            "static_configs": [{"targets": [router.addr()]}],
        });
        std::fs::write(folder.path().join("prometheus.yml"), json!({"scrape_configs": [job]}).to_string()).unwrap();
        let mut command = Command::new("prometheus");
        command.current_dir(&folder).args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
        let process =
            Process::logged(command.arg(format!("--web.listen-address={}", port.addr())), &folder.path().join("log"));
        Self { port, _process: process, _folder: folder }
    }

    /// The values of a query, once it has any.
    async fn query(&self, query: &str) -> Vec<f64> {
        let request = client().get(format!("http://{}/api/v1/query", self.port.addr())).query(&[("query", query)]);
        eventually_some(query, async || {
            let answer: Value = request.try_clone()?.send().await.ok()?.json().await.ok()?;
            assert_ne!(answer["errorType"], "bad_data", "{query}: {answer}");
            let series = answer["data"]["result"].as_array().filter(|series| !series.is_empty())?;
            series.iter().map(|series| series["value"][1].as_str()?.parse().ok()).collect()
        })
        .await
    }
}

#[tokio::test]
async fn prometheus_scrapes_bounded_metrics_that_answer_every_dashboard_query() {
    let (alpha, beta) =
        (Provider::start("alpha", Wire::Chat), Provider::builder("beta", Wire::Chat).any_model().start());
    let routing = routing_with(&[(&alpha, &priced(&alpha)), (&beta, "")])
        + "routes: { fg-chat: { provider: alpha, caller_models: any } }\n";
    let router =
        with_keys(&routing, &chain(&[&alpha, &beta]), &[("team", "budget: { usd: 10, per: month }")]).start().await;
    let token = router.cli(&["tokens", "create", "prometheus"]).await.ok().stdout.trim().to_owned();
    let prometheus = Prometheus::scraping(&router, &token);
    let call = router.call(Wire::Chat).bearer("token-team");

    call.clone().streamed().send().await.ok();
    alpha.fail_next(1, Fault::Quota);
    call.clone().send().await.ok();
    for number in 0..20 {
        let made_up = format!("made-up-{number}");
        call.clone().model(&format!("beta/{made_up}")).header("x-agent", &made_up).send().await.ok();
        call.clone().header("x-process", &made_up).send().await.ok();
        let embedding = router.post("/v1/embeddings").json(json!({"model": made_up, "input": "x"}));
        assert!(embedding.bearer("token-team").send().await.status >= 400);
    }
    prometheus.query("sum(turnout_calls_total) == 62").await;

    let page = router.get("/metrics").bearer(&token).send().await.ok().raw();
    assert!(!page.contains("made-up"), "{page}");
    for (query, expected) in [
        (r#"turnout_calls_total{provider="beta",model="other"}"#, 20.0),
        (r#"turnout_attempts_total{provider="alpha",result="quota_exhausted"}"#, 1.0),
        (r#"turnout_fallbacks_total{route="fg-chat",provider="beta"}"#, 1.0),
        (r#"turnout_tokens_total{provider="alpha",type="cache_read"}"#, alpha.totals().cache_read as f64),
        (r#"round(1000 * turnout_key_cost_usd_total{key="team"})"#, 21.0),
        ("sum(turnout_unpriced_attempts_total)", 21.0),
        ("turnout_budget_limit_usd", 10.0),
    ] {
        assert_eq!(prometheus.query(query).await, [expected], "{query}");
    }
    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    for panel in dashboard["panels"].as_array().unwrap() {
        for target in panel["targets"].as_array().unwrap() {
            let query = target["expr"].as_str().unwrap();
            prometheus.query(&query.replace("$__rate_interval", "1m").replace("$__range", "5m")).await;
        }
    }
}

/// Keeps the bodies that are posted to `/v1/traces` with the header `x-tenant: ops`.
async fn otlp_receiver() -> (String, Arc<Mutex<Vec<Bytes>>>) {
    let bodies = Arc::new(Mutex::new(Vec::new()));
    let kept = bodies.clone();
    let receive = move |headers: HeaderMap, body: Bytes| {
        kept.lock().unwrap().extend(headers.get("x-tenant").is_some_and(|tenant| tenant == "ops").then_some(body));
        async {}
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/v1/traces", axum::routing::post(receive))).into_future(),
    );
    (url, bodies)
}

fn attribute(span: &Span, name: &str) -> Value {
    match span.attributes.iter().find(|pair| pair.key == name).and_then(|pair| pair.value.clone()?.value) {
        Some(any_value::Value::StringValue(text)) => text.into(),
        Some(any_value::Value::IntValue(number)) => number.into(),
        other => panic!("{name} is {other:?} in {span:?}"),
    }
}

#[tokio::test]
async fn spans_and_json_logs_tell_each_call_and_nothing_holds_a_key_or_a_prompt() {
    const PROMPT: &str = "the-secret-recipe";
    let (alpha, beta) = (Provider::start("alpha", Wire::Chat), Provider::start("beta", Wire::Chat));
    let (endpoint, bodies) = otlp_receiver().await;
    let builder = with_keys(&priced_routing(&[&alpha, &beta]), &chain(&[&alpha, &beta]), &[("team", "")]);
    let builder =
        builder.env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint).env("OTEL_EXPORTER_OTLP_HEADERS", "x-tenant=ops");
    let mut router = builder.env("OTEL_BSP_SCHEDULE_DELAY", "600000").args(&["--log-format", "json"]).start().await;
    let operator = router.cli(&["tokens", "create", "ops"]).await.ok().stdout.trim().to_owned();
    let call = router.call(Wire::Chat).bearer("token-team").ask(PROMPT);
    let parent = |trace: &str, flags| format!("00-{}-{}-{flags}", trace.repeat(16), "cd".repeat(8));

    // A provider's error can quote both its key and the prompt.
    let quoting = json!({"error": {"message": format!("{} cannot answer {PROMPT}", alpha.key())}});
    alpha.fail_next(1, Fault::reply(503, quoting));
    let mut replies = vec![call.clone().streamed().header("traceparent", &parent("ab", "01")).send().await.ok()];
    replies.push(call.clone().header("traceparent", &parent("ef", "00")).header("x-agent", "\"} {").send().await.ok());
    replies.push(call.clone().raw(format!(r#"{{"messages": "{PROMPT}" {PROMPT}"#)).send().await);
    replies.push(call.bearer("token-wrong").send().await);
    usage_of(&router, 3, "key").await;
    let id = request_id(&replies[0]);
    story(&router, &id).await;
    for path in ["calls", "usage?by=key", "keys", "tokens", "routing", "routing/behaviour"] {
        replies.push(router.get(&format!("/api/llm/{path}")).bearer(&router.operator_token()).send().await.ok());
    }
    replies.push(router.get("/metrics").bearer(&operator).send().await.ok());
    router.stop().await;

    let bodies = bodies.lock().unwrap().clone();
    let requests = bodies.iter().flat_map(|body| ExportTraceServiceRequest::decode(&**body).unwrap().resource_spans);
    let requests = requests.inspect(|it| assert!(format!("{:?}", it.resource).contains(r#"StringValue("turnout")"#)));
    let spans: Vec<_> = requests.flat_map(|it| it.scope_spans).flat_map(|it| it.spans).collect();
    assert!(spans.iter().all(|span| span.trace_id != [0xef; 16]), "the caller did not sample this one");
    let traced: Vec<_> = spans.iter().filter(|span| span.trace_id == [0xab; 16]).collect();
    let [failed, served, whole] = traced[..] else { panic!("{spans:#?}") };
    assert_eq!((&*whole.parent_span_id, attribute(whole, "turnout.request_id")), (&[0xcd; 8][..], json!(id)));
    for attempt in [failed, served] {
        assert_eq!(attempt.parent_span_id, whole.span_id);
        assert!(whole.start_time_unix_nano <= attempt.start_time_unix_nano);
        assert!(attempt.end_time_unix_nano <= whole.end_time_unix_nano);
    }
    assert_eq!([&failed.name, &served.name], ["chat alpha-high", "chat beta-high"]);
    assert_eq!(attribute(failed, "http.response.status_code"), 503);
    assert!(attribute(failed, "error.type").is_string());
    let names =
        ["gen_ai.operation.name", "gen_ai.request.model", "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"];
    assert_eq!(json!(names.map(|name| attribute(served, name))), json!(["chat", "beta-high", 1250, 20]));

    let logs = router.logs();
    let lines: Vec<Value> = logs
        .lines()
        .filter(|line| line.contains("request_id"))
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let line = lines.iter().find(|line| line["request_id"] == *id && line["level"] == "INFO").unwrap();
    let fields = ["key", "provider", "outcome", "attempts", "output_tokens", "cost_usd"].map(|field| &line[field]);
    assert_eq!(json!(fields), json!(["team", "beta", "completed", 2, 20, 0.001]));
    assert!(lines.iter().any(|line| line["agent"] == "\"} {"));

    let mut places = vec![("the log".to_owned(), logs.into_bytes()), ("the spans".to_owned(), bodies.concat())];
    places
        .extend(replies.iter().map(|reply| (reply.raw(), format!("{:?}{}", reply.headers, reply.raw()).into_bytes())));
    let files =
        std::fs::read_dir(router.state_dir()).unwrap().map(|file| file.unwrap().path()).filter(|path| path.is_file());
    places.extend(files.map(|path| (path.display().to_string(), std::fs::read(path).unwrap())));
    let holds = |bytes: &[u8], text: &str| memchr::memmem::find(bytes, text.as_bytes()).is_some();
    assert!(places.iter().any(|(place, bytes)| place.contains("ledger.sqlite") && holds(bytes, &id)));
    for (place, bytes) in &places {
        for secret in [PROMPT, &alpha.key(), &beta.key(), "token-team", "token-wrong", &operator] {
            assert!(!holds(bytes, secret), "{secret} is in {place}");
        }
    }
}
