config: { workerThreads: "1", adminAddr: "off", statsAddr: "off", readinessAddr: "off", logging: { level: error } }
llm:
  port: 9003
  models:
    - name: chat
      provider: { custom: { formats: [{ type: completions }] } }
      params: { model: bench-high, baseUrl: "http://127.0.0.1:9000/v1", apiKey: dummy }
    - name: responses
      provider: { custom: { formats: [{ type: responses }] } }
      params: { model: bench-high, baseUrl: "http://127.0.0.1:9000/v1", apiKey: dummy }
    - name: messages
      provider: anthropic
      params: { model: bench-high, baseUrl: "http://127.0.0.1:9000/v1", apiKey: dummy }
