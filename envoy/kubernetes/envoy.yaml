apiVersion: v1
kind: Service
metadata: { name: turnout }
spec:
  selector: { app.kubernetes.io/name: turnout, app.kubernetes.io/component: envoy }
  ports:
    - { name: http, port: 12435 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: turnout-envoy }
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: turnout, app.kubernetes.io/component: envoy }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: turnout-envoy }
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: turnout, app.kubernetes.io/component: envoy }
  template:
    metadata:
      labels: { app.kubernetes.io/name: turnout, app.kubernetes.io/component: envoy }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 130
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: bootstrap
          image: turnout
          command: [bash, -c, 'umask 077 && turnout bootstrap "$@" >/var/lib/turnout-envoy/bootstrap.json', turnout]
          args:
            - --state=/var/lib/turnout-envoy
            - --grpc=turnout-control-plane:18000
            - --grpc-ca=/etc/turnout/ca/ca.crt
            - --node=$(POD)
          env:
            - { name: POD, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
            - { name: TURNOUT_XDS_TOKEN, valueFrom: { secretKeyRef: { name: turnout-tokens, key: TURNOUT_XDS_TOKEN } } }
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: envoy, mountPath: /var/lib/turnout-envoy }
      containers:
        - name: envoy
          image: envoyproxy/envoy:v1.40.2
          # The log goes to standard output. Standard error is dropped: a crash dump there can hold a provider's key.
          command: [bash, -c, 'exec envoy "$@" 2>/dev/null', envoy]
          args:
            - --config-path
            - /var/lib/turnout-envoy/bootstrap.json
            - --concurrency
            - "2"
            - --disable-hot-restart
            - --log-path
            - /dev/stdout
            - --file-flush-interval-msec
            - "500"
          ports:
            - { name: http, containerPort: 12435 }
          readinessProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 2 }
          # Envoy exits at once on SIGTERM. The pod has left the Service by now, and its open streams get this long.
          lifecycle: { preStop: { sleep: { seconds: 120 } } }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 1Gi }
          securityContext: *confined
          volumeMounts:
            - { name: envoy, mountPath: /var/lib/turnout-envoy, readOnly: true }
            - { name: ca, mountPath: /etc/turnout/ca, readOnly: true }
      volumes:
        - { name: envoy, emptyDir: { medium: Memory, sizeLimit: 64Mi } }
        - name: ca
          secret: { secretName: turnout-tls, items: [{ key: ca.crt, path: ca.crt }] }
