# Build docker/Dockerfile, push it, and name the image below. Then:
#   kubectl create secret generic cachetail --from-literal=mysql-password=... --from-literal=token=...
apiVersion: v1
kind: ConfigMap
metadata: { name: cachetail }
data:
  config.yaml: |
    mysql:
      url: mysql://cachetail:${file:/run/secrets/cachetail/mysql-password}@mysql:3306/shop
    redis:
      url: redis://redis:6379
    http:
      listen: 0.0.0.0:7480
      token: ${file:/run/secrets/cachetail/token}
    sql:
      listen: 0.0.0.0:7406
      # The accounts of MySQL that may log in. Add the pods' network, as in "app from 10.244.0.0/16".
      users: [app]
      # Remove this once the queries look right. That needs no restart.
      observe: true
    caches:
      - name: shop
        key: "cache:shop:{id}"
        query: SELECT id, name, score FROM tb_shop WHERE id = :id
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: cachetail }
spec:
  replicas: 2
  strategy: { rollingUpdate: { maxUnavailable: 0 } }
  selector: { matchLabels: { app: cachetail } }
  template:
    metadata: { labels: { app: cachetail } }
    spec:
      # A stop takes up to sql.drain and another 18 s.
      terminationGracePeriodSeconds: 35
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true }
      containers:
        - name: cachetail
          image: cachetail:0.3.0
          ports: [{ name: http, containerPort: 7480 }, { name: mysql, containerPort: 7406 }]
          # Not /readyz: when the tailer lags it fails on all pods at once, though each still answers from MySQL.
          readinessProbe: { httpGet: { path: /healthz, port: http } }
          livenessProbe: { httpGet: { path: /healthz, port: http }, initialDelaySeconds: 30, timeoutSeconds: 5 }
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext: { readOnlyRootFilesystem: true, allowPrivilegeEscalation: false }
          # With subPath, a change to the ConfigMap would never arrive.
          volumeMounts:
            - { name: config, mountPath: /etc/cachetail }
            - { name: secrets, mountPath: /run/secrets/cachetail }
      volumes:
        - { name: config, configMap: { name: cachetail } }
        - { name: secrets, secret: { secretName: cachetail } }
---
apiVersion: v1
kind: Service
metadata: { name: cachetail }
spec:
  selector: { app: cachetail }
  ports:
    - { name: http, port: 7480, targetPort: http }
    - { name: mysql, port: 3306, targetPort: mysql }
