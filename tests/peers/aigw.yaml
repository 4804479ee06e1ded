apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: { name: bench }
spec: { controllerName: gateway.envoyproxy.io/gatewayclass-controller }
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: { name: bench, namespace: default }
spec:
  gatewayClassName: bench
  listeners: [{ name: http, protocol: HTTP, port: 9001 }]
  infrastructure: { parametersRef: { group: gateway.envoyproxy.io, kind: EnvoyProxy, name: bench } }
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyProxy
metadata: { name: bench, namespace: default }
spec: { concurrency: 1, logging: { level: { default: error } }, telemetry: { accessLog: { disable: true } } }
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: ClientTrafficPolicy
metadata: { name: bench, namespace: default }
spec:
  targetRefs: [{ group: gateway.networking.k8s.io, kind: Gateway, name: bench }]
  connection: { bufferLimit: 50Mi }
---
apiVersion: aigateway.envoyproxy.io/v1alpha1
kind: AIGatewayRoute
metadata: { name: bench, namespace: default }
spec:
  parentRefs: [{ group: gateway.networking.k8s.io, kind: Gateway, name: bench }]
  rules:
    - matches:
        - headers: [{ type: Exact, name: x-ai-eg-model, value: chat }]
        - headers: [{ type: Exact, name: x-ai-eg-model, value: responses }]
      backendRefs: [{ name: openai, modelNameOverride: bench-high }]
    - matches: [{ headers: [{ type: Exact, name: x-ai-eg-model, value: messages }] }]
      backendRefs: [{ name: anthropic, modelNameOverride: bench-high }]
---
apiVersion: aigateway.envoyproxy.io/v1alpha1
kind: AIServiceBackend
metadata: { name: openai, namespace: default }
spec: { schema: { name: OpenAI }, backendRef: { group: gateway.envoyproxy.io, kind: Backend, name: provider } }
---
apiVersion: aigateway.envoyproxy.io/v1alpha1
kind: AIServiceBackend
metadata: { name: anthropic, namespace: default }
spec: { schema: { name: Anthropic }, backendRef: { group: gateway.envoyproxy.io, kind: Backend, name: provider } }
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: Backend
metadata: { name: provider, namespace: default }
spec: { endpoints: [{ ip: { address: 127.0.0.1, port: 9000 } }] }
