//! The probes' and the judge's HTTP. It ignores the proxy variables and follows no redirect, so a key goes only where Envoy sends it.

mod tunnel;

use std::collections::BTreeMap;

use anyhow::{Context, bail};
use reqwest::redirect::Policy;
use reqwest::{Certificate, Client, ClientBuilder, Proxy, Response};
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;
use turnout_config::Upstream;

const LARGEST_REPLY: usize = 8 << 20;

/// Loading the system's roots is slow, so the clients that trust them are kept, by proxy.
static TRUSTING_SYSTEM: Mutex<BTreeMap<Option<String>, Client>> = Mutex::const_new(BTreeMap::new());

/// A probe makes a new connection each time, because being able to is what it tests.
const PROBE_CONNECTIONS: usize = 0;
const JUDGE_CONNECTIONS: usize = 8;

pub async fn to_provider(upstream: &Upstream) -> anyhow::Result<Client> {
    match own_roots(upstream).await? {
        None if upstream.tls => client(true, proxy(upstream)).await,
        roots => reaching(upstream, roots, PROBE_CONNECTIONS),
    }
}

/// For a judge, whose deadline leaves no time for a handshake.
pub async fn kept_open(upstream: &Upstream) -> anyhow::Result<Client> {
    let (roots, upstream) = (own_roots(upstream).await?, upstream.clone());
    tokio::task::spawn_blocking(move || reaching(&upstream, roots, JUDGE_CONNECTIONS)).await?
}

fn reaching(upstream: &Upstream, roots: Option<Vec<Certificate>>, idle: usize) -> anyhow::Result<Client> {
    let builder = match proxy(upstream) {
        proxy if upstream.tls => builder(roots, proxy.as_deref(), idle)?,
        None => builder(Some(Vec::new()), None, idle)?,
        Some(proxy) => {
            tunnel::through(builder(Some(Vec::new()), None, idle)?, &proxy, &origin(&upstream.host, upstream.port))?
        }
    };
    Ok(builder.build()?)
}

fn proxy(upstream: &Upstream) -> Option<String> {
    upstream.proxy.as_ref().map(|(host, port)| origin(host, *port))
}

fn origin(host: &str, port: u16) -> String {
    if host.contains(':') { format!("http://[{host}]:{port}") } else { format!("http://{host}:{port}") }
}

async fn own_roots(upstream: &Upstream) -> anyhow::Result<Option<Vec<Certificate>>> {
    let Some(path) = &upstream.ca_file else { return Ok(None) };
    let pem = tokio::fs::read(path).await.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Some(Certificate::from_pem_bundle(&pem)?))
}

pub async fn client(tls: bool, proxy: Option<String>) -> anyhow::Result<Client> {
    if !tls {
        return Ok(builder(Some(Vec::new()), proxy.as_deref(), PROBE_CONNECTIONS)?.build()?);
    }
    let mut kept = TRUSTING_SYSTEM.lock().await;
    if let Some(client) = kept.get(&proxy) {
        return Ok(client.clone());
    }
    let through = proxy.clone();
    let build = move || anyhow::Ok(builder(None, through.as_deref(), PROBE_CONNECTIONS)?.build()?);
    let client = tokio::task::spawn_blocking(build).await??;
    Ok(kept.entry(proxy).or_insert(client).clone())
}

fn builder(roots: Option<Vec<Certificate>>, proxy: Option<&str>, idle: usize) -> anyhow::Result<ClientBuilder> {
    let mut builder = Client::builder()
        .no_proxy()
        .redirect(Policy::none())
        .pool_max_idle_per_host(idle)
        .user_agent(concat!("turnout/", env!("CARGO_PKG_VERSION")));
    if let Some(roots) = roots {
        builder = builder.tls_certs_only(roots);
    }
    if let Some(proxy) = proxy {
        builder = builder.proxy(Proxy::all(proxy)?);
    }
    Ok(builder)
}

/// No error repeats the URL or the reply.
pub async fn json<T: DeserializeOwned>(mut response: Response) -> anyhow::Result<T> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        body.extend_from_slice(&chunk);
        if body.len() > LARGEST_REPLY {
            bail!("its reply is over 8 MiB");
        }
    }
    serde_json::from_slice(&body).ok().context("its reply is not the JSON expected")
}
