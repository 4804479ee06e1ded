//! The one set of gates that every proposed candidate passes, whoever proposed it.

use std::collections::BTreeSet;
use std::sync::Arc;

use turnout_wire::{Operation, Usage, Wire};

use crate::{
    Band, Candidate, Facts, FgTransport, Key, Live, Name, Network, Owner, Price, Provider, Skip, Skipped, Snapshot,
    nano_usd,
};

/// The output that `max_cost` assumes of a request that sets no limit.
const ASSUMED_OUTPUT_TOKENS: u64 = 4096;

pub(crate) struct Proposal<'a> {
    pub provider: &'a Arc<Provider>,
    pub model: Option<Name>,
    pub guard: Option<&'a BTreeSet<Network>>,
}

pub(crate) struct Gates<'a> {
    pub snapshot: &'a Snapshot,
    pub live: &'a Live,
    pub facts: &'a Facts,
    pub key: Option<&'a Key>,
    pub band: Option<Band>,
    pub max_cost: Option<f64>,
    /// The route lookup decided a call from foreground Claude.
    pub needs_transport: bool,
    /// Every member of a pool is wanted, and not only its head.
    pub whole_pool: bool,
}

impl Gates<'_> {
    pub fn admit(&self, proposal: Proposal<'_>, rank: usize, pooled: bool) -> Result<Candidate, Skipped> {
        let Proposal { provider, model, guard } = proposal;
        let passthrough = self.needs_transport
            && provider.fg_transport == Some(FgTransport::AnthropicPassthrough)
            && self.facts.operation.wire() == Wire::Messages;
        let model = self.facts.model.as_deref().filter(|_| passthrough).map(Name::from).or(model);
        let candidate = self.check_provider(provider, guard, passthrough).and_then(|()| {
            let model = model.clone().ok_or(Skip::NoModel)?;
            let wire = match self.facts.operation {
                Operation::Embeddings | Operation::StoredResponse => self.facts.operation.wire(),
                _ if passthrough || provider.by_cli => Wire::Messages,
                _ => provider.wire_for(&model),
            };
            if pooled && self.facts.tools && provider.model_info.get(&model).is_some_and(|info| info.lacks_tools) {
                return Err(Skip::ModelLacksTools);
            }
            self.check_model(provider, &model, wire)?;
            let slots = self.check_runtime(provider, &model, passthrough)?;
            let timeout_ms = provider.timeouts.for_band(self.band);
            Ok(Candidate { provider: provider.clone(), model, wire, slots, passthrough, timeout_ms, rank, pooled })
        });
        candidate.map_err(|reason| Skipped { provider: provider.id.clone(), model, reason })
    }

    fn check_provider(
        &self,
        provider: &Provider,
        guard: Option<&BTreeSet<Network>>,
        passthrough: bool,
    ) -> Result<(), Skip> {
        let network = self.live.network;
        let by_cli = provider.by_cli && !passthrough;
        let gates_tools = self.snapshot.fallback.enforce_capabilities && !passthrough;
        if !provider.enabled {
            Err(Skip::Disabled)
        } else if provider.drained {
            Err(Skip::Drained)
        } else if let Some(wants) = guard.filter(|wants| network.is_none_or(|it| !wants.contains(&it))) {
            Err(Skip::Guard { wants: wants.clone(), network })
        } else if !provider.serves_network(network) {
            Err(Skip::WrongNetwork { serves: provider.networks.clone().unwrap_or_default(), network })
        } else if self.needs_transport && provider.fg_transport.is_none() {
            Err(Skip::NoTransport)
        } else if matches!(&self.facts.owner, Some(Owner::Slot { provider: owner, .. }) if *owner != provider.id) {
            Err(Skip::NotOwner)
        } else if self.facts.tools && (by_cli || gates_tools && !provider.tools) {
            Err(Skip::LacksTools)
        } else if by_cli && matches!(self.facts.operation, Operation::Embeddings | Operation::StoredResponse) {
            Err(Skip::CliOnly)
        } else {
            Ok(())
        }
    }

    fn check_model(&self, provider: &Provider, model: &str, wire: Wire) -> Result<(), Skip> {
        let facts = self.facts;
        if facts.images && provider.model_info.get(model).is_some_and(|info| info.supports_images == Some(false)) {
            return Err(Skip::LacksImages);
        }
        if let Some(feature) = facts.untranslatable.as_ref().filter(|_| wire != facts.operation.wire()) {
            return Err(Skip::Untranslatable { feature: feature.clone(), wire });
        }
        // Reading a stored response sends no model, and its key was allowed to make it.
        if facts.operation != Operation::StoredResponse && self.key.is_some_and(|key| !key.allows(&provider.id, model))
        {
            return Err(Skip::NotAllowed);
        }
        self.max_cost.map_or(Ok(()), |limit| self.check_cost(provider, model, limit))
    }

    fn check_cost(&self, provider: &Provider, model: &str, limit: f64) -> Result<(), Skip> {
        let ceiling =
            provider.model_info.get(model).and_then(|info| info.traits.max_output).map_or(u64::MAX, u64::from);
        let output = match self.facts.operation {
            Operation::CountTokens | Operation::StoredResponse => return Ok(()),
            Operation::Embeddings => 0,
            _ => self.facts.max_output.unwrap_or(ASSUMED_OUTPUT_TOKENS).min(ceiling),
        };
        let usage = Usage { input: self.facts.input_tokens, output, ..Usage::default() };
        let predicted = provider.price(model).unwrap_or(&Price::STAND_IN).cost(&usage);
        if predicted > nano_usd(limit) {
            return Err(Skip::TooCostly { predicted: predicted as f64 / 1e9, limit });
        }
        Ok(())
    }

    /// Gives the labels of the credentials that can serve the call.
    fn check_runtime(&self, provider: &Provider, model: &str, passthrough: bool) -> Result<Vec<Name>, Skip> {
        let slots = match passthrough {
            true if !self.facts.own_credentials => return Err(Skip::NoCallerCredentials),
            false if !provider.slots.is_empty() => self.slots(provider, model)?,
            _ => Vec::new(),
        };
        if provider.offload_target && self.live.reachable.get(&provider.id) != Some(&true) {
            return Err(Skip::Unreachable);
        }
        Ok(slots)
    }

    fn slots(&self, provider: &Provider, model: &str) -> Result<Vec<Name>, Skip> {
        let covering = provider.slots.iter().filter(|slot| match &self.facts.owner {
            Some(Owner::Slot { label, .. }) => label.as_ref() == Some(&slot.label),
            _ => slot.models.as_ref().is_none_or(|models| models.contains(model)),
        });
        let mut labels: Vec<Name> = covering.map(|slot| slot.label.clone()).collect();
        if labels.is_empty() {
            return Err(Skip::NoSlot);
        }
        if let Some(missing) = self.live.missing_keys.get(&provider.id) {
            labels.retain(|label| !missing.contains(label));
        }
        if labels.is_empty() { Err(Skip::MissingKey) } else { Ok(labels) }
    }
}
