//! Adds turnout to the bootstrap of an Envoy that has listeners of its own.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};

use super::extension::{BUFFER_BYTES, typed};

/// The name of the main listener, and of the cluster that leads to it when it is internal.
pub(super) const ENTRANCE: &str = "turnout";

/// Envoy starts no listener until it has its first clusters and listeners, or has waited this long for each.
const FIRST_FETCH: &str = "2s";
const UNLIMITED: u32 = 1_000_000;

/// `theirs` is YAML or JSON. Where both set a value, theirs stays.
pub fn attach(mut ours: Value, theirs: &str) -> Result<Value> {
    let mut theirs: serde_yaml::Value = serde_yaml::from_str(theirs.trim_start_matches('\u{feff}'))?;
    let sections = theirs.as_mapping_mut().context("it is not an Envoy bootstrap")?;
    // Envoy skips a key that is tagged `!ignore`, which is where its users keep anchors.
    sections.retain(|key, _| !matches!(key, serde_yaml::Value::Tagged(key) if key.tag == "ignore"));
    let mut theirs = serde_json::to_value(theirs)?;

    if let Some(Value::Object(taken)) = theirs.as_object_mut().and_then(|it| field(it, "dynamic_resources")) {
        ensure!(
            taken.is_empty(),
            "it has dynamic_resources, and Envoy takes listeners and clusters from one control plane only. \
             Run a second Envoy from `turnout bootstrap`, and route to that"
        );
    }
    for source in ["cds_config", "lds_config"] {
        ours["dynamic_resources"][source]["initial_fetch_timeout"] = FIRST_FETCH.into();
    }
    merge(&mut ours, json!({ "static_resources": { "clusters": [entrance()] } }))?;
    merge(&mut theirs, ours)?;
    Ok(theirs)
}

/// It is static because a static route may name no other kind.
fn entrance() -> Value {
    let endpoint = json!({ "address": { "envoy_internal_address": { "server_listener_name": ENTRANCE } } });
    let options = json!({ "explicit_http_config": { "http_protocol_options": {} } });
    json!({
        "name": ENTRANCE,
        "per_connection_buffer_limit_bytes": BUFFER_BYTES,
        "circuit_breakers": { "thresholds": [
            { "max_connections": UNLIMITED, "max_pending_requests": UNLIMITED, "max_requests": UNLIMITED },
        ] },
        "load_assignment": { "cluster_name": ENTRANCE, "endpoints": [{ "lb_endpoints": [{ "endpoint": endpoint }] }] },
        "typed_extension_protocol_options": {
            "envoy.extensions.upstreams.http.v3.HttpProtocolOptions": typed("upstreams.http.v3.HttpProtocolOptions", options),
        },
    })
}

fn merge(kept: &mut Value, added: Value) -> Result<()> {
    match (kept, added) {
        (Value::Object(kept), Value::Object(added)) => {
            for (name, value) in added {
                match field(kept, &name) {
                    Some(kept) => merge(kept, value).with_context(|| name.clone())?,
                    None => drop(kept.insert(name, value)),
                }
            }
        }
        (Value::Array(kept), Value::Array(added)) => {
            for mut item in added {
                let kind = singleton(&mut item);
                if kind.is_some() && kept.iter_mut().any(|kept| singleton(kept) == kind) {
                    continue;
                }
                ensure!(kept.iter().all(|kept| kept["name"] != item["name"]), "the name {} is turnout's", item["name"]);
                kept.push(item);
            }
        }
        (kept @ Value::Null, added) => *kept = added,
        (_, Value::Object(_)) => bail!("expected a map"),
        (_, Value::Array(_)) => bail!("expected a list"),
        _ => {}
    }
    Ok(())
}

/// The type of an extension that Envoy takes only one of.
fn singleton(item: &mut Value) -> Option<String> {
    let kind = field(item.as_object_mut()?, "typed_config")?["@type"].as_str()?;
    (!kind.ends_with(".WasmService")).then(|| kind.to_owned())
}

/// Envoy also takes a field's name in camelCase.
fn field<'a>(fields: &'a mut Map<String, Value>, name: &str) -> Option<&'a mut Value> {
    let plain = |name: &str| name.replace('_', "").to_ascii_lowercase();
    fields.iter_mut().find(|(key, _)| plain(key) == plain(name)).map(|(_, value)| value)
}
