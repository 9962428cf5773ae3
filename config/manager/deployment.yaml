apiVersion: apps/v1
kind: Deployment
metadata:
  name: ray-operator
  namespace: ray-system
  labels:
    app.kubernetes.io/name: ray-operator
spec:
  # One leads, and the other stands by.
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: ray-operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ray-operator
    spec:
      serviceAccountName: ray-operator
      # Reconciles get 30 s to end, and only then is the lease given up.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: ray-operator
      containers:
        - name: operator
          image: localhost/ray-operator:dev
          args:
            - --enable-leader-election
            - --enable-metrics
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8082}
          startupProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
