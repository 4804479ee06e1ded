# An Envoy that a team already runs, with one listener added for LLM calls. docs/own-envoy.md is the guide.
#   turnout bootstrap --into own-envoy.yaml > bootstrap.json
node: { id: edge-1, cluster: edge }

static_resources:
  listeners:
    # This stands for whatever it serves today.
    - name: site
      address: { socket_address: { address: 127.0.0.1, port_value: 8080 } }
      filter_chains:
        - filters:
            - name: http
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: site
                route_config:
                  virtual_hosts:
                    - name: site
                      domains: ["*"]
                      routes:
                        - match: { prefix: / }
                          direct_response: { status: 200, body: { inline_string: "our site" } }
                http_filters:
                  - name: router
                    typed_config: { "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router }

    - name: llm
      address: { socket_address: { address: 127.0.0.1, port_value: 8081 } }
      per_connection_buffer_limit_bytes: 65536
      filter_chains:
        - filters:
            - name: http
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: llm
                use_remote_address: true
                route_config:
                  virtual_hosts:
                    - name: llm
                      domains: ["*"]
                      routes:
                        # turnout times each attempt itself, and Envoy's default of 15 s would cut long replies.
                        - match: { prefix: / }
                          route: { cluster: turnout, timeout: 0s, idle_timeout: 0s }
                http_filters:
                  - name: jwt
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication
                      providers:
                        sso:
                          issuer: https://sso.example.com
                          audiences: [turnout]
                          local_jwks: { filename: jwks.json } # or remote_jwks
                          # It replaces any x-agent that the caller sent, and so picks the route.
                          claim_to_headers: [{ claim_name: sub, header_name: x-agent }]
                      rules:
                        - match: { path: /healthz }
                        - match: { prefix: / }
                          requires: { provider_name: sso }
                  - name: router
                    typed_config: { "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router }
