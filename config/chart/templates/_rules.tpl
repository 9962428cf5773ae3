{{/* The operator's permissions. They are read from the kustomize sources, to which linked/ points. */}}

{{/* Takes the text of a file that starts with a role, and gives that role's rules. */}}
{{- define "ray-operator.rulesIn" -}}
{{- $role := splitList "\n---" . | first | fromYaml -}}
{{- required "the chart's links to config/rbac are broken; use a packaged chart or a whole checkout" $role.rules | toYaml -}}
{{- end -}}

{{/* The rules of config/rbac/role.yaml and of config/components, without those of a feature that is off. */}}
{{- define "ray-operator.rules" -}}
{{- $rules := include "ray-operator.rulesIn" (.Files.Get "linked/rbac/role.yaml") | fromYamlArray -}}
{{- $gates := include "ray-operator.gates" . | fromJson -}}
{{- range $name, $gated := .Files.Get "linked/rbac/gated.yaml" | fromYaml -}}
  {{- if not (dig $name (dig $gated.stage (eq $gated.stage "AllBeta") $gates) $gates) -}}
    {{- range $fields := $gated.rules -}}
      {{- range $rule := $rules -}}
        {{- if deepEqual (merge (deepCopy $fields) $rule) $rule }}{{ $rules = without $rules $rule }}{{ end -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range $path, $_ := .Files.Glob "linked/components/*/kustomization.yaml" -}}
  {{- $added := list -}}
  {{- $on := and (eq (dir $path | base) "openshift") ($.Capabilities.APIVersions.Has "route.openshift.io/v1") -}}
  {{- range ($.Files.Get $path | fromYaml).patches -}}
    {{- if .target -}}
      {{- range fromYamlArray .patch -}}
        {{- if eq .path "/rules/-" -}}
          {{- $added = append $added .value -}}
        {{- else if hasSuffix "/args/-" .path -}}
          {{- $on = include "ray-operator.inEffect" (list $ .value) -}}
        {{- end -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
  {{- if $on }}{{ $rules = concat $rules $added }}{{ end -}}
{{- end -}}
{{- toYaml $rules -}}
{{- end -}}

{{/* Takes the context and a component's flag. Gives "true" if the values ask for what that flag does. */}}
{{- define "ray-operator.inEffect" -}}
{{- $root := first . -}}
{{- $words := last . | splitList "=" -}}
{{- $gates := include "ray-operator.gates" $root | fromJson -}}
{{- if eq (first $words) "--feature-gates" -}}
  {{- /* Only gates that are off by default have a component, and those are the alpha gates. */ -}}
  {{- if dig (index $words 1) (get $gates "AllAlpha") $gates }}true{{ end -}}
{{- else if eq (first $words) "--batch-scheduler" -}}
  {{- if eq (last $words) (include "ray-operator.scheduler" $root) }}true{{ end -}}
{{- else if eq (first $words) "--use-kubernetes-proxy" -}}
  {{- if $root.Values.useKubernetesProxy }}true{{ end -}}
{{- end -}}
{{- end -}}

{{/*
The watched namespaces that do not exist yet, with commas between them. No Role can be made in one.
It gives none without a cluster to ask, or with singleNamespaceInstall, whose user may not list namespaces.
*/}}
{{- define "ray-operator.absentNamespaces" -}}
{{- if and .Values.rbacEnable .Values.watchNamespace (not .Values.singleNamespaceInstall) -}}
  {{- with (lookup "v1" "Namespace" "" "").items -}}
    {{- $absent := without (include "ray-operator.watched" $ | splitList ",") $.Release.Namespace -}}
    {{- range . }}{{ $absent = without $absent .metadata.name }}{{ end -}}
    {{- join "," $absent -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* A role and its binding. Without `namespace`, they are cluster-wide. */}}
{{- define "ray-operator.grant" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ quote .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "ray-operator.labels" .root | nindent 4 }}
rules: {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ quote .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "ray-operator.labels" .root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote .name }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "ray-operator.serviceAccountName" .root | quote }}
    namespace: {{ quote .root.Release.Namespace }}
{{- end -}}
