use std::path::PathBuf;

use turnout_config::{Config, Preset, SecretSource};
use turnout_routing::{AuthStyle, Band, Price};
use turnout_wire::{Dialect, Thinking, Wire};

use crate::{DEFAULTS, errors, file, only, valid};

fn with(keys: &str) -> String {
    file(&format!("p: {{ models: {{ small: s }}, {keys} }}"), "")
}

fn key_of(config: &Config) -> Option<&SecretSource> {
    config.connections["p"].keys.get("default")
}

#[test]
fn a_preset_supplies_the_address_the_wire_and_the_conventional_key() {
    for (preset, authority, path, wire, auth, variable) in [
        ("openai", "api.openai.com", "/v1", Wire::Chat, AuthStyle::Bearer, "OPENAI_API_KEY"),
        ("anthropic", "api.anthropic.com", "/v1", Wire::Messages, AuthStyle::XApiKey, "ANTHROPIC_API_KEY"),
        ("Groq", "api.groq.com", "/openai/v1", Wire::Chat, AuthStyle::Bearer, "GROQ_API_KEY"),
        ("deepseek", "api.deepseek.com", "", Wire::Chat, AuthStyle::Bearer, "DEEPSEEK_API_KEY"),
    ] {
        let config = valid(&with(&format!("impl: {preset}")), "");
        let provider = &config.snapshot.providers["p"];
        let endpoint = &provider.endpoint;
        assert_eq!(
            (&*endpoint.authority, &*endpoint.path, provider.wire, provider.auth),
            (authority, path, wire, auth)
        );
        assert_eq!(key_of(&config), Some(&SecretSource::Env(variable.to_owned())));
        let upstream = &config.upstreams[&endpoint.cluster];
        assert_eq!((&*upstream.host, upstream.port, upstream.tls), (authority, 443, true));
    }
}

#[test]
fn no_vendors_key_goes_to_another_address_unless_it_is_named() {
    let elsewhere = ["https://llm.example/v1", "http://api.openai.com/v1", "https://api.openai.com:8443/v1"];
    for (preset, url) in Preset::ALL.iter().flat_map(|preset| elsewhere.map(|url| (preset, url))) {
        let config = valid(&with(&format!("impl: {}, base_url: '{url}'", preset.name)), "");
        assert_eq!(key_of(&config), None, "{} at {url}", preset.name);
        assert!(config.snapshot.providers["p"].slots.is_empty());
        assert_eq!(config.warnings.len(), usize::from(preset.key_env.is_some()));
    }
    let named = valid(&with("impl: openai, base_url: 'https://llm.example/v1', api_key_env: OPENAI_API_KEY"), "");
    assert_eq!(key_of(&named), Some(&SecretSource::Env("OPENAI_API_KEY".to_owned())));
}

#[test]
fn a_presets_header_gives_way_to_the_operators() {
    let editor = |keys| valid(&with(keys), "").connections["p"].headers["editor-version"].expose().to_owned();
    assert!(editor("impl: copilot").starts_with("turnout/"));
    assert_eq!(editor("impl: copilot, headers: { Editor-Version: own/1 }"), "own/1");
}

#[test]
fn a_subscription_without_a_key_serves_only_the_passthrough() {
    let by_cli = |keys| valid(&with(keys), "").snapshot.providers["p"].by_cli;
    assert!(by_cli("impl: claude-code, fg_transport: anthropic-passthrough"));
    assert!(!by_cli("impl: claude-code, api_key_env: KEY"));
    assert!(!by_cli("impl: ollama"));
}

#[test]
fn any_other_impl_labels_a_compatible_server() {
    let config = valid(&with("impl: qwen-local, base_url: 'http://[::1]:8081/v1/?api-version=2'"), "");
    let provider = &config.snapshot.providers["p"];
    let endpoint = &provider.endpoint;
    assert_eq!((&*provider.preset, provider.dialect), ("qwen-local", Dialect::Compatible));
    assert_eq!((&*endpoint.authority, &*endpoint.path, &*endpoint.query), ("[::1]:8081", "/v1", "api-version=2"));
    assert_eq!(config.upstreams[&endpoint.cluster].host, "::1");
}

