apiVersion: v1
kind: Service
metadata: { name: turnout-control-plane }
spec:
  clusterIP: None
  selector: { app.kubernetes.io/name: turnout, app.kubernetes.io/component: control-plane }
  ports:
    - { name: grpc, port: 18000 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: turnout-control-plane }
spec:
  # More than one needs PostgreSQL and Redis: see docs/fleet.md.
  replicas: 1
  serviceName: turnout-control-plane
  selector:
    matchLabels: { app.kubernetes.io/name: turnout, app.kubernetes.io/component: control-plane }
  template:
    metadata:
      labels: { app.kubernetes.io/name: turnout, app.kubernetes.io/component: control-plane }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: control-plane
          image: turnout
          command: [turnout, serve]
          args:
            - --config=/etc/turnout/config
            - --state=/var/lib/turnout/state
            - --listen=0.0.0.0:12435
            - --grpc=0.0.0.0:18000
            - --grpc-cert=/etc/turnout/tls/tls.crt
            - --grpc-key=/etc/turnout/tls/tls.key
            - --dashboard=127.0.0.1:3032
            - --log-format=json
          envFrom:
            - secretRef: { name: turnout-tokens }
            - secretRef: { name: turnout-provider-keys }
          ports:
            - { name: grpc, containerPort: 18000 }
          readinessProbe: { tcpSocket: { port: grpc }, periodSeconds: 2 }
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/turnout/config, readOnly: true }
            - { name: tls, mountPath: /etc/turnout/tls, readOnly: true }
            - { name: state, mountPath: /var/lib/turnout }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: turnout-config } }
        - { name: tls, secret: { secretName: turnout-tls } }
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata: { name: state }
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: 10Gi } }
