//! Editing the configuration under a running router.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use turnout_tests::{At, Fault, Provider, Router, Wire, chain, eventually, routing, within};

const ROUTING: &str = "llm-routing.yaml";
const FALLBACK: &str = "llm-fallback.yaml";
const PROMISED: Duration = Duration::from_secs(1);

fn providers() -> [Provider; 3] {
    ["alpha", "beta", "gamma"].map(|name| Provider::start(name, Wire::Chat))
}

async fn is_served_by(router: &Router, provider: &Provider) -> bool {
    router.call(Wire::Chat).send().await.ok().served_by().starts_with(provider.name())
}

async fn comes_to(router: &Router, provider: &Provider) {
    eventually(&format!("{} to serve", provider.name()), async || is_served_by(router, provider).await).await;
}

async fn reported_error(router: &Router) -> Option<String> {
    router.api("/api/llm/routing").await["error"].as_str().map(str::to_owned)
}

fn folder(path: &Path, routing: &str, fallback: &str) {
    fs::create_dir(path).unwrap();
    fs::write(path.join(ROUTING), routing).unwrap();
    fs::write(path.join(FALLBACK), fallback).unwrap();
}

fn swap_link(link: &Path, target: &str) {
    let draft = link.with_file_name("draft-link");
    symlink(target, &draft).unwrap();
    fs::rename(draft, link).unwrap();
}

#[tokio::test]
async fn edits_that_add_and_remove_providers_serve_within_a_second_and_fail_no_call() {
    let [alpha, beta, gamma] = providers();
    let router = Router::start(&routing(&[&alpha]), "").await;
    let (stop, done) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)));
    let callers = [false, true, false, true].map(|streamed| {
        let (call, stop, done) = (router.call(Wire::Chat).set("stream", streamed), stop.clone(), done.clone());
        tokio::spawn(async move {
            while !stop.load(Relaxed) {
                let reply = call.clone().send().await.ok();
                assert!(reply.text().starts_with("Simulated reply") && reply.completed() == streamed, "{reply:?}");
                done.fetch_add(1, Relaxed);
            }
        })
    });
    for provider in [&beta, &gamma, &alpha, &gamma, &beta] {
        let before = done.load(Relaxed);
        eventually("load", async || done.load(Relaxed) > before + 20 || callers.iter().any(|it| it.is_finished()))
            .await;
        router.write(&routing(&[provider]), "");
        within(PROMISED, "the edit to serve", async || is_served_by(&router, provider).await).await;
    }
    stop.store(true, Relaxed);
    for caller in callers {
        caller.await.unwrap();
    }
    router.assert_vm_never_restarted().await;
}

#[tokio::test]
async fn a_stream_outlives_the_removal_of_its_provider() {
    let [alpha, beta, _] = providers();
    let router = Router::start(&routing(&[&alpha]), "").await;
    alpha.fail_next(1, Fault::Pause(At::AfterContent));
    let mut stream = router.call(Wire::Chat).streamed().open().await;
    stream.first_text().await;
    router.edit(&routing(&[&beta]), "").await;
    assert!(is_served_by(&router, &beta).await);
    alpha.release();
    let reply = stream.finish().await;
    assert!(reply.completed());
    assert_eq!(reply.text(), alpha.text());
}

#[tokio::test]
async fn a_call_in_flight_falls_back_to_a_provider_that_an_edit_has_since_removed() {
    let [alpha, beta, gamma] = providers();
    let router = Router::start(&routing(&[&alpha, &beta]), &chain(&[&alpha, &beta])).await;
    alpha.fail(Fault::Silence(At::BeforeHeaders));
    let call = tokio::spawn(router.call(Wire::Chat).send());
    eventually("the first attempt", async || alpha.calls() == 1).await;
    router.edit(&routing(&[&gamma]), "").await;
    alpha.stop();
    assert_eq!(call.await.unwrap().ok().served_by(), "beta/beta-high");
}

