//! Who chooses. Every way of choosing proposes candidates in order, and the gates do the rest.

use turnout_wire::Operation;

use crate::gates::{Gates, Proposal};
use crate::lookup::{Matched, lookup};
use crate::{
    Band, CallerModels, Choice, Decision, Destination, Facts, Influences, Live, Mode, Name, OffloadSkip, Owner,
    Provider, Refusal, Skip, Skipped, Snapshot, Spec,
};

/// The filter, `/resolve` and the command line all call this, so an explanation cannot drift from what happens.
pub fn decide(snapshot: &Snapshot, live: &Live, facts: &Facts) -> Decision {
    // The account that stores a response may stand anywhere in a pool.
    choose(snapshot, live, facts, facts.owner.is_some())
}

fn choose(snapshot: &Snapshot, live: &Live, facts: &Facts, whole_pool: bool) -> Decision {
    let key = facts.key.as_ref().and_then(|name| snapshot.keys.get(name)).map(AsRef::as_ref);
    let max_cost = key.and_then(|key: &crate::Key| key.max_cost);
    let mut gates = Gates { snapshot, live, facts, key, band: None, max_cost, needs_transport: false, whole_pool };
    let mut decision = match facts.operation {
        Operation::Embeddings => embeddings(&gates),
        Operation::StoredResponse => stored_response(&gates),
        _ => {
            let matched = lookup(snapshot, facts);
            gates.max_cost = [max_cost, matched.route.max_cost].into_iter().flatten().reduce(f64::min);
            let named = facts.model.as_deref().and_then(|model| Named::parse(snapshot, model));
            // A name outranks the mapping when it is a directive, or the main conversation's own choice.
            let mapped = !facts.directive && (facts.subagent || named.is_none());
            match (snapshot.subagents.mapping(facts).filter(|_| mapped), named) {
                (Some((tier, to)), _) => by_mapping(&gates, tier, to),
                (None, Some(named)) => by_name(&gates, matched, named),
                (None, None) if facts.directive => Decision {
                    refusal: facts.model.clone().map(Refusal::UnknownDirective),
                    ..Decision::new(&gates, Choice::Named { key: matched.key, step: matched.step })
                },
                (None, None) => by_route(&mut gates, matched),
            }
        }
    };
    if facts.owner.is_some() {
        decision.keep_first_credential();
    } else {
        decision.heed_health(&gates);
    }
    if decision.chain.is_empty() && decision.refusal.is_none() {
        decision.refusal = Some(Refusal::AllSkipped(decision.skipped.clone()));
    }
    decision
}

/// A `model` that means something to the router. Any other is replaced.
enum Named<'a> {
    Virtual(Mode),
    Pool(&'a str),
    Pin(&'a std::sync::Arc<Provider>, &'a str),
}

impl<'a> Named<'a> {
    fn parse(snapshot: &'a Snapshot, model: &'a str) -> Option<Self> {
        match model.split_once('/') {
            Some(("pool", name)) => Some(Self::Pool(name)),
            Some((provider, model)) => snapshot.providers.get(provider).map(|provider| Self::Pin(provider, model)),
            None => Mode::parse(model).map(Self::Virtual),
        }
    }
}

