providers:
  anthropic:
    impl: anthropic # reads ANTHROPIC_API_KEY, from the Secret turnout-provider-keys
    capabilities: { tools: true }
    fg_transport: bridge
    models: { small: claude-haiku-4-5, medium: claude-sonnet-5-6, high: claude-opus-5-6 }

defaults:
  fg-chat: { provider: anthropic, complexity: high }
  background: { provider: anthropic, complexity: medium }

# Every call needs a key. Add one with `turnout keys create NAME --config envoy/kubernetes/config`.
keys: {}
