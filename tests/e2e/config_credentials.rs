//! Where a provider's key comes from.

use std::fs;

use turnout_tests::{Provider, Router, Wire, chain, eventually, routing};

use crate::fallback::routing_with;

#[tokio::test]
async fn a_key_comes_trimmed_from_a_variable_a_file_or_a_command() {
    let alpha =
        Provider::builder("alpha", Wire::Chat).keys(&["from-env", "from-file", "from-line", "from-list"]).start();
    let router = Router::builder(&routing(&[&alpha]), "").env("ALPHA_KEY", " from-env\n").start().await;
    for (name, text) in [("key", "\u{feff}from-file\r\n\r\n"), ("a key", "from-list\n")] {
        fs::write(router.config_dir().join(name), text).unwrap();
    }
    for (source, key) in [
        ("api_key_env: ALPHA_KEY", "from-env"),
        ("api_key_file: key", "from-file"),
        ("api_key_command: 'echo from-x | sed s/x/line/'", "from-line"),
        ("api_key_command: [cat, a key]", "from-list"),
    ] {
        router.edit(&routing_with(&[(&alpha, &format!("{source}, headers: {{ X-Team: tools }}"))]), "").await;
        eventually(key, async || {
            router.call(Wire::Chat).send().await.ok();
            alpha.last_request().header("authorization") == Some(&*format!("Bearer {key}"))
        })
        .await;
        assert_eq!(alpha.last_request().header("x-team"), Some("tools"));
        assert!(!router.logs().contains(key));
    }
}

#[tokio::test]
async fn a_key_that_cannot_be_had_skips_its_provider_and_is_logged_once_without_its_value() {
    let [alpha, beta] = ["alpha", "beta"].map(|name| Provider::start(name, Wire::Chat));
    let fallback = chain(&[&alpha, &beta]);
    let router = Router::builder(&routing(&[&beta]), "").env("TWO_LINES", "hunter2\nx: y").start().await;
    let sources = [
        ("api_key_env: UNSET", "UNSET is not set"),
        ("api_key_env: TWO_LINES", "TWO_LINES gives something other than one line"),
        ("api_key_file: absent", "cannot be read"),
        ("api_key_command: 'echo hunter2; echo hunter2 >&2; exit 3'", "exit status: 3"),
        ("api_key_command: 'yes hunter2'", "more than 16 KiB"),
        ("api_key_command: 'sleep 60'", "did not finish in 10 s"),
    ];
    for (source, reason) in sources {
        let config = routing_with(&[(&alpha, source), (&beta, "")]);
        for text in [format!("{config}# edited\n"), config] {
            router.edit(&text, &fallback).await;
            assert_eq!(router.call(Wire::Chat).send().await.ok().served_by(), "beta/beta-high");
        }
        router.wait_for_log(reason).await;
    }
    let logs = router.logs();
    assert_eq!(sources.map(|(_, reason)| logs.matches(reason).count()), [1; 6]);
    assert!(!logs.contains("hunter2"));
    assert_eq!(alpha.connections(), 0);
}

#[tokio::test]
async fn a_slow_command_holds_up_no_edit_and_the_former_key_serves_meanwhile_at_its_own_address() {
    let alpha = Provider::builder("alpha", Wire::Chat).keys(&["former", "new"]).start();
    let moved = Provider::builder("alpha", Wire::Chat).keys(&["new"]).start();
    let builder = Router::builder(&routing_with(&[(&alpha, "api_key_env: ALPHA_KEY")]), "");
    let router = builder.env("ALPHA_KEY", "former").start().await;
    let slow = "api_key_command: 'until test -e unlocked; do sleep 0.1; done; echo new'";
    router.edit(&routing_with(&[(&alpha, slow)]), "").await;
    router.call(Wire::Chat).send().await.ok();
    assert_eq!(alpha.last_request().header("authorization"), Some("Bearer former"));

    router.edit(&routing_with(&[(&moved, slow)]), "").await;
    assert_eq!((router.call(Wire::Chat).send().await.status, moved.connections()), (503, 0));
    fs::write(router.config_dir().join("unlocked"), "").unwrap();
    eventually("the new key", async || router.call(Wire::Chat).send().await.status == 200).await;
}

#[tokio::test]
async fn a_rotated_key_file_is_picked_up_without_an_edit() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let router = Router::start(&routing_with(&[(&alpha, "")]), "").await;
    alpha.set_keys(&["rotated"]);
    assert_eq!(router.call(Wire::Chat).send().await.status, 401);
    fs::write(alpha.key_file(), "rotated\n").unwrap();
    eventually("the new key", async || router.call(Wire::Chat).send().await.status == 200).await;
}

#[tokio::test]
async fn a_reload_does_not_run_a_command_again() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let config = routing_with(&[(&alpha, "api_key_command: 'echo ran >> runs; echo sim-key-alpha'")]);
    let router = Router::start(&config, "").await;
    router.edit(&format!("{config}# edited\n"), "").await;
    router.call(Wire::Chat).send().await.ok();
    assert_eq!(fs::read_to_string(router.config_dir().join("runs")).unwrap(), "ran\n");
}

#[tokio::test]
async fn a_vendors_key_is_not_sent_to_another_address() {
    let alpha = Provider::builder("alpha", Wire::Chat).keyless().start();
    let config = routing_with(&[(&alpha, "impl: openai")]);
    let router = Router::builder(&config, "").env("OPENAI_API_KEY", "vendor-key").start().await;
    router.call(Wire::Chat).send().await.ok();
    eventually("a probe", async || !alpha.probes().is_empty()).await;
    assert!([alpha.requests(), alpha.probes()].concat().iter().all(|request| !request.mentions("vendor-key")));
}
