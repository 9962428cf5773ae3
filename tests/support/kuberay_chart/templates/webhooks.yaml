{{- if .Values.webhooks.enabled }}
{{- $name := include "name" . }}
{{- $host := printf "%s-webhook.%s.svc" $name .Release.Namespace }}
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}-webhook, namespace: {{ .Release.Namespace }}, labels: {{ include "labels" . }} }
spec:
  selector: { {{ include "selector" . }} }
  ports: [{port: 443, targetPort: 9443, protocol: TCP}]
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: {{ $name }}-selfsigned-issuer, namespace: {{ .Release.Namespace }}, labels: {{ include "labels" . }} }
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: {{ $name }}-serving-cert, namespace: {{ .Release.Namespace }}, labels: {{ include "labels" . }} }
spec:
  dnsNames: [{{ $host }}, {{ $host }}.cluster.local]
  issuerRef: {kind: Issuer, name: {{ $name }}-selfsigned-issuer}
  secretName: {{ $name }}-webhook-server-cert
  subject: {organizations: [kuberay]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}-validating-webhook-configuration
  labels: {{ include "labels" . }}
  annotations: {cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}-serving-cert}
webhooks:
  {{- range list "raycluster" "rayjob" "rayservice" }}
  - name: v{{ . }}.kb.io
    failurePolicy: Fail
    sideEffects: None
    admissionReviewVersions: [v1]
    rules: [{apiGroups: [ray.io], apiVersions: [v1], resources: [{{ . }}s], operations: [CREATE, UPDATE]}]
    clientConfig:
      service: {name: {{ $name }}-webhook, namespace: {{ $.Release.Namespace }}, path: /validate-ray-io-v1-{{ . }} }
  {{- end }}
{{- end }}
