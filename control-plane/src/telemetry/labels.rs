//! A name is a label only if an operator wrote it, so no caller can add a series.

use turnout_routing::{Route, Snapshot};

const OTHER: &str = "other";

pub fn route<'a>(snapshot: &Snapshot, route_key: &'a str) -> &'a str {
    match route_key.strip_prefix("embeddings.") {
        Some(name) if !snapshot.embeddings.contains_key(name) && !snapshot.routes.contains_key(route_key) => OTHER,
        _ => route_key,
    }
}

pub fn model<'a>(snapshot: &Snapshot, provider: &str, model: &'a str) -> &'a str {
    let Some(account) = snapshot.providers.get(provider) else { return if model.is_empty() { "" } else { OTHER } };
    let routes = snapshot.routes.values().chain([&snapshot.defaults.fg_chat, &snapshot.defaults.background]);
    let profiles = routes.flat_map(|route: &Route| route.model_profiles.values()).flat_map(|bands| bands.values());
    let embeddings = snapshot.embeddings.values().flatten().map(|spec| &spec.model);
    let mut written = (account.models.values().chain(account.model_info.keys()).chain(&account.available_models))
        .chain(embeddings)
        .chain(profiles);
    if written.any(|name| **name == *model) { model } else { OTHER }
}
