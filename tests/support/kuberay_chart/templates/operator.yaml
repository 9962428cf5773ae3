{{- $name := include "name" . }}
{{- $logFile := and .Values.logging.baseDir .Values.logging.fileName (print .Values.logging.baseDir "/" .Values.logging.fileName) }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}, namespace: {{ .Release.Namespace }}, labels: {{ include "labels" . }} }
spec:
  replicas: {{ .Values.replicas | default 1 }}
  strategy: {type: Recreate}
  selector:
    matchLabels: { {{ include "selector" . }} }
  template:
    metadata:
      labels: { {{ include "selector" . }}, app.kubernetes.io/component: {{ .Values.componentOverride }} }
    spec:
      serviceAccountName: {{ include "account" . }}
      {{- if or .Values.configuration.enabled .Values.webhooks.enabled }}
      volumes:
        {{- if .Values.configuration.enabled }}
        - {name: operator-config, configMap: {name: {{ $name }}-config}}
        {{- end }}
        {{- if .Values.webhooks.enabled }}
        - {name: cert, secret: {secretName: {{ $name }}-webhook-server-cert}}
        {{- end }}
      {{- end }}
      containers:
        - name: kuberay-operator
          image: {{ .Values.image.repository }}:{{ .Values.image.tag }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [{{ .Values.operatorCommand }}]
          args:
            {{- if .Values.configuration.enabled }}
            - --config
            - /etc/kuberay/config.yaml
            {{- else }}
            {{- if .Values.batchScheduler.enabled }}
            - --enable-batch-scheduler
            {{- end }}
            {{- with .Values.batchScheduler.name }}
            - --batch-scheduler={{ . }}
            {{- end }}
            {{- with include "watched" . }}
            - --watch-namespace
            - {{ . }}
            {{- end }}
            {{- with $logFile }}
            - --log-file-path
            - {{ . }}
            {{- end }}
            - --log-stdout-encoder
            - {{ .Values.logging.stdoutEncoder }}
            - --log-file-encoder
            - {{ .Values.logging.fileEncoder }}
            {{- if hasKey .Values "useKubernetesProxy" }}
            - --use-kubernetes-proxy={{ .Values.useKubernetesProxy }}
            {{- end }}
            - --enable-leader-election={{ .Values.leaderElectionEnabled }}
            - --enable-metrics={{ .Values.metrics.enabled }}
            - --reconcile-concurrency={{ .Values.reconcileConcurrency }}
            - --qps={{ .Values.kubeClient.qps }}
            - --burst={{ .Values.kubeClient.burst }}
            - --enable-node-event-forwarder={{ .Values.nodeEventForwarder.enabled }}
            {{- with .Values.collectorImage }}
            - --collector-image={{ . }}
            {{- end }}
            {{- end }}
            {{- $gates := list }}
            {{- range .Values.featureGates }}{{ $gates = append $gates (printf "%s=%t" .name .enabled) }}{{ end }}
            - "{{ with $gates }}--feature-gates={{ join "," . }}{{ end }}"
          {{- if or .Values.configuration.enabled .Values.webhooks.enabled }}
          volumeMounts:
            {{- if .Values.configuration.enabled }}
            - {name: operator-config, mountPath: /etc/kuberay}
            {{- end }}
            {{- if .Values.webhooks.enabled }}
            - {name: cert, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}
            {{- end }}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080, protocol: TCP}
          {{- if .Values.webhooks.enabled }}
            - {name: webhook-server, containerPort: 9443, protocol: TCP}
          env: [{name: ENABLE_WEBHOOKS, value: "true"}]
          {{- end }}
          resources: {{ toJson .Values.resources }}
          securityContext: {{ toJson .Values.securityContext }}
          {{- range $probe := list "livenessProbe" "readinessProbe" }}
          {{ $probe }}: {{ merge (dict "httpGet" (dict "path" "/metrics" "port" "http")) (get $.Values $probe) | toJson }}
          {{- end }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}, namespace: {{ .Release.Namespace }}, labels: {{ include "labels" . }} }
spec:
  type: {{ .Values.service.type }}
  selector: { {{ include "selector" . }} }
  ports: [{name: http, port: {{ .Values.service.port }}, targetPort: http, protocol: TCP}]
{{- if .Values.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ include "account" . }}, namespace: {{ .Release.Namespace }}, labels: {{ include "labels" . }} }
{{- end }}
{{- if .Values.configuration.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}-config, namespace: {{ .Release.Namespace }}, labels: {{ include "labels" . }} }
data:
  config.yaml: |
    apiVersion: config.ray.io/v1alpha1
    kind: Configuration
    enableBatchScheduler: {{ .Values.batchScheduler.enabled }}
    batchScheduler: {{ .Values.batchScheduler.name }}
    watchNamespace: {{ include "watched" . }}
    logFile: {{ $logFile }}
    logStdoutEncoder: {{ .Values.logging.stdoutEncoder }}
    logFileEncoder: {{ .Values.logging.fileEncoder }}
    useKubernetesProxy: {{ .Values.useKubernetesProxy }}
    enableLeaderElection: {{ .Values.leaderElectionEnabled }}
    enableMetrics: {{ .Values.metrics.enabled }}
    reconcileConcurrency: {{ .Values.reconcileConcurrency }}
    qps: {{ .Values.kubeClient.qps }}
    burst: {{ .Values.kubeClient.burst }}
    {{- pick .Values "collectorImage" "nodeEventForwarder" | toYaml | nindent 4 }}
    {{- omit .Values.configuration "enabled" | toYaml | nindent 4 }}
{{- end }}
