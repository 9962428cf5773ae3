{{/*
Refuses to run beside another Ray operator, this one or KubeRay's, that watches one of the same namespaces.

A lookup that is forbidden fails the release, so only a release with cluster-wide objects looks beyond its own
namespace. Under `helm template` and Argo CD, a lookup finds nothing.
*/}}
{{- define "ray-operator.checkRivals" -}}
{{- if ne (include "ray-operator.replicas" .) "0" -}}
  {{- $scope := .Release.Namespace -}}
  {{- if and .Values.rbacEnable (not .Values.singleNamespaceInstall) }}{{ $scope = "" }}{{ end -}}
  {{- $ours := include "ray-operator.watched" . | splitList "," | compact -}}
  {{- range $other := (lookup "apps/v1" "Deployment" $scope "").items -}}
    {{- $meta := $other.metadata -}}
    {{- $inRelease := eq (dig "annotations" "meta.helm.sh/release-name" "" $meta) $.Release.Name -}}
    {{- $isOwn := and (eq $meta.namespace $.Release.Namespace) (or $inRelease (eq $meta.name (include "ray-operator.fullname" $))) -}}
    {{- if and $other.spec.replicas (not $isOwn) (include "ray-operator.isOperator" $other) -}}
      {{- $found := include "ray-operator.watchedBy" $other | fromJson -}}
      {{- $theirs := $found.watchNamespace | default "" | nospace | splitList "," | compact -}}
      {{- $overlaps := or (not $ours) (not $theirs) -}}
      {{- range $theirs }}{{ $overlaps = or $overlaps (has . $ours) }}{{ end -}}
      {{- if and $found $overlaps -}}
        {{- $remedy := printf "Upgrade its release instead, choose other namespaces with watchNamespace, or stop it with `kubectl -n %s scale deployment %s --replicas=0`" $meta.namespace $meta.name -}}
        {{- fail (printf "The Ray operator in the Deployment %s/%s already watches %s, and two operators would fight over the same Pods. %s." $meta.namespace $meta.name (join ", " $theirs | default "all namespaces") $remedy) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Takes a Deployment. Gives "true" if it is a Ray operator's, by the signs that `ray-operator plan` goes by. */}}
{{- define "ray-operator.isOperator" -}}
{{- $labels := .metadata.labels | default dict -}}
{{- $name := get $labels "app.kubernetes.io/name" | default .metadata.name -}}
{{- $found := or (has $name (list "ray-operator" "kuberay-operator")) (eq (get $labels "app.kubernetes.io/component") "kuberay-operator") -}}
{{- range .spec.template.spec.containers }}{{ $found = or $found (regexMatch "kuberay[/-]operator" .image) }}{{ end -}}
{{- if or $found (get $labels "helm.sh/chart" | hasPrefix "ray-operator-") }}true{{ end -}}
{{- end -}}

{{/* Takes an operator's Deployment. Gives a map with its watchNamespace, or an empty one if that cannot be read. */}}
{{- define "ray-operator.watchedBy" -}}
{{- $line := "" -}}
{{- range .spec.template.spec.containers -}}
  {{- $line = concat (list $line) (.command | default list) (.args | default list) | join "\n" -}}
  {{- range .env -}}
    {{- $isNamespace := eq (dig "valueFrom" "fieldRef" "fieldPath" "" .) "metadata.namespace" -}}
    {{- if or $isNamespace (not .valueFrom) -}}
      {{- $line = replace (printf "$(%s)" .name) ($isNamespace | ternary $.metadata.namespace (.value | default "")) $line -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- $found := dict -}}
{{- if regexMatch "\n--?config[=\n]" $line -}}
  {{- range .spec.template.spec.volumes -}}
    {{- with .configMap -}}
      {{- range (lookup "v1" "ConfigMap" $.metadata.namespace .name).data -}}
        {{- $file := fromYaml . -}}
        {{- if eq (toString $file.kind) "Configuration" }}{{ $found = dict "watchNamespace" $file.watchNamespace }}{{ end -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- else -}}
  {{- $value := regexFind "-watch-namespace[=\n].*" $line | trimPrefix "-watch-namespace" | trimAll "=\n" -}}
  {{- if not (contains "$(" $value) }}{{ $found = dict "watchNamespace" $value }}{{ end -}}
{{- end -}}
{{- toJson $found -}}
{{- end -}}
