//! Where a provider is: `base_url`, `ca_file` and `proxy`. No message repeats a URL, which may hold a secret.

use std::path::Path;

use turnout_routing::{Endpoint, Name};
use url::{Host, Position, Url};

use crate::yaml::{Fields, Node};
use crate::{Preset, Upstream, short_hash};

const APPENDED: [&str; 4] = ["/chat/completions", "/responses", "/messages", "/embeddings"];

/// A disabled provider may have no address.
pub(super) fn read(fields: &Fields<'_>, preset: &Preset, enabled: bool, dir: &Path) -> Option<(Url, Upstream)> {
    let ca_file = fields.written("ca_file").and_then(Node::text).map(|path| dir.join(path));
    let proxy = fields.written("proxy").and_then(proxy);
    let url = match (fields.written("base_url"), preset.base_url) {
        (Some(node), _) => base_url(node)?,
        (None, Some(url)) => Url::parse(url).ok()?,
        (None, None) if enabled => return refuse_without_address(fields),
        (None, None) => return None,
    };
    let tls = url.scheme() == "https";
    if let Some(node) = fields.get("ca_file").filter(|_| !tls) {
        node.error("a CA needs an https base_url, and this one is http");
    }
    let (host, port) = server(&url)?;
    Some((url, Upstream { host, port, tls, ca_file, proxy }))
}

fn refuse_without_address<T>(fields: &Fields<'_>) -> Option<T> {
    let Some(node) = fields.get("impl") else {
        return fields.node.refuse("an enabled provider needs an \"impl\" or a \"base_url\"");
    };
    let label = node.value_or_blank();
    let known = Preset::named(label).is_some();
    let reason = format!("\"{label}\" {}needs a base_url", if known { "" } else { "is not a preset, so it " });
    node.error_near(reason, label, Preset::ALL.iter().filter(|_| !known).map(|preset| preset.name));
    None
}

/// An http or https URL without credentials.
pub(super) fn web_url(node: &Node<'_>, credentials_hint: &str) -> Option<Url> {
    let text = node.text()?;
    if text.trim().contains(|c: char| c.is_whitespace() || c.is_control()) {
        return node.refuse("a URL cannot hold a space or a control character");
    }
    match Url::parse(text) {
        Ok(url) if !url.username().is_empty() || url.password().is_some() => {
            node.refuse(format!("the URL holds credentials, {credentials_hint}"))
        }
        Ok(url) if url.port() == Some(0) => node.refuse("the URL's port is 0"),
        Ok(url) if url.domain().is_some_and(|host| !is_host_name(host)) => node.refuse("the URL's host is not valid"),
        Ok(url) if matches!(url.scheme(), "http" | "https") => Some(url),
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
            node.refuse("expected a URL that starts with http:// or https://")
        }
        Err(error) => node.refuse(format!("this is not a URL: {error}")),
    }
}

pub(super) fn is_host_name(host: &str) -> bool {
    host.len() <= 253 && host.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-'))
}

fn base_url(node: &Node<'_>) -> Option<Url> {
    let url = web_url(node, "which would show in logs; use api_key_env or headers")?;
    if url.fragment().is_some() {
        return node.refuse("a base_url cannot have a #fragment");
    }
    match APPENDED.iter().find(|path| url.path().trim_end_matches('/').ends_with(**path)) {
        Some(path) => node.refuse(format!("leave {path} out: turnout appends it")),
        None => Some(url),
    }
}

fn proxy(node: &Node<'_>) -> Option<(String, u16)> {
    let url = web_url(node, "which would show in Envoy's configuration; use a proxy that needs none from this host")?;
    if url.scheme() != "http" || &url[Position::BeforePath..] != "/" {
        return node.refuse("expected http://HOST:PORT, a proxy that takes CONNECT");
    }
    server(&url)
}

fn server(url: &Url) -> Option<(String, u16)> {
    let host = match url.host()? {
        Host::Ipv6(address) => address.to_string(),
        host => host.to_string(),
    };
    Some((host, url.port_or_known_default()?))
}

pub(super) fn describe(url: &Url, upstream: &Upstream) -> Endpoint {
    Endpoint {
        cluster: cluster(upstream),
        tls: upstream.tls,
        authority: url[Position::BeforeHost..Position::AfterPort].to_owned(),
        path: url.path().trim_end_matches('/').to_owned(),
        query: url.query().unwrap_or_default().to_owned(),
    }
}

/// Without colons, which Envoy rewrites in the names of its statistics.
pub(super) fn cluster(upstream: &Upstream) -> Name {
    let Upstream { host, port, tls, ca_file, proxy } = upstream;
    let ca_file = ca_file.as_ref().map(|path| path.as_os_str().as_encoded_bytes()).unwrap_or_default();
    let proxy = proxy.as_ref().map(|(host, port)| format!("{host}:{port}")).unwrap_or_default();
    let hash = short_hash(&[host.as_bytes(), &port.to_be_bytes(), &[u8::from(*tls)], ca_file, proxy.as_bytes()], 10);
    format!("{}_{port}_{hash}", host.replace(':', "-")).into()
}
