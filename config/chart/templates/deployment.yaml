{{- include "ray-operator.check" . }}
{{- include "ray-operator.checkRivals" . }}
{{- $selector := include "ray-operator.selectorLabels" . | fromYaml }}
{{- $component := dict "app.kubernetes.io/component" (.Values.componentOverride | default "kuberay-operator" | trunc 63 | trimSuffix "-") }}
{{- $configured := include "ray-operator.configured" . }}
{{- $logged := include "ray-operator.logFile" . }}
{{- $webhooks := (.Values.webhooks).enabled }}
{{- $env := list }}
{{- range include "ray-operator.env" .Values.env | fromJsonArray }}
  {{- if ne .name "ENABLE_WEBHOOKS" }}{{ $env = append $env . }}{{ end }}
{{- end }}
{{- if $webhooks }}
  {{- $env = append $env (dict "name" "ENABLE_WEBHOOKS" "value" "true") }}
{{- end }}
{{- /* The operator reads its config file once, so an edit has to start new Pods. */}}
{{- $checksum := dict }}
{{- if $configured }}
  {{- $checksum = dict "checksum/config" (include "ray-operator.configFile" . | sha256sum) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "ray-operator.fullname" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "ray-operator.strings" (list .Values.labels (include "ray-operator.labels" . | fromYaml)) | nindent 4 }}
spec:
  replicas: {{ include "ray-operator.replicas" . }}
  {{- /* Several replicas share a lease, so old and new Pods can overlap. A single one may hold none. */}}
  {{- $live := lookup "apps/v1" "Deployment" .Release.Namespace (include "ray-operator.fullname" .) }}
  {{- if gt (min (include "ray-operator.replicas" .) (dig "spec" "replicas" 2 $live)) 1 }}
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 1}}
  {{- else }}
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- include "ray-operator.strings" (list $component .Values.labels $selector) | nindent 8 }}
      {{- if or .Values.annotations $checksum }}
      annotations: {{- include "ray-operator.strings" (list .Values.annotations $checksum) | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "ray-operator.serviceAccountName" . | quote }}
      terminationGracePeriodSeconds: 45
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- toYaml $selector | nindent 14 }}
      {{- range $key := list "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with .Values.podSecurityContext }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: kuberay-operator
          image: {{ printf "%s:%s" .Values.image.repository (include "ray-operator.tag" .) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy | default "IfNotPresent" }}
          command: [{{ .Values.operatorCommand | default "ray-operator" | quote }}]
          args: {{- include "ray-operator.args" . | nindent 12 }}
          {{- with $env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with (include "ray-operator.resources" . | fromJson).resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.securityContext }}
          securityContext: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080, protocol: TCP}
            - {name: probes, containerPort: 8082, protocol: TCP}
            {{- if $webhooks }}
            - {name: webhook-server, containerPort: 9443, protocol: TCP}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          {{- range $probe, $path := dict "livenessProbe" "/healthz" "readinessProbe" "/readyz" }}
          {{ $probe }}:
            httpGet: {path: {{ $path }}, port: probes}
            timeoutSeconds: 5
            {{- range $key := list "initialDelaySeconds" "periodSeconds" "failureThreshold" }}
            {{- with get (get $.Values $probe | default dict) $key }}
            {{ $key }}: {{ int . }}
            {{- end }}
            {{- end }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
      {{- if or $configured $logged $webhooks }}
          volumeMounts:
            {{- if $configured }}
            - {name: config, mountPath: /etc/kuberay, readOnly: true}
            {{- end }}
            {{- if $logged }}
            - {name: kuberay-logs, mountPath: {{ quote .Values.logging.baseDir }}}
            {{- end }}
            {{- if $webhooks }}
            - {name: cert, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}
            {{- end }}
      volumes:
        {{- if $webhooks }}
        - name: cert
          secret: {secretName: {{ include "ray-operator.fullname" . }}-webhook-server-cert}
        {{- end }}
        {{- if $configured }}
        - name: config
          configMap: {name: {{ include "ray-operator.fullname" . }}-config}
        {{- end }}
        {{- if $logged }}
        - name: kuberay-logs
          emptyDir: { {{- with .Values.logging.sizeLimit }}sizeLimit: {{ include "ray-operator.text" . | quote }}{{ end -}} }
        {{- end }}
      {{- end }}
