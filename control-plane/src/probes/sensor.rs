//! The network sensor. It reports, and decides nothing.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use tokio::time::{sleep, timeout};
use turnout_config::{Sensor, SensorSource};
use turnout_routing::Network;
use url::Url;

use super::{Report, Reporter, http};

/// A reading lasts for one interval and this long at most: the next one replaces it, or leaves the network unknown.
const DEADLINE: Duration = Duration::from_secs(2);

pub async fn watch(sensor: Sensor, reporter: Reporter) {
    let mut reported = None;
    loop {
        let reading = read(&sensor.source).await;
        let network = reading.as_ref().ok().copied();
        if reported.replace(network) != Some(network) {
            match reading {
                Ok(network) => tracing::info!("the network is {network}"),
                Err(error) => tracing::warn!("the network is unknown, because the sensor failed: {error:#}"),
            }
            let _ = reporter.send((tokio::task::id(), Report::Network(network)));
        }
        sleep(sensor.interval).await;
    }
}

pub async fn read(source: &SensorSource) -> anyhow::Result<Network> {
    let reading = async {
        match source {
            SensorSource::Url(url) => ask(url).await,
            SensorSource::Host(host) => Ok(look_up(host).await),
        }
    };
    timeout(DEADLINE, reading).await.ok().context("no answer came in time")?
}

#[derive(Deserialize)]
struct Health {
    network: Place,
}

#[derive(Deserialize)]
struct Place {
    location: String,
}

async fn ask(url: &Url) -> anyhow::Result<Network> {
    let client = http::client(url.scheme() == "https", None).await?;
    let response = client.get(url.clone()).send().await.map_err(reqwest::Error::without_url)?;
    ensure!(response.status().is_success(), "it answered {}", response.status());
    match http::json::<Health>(response).await?.network.location.trim().to_ascii_lowercase().as_str() {
        "corporate" | "vpn" => Ok(Network::Corporate),
        "" | "unknown" => bail!("it does not know the location"),
        _ => Ok(Network::Public),
    }
}

/// Some public resolvers answer for every name, so only a private address counts.
async fn look_up(host: &str) -> Network {
    let addresses = tokio::net::lookup_host((host, 0)).await;
    let inside = addresses.is_ok_and(|mut addresses| addresses.any(|address| is_private(address.ip())));
    if inside { Network::Corporate } else { Network::Public }
}

fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => v4.is_private() || v4.is_loopback() || matches!(v4.octets(), [100, 64..=127, _, _]),
        IpAddr::V6(v6) => v6.is_unique_local() || v6.is_loopback(),
    }
}

#[cfg(test)]
mod tests {
    use super::is_private;

    #[test]
    fn only_a_private_address_means_inside() {
        for (address, inside) in [
            ("10.1.2.3", true),
            ("172.16.0.1", true),
            ("100.100.1.1", true),
            ("fd00::1", true),
            ("::ffff:10.0.0.1", true),
            ("100.128.0.1", false),
            ("203.0.113.7", false),
            ("0.0.0.0", false),
            ("2001:db8::1", false),
        ] {
            assert_eq!(is_private(address.parse().unwrap()), inside, "{address}");
        }
    }
}
