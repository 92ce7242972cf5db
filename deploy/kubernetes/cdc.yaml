# Two instances that share the sources. Push the Dockerfile's image and name it below, edit cdc.yaml, and then:
#
#   kubectl create secret generic cdc --from-literal=db-password=... --from-literal=console-token=...
#   kubectl apply -f cdc.yaml
apiVersion: v1
kind: ConfigMap
metadata: {name: cdc}
data:
  cdc.yaml: |
    http:
      listen: ":8420"
      token_file: /etc/cdc-secrets/console-token
    sink:
      kafka:
        brokers: [kafka:9092]
    sources:
      - name: order-service
        url: postgres://cdc@postgres:5432/shop
        password_file: /etc/cdc-secrets/db-password
        tables:
          - name: domain_event
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cdc}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0} # a configuration that does not work never becomes ready, and so replaces nothing
  selector:
    matchLabels: {app.kubernetes.io/name: cdc}
  template:
    metadata:
      labels: {app.kubernetes.io/name: cdc}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8420"}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: cdc}
      containers:
        - name: cdc
          image: cdc:latest
          ports:
            - {name: http, containerPort: 8420}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/cdc, readOnly: true}
            - {name: secrets, mountPath: /etc/cdc-secrets, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: scratch, emptyDir: {}}
        - name: config
          configMap: {name: cdc}
        - name: secrets
          secret: {secretName: cdc}
---
apiVersion: v1
kind: Service
metadata: {name: cdc}
spec:
  selector: {app.kubernetes.io/name: cdc}
  publishNotReadyAddresses: true # the console matters most when a source is in trouble
  ports:
    - {name: http, port: 8420, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: cdc}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # or a database's outage would keep nodes from being drained
  selector:
    matchLabels: {app.kubernetes.io/name: cdc}
