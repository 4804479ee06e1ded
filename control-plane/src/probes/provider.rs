//! One provider's probe: `GET {base_url}/models`, which costs no tokens.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::bail;
use futures::future::join;
use reqwest::Response;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use turnout_config::{Config, Connection, SensorSource, Upstream};
use turnout_routing::{Bands, Name, Network, Provider, Secret, Secrets};
use turnout_wire::{Dialect, Wire};
use url::Url;

use super::{Report, Reporter, http, sensor};
use crate::accounts::now_ms;
use crate::knowledge::{Knowledge, Probe};

const DEADLINE: Duration = Duration::from_secs(5);
/// The wait after a failure. It doubles with each further one, up to the interval.
const FIRST_RETRY: Duration = Duration::from_secs(1);

static IN_FLIGHT: Semaphore = Semaphore::const_new(32);

/// All that a probe depends on. A change to any of it probes again at once.
#[derive(PartialEq)]
pub struct Target {
    pub id: Name,
    url: Url,
    upstream: Upstream,
    headers: BTreeMap<String, Secret>,
    offload_target: bool,
    /// The models that its list should hold.
    models: Bands<Name>,
    interval: Duration,
    network: Option<Network>,
    /// For a provider that is confined to some networks.
    sensor: Option<SensorSource>,
}

pub struct Examined {
    /// 0 if nothing answered.
    pub status: u16,
    pub ms: f64,
    /// The bands' models that its list lacks.
    pub unlisted: anyhow::Result<BTreeSet<Name>>,
}

impl Target {
    /// The providers that can be called on `network`. One without its key is skipped whatever a probe would say.
    pub fn all(config: &Config, secrets: &Secrets, network: Option<Network>) -> Vec<Self> {
        let providers = config.snapshot.providers.values().filter(|it| it.serves_network(network) && !it.by_cli);
        providers.filter_map(|provider| Self::of(config, provider, secrets, network)).collect()
    }

    pub fn of(config: &Config, provider: &Provider, secrets: &Secrets, network: Option<Network>) -> Option<Self> {
        let connection = config.connections.get(&provider.id)?;
        Some(Self {
            id: provider.id.clone(),
            url: models_url(provider, connection),
            upstream: connection.upstream.clone(),
            headers: headers(provider, connection, secrets)?,
            offload_target: provider.offload_target,
            // Azure lists base models, while calls name deployments.
            models: if provider.dialect == Dialect::Azure { Bands::new() } else { provider.models.clone() },
            interval: config.probes.interval,
            network,
            sensor: provider.networks.as_ref().and(config.sensor.as_ref()).map(|sensor| sensor.source.clone()),
        })
    }

    /// Probes once.
    pub async fn examine(&self) -> Examined {
        let mut seen = Probe::default();
        let unlisted = self.probe(&mut seen).await.map(|list| {
            let lacks = |model: &&Name| list.as_ref().is_some_and(|list| list.is_whole() && !list.holds(model));
            self.models.values().filter(lacks).cloned().collect()
        });
        Examined { status: seen.status, ms: seen.ms, unlisted }
    }

    /// Whether a reading of the one holds for the other until the next probe.
    pub fn is_same_place(&self, other: &Self) -> bool {
        (&self.url, &self.upstream, self.network) == (&other.url, &other.upstream, other.network)
            && self.offload_target >= other.offload_target
    }

    /// Gives the models that it lists, if it does. Only an offload target has to answer with success.
    async fn probe(&self, seen: &mut Probe) -> anyhow::Result<Option<ModelList>> {
        // Calls wait on an offload target's reading, so it does not queue behind other accounts.
        let _permit = if self.offload_target { None } else { IN_FLIGHT.acquire().await.ok() };
        // The machine may have moved since the sensor's last turn, and this address may be a stranger's there.
        if let Some(source) = &self.sensor
            && sensor::read(source).await.ok() != self.network
        {
            bail!("the network has changed");
        }
        let response = self.get(seen).await?;
        match response.status() {
            status if status.is_success() => {
                let body: Value = http::json(response).await.unwrap_or_default();
                let list = ModelList::deserialize(&body).ok();
                let entries = body["data"].as_array().filter(|_| list.as_ref().is_some_and(ModelList::is_whole));
                seen.listed = entries.map(|entries| turnout_catalog::model_list(entries));
                Ok(list)
            }
            status if self.offload_target => bail!("it answered {status}"),
            _ => Ok(None),
        }
    }

