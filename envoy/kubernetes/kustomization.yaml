# docs/deploy.md is the guide, and says which Secrets these need.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: turnout
resources: [control-plane.yaml, envoy.yaml]

images:
  - { name: turnout, newName: registry.example.com/turnout, newTag: 0.1.0 }

configMapGenerator:
  - name: turnout-config
    files: [config/llm-routing.yaml]
    # The control plane reloads the files, so a change need not restart it.
    options: { disableNameSuffixHash: true }
