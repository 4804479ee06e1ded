# ANTHROPIC_API_KEY=… docker compose up      docs/deploy.md is the guide.
name: turnout

x-confined: &confined
  user: "10001:10001"
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-turnout: &turnout
  <<: *confined
  build: { context: ., dockerfile: envoy/Dockerfile, target: turnout }
  # For any variable that is not named below.
  env_file: [{ path: .env, required: false }]
  environment:
    - TURNOUT_URL=http://envoy:12435
    - ANTHROPIC_API_KEY
    - ANTHROPIC_BASE_URL
    - OPENAI_API_KEY
    - OPENAI_BASE_URL
    - OPENROUTER_API_KEY
    - COPILOT_GITHUB_TOKEN
    - DEEPSEEK_API_KEY
    - MISTRAL_API_KEY
    - GEMINI_API_KEY
    - GROQ_API_KEY

services:
  setup:
    <<: *turnout
    command: [turnout-setup, "control-plane:18000", /var/lib/turnout-envoy]
    volumes: ["state:/var/lib/turnout", "envoy:/var/lib/turnout-envoy"]

  control-plane:
    <<: *turnout
    command:
      - turnout
      - serve
      - --listen=0.0.0.0:12435
      - --grpc=0.0.0.0:18000
      - --grpc-cert=tls.crt
      - --grpc-key=tls.key
      - --dashboard=0.0.0.0:3032
      - --dashboard-cert=tls.crt
      - --dashboard-key=tls.key
    volumes: ["state:/var/lib/turnout"]
    ports: ["127.0.0.1:3032:3032"]
    init: true
    restart: unless-stopped
    depends_on:
      setup: { condition: service_completed_successfully }
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/18000"]
      interval: 5s
      start_period: 60s

  envoy:
    <<: *confined
    image: envoyproxy/envoy:v1.40.2
    # The log goes to standard output. Standard error is dropped, because a crash dump there can hold a provider's key.
    entrypoint: [bash, -c, 'exec envoy "$$@" 2>/dev/null', envoy]
    command:
      - --config-path
      - /var/lib/turnout-envoy/bootstrap.json
      - --concurrency
      - ${TURNOUT_WORKERS:-2}
      - --disable-hot-restart
      - --log-path
      - /dev/stdout
      - --file-flush-interval-msec
      - "500"
    volumes: ["envoy:/var/lib/turnout-envoy:ro"]
    ports: ["127.0.0.1:12435:12435"]
    restart: unless-stopped
    depends_on:
      # A new image brings a new filter, which Envoy loads as it starts.
      control-plane: { condition: service_healthy, restart: true }
    healthcheck:
      # The image has no HTTP client.
      test:
        - CMD
        - bash
        - -c
        - >-
          exec 3<>/dev/tcp/127.0.0.1/12435
          && printf 'GET /healthz HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n' >&3
          && grep -q '^HTTP/1.1 200' <&3
      interval: 5s
      start_period: 60s

  # Simulated providers behind a router of their own. It listens on the host's loopback alone.
  demo:
    <<: *confined
    profiles: [demo]
    build: { context: ., dockerfile: envoy/Dockerfile, target: demo }
    network_mode: host
    init: true
    tty: true

volumes:
  state:
  envoy:
