//! An Envoy with listeners and a JWT filter of its own, attached as docs/own-envoy.md says.

use std::fs;

use reqwest::Method;
use serde_json::{Value, json};
use turnout_tests::*;

use crate::terminal::{Terminal, blocks, repository};

const JWKS: &str =
    r#"{"keys": [{"kty": "oct", "alg": "HS256", "k": "YSB0ZXN0IGtleSB0aGF0IHNpZ25zIG5vdGhpbmcgcmVhbA"}]}"#;
/// For the subject `robot`, signed with that key.
const JWT: &str = "eyJhbGciOiJIUzI1NiJ9.\
    eyJpc3MiOiJodHRwczovL3Nzby5leGFtcGxlLmNvbSIsImF1ZCI6InR1cm5vdXQiLCJzdWIiOiJyb2JvdCJ9.\
    ZaAc0vcFZ5Uwzor7cCx21mr726WcCGJhRYDtA4EBsMo";
const GRPC: &str = "--grpc 127.0.0.1:18000";

fn terminal(routing: &str, fallback: &str) -> Terminal {
    let terminal = Terminal::new(&[8080, 8081, 18000]);
    let example = terminal.moved(&fs::read_to_string(repository("envoy/own-envoy.yaml")).unwrap());
    fs::create_dir(terminal.path("config")).unwrap();
    let config = [("config/llm-routing.yaml", routing), ("config/llm-fallback.yaml", fallback)];
    for (name, text) in [("own-envoy.yaml", &*example), ("jwks.json", JWKS)].into_iter().chain(config) {
        fs::write(terminal.path(name), text).unwrap();
    }
    terminal
}

async fn status(terminal: &Terminal, port: u16, path: &str) -> Option<u16> {
    Some(Call::new(&client(), Method::GET, &terminal.url(port), path).try_open().await.ok()?.seen.status)
}

#[tokio::test]
async fn turnout_serves_behind_a_teams_jwt_filter_and_beside_its_listener() {
    let (acme, spare) = (Provider::start("acme", Wire::Chat), Provider::start("spare", Wire::Messages));
    let [serve, bootstrap, envoy, calls] = blocks("docs/own-envoy.md", "sh").try_into().unwrap();
    let config = routing(&[&acme, &spare]) + &blocks("docs/own-envoy.md", "yaml")[1];
    let terminal = terminal(&config, &chain(&[&acme, &spare]));
    let call = || Call::on(&client(), &terminal.url(8081), Wire::Chat);

    terminal.run(&bootstrap.replace(" >", &format!(" {GRPC} >"))).await.ok();
    let _envoy = terminal.start(&format!("exec {} --concurrency 1 -l warn", envoy.trim_end()));
    eventually("the site, with no control plane", async || status(&terminal, 8080, "/").await == Some(200)).await;
    assert_eq!(call().bearer(JWT).send().await.status, 503);
    let _control_plane = terminal.start(&format!("exec {} {GRPC}", serve.trim_end()));
    eventually("turnout", async || status(&terminal, 8081, "/healthz").await == Some(200)).await;

    assert_eq!(call().send().await.status, 401);
    assert_eq!(call().bearer(&JWT.replace("ZaAc", "AaAc")).send().await.status, 401);
    assert_eq!(acme.calls(), 0);
    let reply = call().bearer(JWT).header("x-agent", "another").ask(&"long ".repeat(400_000)).send().await.ok();
    assert_eq!((reply.header("x-turnout-route"), reply.served_by()), (Some("fg-chat/robot"), "acme/acme-small"));
    assert!(!acme.last_request().mentions(JWT));

    acme.fail_next(1, Fault::Reset(At::AfterContent));
    assert!(!call().bearer(JWT).streamed().send().await.completed(), "a broken stream looks whole");
    acme.fail(Fault::Quota);
    spare.fail(Fault::Pause(At::AfterContent));
    let mut stream = call().bearer(JWT).streamed().open().await;
    assert!(spare.text().starts_with(&stream.first_text().await));
    spare.release();
    assert_eq!(stream.finish().await.ok().text(), spare.text());

    eventually("the ledger", async || terminal.run(&calls).await.ok().stdout.contains("spare/spare-small")).await;
    let resolved = terminal.run(&format!("turnout resolve --url http://127.0.0.1:8081 --token {JWT}")).await.ok();
    assert!(resolved.stdout.contains("defaults.fg-chat"), "{resolved:?}");
    assert_eq!(status(&terminal, 8080, "/").await, Some(200));
}

