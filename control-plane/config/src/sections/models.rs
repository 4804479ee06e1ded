//! What a provider says of its models: `available_models`, `models`, `timeout_ms` and `model_info`.

use std::collections::{BTreeMap, HashSet};

use turnout_routing::{Bands, ModelInfo, Name, Price, QualityTier, Timeouts};
use turnout_wire::{ModelTraits, Thinking};

use super::smart_routing::MODES;
use super::{BANDS, WIRES, entries, items};
use crate::yaml::Node;

const LONGEST_TIMEOUT_MS: u64 = 3_600_000;

const INFO_KEYS: [&str; 11] = [
    "wire",
    "context_length",
    "max_output",
    "price",
    "supports_images",
    "quality_tier",
    "auto_eligible",
    "routing_assignments",
    "supports_systemone",
    "thinking",
    "drop_params",
];

const TIERS: [(&str, QualityTier); 3] =
    [("economy", QualityTier::Economy), ("balanced", QualityTier::Balanced), ("premium", QualityTier::Premium)];

const THINKING: [(&str, Thinking); 3] =
    [("none", Thinking::None), ("budget", Thinking::Budget), ("effort", Thinking::Effort)];

/// A provider's `available_models`. An empty one constrains nothing.
pub(super) struct Catalogue {
    provider: Name,
    pub listed: Vec<Name>,
    set: HashSet<Name>,
}

impl Catalogue {
    pub fn read(provider: &Name, node: Option<&Node<'_>>) -> Self {
        let mut catalogue = Self { provider: provider.clone(), listed: Vec::new(), set: HashSet::new() };
        for item in items(node) {
            match item.model() {
                Some(model) if catalogue.set.insert(model.clone()) => catalogue.listed.push(model),
                Some(model) => item.error(format!("\"{model}\" is listed twice")),
                None => {}
            }
        }
        catalogue
    }

    pub fn require(&self, at: &Node<'_>, model: &str) {
        if !self.set.is_empty() && !self.set.contains(model) {
            let reason = format!("\"{model}\" is not in providers.{}.available_models", self.provider);
            at.error_near(reason, model, self.listed.iter().map(AsRef::as_ref));
        }
    }
}

/// A model by band. One that is refused keeps its band, so that the routes to it raise no further error.
pub(super) fn bands(node: Option<&Node<'_>>, catalogue: &Catalogue) -> Bands<Name> {
    let read = |(band, node): (&str, Node<'_>)| {
        let band = node.choose(band, &BANDS).filter(|_| !node.is_null())?;
        Some((band, node.model().inspect(|model| catalogue.require(&node, model)).unwrap_or_default()))
    };
    entries(node).into_iter().filter_map(read).collect()
}

pub(super) fn timeouts(node: &Node<'_>, models: &Bands<Name>) -> Timeouts {
    let mut timeouts = Timeouts::default();
    if !node.is_map() {
        timeouts.default = timeout(node).unwrap_or(timeouts.default);
        return timeouts;
    }
    let entries = entries(Some(node));
    if entries.is_empty() {
        node.error("the map is empty; give a number, or one for default or a band");
    }
    let keys: Vec<_> = [("default", None)].into_iter().chain(BANDS.map(|(name, band)| (name, Some(band)))).collect();
    for (key, node) in entries {
        match (node.choose(key, &keys), timeout(&node)) {
            (Some(Some(band)), _) if !models.contains_key(&band) => {
                node.error(format!("this provider has no {band} model for the timeout to apply to"));
            }
            (Some(Some(band)), Some(ms)) => drop(timeouts.bands.insert(band, ms)),
            (Some(None), Some(ms)) => timeouts.default = ms,
            _ => {}
        }
    }
    timeouts
}

fn timeout(node: &Node<'_>) -> Option<u32> {
    match node.as_whole() {
        Some(ms @ ..1000) => {
            node.refuse(format!("{ms} is under 1000, the least; this is in milliseconds, not seconds"))
        }
        _ => node.whole(1000..=LONGEST_TIMEOUT_MS),
    }
}

pub(super) fn info(node: Option<&Node<'_>>) -> BTreeMap<Name, ModelInfo> {
    let read = |(model, node): (&str, Node<'_>)| node.check_model(model).zip(one_info(&node));
    entries(node).into_iter().filter_map(read).collect()
}

fn one_info(node: &Node<'_>) -> Option<ModelInfo> {
    let fields = node.fields(&INFO_KEYS)?;
    let tokens = |key| fields.get(key).and_then(|node| node.whole(1..=u64::from(u32::MAX)));
    Some(ModelInfo {
        wire: fields.get("wire").and_then(|node| node.choice(&WIRES)),
        context_length: tokens("context_length"),
        price: fields.get("price").and_then(price),
        supports_images: fields.get("supports_images").and_then(Node::flag),
        quality_tier: fields.get("quality_tier").and_then(|node| node.choice(&TIERS)),
        auto_eligible: fields.flag("auto_eligible", false),
        routing_assignments: fields.written("routing_assignments").and_then(|node| node.choices(&MODES)),
        supports_systemone: fields.flag("supports_systemone", false),
        traits: ModelTraits {
            max_output: tokens("max_output"),
            thinking: fields.get("thinking").and_then(|node| node.choice(&THINKING)),
            drop_params: items(fields.get("drop_params")).iter().filter_map(droppable).collect(),
        },
        ..ModelInfo::default()
    })
}

fn droppable(node: &Node<'_>) -> Option<String> {
    match node.text()? {
        field @ ("model" | "messages" | "input" | "stream" | "tools") => {
            node.refuse(format!("\"{field}\" cannot be dropped: the call would no longer be the caller's"))
        }
        field => Some(field.to_owned()),
    }
}

fn price(node: &Node<'_>) -> Option<Price> {
    let fields = node.fields(&["input", "output", "cache_read", "cache_write"])?;
    let [input, output] = ["input", "output"].map(|key| fields.require(key).and_then(Node::dollars));
    let [cache_read, cache_write] = ["cache_read", "cache_write"].map(|key| fields.get(key).and_then(Node::dollars));
    Some(Price { input: input?, output: output?, cache_read, cache_write })
}
