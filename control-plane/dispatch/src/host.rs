//! Where a dispatch comes from.

use serde::{Deserialize, Serialize};
use url::Url;

/// Whether a subagent of the calling session can reach a relay rung.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Host {
    /// A Claude session whose own traffic reaches the router.
    #[default]
    Routed,
    /// A Claude session that talks to the vendor directly.
    Bypassed,
    /// No Claude session, and so no subagent: a script, a cron job or another agent.
    Unknown,
}

impl Host {
    /// `variable` reads the caller's environment.
    pub fn classify(variable: impl Fn(&str) -> Option<String>, router: &Url) -> Self {
        if variable("CLAUDECODE").is_none_or(|value| value.is_empty()) {
            return Self::Unknown;
        }
        let reaches_router = |base: Url| match base.host() {
            _ if base.origin() == router.origin() => true,
            Some(url::Host::Ipv4(address)) => address.is_loopback(),
            Some(url::Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(url::Host::Domain("localhost")),
        };
        let base = variable("ANTHROPIC_BASE_URL").and_then(|text| Url::parse(&text).ok());
        if base.is_some_and(reaches_router) { Self::Routed } else { Self::Bypassed }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Routed => "routed",
            Self::Bypassed => "bypassed",
            Self::Unknown => "unknown",
        }
    }
}

/// Where a command will be run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Platform {
    #[default]
    Posix,
    Windows,
}
