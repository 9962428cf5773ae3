{{- if include "ray-operator.configured" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "ray-operator.fullname" . }}-config
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "ray-operator.strings" (list .Values.labels (include "ray-operator.labels" . | fromYaml)) | nindent 4 }}
data:
  config.yaml: | {{- include "ray-operator.configFile" . | nindent 4 }}
{{- end }}