fn by_name(gates: &Gates<'_>, matched: Matched<'_>, named: Named<'_>) -> Decision {
    let mut decision = Decision::new(gates, Choice::Named { key: matched.key.clone(), step: matched.step });
    let asked = gates.facts.model.clone().unwrap_or_default();
    let setting = matched.route.caller_models;
    let needs = match named {
        Named::Pin(provider, model) => {
            let spec = Spec { provider: provider.id.clone(), model: model.into() };
            if gates.snapshot.published.contains(&spec) { CallerModels::Published } else { CallerModels::Any }
        }
        _ => CallerModels::Published,
    };
    decision.refusal = match named {
        _ if setting < needs => Some(Refusal::NameNotAllowed { model: asked, route: matched.key, setting }),
        Named::Virtual(_) if !gates.snapshot.smart_routing.enabled => Some(Refusal::SmartRoutingOff(asked)),
        Named::Virtual(mode) => {
            decision.choice = Choice::Smart { key: matched.key, step: matched.step, mode };
            decision.offer_smart(gates, mode).err()
        }
        Named::Pool(name) => {
            decision.choice = Choice::Pool { key: matched.key, step: matched.step, name: name.into() };
            decision.offer_pool(gates, name).err()
        }
        Named::Pin(provider, model) => {
            let catalogue = &provider.available_models;
            if catalogue.is_empty() || catalogue.iter().any(|it| **it == *model) {
                let model = (!model.is_empty()).then(|| model.into());
                decision.offer(gates, Proposal { provider, model, guard: None });
                None
            } else {
                Some(Refusal::UnknownModel { provider: provider.id.clone(), model: model.to_owned() })
            }
        }
    };
    decision
}

fn by_mapping(gates: &Gates<'_>, tier: &Name, to: &Destination) -> Decision {
    let mut decision = Decision::new(gates, Choice::Subagents { tier: tier.clone(), to: to.clone() });
    match to {
        Destination::Pool(name) => decision.refusal = decision.offer_pool(gates, name).err(),
        Destination::Pin(spec) => {
            if let Some(provider) = gates.snapshot.providers.get(&spec.provider) {
                decision.offer(gates, Proposal { provider, model: Some(spec.model.clone()), guard: None });
            }
        }
    }
    decision
}

fn by_route(gates: &mut Gates<'_>, matched: Matched<'_>) -> Decision {
    let Gates { snapshot, live, facts, .. } = *gates;
    let (band, band_source) = matched.band(snapshot, facts);
    let Matched { key, step, route } = matched;
    gates.band = Some(band);
    gates.needs_transport = facts.is_foreground_claude();
    let profile = facts.model.as_deref().and_then(|model| route.model_profiles.get_key_value(model));
    let profile = profile.and_then(|(name, models)| Some((name, models.get(&band)?)));
    let model_profile = profile.map(|(name, _)| name.clone());
    let mut decision = Decision::new(gates, Choice::Route { key: key.clone(), step, band, band_source, model_profile });

    let Some(own) = snapshot.providers.get(&route.provider) else { return decision };
    if gates.needs_transport && own.fg_transport.is_none() {
        decision.skipped.push(Skipped { provider: own.id.clone(), model: None, reason: Skip::NoTransport });
        decision.refusal = Some(Refusal::NoTransport { provider: own.id.clone(), route: key });
        return decision;
    }

    let target = snapshot.semantic_routing.target(route, band, facts.class(), live.network);
    let target = target.map_err(|skip| decision.offload_skipped = Some(skip)).ok().flatten();
    if let Some(provider) = target.and_then(|id| snapshot.providers.get(id)) {
        decision.offer(gates, Proposal { provider, model: band_model(provider, &[band]), guard: None });
        match decision.skipped.first() {
            None => decision.offloaded_from = Some(own.id.clone()),
            Some(Skipped { provider, reason, .. }) => {
                decision.offload_skipped =
                    Some(OffloadSkip::TargetSkipped { target: provider.clone(), reason: reason.clone() });
            }
        }
    }

    let default_band = snapshot.defaults.band(facts.class());
    let model = profile.map(|(_, model)| model.clone()).or_else(|| band_model(own, &[band, default_band]));
    decision.offer(gates, Proposal { provider: own, model, guard: None });
    // Chains are flat: a fallback's own chain is never consulted.
    let hops = snapshot.fallback.chains.get(&own.id).into_iter().flatten();
    for hop in hops.filter(|hop| Some(&hop.provider) != target) {
        if let Some(provider) = snapshot.providers.get(&hop.provider) {
            let model = band_model(provider, &[band]);
            decision.offer(gates, Proposal { provider, model, guard: hop.when.as_ref() });
        }
    }
    decision.follow_owner(gates, band);
    decision
}

