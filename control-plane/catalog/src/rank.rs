//! Applies the catalogue to a configuration: it fills in what `model_info` leaves out, and builds the pools.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use turnout_config::{Config, PoolRule};
use turnout_routing::{Destination, ModelInfo, Name, Pool, Provider, Snapshot, Spec};

use crate::deployment::own;
use crate::{Deployment, Fit, Index, Observations, Origin};

/// Every deployment that a configuration can reach, with its fit.
pub struct Ranker<'a> {
    config: &'a Config,
    pub deployments: BTreeMap<Spec, (Deployment<'a>, Fit)>,
    /// Those that their provider is known to offer. Only they join a pool without being named in it.
    offered: BTreeSet<Spec>,
}

impl<'a> Ranker<'a> {
    /// `config` is as it was read from the files.
    pub fn new(config: &'a Config, index: &'a Index, seen: &Observations) -> Self {
        let snapshot = &config.snapshot;
        let pins = snapshot.subagents.tiers.values().filter(|it| matches!(it, Destination::Pin(_)));
        let named: BTreeSet<&Spec> = (config.pools.values().flat_map(PoolRule::written))
            .chain(pins.flat_map(|pin| snapshot.members(pin)))
            .chain(snapshot.embeddings.values().flatten())
            .chain(&snapshot.published)
            .chain(seen.ceilings.keys())
            .collect();

        let mut ranker = Self { config, deployments: BTreeMap::new(), offered: BTreeSet::new() };
        for provider in snapshot.providers.values().filter(|provider| provider.enabled) {
            let live = seen.listed.get(&provider.id).map(Arc::as_ref);
            let mut published: Vec<_> = live.map(|list| (Origin::Provider, list)).into_iter().collect();
            published.extend(index.host_listings(provider));
            let listed = published.iter().flat_map(|(_, listings)| listings.keys());

            let mut offered: BTreeSet<&Name> = provider.available_models.iter().collect();
            if offered.is_empty() {
                offered.extend(provider.models.values().chain(provider.model_info.keys()));
                // The provider's own list is newer than any catalogue.
                offered.extend(listed.clone().filter(|model| live.is_none_or(|live| live.contains_key(*model))));
            }
            let named = named.iter().filter(|spec| spec.provider == provider.id).map(|spec| &spec.model);
            let mut models: BTreeSet<&Name> = offered.iter().copied().chain(named).collect();
            models.extend(listed.filter(|_| provider.available_models.is_empty()));
            for model in models {
                let spec = Spec { provider: provider.id.clone(), model: model.clone() };
                let deployment = index.deployment(spec.clone(), provider.model_info.get(model), &published, seen);
                if offered.contains(model) {
                    ranker.offered.insert(spec.clone());
                }
                let fit = Fit::of(&deployment, seen);
                ranker.deployments.insert(spec, (deployment, fit));
            }
        }
        ranker
    }

    /// The configuration that is served.
    pub fn config(&self) -> Config {
        let mut snapshot = Snapshot::clone(&self.config.snapshot);
        for (spec, (deployment, _)) in &self.deployments {
            if let Some(provider) = snapshot.providers.get_mut(&spec.provider) {
                fill_in(Arc::make_mut(provider), deployment);
            }
        }
        for (name, rule) in &self.config.pools {
            snapshot.pools.insert(name.clone(), Pool::new(self.members(rule), &snapshot.providers));
        }
        Config { snapshot: Arc::new(snapshot), ..self.config.clone() }
    }

    fn members(&self, rule: &PoolRule) -> Vec<Spec> {
        match rule {
            PoolRule::List { members, ranked: false } => members.clone(),
            PoolRule::List { members, ranked: true } => self.ranked(members.clone()),
            PoolRule::Automatic { preferred, exclude, effort } => {
                let qualifies = |spec: &&Spec| {
                    let (deployment, _) = &self.deployments[*spec];
                    let placed = exclude.contains(*spec) || preferred.contains(spec);
                    deployment.is_free() && !deployment.not_chat && deployment.effort >= *effort && !placed
                };
                [preferred.clone(), self.ranked(self.offered.iter().filter(qualifies).cloned().collect())].concat()
            }
        }
    }

    /// Fit is compared in whole points, so that a few milliseconds of probe latency do not reorder equals.
    fn ranked(&self, mut members: Vec<Spec>) -> Vec<Spec> {
        members.sort_by_cached_key(|spec| {
            Reverse(self.deployments.get(spec).map(|(deployment, Fit { fit, cap, .. })| {
                let evidence = deployment.rating.map(|(rating, _)| (rating.raw.is_some(), rating.signals.len()));
                (fit.round() as i64, (cap * 10.0).round() as i64, evidence)
            }))
        });
        members
    }
}

/// Another host's figure never becomes this provider's price or limit.
fn fill_in(provider: &mut Provider, deployment: &Deployment<'_>) {
    let mut info = provider.model_info.get(&deployment.spec.model).cloned().unwrap_or_default();
    info.price = own(deployment.price);
    info.supports_images = own(deployment.images);
    info.lacks_tools = own(deployment.tools) == Some(false);
    info.traits.max_output = own(deployment.max_output);
    match deployment.context {
        Some(context) if context.source == Origin::Observed => info.learned_context = Some(context.value),
        Some(context) if context.reference => info.reference_context = Some(context.value),
        context => info.context_length = own(context),
    }
    if info != ModelInfo::default() {
        provider.model_info.insert(deployment.spec.model.clone(), info);
    }
}
