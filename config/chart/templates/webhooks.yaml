{{- /*
The names and the certificate are those of KubeRay's chart, so that an upgrade keeps the issued Secret
and each webhook's caBundle. The rules and the failure policy are those of config/components/webhooks.
*/}}
{{- if (.Values.webhooks).enabled }}
{{- $name := include "ray-operator.fullname" . }}
{{- $namespace := .Release.Namespace }}
{{- $labels := include "ray-operator.labels" . }}
{{- $webhooks := (.Files.Get "linked/components/webhooks/webhooks.yaml" | splitList "\n---" | last | fromYaml).webhooks }}
{{- range $webhooks }}
  {{- $_ := set . "name" (printf "v%s.kb.io" (splitList "." .name | first)) }}
  {{- $_ := mergeOverwrite .clientConfig.service (dict "name" (print $name "-webhook") "namespace" $namespace) }}
  {{- if include "ray-operator.watched" $ }}
    {{- $watched := dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" (include "ray-operator.watched" $ | splitList ",") }}
    {{- $_ := set . "namespaceSelector" (dict "matchExpressions" (list $watched)) }}
  {{- end }}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-webhook
  namespace: {{ quote $namespace }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- include "ray-operator.selectorLabels" . | nindent 4 }}
  ports:
    - {name: webhook-server, port: 443, targetPort: webhook-server, protocol: TCP}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-selfsigned-issuer
  namespace: {{ quote $namespace }}
  labels: {{- $labels | nindent 4 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-serving-cert
  namespace: {{ quote $namespace }}
  labels: {{- $labels | nindent 4 }}
spec:
  secretName: {{ $name }}-webhook-server-cert
  subject: {organizations: [kuberay]}
  dnsNames:
    - {{ $name }}-webhook.{{ $namespace }}.svc
    - {{ $name }}-webhook.{{ $namespace }}.svc.cluster.local
  issuerRef: {kind: Issuer, name: {{ $name }}-selfsigned-issuer}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}-validating-webhook-configuration
  labels: {{- $labels | nindent 4 }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $namespace }}/{{ $name }}-serving-cert
webhooks: {{- toYaml $webhooks | nindent 2 }}
{{- end }}
