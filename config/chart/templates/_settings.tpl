{{/*
What the values ask of the operator. With --reuse-values, Helm gives the templates the earlier chart's
defaults instead of ours, so any key may be absent.
*/}}

{{- define "ray-operator.tag" -}}
{{- include "ray-operator.text" ((.Values.image).tag | default .Chart.AppVersion) -}}
{{- end -}}

{{- define "ray-operator.elects" -}}
{{- if ne (toString .Values.leaderElectionEnabled) "false" }}true{{ end -}}
{{- end -}}

{{- define "ray-operator.replicas" -}}
{{- if not (kindIs "invalid" .Values.replicas) }}{{ int .Values.replicas }}
{{- else if include "ray-operator.elects" . }}2
{{- else }}1
{{- end -}}
{{- end -}}

{{/* The watched namespaces with commas between them, or nothing for all namespaces. */}}
{{- define "ray-operator.watched" -}}
{{- if .Values.watchNamespace }}{{ .Values.watchNamespace | join "," | splitList "," | uniq | join "," }}
{{- else if .Values.singleNamespaceInstall }}{{ .Release.Namespace }}
{{- end -}}
{{- end -}}

{{- define "ray-operator.scheduler" -}}
{{- with .Values.batchScheduler }}{{ .name | default (empty .enabled | ternary "" "volcano") }}{{ end -}}
{{- end -}}

{{/* A map from each gate that the values name to whether it is on. */}}
{{- define "ray-operator.gates" -}}
{{- $gates := dict -}}
{{- range .Values.featureGates }}{{ $_ := set $gates .name .enabled }}{{ end -}}
{{- toJson $gates -}}
{{- end -}}

{{/* The settings that can be flags or keys of the config file, by their keys in that file. */}}
{{- define "ray-operator.settings" -}}
enableLeaderElection: {{ not (empty (include "ray-operator.elects" .)) }}
enableMetrics: {{ not (empty (.Values.metrics).enabled) }}
{{- if .Values.useKubernetesProxy }}
useKubernetesProxy: true
{{- end }}
{{- with include "ray-operator.watched" . }}
watchNamespace: {{ quote . }}
{{- end }}
{{- with include "ray-operator.scheduler" . }}
batchScheduler: {{ quote . }}
{{- end }}
{{- range $key := list "defaultAuthMode" "collectorImage" }}
{{- with get $.Values $key }}
{{ $key }}: {{ quote . }}
{{- end }}
{{- end }}
{{- with int .Values.reconcileConcurrency }}
reconcileConcurrency: {{ . }}
{{- end }}
{{- with float64 (.Values.kubeClient).qps }}
qps: {{ toJson . }}
{{- end }}
{{- with int (.Values.kubeClient).burst }}
burst: {{ . }}
{{- end }}
{{- with include "ray-operator.logFile" . }}
logFile: {{ quote . }}
{{- end }}
{{- end -}}

{{- define "ray-operator.logFile" -}}
{{- with .Values.logging }}{{ if and .baseDir .fileName }}{{ clean (printf "%s/%s" .baseDir .fileName) }}{{ end }}{{ end -}}
{{- end -}}

{{/* Gives "true" if the operator gets a config file. Unless `enabled` says, it does once a key of it is set. */}}
{{- define "ray-operator.configured" -}}
{{- with .Values.configuration -}}
  {{- if or .enabled (and (kindIs "invalid" .enabled) (omit . "allowedNodeLabels" | values | compact)) }}true{{ end -}}
{{- end -}}
{{- end -}}

{{/* Takes a list of variables, and gives it with each value as text. */}}
{{- define "ray-operator.env" -}}
{{- $env := deepCopy (default list .) -}}
{{- range $env -}}
  {{- if not (kindIs "invalid" .value) }}{{ $_ := set . "value" (include "ray-operator.text" .value) }}{{ else }}{{ $_ := unset . "value" }}{{ end -}}
{{- end -}}
{{- toJson $env -}}
{{- end -}}

{{- define "ray-operator.configFile" -}}
apiVersion: config.ray.io/v1alpha1
kind: Configuration
{{ include "ray-operator.settings" . }}
{{- with .Values.configuration.defaultContainerEnvs }}
{{ dict "defaultContainerEnvs" (include "ray-operator.env" . | fromJsonArray) | toYaml }}
{{- end }}
{{- range $key := list "headSidecarContainers" "workerSidecarContainers" }}
{{- with get $.Values.configuration $key | default list | deepCopy }}
{{- range . }}
  {{- if .env }}{{ $_ := set . "env" (include "ray-operator.env" .env | fromJsonArray) }}{{ end }}
{{- end }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- range $key := list "defaultPodAnnotations" "defaultPodLabels" }}
{{- with get $.Values.configuration $key }}
{{ $key }}: {{- include "ray-operator.strings" (list .) | nindent 2 }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "ray-operator.args" -}}
{{- $args := list -}}
{{- if include "ray-operator.configured" . -}}
  {{- $args = append $args "--config=/etc/kuberay/config.yaml" -}}
{{- else -}}
  {{- range $key, $value := include "ray-operator.settings" . | fromYaml -}}
    {{- $flag := eq $key "logFile" | ternary "log-file-path" (kebabcase $key) -}}
    {{- $args = append $args (printf "--%s=%s" $flag (include "ray-operator.text" $value)) -}}
  {{- end -}}
{{- end -}}
{{- /* The operator takes these from its flags even with a config file. */ -}}
{{- range $name, $enabled := include "ray-operator.gates" . | fromJson -}}
  {{- $args = append $args (printf "--feature-gates=%s=%t" $name $enabled) -}}
{{- end -}}
{{- with (.Values.logging).stdoutEncoder }}{{ $args = append $args (print "--log-stdout-encoder=" .) }}{{ end -}}
{{- with (.Values.logging).fileEncoder }}{{ $args = append $args (print "--log-file-encoder=" .) }}{{ end -}}
{{- toYaml $args -}}
{{- end -}}
