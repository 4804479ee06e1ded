//! `turnout catalog sync`, and what a running router makes of it.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::{Value, json};
use turnout_tests::*;

/// The address of a server that gives one reply.
fn serve(status: &'static str, body: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/data", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
        write!(stream, "HTTP/1.1 {status}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
    });
    url
}

fn models(scored: &[(&str, u32, &str)]) -> String {
    let model = |(id, score, price): &(&str, u32, &str)| {
        let indices = json!({ "agentic_index": score, "coding_index": score, "intelligence_index": score });
        json!({
            "id": id, "context_length": 131_072, "pricing": { "prompt": price, "completion": price },
            "benchmarks": { "artificial_analysis": indices },
        })
    };
    json!({ "data": scored.iter().map(model).collect::<Value>() }).to_string()
}

#[tokio::test]
async fn a_sync_fills_pools_and_prices_without_a_restart_and_a_failed_source_keeps_its_data() {
    let host = Provider::builder("host", Wire::Chat).models(&["x/weak", "x/good", "x/best", "x/paid"]).start();
    let other = Provider::builder("other", Wire::Chat).any_model().start();
    let routing = routing(&[&other, &host]).replace(&host.yaml(), &host.yaml_with("impl: openrouter"))
        + "pools: { high: { include: free, effort: high }, own: [host/x/paid], lent: [other/paid] }\n";
    let router = Router::start(&routing, "").await;
    let (state, folder) = (router.state_dir(), tempfile::tempdir().unwrap());
    let sync = async |sources: &[&str]| {
        router.cli(&[&["catalog", "sync", "--state", state.to_str().unwrap()], sources].concat()).await
    };
    let served = async |pool: &str| router.call(Wire::Chat).model(pool).send().await;
    let head = async || router.api("/api/llm/routing/resolve?model=pool/high").await["route"]["model"].take();
    assert_eq!(served("pool/high").await.status, 503);

    let mut scored = vec![
        ("x/weak", 10, "0"),
        ("x/good", 80, "0"),
        ("x/paid", 90, "0.000002"),
        ("x/other", 20, "0"),
        ("x/more", 30, "0"),
    ];
    std::fs::write(folder.path().join("openrouter_models.json"), models(&scored)).unwrap();
    std::fs::write(folder.path().join("bfcl.csv"), "Model,Overall Acc,Irrelevance Detection\nweak (FC),41.5%,N/A\n")
        .unwrap();
    let output = sync(&["--from", folder.path().to_str().unwrap()]).await.ok();
    assert!(output.stderr.contains("openrouter: 5 models") && output.stderr.contains("is N/A"), "{output:?}");
    eventually("the pool to fill", async || head().await == "x/good").await;
    assert_eq!(served("pool/high").await.ok().served_by(), "host/x/good");

    // The host's own price is charged. The same figure is only a reference for another provider.
    for (pool, cost) in [("pool/own", json!(2_540_000)), ("pool/lent", Value::Null)] {
        let id = served(pool).await.ok().header("x-turnout-request-id").unwrap().to_owned();
        let read = async || {
            Some(router.get(&format!("/api/llm/calls/{id}")).bearer(&router.operator_token()).send().await)
                .filter(|it| it.status == 200)
        };
        let call = eventually_some("the call's record", read).await.json();
        assert_eq!(call["attempt_trail"]["attempts"][0]["cost_nano_usd"], cost, "{call}");
    }

    scored.push(("x/best", 85, "0"));
    let newer = format!("openrouter={}", serve("200 OK", models(&scored)));
    let page = format!("bfcl={}", serve("200 OK", "<html>Sign in</html>".to_owned()));
    let output = sync(&[&newer, &page]).await.ok();
    assert!(output.stderr.contains("it is an HTML page, and not the data (keeping its data of"), "{output:?}");
    eventually("the new model to lead", async || head().await == "x/best").await;
    let output = sync(&[&format!("openrouter={}", serve("503 Service Unavailable", String::new()))]).await;
    assert!(output.code == Some(1) && output.stderr.contains("it answered 503"), "{output:?}");
    let shown =
        router.cli(&["catalog", "show", "weak", "--json", "--state", state.to_str().unwrap()]).await.ok().json();
    assert_eq!([&shown[0]["signals"]["bfcl_overall"], &shown[0]["signals"]["aa_coding"]], [41.5, 10.0]);

    let table = router.cli(&["candidates"]).await.ok().stdout;
    let row = |spec: &str| table.lines().find(|line| line.starts_with(spec)).unwrap_or_else(|| panic!("{table}"));
    assert!(row("other/paid").contains("~131k") && row("other/paid").ends_with("~2/2"), "{table}");
    assert!(row("host/x/paid").contains("/3c3p") && !row("host/x/paid").contains('~'), "{table}");
    assert!(row("other/other-high").contains("neut"), "{table}");
}
