//! `POST /api/llm/routing/resolve`: what would become of a whole request. It contacts no one and records nothing.

use serde::Deserialize;
use serde_json::Value;
use turnout_routing::{Band, Classification, Classifier, Facts, Network, decide, explain_facts};
use turnout_wire::{ApiError, Operation, Request};

use crate::caller::Caller;
use crate::headers::Headers;
use crate::worker::State;

/// The query string. Everything else is read from the headers and the body, as for a call.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Preview {
    wire: Option<Operation>,
    key: Option<String>,
    network: Option<Network>,
    pub seed: Option<u32>,
}

impl Preview {
    /// A caller without a key of its own may name one.
    pub fn parse(query: &str, caller: &mut Caller, state: &State) -> Result<Self, ApiError> {
        let invalid = |message: String| ApiError::new(400, "INVALID_QUESTION", message);
        let preview: Self = serde_urlencoded::from_str(query).map_err(|error| invalid(error.to_string()))?;
        if let Some(name) = preview.key.as_deref().filter(|_| caller.key.is_none()) {
            let key = state.snapshot.keys.get(name).ok_or_else(|| invalid(format!("there is no key \"{name}\"")))?;
            caller.key = Some(key.clone());
        }
        Ok(preview)
    }

    pub fn operation(&self, headers: &Headers) -> Operation {
        let anthropic = headers.get("anthropic-version").is_some();
        self.wire.unwrap_or(if anthropic { Operation::Messages } else { Operation::Chat })
    }

    pub fn explain(&self, state: &State, mut facts: Facts, request: &Request) -> Value {
        let (snapshot, live) = (&state.snapshot, &state.live);
        let classification = Classifier::begin(snapshot, &decide(snapshot, live, &facts), &facts, request);
        let note = classification.map(|classification| match classification {
            Classification::Vetoed(veto) => veto.name(),
            Classification::Ask => "would-ask",
            Classification::Decided(tier) => {
                let allowed = |band: &Band| snapshot.classifier.as_ref().is_some_and(|it| it.bands.contains(band));
                facts.classified = Some(tier.into()).filter(allowed);
                Band::from(tier).name()
            }
        });
        let mut explanation = explain_facts(snapshot, live, &facts, self.network);
        explanation.as_object_mut().map(|fields| fields.insert("classifier".to_owned(), note.into()));
        explanation
    }
}
