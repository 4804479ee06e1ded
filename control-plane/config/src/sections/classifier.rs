//! `classifier`: who may lower the band of a `from-caller` route.

use turnout_routing::{Band, Classifier, Method};
use turnout_signals::Protocol;

use super::{BANDS, Providers, smart_routing};
use crate::yaml::Node;

const KEYS: [&str; 6] = ["enabled", "impl", "model", "timeout_ms", "max_request_bytes", "bands"];
const IMPLS: [&str; 7] = ["none", "builtin", "chat", "local-llm", "systemone", "service", "http"];

/// `None` unless it is to take effect.
pub(super) fn read(section: &Node<'_>, providers: &Providers) -> Option<Classifier> {
    let fields = section.fields_except(&KEYS, |key, node| {
        let misnamed = key == "allowed_bands";
        if misnamed {
            node.error_near("unknown key", "bands", ["bands"]);
        }
        misnamed
    })?;
    let timeout_ms = fields.get("timeout_ms").and_then(|node| node.whole(100..=10_000)).unwrap_or(2000);
    let max_request_bytes =
        fields.get("max_request_bytes").and_then(|node| node.whole(1..=u64::from(u32::MAX))).unwrap_or(20_000);
    let bands = fields.get("bands").and_then(|node| node.choices(&BANDS)).unwrap_or([Band::Small].into());
    let model = fields.get("model").and_then(|node| smart_routing::advisor(node, providers)).map(|(_, spec)| spec);
    let enabled = fields.flag("enabled", false);
    let named = fields.get("impl").map_or(Some("none"), |node| node.choice(&IMPLS.map(|name| (name, name))))?;
    if let Some(node) = fields.get("impl").filter(|_| named == "http") {
        node.warn("http is an older name for service");
    }
    let remote = |protocol| {
        if model.is_none() {
            section.warn("it names no model, so it asks the server at CLASSIFIER_BASE_URL");
        }
        Some(Method::Remote { protocol, model })
    };
    let idle = |why: &str| {
        section.warn(why);
        None
    };
    let method = match (enabled, named) {
        (false, "none") => None,
        (false, _) => idle("it names an impl but is not enabled"),
        (true, "none") => idle("it is enabled with impl: none, so it has no effect"),
        (true, "builtin") => Some(Method::Builtin),
        (true, "chat") => remote(Protocol::Chat { logprobs: false, local: false }),
        (true, "local-llm") => remote(Protocol::Chat { logprobs: false, local: true }),
        (true, "systemone") => remote(Protocol::SystemOne),
        (true, _) => remote(Protocol::Service),
    };
    Some(Classifier { method: method?, timeout_ms, max_request_bytes, bands })
}