#[tokio::test]
async fn a_broken_edit_changes_nothing_and_says_where_it_is_wrong() {
    let [alpha, beta, _] = providers();
    let router = Router::start(&routing(&[&alpha]), "").await;
    let version = router.config_version().await;
    // The routing file is sound, and must not take effect without the other.
    router.write(&routing(&[&beta]), "chains:\n  beta:\n    - provider: alpah\n");
    let place = "llm-fallback.yaml:3: chains.beta[0].provider";
    router.wait_for_log(place).await;
    eventually("the API to say so", async || reported_error(&router).await.is_some_and(|it| it.contains(place))).await;
    assert_eq!(router.config_version().await, version);
    assert!(is_served_by(&router, &alpha).await);

    fs::remove_file(router.config_dir().join(ROUTING)).unwrap();
    router.wait_for_log("there is no such file").await;
    assert!(is_served_by(&router, &alpha).await);

    router.write(&routing(&[&alpha]), "");
    eventually("the error to clear", async || reported_error(&router).await.is_none()).await;
    assert_eq!(router.config_version().await, version);
    router.write(&routing(&[&beta]), "");
    comes_to(&router, &beta).await;
}

#[tokio::test]
async fn a_bad_file_stops_start_up() {
    let [alpha, ..] = providers();
    let mut router = Router::builder(&format!("{}rutes: {{}}\n", routing(&[&alpha])), "").stopped();
    router.spawn().await;
    assert_eq!(router.exit().await.code(), Some(1));
    assert!(router.logs().contains("llm-routing.yaml:6: rutes: unknown key; did you mean \"routes\"?"));
    assert_eq!(alpha.connections(), 0);
}

#[tokio::test]
async fn a_file_that_is_half_written_is_not_served() {
    let [alpha, beta, _] = providers();
    let router = Router::start(&routing(&[&alpha]), "").await;
    // The first half is valid by itself, and would send every call to beta.
    let mut file = File::create(router.config_dir().join(ROUTING)).unwrap();
    file.write_all(routing(&[&beta, &alpha]).as_bytes()).unwrap();
    let stalled = tokio::time::Instant::now();
    while stalled.elapsed() < PROMISED {
        assert!(is_served_by(&router, &alpha).await);
    }
    file.write_all(b"routes: { fg-chat: { provider: alpha, complexity: small } }\n").unwrap();
    drop(file);
    eventually("the whole file", async || router.call(Wire::Chat).send().await.served_by() == "alpha/alpha-small")
        .await;
    assert_eq!(beta.calls(), 0);
}

#[tokio::test]
async fn a_config_map_swap_changes_both_files_together() {
    let [alpha, beta, gamma] = providers();
    let mut router = Router::builder("", "").stopped();
    let dir = router.config_dir();
    folder(&dir.join("..0"), &routing(&[&alpha, &beta]), &chain(&[&alpha, &beta]));
    symlink("..0", dir.join("..data")).unwrap();
    for file in [ROUTING, FALLBACK] {
        symlink(Path::new("..data").join(file), dir.join(file)).unwrap();
    }
    router.launch().await;
    // Neither file is valid beside the other version's.
    for (old, new, pair) in [("..0", "..1", [&gamma, &beta]), ("..1", "..2", [&beta, &alpha])] {
        folder(&dir.join(new), &routing(&pair), &chain(&pair));
        swap_link(&dir.join("..data"), new);
        fs::remove_dir_all(dir.join(old)).unwrap();
        comes_to(&router, pair[0]).await;
    }
    assert!(!router.logs().contains("the edit is refused"));
}

#[tokio::test]
async fn a_linked_file_and_a_replaced_folder_are_followed() {
    let [alpha, beta, gamma] = providers();
    let mut router = Router::builder("", "").stopped();
    let (dir, elsewhere) = (router.config_dir(), router.config_dir().with_file_name("dotfiles"));
    folder(&elsewhere, &routing(&[&alpha]), "");
    symlink(elsewhere.join(ROUTING), dir.join(ROUTING)).unwrap();
    router.launch().await;
    fs::write(elsewhere.join(ROUTING), routing(&[&beta])).unwrap();
    comes_to(&router, &beta).await;

    fs::remove_dir_all(&dir).unwrap();
    router.wait_for_log("there is no such file").await;
    folder(&dir, &routing(&[&gamma]), "");
    comes_to(&router, &gamma).await;

    // As an editor that keeps a backup saves.
    fs::rename(dir.join(ROUTING), dir.join("llm-routing.yaml~")).unwrap();
    fs::write(dir.join(ROUTING), routing(&[&alpha])).unwrap();
    comes_to(&router, &alpha).await;
}
