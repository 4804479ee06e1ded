//! Prices, limits and capabilities, as hosts and their catalogues list them.

use std::collections::BTreeMap;

use serde_json::Value;
use turnout_routing::{Name, Price};

use super::number;
use crate::{Edition, Listing};

const PER_TOKEN: f64 = 1e6;
const PER_MILLION: f64 = 1.0;

/// The entries of a `/models` reply. OpenRouter's are the fullest, and other hosts use some of its fields.
pub fn model_list(entries: &[Value]) -> BTreeMap<Name, Listing> {
    let listing = |entry: &Value| {
        let (pricing, architecture) = (&entry["pricing"], &entry["architecture"]);
        let windows = ["context_length", "context_window", "max_model_len", "max_context_length"];
        let charges_per_call = number(&pricing["request"]).is_some_and(|it| it != 0.0);
        let price = price(pricing, ["prompt", "completion", "input_cache_read", "input_cache_write"], PER_TOKEN);
        Listing {
            price: price.filter(|it| !charges_per_call || it.input + it.output > 0.0),
            context: windows.iter().find_map(|key| tokens(&entry[key])),
            max_output: tokens(&entry["top_provider"]["max_completion_tokens"]),
            tools: holds(&entry["supported_parameters"], "tools"),
            images: holds(&architecture["input_modalities"], "image"),
            not_chat: makes_more_than_text(&architecture["output_modalities"]),
        }
    };
    // Gemini lists `models/NAME`.
    let name = |entry: &Value| entry["id"].as_str().and_then(|name| id(name.trim_prefix("models/")));
    entries.iter().filter_map(|entry| Some((name(entry)?, listing(entry)))).collect()
}

pub fn models_dev(hosts: &Value, edition: &mut Edition) {
    for (host, entry) in members(hosts) {
        // A subscription lists its models at no charge, although each call spends its allowance.
        let subscription = host == "github-copilot" || host.contains("coding");
        let listing = |(name, model): (&String, &Value)| {
            let price = price(&model["cost"], ["input", "output", "cache_read", "cache_write"], PER_MILLION);
            let listing = Listing {
                price: price.filter(|it| !subscription || it.input + it.output > 0.0),
                context: tokens(&model["limit"]["context"]),
                max_output: tokens(&model["limit"]["output"]),
                tools: model["tool_call"].as_bool(),
                images: holds(&model["modalities"]["input"], "image"),
                not_chat: makes_more_than_text(&model["modalities"]["output"]) || name.contains("embed"),
            };
            Some((id(name)?, listing))
        };
        edition.listings.insert(host.as_str().into(), members(&entry["models"]).filter_map(listing).collect());
        edition.addresses.extend(entry["api"].as_str().map(|api| (host.as_str().into(), api.to_owned())));
    }
}

pub fn litellm(models: &Value, edition: &mut Edition) {
    const COSTS: [&str; 4] = [
        "input_cost_per_token",
        "output_cost_per_token",
        "cache_read_input_token_cost",
        "cache_creation_input_token_cost",
    ];
    for (key, model) in members(models).filter(|(key, _)| *key != "sample_spec") {
        let Some(host) = model["litellm_provider"].as_str() else { continue };
        let Some(name) = id(key.strip_prefix(host).and_then(|it| it.strip_prefix('/')).unwrap_or(key)) else {
            continue;
        };
        let listing = Listing {
            // It writes zero also for a price that it does not know, or that is not by the token.
            price: price(model, COSTS, PER_TOKEN).filter(|it| it.input + it.output > 0.0),
            context: tokens(&model["max_input_tokens"]),
            max_output: tokens(&model["max_output_tokens"]),
            tools: model["supports_function_calling"].as_bool(),
            images: model["supports_vision"].as_bool(),
            not_chat: model["mode"].as_str().is_some_and(|mode| !matches!(mode, "chat" | "responses")),
        };
        let host = if host == "gemini" { "google" } else { host };
        edition.listings.entry(host.into()).or_default().insert(name, listing);
    }
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// Model names stand in response headers and log lines.
fn id(name: &str) -> Option<Name> {
    ((1..=256).contains(&name.len()) && name.trim() == name && !name.contains(char::is_control)).then(|| name.into())
}

/// A negative price stands for one that varies.
fn price(costs: &Value, keys: [&str; 4], scale: f64) -> Option<Price> {
    let dollars = |key| number(&costs[key]).map(|it| it * scale).filter(|it| (0.0..=1e9).contains(it));
    // Rounding takes off what binary fractions add, and never makes a paid model free.
    let tidy = |it: f64| if it < 1e-6 { it } else { (it * 1e9).round() / 1e9 };
    let [input, output, cache_read, cache_write] = keys.map(|key| dollars(key).map(tidy));
    Some(Price { input: input?, output: output?, cache_read, cache_write })
}

fn tokens(value: &Value) -> Option<u32> {
    number(value).filter(|it| (1.0..=f64::from(u32::MAX)).contains(it)).map(|it| it as u32)
}

fn holds(list: &Value, word: &str) -> Option<bool> {
    list.as_array().map(|items| items.iter().any(|item| item == word))
}

fn makes_more_than_text(modalities: &Value) -> bool {
    modalities.as_array().is_some_and(|items| items.iter().any(|item| item != "text"))
}