#[test]
fn a_cluster_is_shared_by_paths_and_changes_with_the_way_there() {
    let cluster = |keys: &str| valid(&with(keys), "").snapshot.providers["p"].endpoint.cluster.clone();
    let plain = cluster("base_url: 'https://h:1/v1'");
    assert!(plain.starts_with("h_1_"));
    assert_eq!(plain, cluster("base_url: 'https://h:1/other'"));
    for other in ["'http://h:1/v1'", "'https://h:1', ca_file: ca.pem", "'https://h:1', proxy: 'http://proxy:3128'"] {
        assert_ne!(plain, cluster(&format!("base_url: {other}")));
    }
}

#[test]
fn paths_are_relative_to_the_folder_and_nothing_is_opened() {
    let config =
        valid(&with("base_url: 'https://h', ca_file: ca.pem, api_key_file: keys/p, proxy: 'http://out:3128'"), "");
    let upstream = &config.connections["p"].upstream;
    assert_eq!(upstream.ca_file, Some(PathBuf::from("/etc/turnout/ca.pem")));
    assert_eq!(upstream.proxy, Some(("out".to_owned(), 3128)));
    assert_eq!(key_of(&config), Some(&SecretSource::File("/etc/turnout/keys/p".into())));
}

#[test]
fn a_disabled_placeholder_needs_nothing_and_gets_no_cluster() {
    let config = valid(&file("gaia: { account: corporate-api, enabled: false, available_models: [] }", ""), "");
    assert!(!config.snapshot.providers["gaia"].enabled);
    assert_eq!(config.upstreams.len(), 1);
}

#[test]
fn slots_keep_their_order_and_their_models() {
    let slots = "credentials: [{ label: z, api_key_env: Z, models: [s] }, { label: off, api_key_env: O, enabled: false }, \
                 { label: a, api_key_command: [vault, read], models: null }]";
    let config = valid(&with(&format!("impl: openai, {slots}")), "");
    let slots = config.snapshot.providers["p"].slots.iter();
    let slots: Vec<_> = slots.map(|slot| (&*slot.label, slot.models.as_ref().map(|models| models.len()))).collect();
    assert_eq!(slots, [("z", Some(1)), ("a", None)]);
    assert_eq!(config.connections["p"].keys.len(), 2);
}

#[test]
fn a_timeout_is_the_bands_then_the_default_then_two_minutes() {
    let timeouts = |keys: &str| {
        let timeouts = valid(&with(&format!("impl: ollama, {keys}")), "").snapshot.providers["p"].timeouts.clone();
        [Band::Small, Band::High].map(|band| timeouts.for_band(Some(band)))
    };
    assert_eq!(timeouts(""), [120_000, 120_000]);
    assert_eq!(timeouts("timeout_ms: 20000"), [20_000, 20_000]);
    assert_eq!(timeouts("timeout_ms: { small: 1000 }"), [1000, 120_000]);
    assert_eq!(timeouts("timeout_ms: { default: 60000, small: 150000 }"), [150_000, 60_000]);
}

#[test]
fn model_info_is_read_whole() {
    let info = "model_info: { s: { wire: responses, context_length: 128000, max_output: 8192, thinking: budget, \
                price: { input: 0.1, output: 4, cache_read: 0.01 }, drop_params: [top_p], supports_images: false } }";
    let config = valid(&with(&format!("impl: ollama, {info}")), "");
    let info = &config.snapshot.providers["p"].model_info["s"];
    assert_eq!(info.price, Some(Price { input: 0.1, output: 4.0, cache_read: Some(0.01), cache_write: None }));
    assert_eq!(
        (info.wire, info.context_length, info.supports_images),
        (Some(Wire::Responses), Some(128_000), Some(false))
    );
    assert_eq!((info.traits.max_output, info.traits.thinking), (Some(8192), Some(Thinking::Budget)));
    assert_eq!(info.traits.drop_params, ["top_p"]);
}

