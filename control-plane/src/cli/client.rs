//! The one place where the command line talks to a running router.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use reqwest::redirect::Policy;
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use turnout_config::is_header_value;
use url::{Host, Url};

const DEADLINE: Duration = Duration::from_secs(60);

/// Where a router is.
#[derive(clap::Args)]
pub struct Address {
    /// The router's main port
    #[arg(long, env = "TURNOUT_URL", default_value = "http://127.0.0.1:12435", value_parser = parse_url)]
    url: Url,
}

fn parse_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("expected a URL such as http://127.0.0.1:12435")?;
    if url.query().is_some() || url.fragment().is_some() || !url.username().is_empty() || url.password().is_some() {
        return Err("expected only a scheme, a host, a port and perhaps a path".to_owned());
    }
    Ok(url)
}

impl Address {
    /// Without a trailing slash, and without the `/v1` that agents' settings end in.
    pub fn root(&self) -> &str {
        let root = self.url.as_str().trim_end_matches('/');
        root.strip_suffix("/v1").filter(|_| self.url.path() != "/").unwrap_or(root)
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

/// Flatten this into a command's arguments.
#[derive(clap::Args)]
pub struct Remote {
    #[command(flatten)]
    address: Address,
    /// An operator token [default: the admin-token file under --state, for a router on this machine]
    #[arg(long, env = "TURNOUT_ADMIN_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// A turnout key
    #[arg(long, env = "TURNOUT_KEY", hide_env_values = true)]
    key: Option<String>,
    /// The router's state folder
    #[arg(long, value_name = "DIR", default_value = ".turnout")]
    pub state: PathBuf,
}

impl Remote {
    pub fn url(&self) -> &Url {
        &self.address.url
    }

    pub fn client(&self) -> anyhow::Result<Client> {
        self.connect(reqwest::Client::builder().read_timeout(DEADLINE))
    }

    /// For calls to a model, which the router times out itself.
    pub fn patient_client(&self) -> anyhow::Result<Client> {
        self.connect(reqwest::Client::builder())
    }

    fn connect(&self, builder: reqwest::ClientBuilder) -> anyhow::Result<Client> {
        let local = is_loopback(&self.address.url);
        let (token, key) = (credential("token", self.token.as_deref())?, credential("key", self.key.as_deref())?);
        // This machine's token is never offered to another machine.
        let token = match token {
            None if local => {
                credential("token", std::fs::read_to_string(self.state.join("admin-token")).ok().as_deref())?
            }
            token => token,
        };
        let mut builder = builder.redirect(Policy::none());
        if local {
            builder = builder.no_proxy();
        }
        if self.address.url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        let http = builder.connect_timeout(Duration::from_secs(5)).build()?;
        Ok(Client { http, root: self.address.root().to_owned(), token, key })
    }
}

fn credential(what: &str, value: Option<&str>) -> anyhow::Result<Option<String>> {
    let value = value.map(str::trim).filter(|value| !value.is_empty());
    ensure!(value.is_none_or(is_header_value), "the {what} is not one line of printable ASCII");
    Ok(value.map(str::to_owned))
}

pub struct Client {
    http: reqwest::Client,
    root: String,
    token: Option<String>,
    key: Option<String>,
}

impl Client {
    pub async fn get<T: DeserializeOwned>(&self, path: &str, query: &impl Serialize) -> anyhow::Result<T> {
        let response = self.send(self.request(Method::GET, path).query(query)).await?;
        response.json().await.with_context(|| format!("{} did not answer as a turnout router does", self.root))
    }

    /// Carries the token and the key. `path` starts with a slash.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, [&self.root, path].concat());
        let request = self.token.iter().fold(request, RequestBuilder::bearer_auth);
        self.key.iter().fold(request, |request, key| request.header("x-turnout-key", key))
    }

    /// Any answer but a success is an error that holds the router's own words.
    pub async fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let response = request.send().await.map_err(|error| {
            let cause = anyhow!(error).root_cause().to_string();
            anyhow!("no router answers at {} ({cause}); start one with `turnout up`, or set --url", self.root)
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body: Value = response.json().await.unwrap_or_default();
        let message = ["/error/message", "/error", "/message"].iter().find_map(|at| body.pointer(at)?.as_str());
        let message = message
            .map(|text| format!(": {}", text.replace(|c: char| c.is_control() && c != '\n', " ")))
            .unwrap_or_default();
        let hint = match status {
            StatusCode::UNAUTHORIZED => " (give a key with --key, or an operator token with --token or --state)",
            _ => "",
        };
        bail!("{} answered {status}{message}{hint}", self.root)
    }
}
