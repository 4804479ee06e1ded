# The configuration of `make demo`. Both providers are simulated: no real model answers, and nothing is billed.
# The demo serves a copy of this folder, with the providers' ports changed to the ones that they got.

providers:
  simulated-chat:
    wire: chat
    base_url: http://127.0.0.1:12441/v1
    api_key_env: SIMULATED_CHAT_KEY
    capabilities: { tools: true }
    models: { small: sim-mini, medium: sim-standard, high: sim-max }
    model_info: &prices # invented, in dollars per million tokens
      sim-mini: { price: { input: 0.1, output: 0.4, cache_read: 0.01, cache_write: 0.125 } }
      sim-standard: { price: { input: 1, output: 4, cache_read: 0.1, cache_write: 1.25 } }
      sim-max: { price: { input: 5, output: 20, cache_read: 0.5, cache_write: 6.25 } }

  simulated-messages:
    wire: messages
    base_url: http://127.0.0.1:12442/v1
    api_key_env: SIMULATED_MESSAGES_KEY
    capabilities: { tools: true }
    models: { small: sim-mini, medium: sim-standard, high: sim-max }
    model_info: *prices

routes:
  bg-titles: { provider: simulated-chat, complexity: small }

defaults:
  fg-chat: { provider: simulated-chat, complexity: high }
  background: { provider: simulated-chat, complexity: medium }