    async fn get(&self, seen: &mut Probe) -> anyhow::Result<Response> {
        let request = http::to_provider(&self.upstream).await?.get(self.url.clone()).timeout(DEADLINE);
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value.expose()));
        let sent = Instant::now();
        let response = request.send().await.map_err(reqwest::Error::without_url)?;
        (seen.status, seen.ms) = (response.status().as_u16(), 1000.0 * sent.elapsed().as_secs_f64());
        Ok(response)
    }
}

fn models_url(provider: &Provider, connection: &Connection) -> Url {
    let mut url = connection.base_url.clone();
    url.set_path(&format!("{}/models", provider.endpoint.path));
    if provider.dialect == Dialect::Anthropic {
        url.query_pairs_mut().append_pair("limit", "1000");
    }
    url
}

/// `None` if it needs a key and has none.
pub fn headers(provider: &Provider, connection: &Connection, secrets: &Secrets) -> Option<BTreeMap<String, Secret>> {
    let mut headers = connection.headers.clone();
    if provider.wire == Wire::Messages {
        headers.entry("anthropic-version".to_owned()).or_insert_with(|| Secret::new("2023-06-01"));
    }
    if !provider.slots.is_empty() {
        let key = provider.slots.iter().find_map(|slot| secrets.credential(&provider.id, &slot.label))?;
        let (name, value) = provider.auth.header(key.expose());
        headers.insert(name.to_owned(), Secret::new(value));
    }
    Some(headers)
}

pub async fn watch(target: Arc<Target>, reporter: Reporter, knowledge: Arc<Knowledge>) {
    let id = &target.id;
    let (mut reported, mut unlisted, mut retry) = (None, BTreeSet::new(), FIRST_RETRY);
    loop {
        let (mut seen, started_ms) = (Probe::default(), now_ms().unsigned_abs());
        let outcome = target.probe(&mut seen).await;
        let up = !matches!(seen.status, 0 | 500..);
        knowledge.note_probe(id, seen);
        let reachable = outcome.is_ok();
        match (reported.replace(reachable), &outcome) {
            (Some(false), Ok(_)) => tracing::info!("{id} is reachable again"),
            (None | Some(true), Err(error)) => tracing::warn!("{id} is unreachable: {error:#}"),
            _ => {}
        }
        let _ = reporter.send((tokio::task::id(), Report::Reachable(id.clone(), reachable)));
        if let Some(list) = outcome.ok().flatten().filter(ModelList::is_whole) {
            let now: BTreeSet<_> = target.models.iter().filter(|(_, model)| !list.holds(model)).collect();
            for (band, model) in now.difference(&unlisted) {
                tracing::warn!(
                    "providers.{id}.models.{band}: \"{model}\" is not in the provider's live list of models"
                );
            }
            unlisted = now;
        }
        let wait = if reachable && up { target.interval } else { retry.min(target.interval) };
        retry = if reachable && up { FIRST_RETRY } else { wait * 2 };
        let _ = timeout(wait, join(sleep(FIRST_RETRY), knowledge.outage(id, started_ms))).await;
    }
}

#[derive(Deserialize)]
struct ModelList {
    data: Vec<Listed>,
    #[serde(default)]
    has_more: bool,
}

#[derive(Deserialize)]
struct Listed {
    id: String,
}

impl ModelList {
    fn is_whole(&self) -> bool {
        !self.has_more && !self.data.is_empty()
    }

    /// Gemini lists `models/NAME`, Ollama `NAME:latest`, and Anthropic `NAME-YYYYMMDD` for an alias.
    fn holds(&self, model: &str) -> bool {
        let is_date = |text: &str| text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_digit());
        self.data.iter().any(|Listed { id }| {
            let suffix = id.trim_prefix("models/").strip_prefix(model);
            id == model
                || suffix.is_some_and(|it| matches!(it, "" | ":latest") || it.strip_prefix('-').is_some_and(is_date))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Listed, ModelList};

    #[test]
    fn a_vendors_spelling_of_a_model_counts_as_listed() {
        let ids = ["models/flash", "llama:latest", "haiku-20251001", "big-mini"];
        let list = ModelList { data: ids.map(|id| Listed { id: id.to_owned() }).into(), has_more: false };
        for (model, listed) in
            [("flash", true), ("models/flash", true), ("llama", true), ("haiku", true), ("big", false)]
        {
            assert_eq!(list.holds(model), listed, "{model}");
        }
    }
}
