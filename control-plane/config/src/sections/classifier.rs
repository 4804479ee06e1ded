//! `classifier` is checked, so that a file that has one loads. It decides nothing.

use super::BANDS;
use crate::yaml::Node;

const KEYS: [&str; 5] = ["enabled", "impl", "timeout_ms", "max_request_bytes", "bands"];
const IMPLS: [&str; 4] = ["none", "local-llm", "service", "http"];

pub(super) fn check(section: &Node<'_>) -> Option<()> {
    let fields = section.fields_except(&KEYS, |key, node| {
        let misnamed = key == "allowed_bands";
        if misnamed {
            node.error_near("unknown key", "bands", ["bands"]);
        }
        misnamed
    })?;
    fields.get("timeout_ms").and_then(|node| node.whole::<u32>(100..=10_000));
    fields.get("max_request_bytes").and_then(|node| node.whole::<u32>(1..=u64::from(u32::MAX)));
    fields.get("bands").and_then(|node| node.choices(&BANDS));
    let enabled = fields.flag("enabled", false);
    let named = fields.get("impl").map_or(Some("none"), |node| node.choice(&IMPLS.map(|name| (name, name))))?;
    if let Some(node) = fields.get("impl").filter(|_| named == "http") {
        node.warn("http is an older name for service");
    }
    match (enabled, named) {
        (true, "none") => section.warn("it is enabled with impl: none, so it has no effect"),
        (true, _) => section.warn("it has no effect: this version of turnout does not classify prompts"),
        (false, "none") => {}
        (false, _) => section.warn("it names an impl but is not enabled"),
    }
    Some(())
}
