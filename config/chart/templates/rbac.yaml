{{- if .Values.rbacEnable }}
  {{- $name := include "ray-operator.fullname" . }}
  {{- $rules := include "ray-operator.rules" . }}
  {{- if or (not (include "ray-operator.watched" .)) (include "ray-operator.absentNamespaces" .) }}
    {{- include "ray-operator.grant" (dict "root" . "name" $name "rules" $rules) }}
  {{- else if or .Values.crNamespacedRbacEnable (not .Values.singleNamespaceInstall) }}
    {{- range include "ray-operator.watched" . | splitList "," }}
      {{- include "ray-operator.grant" (dict "root" $ "name" $name "namespace" . "rules" $rules) }}
    {{- end }}
  {{- end }}
  {{- if include "ray-operator.elects" . }}
    {{- $lease := include "ray-operator.rulesIn" (.Files.Get "linked/rbac/leader-election.yaml") }}
    {{- include "ray-operator.grant" (dict "root" . "name" (print $name "-leader-election") "namespace" .Release.Namespace "rules" $lease) }}
  {{- end }}
{{- end }}
