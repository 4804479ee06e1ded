//! Changing the configuration from the pages.

use serde_json::json;
use turnout_tests::*;

use super::{ROUTES, TITLES_ACCOUNT, routing_file, sign_in, signed_in, title, titles_edge, two_accounts, visit};

#[tokio::test]
async fn an_edited_route_moves_its_flow_edge_and_once_saved_the_next_call() {
    let (_alpha, _beta, router) = two_accounts().await;
    let (before, first) = (routing_file(&router), title(&router).await);
    assert_eq!(first.served_by(), "alpha/alpha-small");
    router.call_row(&first).await;
    let browser = Browser::start().await;
    browser.open(&router.dashboard_url()).await;
    sign_in(&browser, "not-the-token").await;
    browser.sees("[role=alert]", "not an operator token").await;
    sign_in(&browser, &router.operator_token()).await;
    browser.click("#to-flow").await;
    browser.sees(&titles_edge("alpha"), "1.3K tokens").await;

    browser.click("#to-settings").await;
    browser.choose(TITLES_ACCOUNT, "beta").await;
    browser.sees("#background .resolves code", "beta/beta-small").await;
    browser.click("#to-flow").await;
    browser.sees(&format!("{}.edited", titles_edge("beta")), "1.3K tokens").await;
    assert_eq!(browser.count(&titles_edge("alpha")).await, 0);
    assert_eq!((title(&router).await.served_by(), &routing_file(&router)), ("alpha/alpha-small", &before));

    browser.click("#review").await;
    browser.sees(".diff .added", "bg-titles: { provider: beta, complexity: small } # for now").await;
    browser.sees("#replay tr", "alpha/alpha-smallbeta/beta-small").await;
    browser.fill("#note", "alpha is slow").await;
    browser.click("#confirm").await;
    browser.sees(".toast", "Every Envoy serves").await;
    assert_eq!(title(&router).await.served_by(), "beta/beta-small");
    assert_eq!(
        routing_file(&router),
        before.replace("{ provider: alpha, complexity: small", "{ provider: beta, complexity: small")
    );
    browser.sees(&format!("{}:not(.edited)", titles_edge("beta")), "").await;

    visit(&browser, "settings?tab=history").await;
    browser.sees("#history", "alpha is slow").await;
    browser.click("#history .button").await;
    browser.click("#confirm").await;
    browser.sees("#history", "rollback").await;
    assert_eq!((title(&router).await.served_by(), routing_file(&router)), ("alpha/alpha-small", before));
    browser.assert_no_errors().await;
}

#[tokio::test]
async fn the_keyboard_alone_signs_in_reads_and_saves() {
    let (_alpha, _beta, router) = two_accounts().await;
    router.call_row(&title(&router).await).await;
    let browser = Browser::start().await;
    browser.open(&router.dashboard_url()).await;
    eventually("the token's field to take the focus", async || browser.has_focus("#token").await).await;
    browser.press(&(router.operator_token() + key::ENTER)).await;
    let activate = async |selector| {
        browser.tab_to(selector).await;
        browser.press(key::ENTER).await;
    };

    activate("#measure-calls").await;
    browser.sees("h2", "Calls by account").await;
    assert!(browser.has_focus("#measure-calls").await, "a page that is drawn again keeps the focus");
    browser.tab_to("#plot").await;
    let now = browser.texts(".readout").await;
    browser.press(key::LEFT).await;
    assert_ne!(browser.texts(".readout").await, now);

    activate("#to-calls").await;
    activate("#calls .opener").await;
    browser.sees(".steps", "alpha/alpha-smallserved").await;

    activate("#to-flow").await;
    activate("[id='group:alpha:small']").await;
    browser.tab_to(TITLES_ACCOUNT).await;
    browser.press(key::DOWN).await;
    browser.sees(&titles_edge("beta"), "").await;
    assert!(browser.has_focus(TITLES_ACCOUNT).await);

    activate("#review").await;
    browser.sees("dialog", "Would move").await;
    browser.press(key::ESCAPE).await;
    eventually("the dialog to give the focus back", async || browser.has_focus("#review").await).await;
    activate("#save").await;
    browser.sees(".toast", "Every Envoy serves").await;
    assert_eq!(title(&router).await.served_by(), "beta/beta-small");
}

