//! The configuration that most tests need.

use crate::Provider;

/// An `llm-routing.yaml` with these providers. The first serves both defaults: `fg-chat` on band `high`, and
/// `background` on `medium`. More top-level sections may be appended.
pub fn routing(providers: &[&Provider]) -> String {
    let entries: String = providers.iter().map(|provider| format!("  {}\n", provider.yaml())).collect();
    let first = providers[0].name();
    format!(
        "providers:\n{entries}defaults:\n  fg-chat: {{ provider: {first}, complexity: high }}\n  \
         background: {{ provider: {first}, complexity: medium }}\n"
    )
}

/// An `llm-fallback.yaml` in which the first provider falls back to the others in order.
pub fn chain(providers: &[&Provider]) -> String {
    let rest: Vec<_> = providers[1..].iter().map(|provider| format!("{{ provider: {} }}", provider.name())).collect();
    format!("chains:\n  {}: [{}]\n", providers[0].name(), rest.join(", "))
}
