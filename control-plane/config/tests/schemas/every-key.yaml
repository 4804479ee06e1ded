# Between them, these documents use every key of the schemas, in every form that it can take.
routing:
  version: 1
  providers:
    a:
      impl: anthropic
      account: team
      description: The main account
      enabled: true
      drain: false
      wire: messages
      base_url: https://a.example/v1
      ca_file: ca.pem
      proxy: http://proxy.example:3128
      auth_header: x-api-key
      api_key_env: A_KEY
      headers: { x-org: one }
      capabilities: { tools: true, streaming: true }
      networks: [public, corporate]
      fg_transport: bridge
      timeout_ms: { default: 9000, small: 9000, medium: 9000, high: 9000 }
      models: &models { small: m, medium: m, high: m }
      available_models: [m]
      model_info:
        m:
          wire: messages
          context_length: 1000
          max_output: 100
          price: { input: 1, output: 2, cache_read: 0.1, cache_write: 1.25 }
          supports_images: true
          quality_tier: economy
          auto_eligible: true
          thinking: budget
          drop_params: [top_p]
          routing_assignments: [auto]
          supports_systemone: false
    b: { impl: openai, api_key_file: key, timeout_ms: 9000, models: *models }
    c: { impl: openai, api_key_command: pass c, models: *models }
    d: { impl: openai, api_key_command: [pass, d], models: *models }
    e:
      impl: openai
      models: *models
      credentials:
        - { label: one, api_key_env: E_KEY, models: [m], enabled: true }
        - { label: two, api_key_file: key }
        - { label: three, api_key_command: pass e }
        - { label: four, api_key_command: [pass, e] }
    f:
      impl: claude-code
      models: *models
      cli: { command: claude, args: [--verbose], env: &env { A: text, B: { from: C } }, max_concurrent: 1 }
  routes:
    bg-a: { provider: a, complexity: small, offload: true, caller_models: any, model_profiles: { asked: *models }, max_cost: 1 }
  defaults: &defaults { fg-chat: { provider: a }, background: { provider: a } }
  semantic_routing:
    enabled: true
    offload_bands: [small, medium, high]
    targets:
      - { provider: b, require_network: public, enabled: true, scope: [fg], offload_bands: [small] }
      - { provider: c, offload_bands: { small: [fg], medium: [fg], high: [bg] } }
  classifier: { enabled: true, impl: local-llm, model: a/m, timeout_ms: 500, max_request_bytes: 100, bands: [small] }
  smart_routing:
    enabled: true
    graceful_degradation: true
    diagnostics: true
    record_prompts: false
    mode_weights: { fast: 0.1, auto: 0.5, best: 0.9 }
    weights: { file: weights.bin, sha256: DIGEST }
    judge:
      enabled: true
      model: a/m
      impl: chat
      logprobs: true
      modes: [auto]
      deadline_s: 0.5
      confidence_below: 0.5
      complexity_between: [0.3, 0.6]
      not_low_anchor: true
      always: false
      apply_min_confidence: 0.5
      apply_min_escalation: 0.5
      context_turns: 1
      context_chars: 100
      ask_chars: 100
      shadow: true
      shadow_sample_rate: 0.1
  embeddings: { search: [b/embed] }
  network: { sensor: inside.example, interval_ms: 1000 }
  auth: keys
  keys:
    one: { token_env: ONE, allow: ["a/*"], agent: pi, job: bg-a, budget: { usd: 5, per: day }, rpm: 1, tpm: 1, max_cost: 1 }
    two: { token_sha256: abcdefabcdefabcdefabcdefabcdefabcdefabcdefabcdefabcdefabcdefabcd }
  limits: { buffered_mib: 64 }
  ledger: { retention_days: 30 }
  probes: { interval_ms: 1000 }
  pools:
    list: [a/m]
    fixed: { members: [a/m], benchmark_sort: false }
    free: { preferred: [a/m], include: free, exclude: [b/m], effort: low }
  benchmark_sort: true
  subagents: { opus: a/m, sonnet: a/m, haiku: a/m, fable: a/m, default: pool/list }
  offload: { claude: { enabled: true, scope: all }, codex: false }
  breakers: { enabled: true, cooldown_ms: 1000 }
  ladders:
    medium: &ladder
      - { id: one, kind: cli, enabled: true, quota: q, note: first, max_concurrent: 1, command: c, args: ["{task}"], env: *env }
      - { id: two, kind: relay, spec: pool/list }
  cli_lane: { command: c, args: ["{spec}", "{task}"], env: *env }
  mcp: { max_wait_ms: 1000, allowed_roots: [work] }
  dispatch_walk: { idle_ms: 1000, max_lanes: 2 }

# The keys that cannot stand beside those above.
other_routing:
  providers: { a: { impl: openai, models: *models }, b: { impl: openai, models: *models } }
  defaults: *defaults
  network: { mode: public }
  pools: { list: [a/m] }
  offload: false
  ladder: *ladder

fallback:
  version: 1
  chains: { a: [{ provider: b, when: { network: [public] } }] }
  retry_on: [timeout]
  same_provider_retries: 1
  enforce_capabilities: true