#[tokio::test]
async fn every_tab_of_settings_writes_what_its_controls_show() {
    let [alpha, beta, local] = ["alpha", "beta", "local"].map(|name| Provider::start(name, Wire::Chat));
    let more = "semantic_routing: { enabled: true, offload_bands: [small], targets: [{ provider: local }] }\n\
                subagents: { default: beta/beta-small }\noffload: true\n";
    let router = Router::start(&(routing(&[&alpha, &beta, &local]) + ROUTES + more), &chain(&[&alpha, &beta])).await;
    let browser = signed_in(&router).await;
    let id = |id: &str| format!("[id='{id}']");

    visit(&browser, "settings").await;
    browser.choose(TITLES_ACCOUNT, "beta").await;
    browser.sees("#draft", "1 unsaved change").await;
    browser.choose(TITLES_ACCOUNT, "alpha").await;
    assert_eq!(browser.texts("#draft [role=status]").await, [""], "an edit that is undone leaves no draft");
    browser.click(&id("routing.routes.bg-titles.delete")).await;
    browser.sees("#background", "deleted").await;
    browser.fill("#new-route", &format!("bg-tags{}", key::ENTER)).await;
    browser.choose(&id("routing.routes.bg-tags.complexity"), "small").await;
    visit(&browser, "settings?tab=accounts").await;
    browser.fill(&id("routing.providers.alpha.models.high"), &format!("alpha-medium{}", key::TAB)).await;
    browser.click(&id("routing.providers.beta.drain")).await;
    visit(&browser, "settings?tab=fallback").await;
    browser.choose(&id("fallback.chains.alpha.add"), "local").await;
    browser.click(&id("fallback.chains.alpha.add.confirm")).await;
    browser.click(&id("fallback.chains.alpha.local.Earlier")).await;
    browser.choose(&id("fallback.chains.alpha.beta"), "public").await;
    browser.click("[value=auth_failed]").await;
    visit(&browser, "settings?tab=offload").await;
    browser.click(&id("routing.semantic_routing.targets.0")).await;
    browser.click(&id("offload.codex")).await;
    visit(&browser, "settings?tab=smart").await;
    browser.click(&id("routing.smart_routing.diagnostics")).await;
    browser.fill(&id("routing.smart_routing.mode_weights.auto"), &format!("0.5{}", key::TAB)).await;
    browser.click("#save").await;
    browser.sees(".toast", "Every Envoy serves").await;

    let saved = router.api("/api/llm/routing").await;
    let (file, fallback) = (&saved["documents"]["routing"], &saved["documents"]["fallback"]);
    assert_eq!(file["routes"], json!({ "bg-tags": { "provider": "alpha", "complexity": "small" } }));
    assert_eq!(file["providers"]["alpha"]["models"]["high"], "alpha-medium");
    assert_eq!(file["providers"]["beta"]["drain"], true);
    assert_eq!(file["semantic_routing"]["targets"], json!([{ "provider": "local", "enabled": true }]));
    assert_eq!(file["smart_routing"], json!({ "diagnostics": true, "mode_weights": { "auto": 0.5 } }));
    let hops = json!([{ "provider": "local" }, { "provider": "beta", "when": { "network": ["public"] } }]);
    assert_eq!(fallback["chains"]["alpha"], hops);
    assert_eq!(fallback["retry_on"].as_array().unwrap().len(), 7);
    let rules = &router.api("/offload").await["clients"];
    assert_eq!([&rules["codex"]["enabled"], &rules["default"]["enabled"]], [false, true]);
    browser.assert_no_errors().await;
}

#[tokio::test]
async fn a_draft_that_is_invalid_stale_or_not_permitted_is_kept_and_not_written() {
    let (alpha, beta, router) = two_accounts().await;
    let browser = signed_in(&router).await;
    let (before, weight) = (routing_file(&router), "[id='routing.smart_routing.mode_weights.auto']");
    visit(&browser, "settings?tab=smart").await;
    browser.fill(weight, &format!("7{}", key::TAB)).await;
    browser.sees("#draft .problem", "smart_routing.mode_weights.auto").await;
    browser.click("#save").await;
    browser.sees(".toast.bad", "smart_routing.mode_weights.auto").await;
    assert_eq!(routing_file(&router), before);
    browser.click("#discard").await;

    visit(&browser, "settings").await;
    browser.choose(TITLES_ACCOUNT, "beta").await;
    let theirs = format!("{before}  bg-theirs: {{ provider: beta }}\n");
    router.edit(&theirs, &chain(&[&alpha, &beta])).await;
    browser.click("#save").await;
    browser.sees(".toast.bad", "Someone else has saved").await;
    assert_eq!(routing_file(&router), theirs);
    browser.click("#save:not([aria-busy])").await;
    browser.sees(".toast", "Every Envoy serves").await;
    assert!(routing_file(&router).contains("bg-theirs"));
    assert_eq!(title(&router).await.served_by(), "beta/beta-small");

    let reader = router.post("/api/llm/tokens").json(json!({ "name": "viewer", "role": "read" }));
    let reader = reader.bearer(&router.operator_token()).send().await.ok().json();
    browser.click("#sign-out").await;
    sign_in(&browser, reader["token"].as_str().unwrap()).await;
    browser.choose(TITLES_ACCOUNT, "alpha").await;
    browser.sees("#background .resolves code", "alpha/alpha-small").await;
    browser.sees("#draft", "cannot save").await;
    assert_eq!(browser.count("#save:disabled").await, 1);

    router.cli(&["tokens", "revoke", "viewer"]).await.ok();
    browser.click("#refresh").await;
    browser.sees(".sign-in", "no longer accepts your token").await;
    sign_in(&browser, &router.operator_token()).await;
    browser.sees("#draft:has(#save:enabled)", "routes.bg-titles.provider").await;
}
