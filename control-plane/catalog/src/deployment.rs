//! All that is known of one model on one provider, each figure with where it came from.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use turnout_config::Effort;
use turnout_routing::{ModelInfo, Name, Price, Provider, Spec};

use crate::{Catalog, Listing, Match, Observations, Rating, Ratings, Source, name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    /// The deployment stated it when it refused a request.
    Observed,
    Config,
    /// The provider's own list of models.
    Provider,
    #[serde(untagged)]
    Synced(Source),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Figure<T> {
    pub value: T,
    pub source: Origin,
    /// It is another host's figure for the same model, and says nothing certain of this one.
    pub reference: bool,
}

pub(crate) fn own<T>(figure: Option<Figure<T>>) -> Option<T> {
    figure.filter(|it| !it.reference).map(|it| it.value)
}

pub struct Deployment<'a> {
    pub spec: Spec,
    pub rating: Option<(&'a Rating, Match)>,
    /// The highest effort pool that it qualifies for, cost aside.
    pub effort: Option<Effort>,
    pub price: Option<Figure<Price>>,
    pub context: Option<Figure<u32>>,
    pub max_output: Option<Figure<u32>>,
    pub tools: Option<Figure<bool>>,
    pub images: Option<Figure<bool>>,
    pub not_chat: bool,
}

impl Deployment<'_> {
    pub(crate) fn exact(&self) -> Option<&Rating> {
        self.rating.filter(|(_, matched)| *matched == Match::Exact).map(|(rating, _)| rating)
    }

    /// Its own provider charges nothing for it, or calls it free and names no price.
    pub fn is_free(&self) -> bool {
        let costs_nothing = |it: Price| {
            [Some(it.input), Some(it.output), it.cache_read, it.cache_write].into_iter().flatten().all(|it| it == 0.0)
        };
        own(self.price).map_or_else(|| name::says_free(&self.spec.model), costs_nothing)
    }
}

/// A catalogue, made ready for looking things up.
#[derive(Default)]
pub struct Index {
    pub catalog: Catalog,
    pub ratings: Ratings,
    /// The listing that stands for each model where its own host publishes nothing.
    references: HashMap<String, (Source, Listing)>,
}

impl Index {
    pub fn new(catalog: Catalog) -> Self {
        let mut references = HashMap::<String, (Source, Listing)>::new();
        for (source, edition) in &catalog.sources {
            for (id, listing) in edition.listings.values().flatten() {
                // A free edition has its own price and limits, so it stands for no other.
                references.entry(name::key(&name::normal(id))).or_insert_with(|| (*source, listing.clone()));
            }
        }
        Self { ratings: Ratings::new(&catalog), catalog, references }
    }

    /// What the catalogue holds for the provider's own host: the one at its address, else the one its `impl` names.
    pub(crate) fn host_listings(&self, provider: &Provider) -> Vec<(Origin, &BTreeMap<Name, Listing>)> {
        let address = [provider.endpoint.authority.as_str(), &provider.endpoint.path].concat();
        let is_here = |url: &str| url.split_once("://").is_some_and(|(_, url)| url.trim_end_matches('/') == address);
        let hosts = self.catalog.sources.values().flat_map(|edition| &edition.addresses);
        let here: Vec<&str> = hosts.filter(|(_, url)| is_here(url)).map(|(host, _)| &**host).collect();
        let named = match &*provider.preset {
            "gemini" => "google",
            "copilot" => "github-copilot",
            other => other,
        };
        let host = here.first().copied().filter(|_| !here.contains(&named)).unwrap_or(named);
        let editions = self.catalog.sources.iter();
        editions.filter_map(|(source, it)| Some((Origin::Synced(*source), it.listings.get(host)?))).collect()
    }

    /// `published` is what the provider's own host says, best source first.
    pub(crate) fn deployment<'a>(
        &'a self,
        spec: Spec,
        written: Option<&ModelInfo>,
        published: &[(Origin, &BTreeMap<Name, Listing>)],
        seen: &Observations,
    ) -> Deployment<'a> {
        let observed = Listing { context: seen.ceilings.get(&spec).copied(), ..Listing::default() };
        let written = written.map_or_else(Listing::default, |info| Listing {
            price: info.price,
            context: info.context_length,
            max_output: info.traits.max_output,
            images: info.supports_images,
            ..Listing::default()
        });
        let mut listings = vec![(Origin::Observed, false, &observed), (Origin::Config, false, &written)];
        listings.extend(published.iter().filter_map(|(origin, it)| Some((*origin, false, it.get(&spec.model)?))));
        let reference = [name::normal(&spec.model), name::sku(&spec.model)]
            .iter()
            .find_map(|it| self.references.get(&name::key(it)));
        listings.extend(reference.map(|(source, listing)| (Origin::Synced(*source), true, listing)));

        let rating = self.ratings.find(&spec.model);
        let tools = first(&listings, |it| it.tools);
        let eligible = rating.filter(|(_, matched)| *matched == Match::Exact && tools.is_none_or(|it| it.value));
        Deployment {
            effort: eligible.and_then(|(rating, _)| self.catalog.efforts.get(&rating.name).copied()),
            price: first(&listings, |it| it.price),
            context: first(&listings, |it| it.context),
            max_output: first(&listings, |it| it.max_output),
            images: first(&listings, |it| it.images),
            not_chat: listings.iter().any(|(_, _, listing)| listing.not_chat),
            spec,
            rating,
            tools,
        }
    }
}

fn first<T>(listings: &[(Origin, bool, &Listing)], field: impl Fn(&Listing) -> Option<T>) -> Option<Figure<T>> {
    listings.iter().find_map(|&(source, reference, listing)| Some(Figure { value: field(listing)?, source, reference }))
}
