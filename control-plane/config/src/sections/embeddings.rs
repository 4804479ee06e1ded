//! `embeddings`: the accounts that serve each embedding model.

use std::collections::{BTreeMap, BTreeSet};

use turnout_routing::{Name, Spec};

use super::{Providers, entries, items};
use crate::yaml::Node;

/// The section, before its references to providers are checked.
pub(super) struct Written<'a>(Vec<(Name, Vec<(Spec, Node<'a>)>)>);

impl<'a> Written<'a> {
    pub fn read(section: Option<&Node<'a>>) -> Self {
        let entry = |(name, node): (&str, Node<'a>)| {
            let items = items(Some(&node));
            if items.is_empty() && (node.is_list() || node.is_null()) {
                node.error("it needs at least one provider/model");
            }
            let specs = items.into_iter().filter_map(|item| Some((spec(&item)?, item))).collect();
            Some((node.check_model(name)?, specs))
        };
        Self(entries(section).into_iter().filter_map(entry).collect())
    }

    pub fn providers(&self) -> BTreeSet<&str> {
        self.0.iter().flat_map(|(_, specs)| specs).map(|(spec, _)| &*spec.provider).collect()
    }

    pub fn check(&self, providers: &Providers) -> BTreeMap<Name, Vec<Spec>> {
        self.0.iter().map(|(name, specs)| (name.clone(), check_entry(specs, providers))).collect()
    }
}

pub(super) fn spec(node: &Node<'_>) -> Option<Spec> {
    let text = node.model()?;
    let (provider, model) =
        text.split_once('/').or_else(|| node.refuse(format!("\"{text}\" is not provider/model")))?;
    Some(Spec { provider: provider.into(), model: node.check_model(model)? })
}

fn check_entry(specs: &[(Spec, Node<'_>)], providers: &Providers) -> Vec<Spec> {
    let mut seen = BTreeSet::new();
    for (spec, node) in specs {
        let first = &specs[0].0.model;
        if !seen.insert(spec) {
            node.error(format!("\"{spec}\" is listed twice"));
        } else if bare(&spec.model) != bare(first) {
            let reason = "two models' vectors cannot be compared, so an entry lists one model only";
            node.error(format!("\"{}\" is not the same model as \"{first}\": {reason}", spec.model));
        }
        if let Some(provider) = providers.find(node, &spec.provider) {
            providers.catalogue(provider).require(node, &spec.model);
            if !provider.enabled {
                node.warn(format!("\"{}\" is disabled, so it is skipped", provider.id));
            }
        }
    }
    specs.iter().map(|(spec, _)| spec.clone()).collect()
}

/// Aggregators put the maker in front of a model's name.
fn bare(model: &str) -> &str {
    model.rsplit_once('/').map_or(model, |(_, name)| name)
}
