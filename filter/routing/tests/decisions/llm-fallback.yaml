version: 1
chains:
  gh-copilot:
    - { provider: claude-code-max, when: { network: [public] } }
    - { provider: groq }
    - { provider: openai }
  claude-code-max: [{ provider: gh-copilot }, { provider: anthropic-api }]
  groq: [{ provider: openai }]
  openai: [{ provider: anthropic-api }, { provider: qwen-laptop }]
retry_on: [quota_exhausted, provider_unavailable, network_error, timeout, gateway_5xx]
same_provider_retries: 1
enforce_capabilities: true
