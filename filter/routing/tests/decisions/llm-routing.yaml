# A workstation with two subscriptions, three metered keys, two local servers and a placeholder. Nothing is contacted.
version: 1

x-claude: &claude { small: claude-haiku-4.5, medium: claude-sonnet-5, high: claude-opus-5 }

providers:
  claude-code-max:
    account: anthropic-subscription
    impl: claude-code
    api_key_env: MAX_KEY
    fg_transport: anthropic-passthrough
    capabilities: { tools: false, streaming: true }
    models: *claude
  gh-copilot:
    account: copilot-subscription
    description: The company's contract
    impl: copilot
    capabilities: { tools: true }
    available_models: [claude-haiku-4.5, claude-sonnet-4.6, claude-sonnet-5, gpt-4o, gpt-4o-mini]
    models: { small: claude-haiku-4.5, medium: claude-sonnet-4.6, high: claude-sonnet-5 }
  groq:
    impl: groq
    models: { small: llama-3.1-8b-instant, medium: llama-3.3-70b-versatile, high: openai/gpt-oss-120b }
  openai:
    impl: openai
    capabilities: { tools: true }
    models: { small: gpt-4o-mini, medium: gpt-4o, high: gpt-4o }
  anthropic-api:
    impl: anthropic
    fg_transport: bridge
    capabilities: { tools: true }
    models: *claude
  qwen-local:
    impl: qwen-local
    base_url: http://rack.corp.example:8000/v1
    capabilities: { tools: true }
    timeout_ms: { default: 60000, medium: 150000 }
    models: { small: qwen-fast, medium: qwen-normal, high: qwen-deep }
  qwen-laptop:
    impl: qwen-laptop
    base_url: http://127.0.0.1:8081/v1
    capabilities: { tools: true }
    timeout_ms: 20000
    models: { small: qwen-mini }
  gaia:
    account: corporate-api
    enabled: false
    available_models: []

routes:
  fg-chat/claude: { provider: claude-code-max, complexity: high }
  fg-chat/opencode: { provider: gh-copilot, complexity: from-caller }
  fg-chat/pi: { provider: gh-copilot, complexity: from-caller }
  bg-observation-writer: { provider: gh-copilot, complexity: small }
  bg-observation-writer/pi: { provider: openai, complexity: medium }
  bg-audit: { provider: groq, complexity: small, offload: false, caller_models: any }
  bg-review:
    provider: gh-copilot
    complexity: from-caller
    model_profiles: { house: { medium: gpt-4o } }

defaults:
  fg-chat: { provider: gh-copilot, complexity: high }
  background: { provider: gh-copilot, complexity: medium }

semantic_routing:
  enabled: true
  offload_bands: [small]
  targets:
    - { provider: qwen-local, require_network: corporate, enabled: true, scope: [fg, bg] }
    - { provider: qwen-laptop, require_network: public, enabled: false, scope: [fg] }

classifier: { enabled: false, impl: none }

network: { sensor: "http://127.0.0.1:3034" }

embeddings:
  search: [openai/embed-3, groq/embed-3]

keys:
  team: { token_env: TEAM_KEY, allow: ["gh-copilot/*", "*/*-mini"] }
