//! The dashboard in headless Chromium, until each page is painted.

use anyhow::{Result, ensure};
use serde_json::json;
use turnout_tests::{Browser, PLACES};

use super::Bench;

/// Goes to a place, if one is given. It waits in the page, so that no polling adds to the time.
const VISIT: &str = "if (arguments[0]) {
        document.querySelector('#page').replaceChildren();
        history.pushState(null, '', '#/' + arguments[0]);
        dispatchEvent(new Event('hashchange'));
    }
    return new Promise(function look(drawn) {
        const title = document.querySelector('#page:not([aria-busy]) h1');
        requestAnimationFrame(() => (title ? setTimeout(drawn, 0, title.textContent) : look(drawn)));
    })";

pub async fn time(bench: &mut Bench<'_>) -> Result<()> {
    let (browser, url) = (Browser::start().await, bench.router.dashboard_url());
    browser.open(&url).await;
    browser.fill("#token", &bench.router.operator_token()).await;
    browser.click("#sign-in").await;
    browser.sees("h1", "Usage").await;
    let visit = async |place: &str, title: &str| {
        let shown = browser.run(VISIT, json!([place])).await;
        ensure!(shown.as_str().is_some_and(|shown| title.starts_with(&shown.to_lowercase()[..4])), "it shows {shown}");
        Ok(())
    };
    let load = async |run| {
        browser.open(&format!("{url}/?{run}")).await;
        visit("", "usage").await
    };
    bench.time("the dashboard, from its address", load).await?;
    for place in PLACES {
        bench.time(format!("page {place}"), async |_| visit(place, place).await).await?;
    }
    browser.assert_no_errors().await;
    Ok(())
}
