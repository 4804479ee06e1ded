# Which account and model serves each call. A saved edit takes effect at once; `turnout check` validates it.
# This works with ANTHROPIC_API_KEY, OPENAI_API_KEY or both: an account whose key is missing is skipped.
# For other providers, run `turnout init --config DIR`, or see docs/configuration.md.
version: 1

providers:
  anthropic: # an account that gets billed; the id is yours to choose
    impl: anthropic
    api_key_env: ANTHROPIC_API_KEY
    capabilities: { tools: true }
    fg_transport: bridge # it may serve Claude Code, with its own key
    models: { small: claude-haiku-4-5, medium: claude-sonnet-5-6, high: claude-opus-5-6 }
  openai:
    impl: openai
    wire: responses
    api_key_env: OPENAI_API_KEY
    capabilities: { tools: true }
    fg_transport: bridge
    models: { small: gpt-5.4-mini, medium: gpt-5.5, high: gpt-6.3-astra }

# A call takes routes[JOB/AGENT], else routes[JOB], else a default.
routes:
  fg-chat/codex: { provider: openai, complexity: high }
  # The effort that these two agents send picks the band.
  fg-chat/opencode: { provider: anthropic, complexity: from-caller }
  fg-chat/pi: { provider: anthropic, complexity: from-caller }

defaults:
  fg-chat: { provider: anthropic, complexity: high } # any other conversation
  background: { provider: anthropic, complexity: medium } # any other service
