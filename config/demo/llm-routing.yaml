# The configuration of `make demo`. Every provider is simulated: no real model answers, and nothing is billed.
# The demo serves a copy of this folder, with the providers' ports changed to the ones that they got.

providers:
  simulated-chat:
    account: simulated-team-subscription
    wire: chat
    base_url: http://127.0.0.1:12441/v1
    api_key_env: SIMULATED_KEY
    capabilities: { tools: true }
    available_models: &models [sim-mini, sim-standard, sim-max]
    models: { small: sim-mini, medium: sim-standard, high: sim-max }
    model_info: # invented, in dollars per million tokens
      sim-mini: &mini
        price: { input: 0.1, output: 0.4, cache_read: 0.01, cache_write: 0.125 }
        context_length: 128000
        quality_tier: economy
        auto_eligible: true
      sim-standard: &standard
        price: { input: 1, output: 4, cache_read: 0.1, cache_write: 1.25 }
        context_length: 200000
        quality_tier: balanced
        auto_eligible: true
      sim-max: &max
        price: { input: 5, output: 20, cache_read: 0.5, cache_write: 6.25 }
        context_length: 400000
        quality_tier: premium
        auto_eligible: true

  simulated-messages:
    account: simulated-personal-subscription
    wire: messages
    base_url: http://127.0.0.1:12442/v1
    api_key_env: SIMULATED_KEY
    fg_transport: bridge
    capabilities: { tools: true }
    available_models: *models
    models: { small: sim-mini, medium: sim-standard, high: sim-max }
    model_info: { sim-mini: *mini, sim-standard: *standard, sim-max: *max }

  simulated-responses:
    account: simulated-metered-key
    wire: responses
    base_url: http://127.0.0.1:12443/v1
    api_key_env: SIMULATED_KEY
    capabilities: { tools: true }
    available_models: *models
    models: { small: sim-mini, medium: sim-standard, high: sim-max }
    model_info:
      sim-mini: *mini
      sim-standard: *standard
      sim-max: { <<: *max, price: { input: 3, output: 15, cache_read: 0.3, cache_write: 3.75 } }

  simulated-fast:
    account: simulated-metered-key
    base_url: http://127.0.0.1:12444/v1
    api_key_env: SIMULATED_KEY
    models: { small: sim-mini, medium: sim-standard }
    model_info: { sim-mini: *mini, sim-standard: *standard }

  simulated-laptop:
    account: simulated-local-server
    base_url: http://127.0.0.1:12445/v1
    api_key_env: SIMULATED_KEY
    capabilities: { tools: true }
    models: { small: sim-mini }
    model_info: &free
      sim-mini: { price: { input: 0, output: 0 }, context_length: 128000 }

  simulated-rack:
    account: simulated-local-server
    base_url: http://127.0.0.1:12446/v1
    api_key_env: SIMULATED_KEY
    networks: [corporate]
    models: { small: sim-mini }
    model_info: *free

  simulated-judge:
    account: simulated-metered-key
    base_url: http://127.0.0.1:12447/v1
    api_key_env: SIMULATED_KEY
    model_info:
      sim-mini: { price: { input: 0.1, output: 0.4 } }

  simulated-retired:
    account: simulated-metered-key
    enabled: false

routes:
  fg-chat/claude: { provider: simulated-messages, complexity: high, caller_models: published }
  fg-chat/codex: { provider: simulated-responses, complexity: high }
  fg-chat/opencode: { provider: simulated-chat, complexity: from-caller }
  fg-chat/pi: { provider: simulated-chat, complexity: from-caller }
  bg-titles: { provider: simulated-chat, complexity: small }
  bg-commit-messages: { provider: simulated-chat, complexity: small }
  bg-log-digest: { provider: simulated-chat, complexity: small }
  bg-tagging: { provider: simulated-chat, complexity: small }
  bg-dedupe: { provider: simulated-chat, complexity: small }
  bg-link-check: { provider: simulated-chat, complexity: small }
  bg-changelog: { provider: simulated-chat, complexity: small }
  bg-spell-check: { provider: simulated-chat, complexity: small }
  bg-triage: { provider: simulated-chat, complexity: small }
  bg-alerts: { provider: simulated-chat, complexity: small }
  bg-labels: { provider: simulated-chat, complexity: small }
  bg-inbox-sort: { provider: simulated-chat, complexity: small }
  bg-glossary: { provider: simulated-chat, complexity: small }
  bg-snippets: { provider: simulated-chat, complexity: small }
  bg-summaries: { provider: simulated-chat, complexity: medium }
  bg-docs-writer: { provider: simulated-chat, complexity: medium }
  bg-test-writer: { provider: simulated-chat, complexity: medium }
  bg-release-notes: { provider: simulated-chat, complexity: medium }
  bg-translation: { provider: simulated-chat, complexity: medium }
  bg-search-index: { provider: simulated-chat, complexity: medium }
  bg-runbooks: { provider: simulated-chat, complexity: medium }
  bg-faq: { provider: simulated-chat, complexity: medium }
  bg-migration-notes: { provider: simulated-chat, complexity: medium }
  bg-onboarding: { provider: simulated-chat, complexity: medium }
  bg-code-review: { provider: simulated-messages, complexity: high }
  bg-security-scan: { provider: simulated-messages, complexity: high }
  bg-architecture: { provider: simulated-messages, complexity: high }
  bg-incident-report: { provider: simulated-messages, complexity: high }
  bg-planning: { provider: simulated-messages, complexity: high }
  bg-moderation: { provider: simulated-fast, complexity: small }
  bg-autocomplete: { provider: simulated-fast, complexity: small }

defaults:
  fg-chat: { provider: simulated-chat, complexity: high }
  background: { provider: simulated-chat, complexity: medium }

network: { mode: public }

semantic_routing:
  enabled: true
  offload_bands: [small]
  targets:
    - { provider: simulated-rack, require_network: corporate, enabled: true }
    - { provider: simulated-laptop, require_network: public, enabled: true, scope: [fg] }

pools:
  medium: [simulated-responses/sim-standard, simulated-chat/sim-standard, simulated-messages/sim-standard]
  small: [simulated-fast/sim-mini, simulated-chat/sim-mini]

subagents: { default: pool/medium, haiku: pool/small }
offload:
  claude: { enabled: true, scope: subagents }

ladders:
  medium:
    - { id: simulated-cli, kind: cli, command: echo, args: ["{task}"], quota: simulated-plan }
    - { id: medium-pool, kind: relay, spec: pool/medium }
    - { id: strongest, kind: relay, spec: simulated-messages/sim-max, note: The last resort }

keys: # In the demo, each key's token is its name.
  simulated-platform: { token_env: SIMULATED_PLATFORM, budget: { usd: 20, per: day } }
  simulated-research: { token_env: SIMULATED_RESEARCH, budget: { usd: 10, per: day }, rpm: 6000 }
  simulated-services: { token_env: SIMULATED_SERVICES }

smart_routing:
  enabled: true
  diagnostics: true
  judge: { enabled: true, model: simulated-judge/sim-mini, not_low_anchor: true, shadow: true }
