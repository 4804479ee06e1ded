use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use crate::call::client_builder;

/// Envoy's admin interface.
pub struct Admin(reqwest::Client);

impl Admin {
    pub(crate) fn at(socket: &Path) -> Self {
        Self(client_builder().unix_socket(socket).build().expect("an HTTP client"))
    }

    pub async fn get(&self, path: &str) -> String {
        let reply = self.0.get(format!("http://localhost{path}")).send().await.expect("Envoy's admin socket answers");
        reply.error_for_status().expect("a known admin path").text().await.expect("a whole reply")
    }

    /// Every counter and gauge.
    pub async fn stats(&self) -> BTreeMap<String, u64> {
        let stat =
            |line: &str| line.rsplit_once(": ").and_then(|(name, value)| Some((name.into(), value.parse().ok()?)));
        self.get("/stats").await.lines().filter_map(stat).collect()
    }

    /// The sum of the stats whose names end so. There must be one.
    pub async fn stat(&self, suffix: &str) -> u64 {
        let found = self.stats().await.into_iter().filter(|(name, _)| name.ends_with(suffix));
        found.map(|(_, value)| value).reduce(|sum, value| sum + value).unwrap_or_else(|| panic!("no stat {suffix}"))
    }

    pub async fn config_dump(&self) -> Value {
        serde_json::from_str(&self.get("/config_dump?include_eds").await).expect("the dump is JSON")
    }
}
