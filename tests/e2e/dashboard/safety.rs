//! Callers' names stay text, and another site gets nothing.

use axum::response::Html;
use serde_json::json;
use turnout_tests::*;

use super::{routing_file, signed_in, two_accounts, visit};

const MARKUP: &str = "<img src=x class=injected onerror=document.title=1>";

#[tokio::test]
async fn markup_in_a_model_agent_or_key_name_shows_as_text() {
    let alpha = Provider::builder("alpha", Wire::Chat).any_model().start();
    let [model, agent, key] = ["model", "agent", "key"].map(|kind| format!("{kind}{MARKUP}"));
    let entry = alpha.yaml_with(&format!("account: '{MARKUP}', models: {{ medium: '{model}', high: '{model}' }}"));
    let text = routing(&[&alpha]).replace(&alpha.yaml(), &entry);
    let router = Router::start(&text, "").await;
    let mut row = router.call_row(&router.call(Wire::Chat).header("x-agent", &agent).send().await.ok()).await;
    assert_eq!([row["model"].take(), row["agent"].take()], [&*model, &*agent]);

    // No configuration can give a key such a name, so its row is written as an import's or another writer's would be.
    let ledger = turnout_ledger::Ledger::open(&router.state_dir()).await.unwrap();
    let real = ledger.call(row["id"].as_str().unwrap()).await.unwrap().unwrap();
    let (now_ms, calls) =
        (real.started_ms, vec![turnout_ledger::Call { id: "keyed".into(), key: key.clone(), ..real }]);
    let batch = turnout_ledger::Batch { instance: "test".into(), calls, lost: 0 };
    assert!(ledger.record(batch, now_ms).await.failure.is_none());
    router.write(&format!("{text}keys:\n  '{key}': {{ token_env: TOKEN }}\n"), "");
    eventually("the edit to be refused", async || router.api("/api/llm/routing").await["error"].is_string()).await;

    let browser = signed_in(&router).await;
    browser.sees("[role=alert]", &key).await;
    for (place, opener, selector, name) in [
        ("usage?by=model", None, ".legend", &model),
        ("usage?by=key", None, "#breakdown", &key),
        ("calls", None, "#calls", &key),
        ("calls", Some(".opener"), ".detail", &agent),
        ("routing", None, "#routes", &model),
        ("flow", Some("[id='account:alpha']"), "#inspector", &model),
        ("candidates", None, "#candidates", &model),
        ("explain", None, "#answer", &model),
        ("settings", None, ".resolves", &model),
        ("settings?tab=accounts", None, "#accounts", &MARKUP.to_owned()),
        (&format!("explain?key={MARKUP}"), None, "#answer", &MARKUP.to_owned()),
    ] {
        visit(&browser, place).await;
        if let Some(opener) = opener {
            browser.click(opener).await;
        }
        browser.sees(selector, name).await;
        assert_eq!(browser.count(".injected").await, 0, "{place}");
    }
    browser.assert_no_errors().await;
    let script = "try { document.body.innerHTML = arguments[0] } catch (error) { return error.name }";
    assert_eq!(browser.run(script, json!([MARKUP])).await, "TypeError", "the policy refuses markup from a string");
}

/// Tries each way in which a page can reach another origin, and says what came of it.
const ATTEMPTS: &str = "
    const [dashboard, main] = arguments;
    const outcome = (promise) => promise.then((reply) => `${reply.type} ${reply.status}`, () => 'blocked');
    const body = JSON.stringify({ routes: { 'bg-titles': { provider: 'beta' } } });
    const json = { 'content-type': 'application/json' };
    const loads = (tag, src) => new Promise((resolve) => {
        const element = Object.assign(document.createElement(tag), { src });
        [element.onload, element.onerror] = [() => resolve('loaded'), () => resolve('blocked')];
        document.body.append(element);
    });
    const attempts = async (origin) => ({
        read: await outcome(fetch(`${origin}/api/llm/routing`, { credentials: 'include' })),
        readWhatLocalProgramsMay: await outcome(fetch(`${origin}/api/llm/routing/behaviour`)),
        patch: await outcome(fetch(`${origin}/api/llm/routing`, { method: 'PATCH', headers: json, body })),
        script: await loads('script', `${origin}/api/llm/routing/behaviour`),
        blindPost: await fetch(`${origin}/api/llm/routing/rollback`, {
            method: 'POST', mode: 'no-cors', credentials: 'include', body: '{}',
        }).then(() => 'unread', () => 'unread'),
    });
    return (async () => {
        await loads('iframe', dashboard);
        return { own: await outcome(fetch('/')), dashboard: await attempts(dashboard), main: await attempts(main) };
    })()";

#[tokio::test]
async fn another_site_can_neither_read_nor_change_anything() {
    let (alpha, beta, router) = two_accounts().await;
    // A second version, so that a rollback that got through would show.
    router.edit(&(routing_file(&router) + "  bg-more: { provider: beta }\n"), &chain(&[&alpha, &beta])).await;
    let before = routing_file(&router);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let page = axum::Router::new().route("/", axum::routing::get(async || Html("<!doctype html><p>Elsewhere")));
    tokio::spawn(axum::serve(listener, page).into_future());
    let browser = signed_in(&router).await;

    // The first is another site. The second is another origin of the same site, to which a cookie would be sent.
    for host in ["localhost", "127.0.0.1"] {
        browser.open(&format!("http://{host}:{port}/")).await;
        let refused = json!({
            "read": "blocked", "readWhatLocalProgramsMay": "blocked", "patch": "blocked", "script": "blocked",
            "blindPost": "unread",
        });
        let outcomes = browser.run(ATTEMPTS, json!([router.dashboard_url(), router.url()])).await;
        assert_eq!(outcomes, json!({ "own": "basic 200", "dashboard": refused, "main": refused }), "{host}");
        assert_eq!(browser.address_of_frame(0).await, "chrome-error://chromewebdata/", "{host}");
    }
    assert_eq!(routing_file(&router), before);
    browser.open(&router.dashboard_url()).await;
    browser.sees("h1", "Usage").await;

    // A site whose name has come to point here counts as the same origin, and shows only in `Host`.
    let ask = |path| Call::new(&client(), reqwest::Method::GET, &router.dashboard_url(), path);
    ask("/api/llm/routing/behaviour").send().await.ok();
    for path in ["/api/llm/routing/behaviour", "/candidates", "/dispatch", "/offload", "/api/llm/calls"] {
        assert_eq!(ask(path).header("host", "elsewhere.example").send().await.status, 401, "{path}");
    }
    assert_eq!(ask("/api/llm/usage/series?by=key&step=day").send().await.status, 401);
    let explain = Call::new(&client(), reqwest::Method::POST, &router.dashboard_url(), "/api/dashboard/explain");
    assert_eq!(explain.json(json!({ "prompt": "" })).send().await.status, 401);
    assert_eq!(ask("/assets/..%2Fsrc%2Fmain.js").send().await.status, 404);
}
