//! A source's bytes, from a file or an address.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::redirect::Policy;
use tokio::io::AsyncReadExt;
use turnout_catalog::Source;
use url::Url;

use crate::cli::client::is_loopback;

pub const KEY_VARIABLE: &str = "ARTIFICIAL_ANALYSIS_API_KEY";
const LARGEST_MIB: usize = 64;
const DEADLINE: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub enum Place {
    File(PathBuf),
    Url(Url),
}

impl Place {
    pub fn parse(text: &str) -> Self {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map_or_else(|| Self::File(text.into()), Self::Url)
    }

    pub async fn read(&self, source: Source) -> Result<Vec<u8>> {
        let (mut bytes, most) = (Vec::new(), LARGEST_MIB << 20);
        match self {
            Self::File(path) => {
                tokio::fs::File::open(path).await?.take(most as u64 + 1).read_to_end(&mut bytes).await?;
            }
            Self::Url(url) => {
                let mut response = get(url, source).await?;
                while bytes.len() <= most
                    && let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)?
                {
                    bytes.extend_from_slice(&chunk);
                }
            }
        }
        ensure!(bytes.len() <= most, "it is over the limit of {LARGEST_MIB} MiB");
        Ok(bytes)
    }
}

/// A URL's query and user may hold a secret.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Url(url) => write!(f, "{}{}", url.origin().ascii_serialization(), url.path()),
        }
    }
}

pub fn key() -> Option<String> {
    std::env::var(KEY_VARIABLE).ok().map(|key| key.trim().to_owned()).filter(|key| !key.is_empty())
}

async fn get(url: &Url, source: Source) -> Result<reqwest::Response> {
    let key = key().filter(|_| source == Source::ArtificialAnalysis);
    let mut client = reqwest::Client::builder()
        .user_agent(concat!("turnout/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10))
        .timeout(DEADLINE)
        // A redirect would take the key along.
        .redirect(if key.is_some() { Policy::none() } else { Policy::default() });
    if is_loopback(url) {
        client = client.no_proxy();
    }
    let request = key.iter().fold(client.build()?.get(url.clone()), |request, key| request.header("x-api-key", key));
    let sent = request
        .send()
        .await
        .map_err(|error| anyhow::anyhow!("{}", anyhow::Error::from(error.without_url()).root_cause()));
    let response = sent.context("it cannot be reached")?;
    ensure!(response.status().is_success(), "it answered {}", response.status());
    Ok(response)
}
