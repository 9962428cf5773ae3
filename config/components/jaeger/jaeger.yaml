# A Jaeger for trying things out: it keeps recent traces in memory, and asks for no password.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ray-operator-jaeger
  namespace: ray-system
  labels:
    app.kubernetes.io/name: jaeger
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: jaeger, app.kubernetes.io/part-of: ray-operator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: jaeger, app.kubernetes.io/part-of: ray-operator}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: jaeger
          image: jaegertracing/all-in-one:1.31.0
          args:
            - --collector.zipkin.host-port=:9411
            - --memory.max-traces=20000
          ports:
            - {name: zipkin, containerPort: 9411}
            - {name: query, containerPort: 16686}
            - {name: admin, containerPort: 14269}
          readinessProbe:
            httpGet: {path: /, port: admin}
            periodSeconds: 2
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
---
apiVersion: v1
kind: Service
metadata:
  name: ray-operator-jaeger
  namespace: ray-system
  labels:
    app.kubernetes.io/name: jaeger
spec:
  selector: {app.kubernetes.io/name: jaeger, app.kubernetes.io/part-of: ray-operator}
  ports:
    - {name: zipkin, port: 9411, targetPort: zipkin}
    - {name: query, port: 16686, targetPort: query}
