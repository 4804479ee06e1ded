//! The dashboard in headless Chromium, against the real router.

mod editing;
mod pages;
mod safety;

use turnout_tests::*;

const TITLES_ACCOUNT: &str = "[id='routing.routes.bg-titles.provider']";
const ROUTES: &str = "routes:\n  # Titles are cheap.\n  bg-titles: { provider: alpha, complexity: small } # for now\n";

/// Two accounts, and a route `bg-titles` to the first.
async fn two_accounts() -> (Provider, Provider, Router) {
    let (alpha, beta) = (Provider::start("alpha", Wire::Chat), Provider::start("beta", Wire::Chat));
    let router = Router::start(&(routing(&[&alpha, &beta]) + ROUTES), &chain(&[&alpha, &beta])).await;
    (alpha, beta, router)
}

async fn title(router: &Router) -> Reply {
    router.call(Wire::Chat).set("process", "titles").send().await.ok()
}

fn routing_file(router: &Router) -> String {
    std::fs::read_to_string(router.config_dir().join("llm-routing.yaml")).unwrap()
}

async fn sign_in(browser: &Browser, token: &str) {
    browser.fill("#token", token).await;
    browser.click("#sign-in").await;
}

async fn signed_in(router: &Router) -> Browser {
    let browser = Browser::start().await;
    browser.open(&router.dashboard_url()).await;
    sign_in(&browser, &router.operator_token()).await;
    browser.sees("h1", "Usage").await;
    browser
}

/// Goes to `#/PLACE`, and waits until the page has been drawn anew.
async fn visit(browser: &Browser, place: &str) {
    let script = "document.querySelector('#page').replaceChildren();
        history.pushState(null, '', '#/' + arguments[0]);
        dispatchEvent(new Event('hashchange'))";
    browser.run(script, serde_json::json!([place])).await;
    browser.sees("#page:not([aria-busy]) h1", "").await;
}

/// The Flow graph's edge for the route of `bg-titles`, while that names this account.
fn titles_edge(account: &str) -> String {
    format!(".edge.route[data-from='group:{account}:small'][data-to='account:{account}']")
}
