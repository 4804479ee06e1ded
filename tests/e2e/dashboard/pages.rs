//! What the pages show: with traffic and without, narrow, and at scale.

use serde_json::json;
use turnout_tests::*;

use super::{ROUTES, TITLES_ACCOUNT, signed_in, title, titles_edge, two_accounts, visit};
use crate::smart::{HARD, tiers};

/// Every page draws, fits the window, names its controls, and has at most this many elements.
async fn assert_sound(browser: &Browser, most_elements: usize) {
    let survey = "
        const controls = [...document.querySelectorAll('input, select, textarea, button, a')];
        const isNamed = (it) => it.ariaLabel || it.labels?.length || (it.matches('a, button') && it.textContent);
        return {
            overflow: document.documentElement.scrollWidth > innerWidth,
            unnamed: controls.filter((it) => !isNamed(it)).map((it) => it.outerHTML),
            nonsense: document.body.innerText.match(/undefined|NaN|\\[object|\\bnull\\b/g),
        }";
    for place in PLACES {
        visit(browser, place).await;
        let found = browser.run(survey, json!([])).await;
        assert_eq!(found, json!({ "overflow": false, "unnamed": [], "nonsense": null }), "{place}");
        let elements = browser.run("return document.querySelectorAll('*').length", json!([])).await;
        assert!(elements.as_u64().unwrap() <= most_elements as u64, "{place} has {elements} elements");
    }
    browser.assert_no_errors().await;
}

#[tokio::test]
async fn the_pages_tell_what_calls_did() {
    let (alpha, beta) = (Provider::start("alpha", Wire::Chat), Provider::start("beta", Wire::Chat));
    let judge = Provider::builder("judge", Wire::Chat).text(["complex"]).start();
    let more = "breakers: { enabled: false }\n\
        ladders: { medium: [{ id: first, kind: cli, command: echo, args: ['{task}'] }, \
                            { id: second, kind: relay, spec: beta/beta-small }] }\n\
        smart_routing: { enabled: true, diagnostics: true, \
                         judge: { enabled: true, model: judge/judge-small, always: true, deadline_s: 2 } }\n";
    let priced = beta.yaml_with(&tiers("beta", [""; 3]));
    let text = routing(&[&alpha, &beta, &judge]).replace(&beta.yaml(), &priced) + ROUTES + more;
    let router = Router::start(&text, &chain(&[&alpha, &beta])).await;
    alpha.fail(Fault::Quota);
    let fell_back = router.call_row(&title(&router).await).await;
    let browser = signed_in(&router).await;

    // 200 fresh, 20 out, 1,000 read and 50 written, of which the reads cost a tenth of $0.10 a million.
    visit(&browser, "usage?by=model").await;
    browser.sees("#breakdown tr", "beta/beta-small1200201K50$0.000037").await;
    visit(&browser, "routing").await;
    browser.sees("#routes tr", "alpha/alpha-smallthen beta/beta-small100%beta/beta-smallfallback").await;
    browser.sees("#fallbacks tr", "alphaquota exhaustedbeta1").await;
    visit(&browser, "flow").await;
    browser.sees(&titles_edge("alpha"), "0 tokens").await;
    browser.sees(".edge.stray[data-from='group:alpha:small'][data-to='account:beta']", "1.3K tokens").await;
    browser.sees(".edge.dashed.taken[data-from='account:alpha'][data-to='account:beta']", "1 call").await;
    visit(&browser, &format!("calls?id={}", fell_back["id"].as_str().unwrap())).await;
    browser.sees(".steps", "alpha/alpha-smallquota exhausted").await;

    // A judge on a busy machine can miss its deadline, so calls are made until one has a verdict.
    let judged = eventually_some("a verdict", async || {
        let row = router.call_row(&router.call(Wire::Chat).model("auto").ask(HARD).send().await.ok()).await;
        let id = row["id"].as_str().unwrap().to_owned();
        let verdict = async || {
            let judge = router.api(&format!("/api/llm/smart/calls/{id}")).await["routing"]["judge"].take();
            (judge["answered"].is_boolean() || judge["error"].is_string()).then(|| judge["tier"] == "COMPLEX")
        };
        eventually_some("the judge's reply", verdict).await.then(|| id.clone())
    });
    let id = judged.await;
    visit(&browser, &format!("calls?id={id}")).await;
    browser.sees(".detail", "COMPLEX shadow: recorded, not obeyed").await;
    browser.sees(".detail table", "picked").await;
    browser.click(".feedback [value=weak]").await;
    browser.sees(".feedback [aria-pressed=true]", "Too weak").await;
    assert_eq!(router.api(&format!("/api/llm/smart/calls/{id}")).await["feedback"], "weak");
    visit(&browser, "judge").await;
    browser.sees("#calls", "judge/judge-small").await;

    visit(&browser, "explain?model=auto").await;
    browser.fill("#prompt", HARD).await;
    browser.click("#explain").await;
    let asked = router.post("/api/llm/routing/resolve").json(body(Wire::Chat, HARD)).set("model", "auto");
    let filter_says = asked.send().await.ok().json()["smart"].take();
    let (tier, complexity) = (filter_says["routing_tier"].as_str(), filter_says["routing_complexity"].as_f64());
    browser.sees("#answer", &format!("{} complexity {:.2}", tier.unwrap(), complexity.unwrap())).await;

    visit(&browser, "lanes").await;
    browser.click("#lane-first").await;
    browser.sees("#page", "The next task goes to second").await;
    assert_eq!(router.api("/dispatch").await["ladder"][0]["state"], "exhausted");

    assert_sound(&browser, 1000).await;
    browser.emulate_width(380).await;
    assert_sound(&browser, 1000).await;
}

#[tokio::test]
async fn flow_draws_without_traffic_and_reachability_stands_apart() {
    let (alpha, beta, router) = two_accounts().await;
    let browser = signed_in(&router).await;
    browser.sees(".empty", "No calls in this period").await;
    assert_sound(&browser, 1000).await;
    visit(&browser, "flow").await;
    browser.sees(&titles_edge("alpha"), "").await;
    browser.block("*/behaviour*").await;
    visit(&browser, "flow").await;
    browser.sees(".notice", "only the configuration is drawn").await;
    browser.sees(&titles_edge("alpha"), "").await;

    let logged_out = super::routing_file(&router).replace(&alpha.yaml(), &alpha.yaml_with("api_key_env: NOT_SET"));
    router.edit(&logged_out, &chain(&[&alpha, &beta])).await;
    visit(&browser, "settings").await;
    browser.click("#refresh").await;
    browser.sees("#background .resolves", "alpha/alpha-smallthen beta/beta-smallRight now: beta/beta-small").await;
    visit(&browser, "settings?tab=accounts").await;
    browser.sees("#accounts .light.bad", "no key").await;
}

#[tokio::test]
async fn a_large_configuration_is_drawn_a_page_at_a_time() {
    let alpha = Provider::builder("alpha", Wire::Chat).any_model().start();
    let copy = |index| format!("  account-{index}: {}\n", alpha.yaml().trim_start_matches("alpha:"));
    let route = |index| format!("  bg-{index}: {{ provider: account-{} }}\n", index % 60);
    let (accounts, routes): (String, String) = ((0..60).map(copy).collect(), (0..1500).map(route).collect());
    let text = routing(&[&alpha]).replace("defaults:", &format!("{accounts}defaults:")) + ROUTES + &routes;
    let router = Router::start(&text, "").await;
    for index in 0..9 {
        router.call_row(&router.call(Wire::Chat).set("process", index.to_string()).send().await.ok()).await;
    }
    let series = router.api("/api/llm/usage/series?by=account&step=day&rank=calls").await;
    let days = series["periods"].as_object().unwrap().values();
    let calls_in = |part: usize| days.clone().map(|day| day[part]["calls"].as_u64().unwrap()).sum::<u64>();
    assert_eq!((0..7).map(calls_in).collect::<Vec<_>>(), [1, 1, 1, 1, 1, 1, 3]);

    let browser = signed_in(&router).await;
    browser.sees(".legend", "3 others").await;
    assert_sound(&browser, 1000).await;
    visit(&browser, "settings").await;
    browser.fill("#background-filter", "titles").await;
    browser.click(TITLES_ACCOUNT).await;
    browser.choose(TITLES_ACCOUNT, "account-59").await;
    visit(&browser, "flow").await;
    browser.sees(&format!("{}.edited", titles_edge("account-59")), "").await;
    browser.sees(".notice", "Only the busiest are drawn").await;
    browser.fill("#flow-filter", "bg-1499").await;
    browser.sees(".flow:not(:has([id='account:alpha'])) .node", "bg-1499").await;
}
