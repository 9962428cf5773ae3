{{/*
Refuses values with which the operator could not start, or would not do what they ask. Finding that out in the
cluster can leave no operator running.
*/}}
{{- define "ray-operator.check" -}}
{{- $problems := concat (include "ray-operator.imageProblems" . | fromJsonArray) (include "ray-operator.settingProblems" . | fromJsonArray) -}}
{{- $problems = concat $problems (include "ray-operator.resources" . | fromJson).problems -}}
{{- range $key, $meant := include "ray-operator.unknownKeys" . | fromJson -}}
  {{- if $meant }}{{ $problems = append $problems (printf "The chart has no value %s. Write %s, or remove it." $key $meant) }}{{ end -}}
{{- end -}}
{{- if $problems -}}
  {{- fail (printf "Nothing was changed, because of these values:\n- %s" (join "\n- " $problems)) -}}
{{- end -}}
{{- end -}}

{{- define "ray-operator.imageProblems" -}}
{{- $found := list -}}
{{- $repository := (.Values.image).repository | default "" -}}
{{- $tag := include "ray-operator.tag" . -}}
{{- $remedy := "Name this operator's image with --set image.repository=REPOSITORY --set image.tag=TAG" -}}
{{- $reuse := "If you passed --reuse-values, pass --reset-then-reuse-values instead: it keeps your values and drops KubeRay's defaults" -}}
{{- if not $repository -}}
  {{- $found = append $found (printf "image.repository is empty. %s. `make image IMG=REPOSITORY:TAG` builds it." $remedy) -}}
{{- else if regexMatch "kuberay[/-]operator" $repository -}}
  {{- $found = append $found (printf "image.repository is %s, which is KubeRay's image. %s. %s." $repository $remedy $reuse) -}}
{{- else -}}
  {{- /* A mirror can have any name, and a pinned tag outlives a change of repository. */ -}}
  {{- $live := lookup "apps/v1" "Deployment" .Release.Namespace (include "ray-operator.fullname" .) -}}
  {{- range dig "spec" "template" "spec" "containers" list $live -}}
    {{- if and (has "/manager" (.command | default list)) (hasSuffix (print ":" $tag) .image) -}}
      {{- $found = append $found (printf "image.tag is %s, the tag of the KubeRay image that this release runs now. %s, with a tag that differs. %s." $tag $remedy $reuse) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- if eq (toString .Values.operatorCommand) "/manager" -}}
  {{- $found = append $found (printf "operatorCommand is /manager, which only KubeRay's image has. Pass --set operatorCommand=ray-operator. %s." $reuse) -}}
{{- end -}}
{{- toJson $found -}}
{{- end -}}

{{- define "ray-operator.settingProblems" -}}
{{- $found := list -}}
{{- $gates := include "ray-operator.gates" . | fromJson -}}
{{- range $name, $only := dict "RayClusterStatusConditions" true "RayMultiHostIndexing" true "SidecarSubmitterRestart" false "KubernetesWAS" false "NodeLabelDelivery" false "RayNodeEventForwarder" false "GCSFaultToleranceActivePassiveHead" false -}}
  {{- if ne (dig $name $only $gates) $only -}}
    {{- $found = append $found (printf "featureGates sets %s to %t, which this operator does not support. Remove that entry." $name (not $only)) -}}
  {{- end -}}
{{- end -}}
{{- if and (.Values.batchScheduler).enabled (ne (include "ray-operator.scheduler" .) "volcano") -}}
  {{- $found = append $found (printf "batchScheduler.enabled chooses volcano, but batchScheduler.name is %s. Set batchScheduler.enabled to false." .Values.batchScheduler.name) -}}
{{- end -}}
{{- if and (gt (include "ray-operator.replicas" . | int) 1) (not (include "ray-operator.elects" .)) -}}
  {{- $found = append $found "replicas is above 1 and leaderElectionEnabled is false, so the replicas would fight over the same Pods. Change one of the two." -}}
{{- end -}}
{{- if and (.Values.webhooks).enabled .Values.singleNamespaceInstall -}}
  {{- $found = append $found "webhooks.enabled needs a cluster-wide object, and singleNamespaceInstall makes none. Change one of the two." -}}
{{- end -}}
{{- range .Values.env -}}
  {{- if and (eq .name "ENABLE_WEBHOOKS") (eq (toString .value) "true") (not ($.Values.webhooks).enabled) -}}
    {{- $found = append $found "env sets ENABLE_WEBHOOKS, but no certificate is mounted for the webhooks. Remove that entry, or set webhooks.enabled to true." -}}
  {{- end -}}
  {{- if and (eq .name "RAYCLUSTER_DEFAULT_REQUEUE_SECONDS_ENV") .value (not (regexMatch "^(0*[1-9][0-9]*|[$][(].+[)])$" (toString .value))) -}}
    {{- $found = append $found (printf "env sets %s to %v. Set it to seconds, 1 or more, or remove that entry." .name .value) -}}
  {{- end -}}
{{- end -}}
{{- toJson $found -}}
{{- end -}}
