{{- define "name" -}}
{{- if .Values.fullnameOverride }}{{ .Values.fullnameOverride }}
{{- else if contains .Values.nameOverride .Release.Name }}{{ .Release.Name }}
{{- else }}{{ .Release.Name }}-{{ .Values.nameOverride }}
{{- end -}}
{{- end -}}

{{- define "account" -}}
{{- .Values.serviceAccount.name | default (.Values.serviceAccount.create | ternary (include "name" .) "default") -}}
{{- end -}}

{{- define "selector" -}}
app.kubernetes.io/name: {{ .Values.nameOverride }}, app.kubernetes.io/instance: {{ .Release.Name }}
{{- end -}}

{{- define "labels" -}}
{ {{ include "selector" . }}, helm.sh/chart: kuberay-operator-1.8.0, app.kubernetes.io/managed-by: Helm }
{{- end -}}

{{- define "watched" -}}
{{- .Values.watchNamespace | default (.Values.singleNamespaceInstall | ternary (list .Release.Namespace) list) | join "," -}}
{{- end -}}