#[test]
fn each_mistake_in_a_provider_is_one_error_at_its_key() {
    for (keys, path, words) in [
        ("base_ulr: x", "base_ulr", "did you mean \"base_url\""),
        ("wire: respones", "wire", "did you mean \"responses\""),
        ("enabled: no", "enabled", "expected true or false"),
        ("available_models: [big]", "models.small", "\"s\" is not in providers.p.available_models"),
        ("available_models: [s, s]", "available_models[1]", "listed twice"),
        ("timeout_ms: 20", "timeout_ms", "milliseconds, not seconds"),
        ("timeout_ms: 20s", "timeout_ms", "expected a whole number"),
        ("timeout_ms: {}", "timeout_ms", "empty"),
        ("timeout_ms: { high: 2000 }", "timeout_ms.high", "no high model"),
        ("timeout_ms: { default: 999 }", "timeout_ms.default", "under 1000"),
        ("networks: []", "networks", "empty"),
        ("networks: null", "networks", "empty"),
        ("networks: [corprate]", "networks[0]", "did you mean \"corporate\""),
        ("fg_transport: anthropic-passthrough", "fg_transport", "needs wire: messages"),
        ("base_url: 'llm.example/v1'", "base_url", "starts with http"),
        ("base_url: 'localhost:8080'", "base_url", "starts with http"),
        ("base_url: null", "base_url", "found nothing"),
        ("base_url: 'https://h/v1/chat/completions'", "base_url", "turnout appends it"),
        ("ca_file: ca.pem", "ca_file", "needs an https base_url"),
        ("proxy: 'socks5://h:1'", "proxy", "starts with http"),
        ("proxy: 'https://h:1'", "proxy", "http://HOST:PORT"),
        ("api_key_env: A, api_key_file: f", "api_key_file", "cannot stand beside api_key_env"),
        ("credentials: []", "credentials", "at least one"),
        ("credentials: [{ label: a }]", "credentials[0]", "needs one of"),
        ("credentials: [{ label: a, api_key_env: A }, { label: a, api_key_env: B }]", "credentials[1]", "twice"),
        ("headers: { Host: h }", "headers.Host", "sets this header itself"),
        ("headers: { x-envoy-max-retries: '9' }", "headers.x-envoy-max-retries", "sets this header itself"),
        ("headers: { ':path': /x }", "headers.:path", "not a valid header name"),
        ("headers: { a: \"b\\r\\nc: d\" }", "headers.a", "one line"),
        ("headers: { a: b, A: c }", "headers.A", "twice"),
        ("model_info: { s: { price: { input: 1 } } }", "model_info.s.price", "\"output\" is missing"),
        ("model_info: { s: { price: { input: .nan, output: 1 } } }", "model_info.s.price.input", "dollars"),
        ("model_info: { s: { drop_params: [tools] } }", "model_info.s.drop_params[0]", "cannot be dropped"),
    ] {
        only(&errors(&with(&format!("impl: ollama, {keys}")), ""), &format!("providers.p.{path}"), words);
    }
    for (provider, path, words) in [
        ("p: { models: { small: s } }", "p", "needs an \"impl\" or a \"base_url\""),
        ("p: { impl: opnai, models: { small: s } }", "p.impl", "needs a base_url; did you mean \"openai\""),
        ("p: { impl: azure, models: { small: s } }", "p.impl", "needs a base_url"),
        ("p: { impl: groq }", "p", "at least one band"),
        ("p: { impl: groq, models: { small: s, large: l } }", "p.models.large", "not one of small, medium, high"),
        ("p: { impl: groq, models: { small: 4.10 } }", "p.models.small", "put it in quotes"),
        ("p: { impl: groq, models: { small: \"a\\nb\" } }", "p.models.small", "\"a\\nb\" is not a valid name"),
        ("pool: { impl: groq, models: { small: s } }", "pool", "names a pool"),
        ("a/b: { impl: groq, models: { small: s } }", "a/b", "not a valid name"),
    ] {
        only(&errors(&file(provider, ""), ""), &format!("providers.{path}"), words);
    }
    only(&errors(&format!("providers: {{}}\n{DEFAULTS}"), ""), "providers", "at least one provider");
}

#[test]
fn a_secret_in_the_wrong_place_is_refused_and_not_repeated() {
    for keys in [
        "api_key: hunter2",
        "api_key_env: sk-hunter2",
        "api_key_env: gsk_hunter2hunter2hunter2hunter2hunter2",
        "base_url: 'https://me:hunter2@h/v1'",
        "proxy: 'http://me:hunter2@h:3128'",
        "headers: { a: \"hunter2\\n.\" }",
        "credentials: hunter2",
    ] {
        let errors = errors(&with(&format!("impl: openai, {keys}")), "");
        assert!(!format!("{errors:?}").contains("hunter2"), "{errors:?}");
    }
    assert!(!format!("{:?}", valid(&with("impl: openai, headers: { a: hunter2 }"), "")).contains("hunter2"));
}

#[test]
fn a_preset_in_another_case_has_the_name_that_the_catalogue_knows() {
    let config = valid(&file("b: { impl: Anthropic, base_url: 'https://b.example', models: { small: s } }", ""), "");
    assert_eq!(&*config.snapshot.providers["b"].preset, "anthropic");
}
