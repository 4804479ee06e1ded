model_list:
  - model_name: chat
    litellm_params: { model: hosted_vllm/bench-high, use_chat_completions_api: true, api_base: "http://127.0.0.1:9000/v1", api_key: dummy }
  - model_name: responses
    litellm_params: { model: openai/responses/bench-high, api_base: "http://127.0.0.1:9000/v1", api_key: dummy }
  - model_name: messages
    litellm_params: { model: anthropic/bench-high, api_base: "http://127.0.0.1:9000", api_key: dummy }
litellm_settings: { drop_params: true, telemetry: false }
general_settings: { master_key: benchmark-key-0123456789abcdef }
router_settings: { disable_cooldowns: true, num_retries: 0 }
