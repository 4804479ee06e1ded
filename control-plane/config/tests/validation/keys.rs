use turnout_config::{SensorSource, TokenSource};
use turnout_routing::{Auth, Budget, Period};

use crate::{errors, file, only, valid};

#[test]
fn a_keys_section_asks_for_keys_even_when_it_is_empty() {
    for (sections, auth) in [
        ("", Auth::None),
        ("keys:", Auth::Keys),
        ("keys: {}", Auth::Keys),
        ("auth: keys", Auth::Keys),
        ("auth: external\nkeys: {}", Auth::External),
    ] {
        assert_eq!(valid(&file("", sections), "").snapshot.auth, auth, "{sections}");
    }
    only(&valid(&file("", "auth: none\nkeys: {}"), "").warnings, "auth", "avoid their limits");
}

#[test]
fn a_key_is_read_whole() {
    let key = format!(
        "keys: {{ team: {{ token_sha256: {}, allow: ['acme/*'], agent: pi, job: bg-ci, \
         budget: {{ usd: 50, per: month }}, rpm: 600, tpm: 9000, max_cost: 0.5 }} }}",
        "AB".repeat(32)
    );
    let config = valid(&file("", &key), "");
    assert_eq!(config.tokens["team"], TokenSource::Sha256("ab".repeat(32)));
    let key = &config.snapshot.keys["team"];
    assert!(key.allows("acme", "h") && !key.allows("other", "h"));
    assert_eq!((key.agent.as_deref(), key.job.as_deref()), (Some("pi"), Some("bg-ci")));
    assert_eq!(key.budget, Some(Budget { usd: 50.0, per: Period::Month }));
    assert_eq!((key.rpm, key.tpm, key.max_cost), (Some(600), Some(9000), Some(0.5)));
}

#[test]
fn an_allow_list_left_blank_allows_nothing() {
    let config = valid(&file("", "keys:\n  k:\n    token_env: K\n    allow:\n    # - acme/*"), "");
    assert!(!config.snapshot.keys["k"].allows("acme", "h"));
}

#[test]
fn each_mistake_in_a_key_is_one_error() {
    for (keys, path, words) in [
        ("k: {}", "k", "needs token_sha256 or token_env"),
        ("k: { token_sha256: abc }", "k.token_sha256", "64 hex digits"),
        ("k: { token_env: K, token: t }", "k.token", "never written"),
        ("j: { token_env: K }, k: { token_env: K }", "k", "same token as \"j\""),
        ("k: { token_env: K, allow: [gpt-4o] }", "k.allow[0]", "provider/model"),
        ("k: { token_env: K, allow: 'acme/*' }", "k.allow", "expected a list"),
        ("k: { token_env: K, budget: { usd: 5 } }", "k.budget", "\"per\" is missing"),
        ("k: { token_env: K, budget: { usd: 5, per: monthly } }", "k.budget.per", "did you mean \"month\""),
        ("k: { token_env: K, rpm: 0 }", "k.rpm", "from 1"),
        ("k: { token_env: K, rpm: null }", "k.rpm", "found nothing"),
        ("k: { token_env: K, job: a/b }", "k.job", "not a valid name"),
    ] {
        only(&errors(&file("", &format!("keys: {{ {keys} }}")), ""), &format!("keys.{path}"), words);
    }
    let stale = valid(&file("", "keys: { k: { token_env: K, allow: ['gone/*'] } }"), "");
    only(&stale.warnings, "keys.k.allow[0]", "matches nothing");
}

#[test]
fn the_network_is_stated_or_sensed() {
    let sensor = |text: &str| {
        let config = valid(&file("", &format!("network: {{ sensor: '{text}' }}")), "");
        assert_eq!(config.snapshot.network, None);
        config.sensor.unwrap().source
    };
    let url = |text: &str| SensorSource::Url(text.parse().unwrap());
    assert_eq!(sensor("http://127.0.0.1:3034"), url("http://127.0.0.1:3034/health/state"));
    assert_eq!(sensor("http://127.0.0.1:3034/where"), url("http://127.0.0.1:3034/where"));
    assert_eq!(sensor("wiki.corp.example"), SensorSource::Host("wiki.corp.example".to_owned()));
    for (keys, path, words) in [
        ("", "network", "needs \"mode\" or \"sensor\""),
        ("mode: public, sensor: h", "network.sensor", "cannot stand beside mode"),
        // An address resolves everywhere, so it would always read as corporate.
        ("sensor: 10.0.0.1", "network.sensor", "a host name that resolves only"),
    ] {
        only(&errors(&file("", &format!("network: {{ {keys} }}")), ""), path, words);
    }
}

#[test]
fn the_settings_have_defaults() {
    let settings = |sections: &str| {
        let config = valid(&file("", sections), "");
        (config.snapshot.limits.buffered_bytes >> 20, config.ledger.retention_days, config.probes.interval.as_millis())
    };
    assert_eq!(settings(""), (256, 90, 60_000));
    let written = "limits: { buffered_mib: 64 }\nledger: { retention_days: 7 }\nprobes: { interval_ms: 500 }";
    assert_eq!(settings(written), (64, 7, 500));
    only(&errors(&file("", "limits: { buffered_mib: 513 }"), ""), "limits.buffered_mib", "512");
}