/// The provider's own model for the first of `bands` that it declares, else for its lowest band.
fn band_model(provider: &Provider, bands: &[Band]) -> Option<Name> {
    bands.iter().find_map(|band| provider.models.get(band)).or_else(|| provider.models.values().next()).cloned()
}

fn embeddings(gates: &Gates<'_>) -> Decision {
    let Gates { snapshot, facts, .. } = gates;
    let model = facts.model.as_deref().unwrap_or_default();
    let Some((name, specs)) = snapshot.embeddings.get_key_value(model) else {
        let mut decision = Decision::new(gates, Choice::Embeddings { name: "unknown".into() });
        let known = snapshot.embeddings.keys().cloned().collect();
        let unknown = Refusal::UnknownEmbeddings { model: model.to_owned(), known };
        decision.refusal = Some(Mode::parse(model).map_or(unknown, Refusal::ChatOnly));
        return decision;
    };
    let mut decision = Decision::new(gates, Choice::Embeddings { name: name.clone() });
    for spec in specs {
        if let Some(provider) = snapshot.providers.get(&spec.provider) {
            decision.offer(gates, Proposal { provider, model: Some(spec.model.clone()), guard: None });
        }
    }
    decision
}

fn stored_response(gates: &Gates<'_>) -> Decision {
    let mut decision = Decision::new(gates, Choice::StoredResponse);
    if let Some(provider) = owner(gates) {
        decision.offer(gates, Proposal { provider, model: Some("stored-response".into()), guard: None });
    }
    decision
}

fn owner<'a>(gates: &Gates<'a>) -> Option<&'a std::sync::Arc<Provider>> {
    match &gates.facts.owner {
        Some(Owner::Slot { provider, .. }) => gates.snapshot.providers.get(provider),
        _ => None,
    }
}

impl Decision {
    /// Adds the rest of a pool to the chain, given what the decision was made from. The head stays as it is.
    pub fn unfold(&mut self, snapshot: &Snapshot, live: &Live, facts: &Facts) {
        if self.folded.is_some() {
            *self = choose(snapshot, live, facts, true);
        }
    }

    fn new(gates: &Gates<'_>, choice: Choice) -> Self {
        Self {
            choice,
            network: gates.live.network,
            offloaded_from: None,
            offload_skipped: None,
            chain: Vec::new(),
            skipped: Vec::new(),
            refusal: None,
            folded: None,
            all_cooling: None,
            influences: Influences::default(),
            smart: None,
        }
    }

    pub(crate) fn offer(&mut self, gates: &Gates<'_>, proposal: Proposal<'_>) {
        // An offload target that was skipped leaves the route's own provider first, and no fallback.
        let unused_target = matches!(self.offload_skipped, Some(OffloadSkip::TargetSkipped { .. }));
        let rank = self.chain.len() + self.skipped.len() - usize::from(unused_target);
        match gates.admit(proposal, rank, self.choice.is_pooled()) {
            Ok(candidate) => self.chain.push(candidate),
            Err(skipped) => self.skipped.push(skipped),
        }
    }

    /// A conversation that a provider stores goes on there, even if its route has since moved.
    fn follow_owner(&mut self, gates: &Gates<'_>, band: Band) {
        let Some(provider) = owner(gates) else { return };
        if self.chain.is_empty() && self.skipped.iter().all(|skip| skip.provider != provider.id) {
            self.offer(gates, Proposal { provider, model: band_model(provider, &[band]), guard: None });
        }
    }

    /// Only one credential can know a stored response, so there is nothing to fall back to.
    fn keep_first_credential(&mut self) {
        let rest = self.chain.split_off(self.chain.len().min(1));
        self.skipped.extend(rest.into_iter().map(|candidate| Skipped {
            provider: candidate.provider.id.clone(),
            model: Some(candidate.model),
            reason: Skip::NotOwner,
        }));
        self.chain.iter_mut().for_each(|candidate| candidate.slots.truncate(1));
    }
}
