//! The text of the two files. Whatever a user supplied is written as a JSON string, which is a YAML string too.

use serde_json::Value;

use super::Account;

pub(super) fn routing(first: &Account<'_>, accounts: &[Account<'_>]) -> String {
    let providers: String = accounts.iter().map(provider).collect();
    let id = first.id;
    format!(
        "\
# Which account and model serves each call. A saved edit takes effect at once; `turnout check` validates it.
version: 1

# A provider is an account that gets billed. `models` gives its model for each band of difficulty, and
# `fg_transport: bridge` lets it serve Claude Code with its own key.
providers:
{providers}
# A call takes routes[JOB/AGENT], else routes[JOB], else a default. The job is fg-chat for a conversation with
# an agent, and bg-PROCESS for a service. With from-caller, the agent's own effort setting picks the band.
routes:
  fg-chat/opencode: {{ provider: {id}, complexity: from-caller }}
  fg-chat/pi: {{ provider: {id}, complexity: from-caller }}

defaults:
  fg-chat: {{ provider: {id}, complexity: high }}
  background: {{ provider: {id}, complexity: medium }}
"
    )
}

fn provider(account: &Account<'_>) -> String {
    let [small, medium, high] = account.models.map(Value::from);
    let lines = [
        Some(format!("impl: {}", account.preset)),
        // OpenAI's newer models take tools and reasoning together only on this wire. Other servers may lack it.
        (account.preset == "openai" && account.base_url.is_none()).then(|| "wire: responses".to_owned()),
        account.base_url.as_deref().map(|url| format!("base_url: {}", Value::from(url))),
        account.key_env.map(|name| format!("api_key_env: {name}")),
        Some("capabilities: { tools: true }".to_owned()),
        Some("fg_transport: bridge".to_owned()),
        Some(format!("models: {{ small: {small}, medium: {medium}, high: {high} }}")),
    ];
    format!("  {}:\n{}", account.id, lines.iter().flatten().map(|line| format!("    {line}\n")).collect::<String>())
}

pub(super) fn fallback(first: &Account<'_>, others: &[Account<'_>]) -> String {
    let hops: String = match others {
        [] => "    # - provider: another-account\n".to_owned(),
        _ => others.iter().map(|account| format!("    - provider: {}\n", account.id)).collect(),
    };
    format!(
        "\
# What to try next when a provider fails. A fallback uses its own model for the call's band.
version: 1

chains:
  {}:
{hops}
# The failures that advance a chain. Any other goes back to the caller as it came.
retry_on: [quota_exhausted, provider_unavailable, network_error, timeout, gateway_5xx, context_exceeded]
",
        first.id
    )
}
