//! With no keys, being on this machine is the only credential. A web page must not be able to borrow it.

use std::net::IpAddr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Denied {
    #[error("the Host header does not name this machine, and auth is none")]
    ForeignHost,
    #[error("requests from other web sites are refused while auth is none")]
    CrossSite,
}

/// Turns away DNS rebinding by its `Host`, and other sites' requests by `Origin` and `Sec-Fetch-Site`.
pub fn check_origin(host: &str, origin: Option<&str>, fetch_site: Option<&str>) -> Result<(), Denied> {
    if !is_loopback(host) {
        return Err(Denied::ForeignHost);
    }
    let foreign_origin = origin.is_some_and(|origin| origin.split_once("://").is_none_or(|(_, site)| site != host));
    if foreign_origin || fetch_site.is_some_and(|site| !matches!(site, "same-origin" | "none")) {
        return Err(Denied::CrossSite);
    }
    Ok(())
}

fn is_loopback(authority: &str) -> bool {
    let host = match authority.rsplit_once(':') {
        Some((host, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => host,
        _ => authority,
    };
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