#[tokio::test]
async fn attaching_keeps_what_the_team_has_set_and_refuses_what_cannot_work() {
    let acme = Provider::start("acme", Wire::Chat);
    let terminal = terminal(&routing(&[&acme]), "");
    let attach = async |theirs: &str| {
        fs::write(terminal.path("theirs"), theirs).unwrap();
        terminal.run("turnout bootstrap --into theirs").await
    };
    let theirs = "\u{feff}!ignore shared: &wait 3s\r
node: { id: edge-7, metadata: { zone: a } }\r
staticResources: { clusters: [{ name: shop, connectTimeout: *wait }] }\r
bootstrap_extensions:\r
  - name: ours\r
    typed_config: { '@type': type.googleapis.com/envoy.extensions.bootstrap.internal_listener.v3.InternalListener }\r
";
    let whole = attach(theirs).await.ok().json();
    let names = |list: &Value| Value::from_iter(list.as_array().unwrap().iter().map(|it| it["name"].clone()));
    assert_eq!(names(&whole["staticResources"]["clusters"]), json!(["shop", "turnout_control", "turnout"]));
    assert_eq!(names(&whole["bootstrap_extensions"]), json!(["ours", "turnout_feed"]));
    assert_eq!((&whole["node"]["id"], &whole["node"]["metadata"]["zone"]), (&"edge-7".into(), &"a".into()));
    fs::write(terminal.path("whole.json"), whole.to_string()).unwrap();
    terminal.run("envoy --mode validate -c whole.json").await.ok();

    for (theirs, complaint) in [
        ("dynamicResources: { lds_config: { path: lds.yaml } }", "one control plane only"),
        ("static_resources: { clusters: [{ name: turnout }] }", "clusters: the name \"turnout\" is turnout's"),
        ("static_resources: { clusters: 7 }", "clusters: expected a list"),
        ("", "not an Envoy bootstrap"),
    ] {
        let output = attach(theirs).await;
        assert!(output.code == Some(1) && output.stdout.is_empty() && output.stderr.contains(complaint), "{output:?}");
    }
    let open = terminal.run("turnout serve --internal --grpc 127.0.0.1:0").await;
    assert!(open.code == Some(1) && open.stderr.contains("auth is none"), "{open:?}");
}

#[tokio::test]
async fn the_control_plane_refuses_an_envoy_that_is_too_old() {
    let acme = Provider::start("acme", Wire::Chat);
    let terminal = terminal(&routing(&[&acme]), "");
    let old = "node: { id: elder, user_agent_build_version: { version: { major_number: 1, minor_number: 38 } } }";
    fs::write(terminal.path("old.yaml"), old).unwrap();
    terminal.run(&format!("turnout bootstrap {GRPC} --into old.yaml > bootstrap.json")).await.ok();
    let _control_plane = terminal.start(&format!("exec turnout serve {GRPC} --listen 127.0.0.1:8081"));
    let _envoy = terminal.start("exec envoy -c bootstrap.json --disable-hot-restart --concurrency 1 -l warn");

    for logged in ["the Envoy elder is refused: Envoy 1.38 is too old", "closed: 9, Envoy%201.38%20is%20too%20old"] {
        eventually(logged, async || terminal.log().contains(logged)).await;
    }
    assert_eq!(status(&terminal, 8081, "/healthz").await, None);
}
