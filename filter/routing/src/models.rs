//! `/v1/models`: the names that this caller can use.

use serde_json::{Value, json};
use turnout_wire::Operation;

use crate::{Facts, Live, Mode, Snapshot, decide};

/// One body that both OpenAI's and Anthropic's clients accept. A name is listed only if a call to it would be routed.
pub fn list_models(snapshot: &Snapshot, caller: &Facts) -> Value {
    let live = Live::assumed(snapshot);
    let pins = snapshot.providers.values().flat_map(|provider| {
        let models = provider.models.values().chain(&provider.available_models).chain(provider.model_info.keys());
        let models = models.collect::<std::collections::BTreeSet<_>>();
        models.into_iter().map(|model| (format!("{}/{model}", provider.id), &*provider.id, caller.operation))
    });
    let embeddings = snapshot.embeddings.keys().map(|name| (name.to_string(), "routing", Operation::Embeddings));
    let pools = snapshot.pools.keys().map(|name| (format!("pool/{name}"), "routing", caller.operation));
    let virtuals = Mode::ALL.map(|mode| (mode.to_string(), "routing", caller.operation));
    let named = virtuals.into_iter().chain(pools).chain(pins).chain(embeddings).filter(|(name, _, operation)| {
        let facts = Facts { operation: *operation, model: Some(name.clone()), ..caller.clone() };
        decide(snapshot, &live, &facts).refusal.is_none()
    });
    let entry = |(name, provider, _): (String, &str, Operation)| {
        json!({
            "id": name, "object": "model", "created": 0, "owned_by": provider, "provider": provider,
            "type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z",
        })
    };
    let data: Vec<Value> =
        [("default".to_owned(), "routing", caller.operation)].into_iter().chain(named).map(entry).collect();
    let id = |model: Option<&Value>| model.and_then(|model| model.get("id")).cloned();
    json!({ "object": "list", "has_more": false, "first_id": id(data.first()), "last_id": id(data.last()), "data": data })
}
