{{/* The operator's requests and limits. Helm merges the user's into the defaults, which must not contradict them. */}}

{{/* A quantity such as 512Mi as a number. */}}
{{- define "ray-operator.amount" -}}
{{- $text := include "ray-operator.text" . -}}
{{- $unit := regexFind "[A-Za-z]*$" $text -}}
{{- $units := dict "" 1 "m" 1e-3 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
{{- mulf (trimSuffix $unit $text | float64) (get $units $unit) -}}
{{- end -}}

{{/* Gives `resources`, in which a default has yielded to the user's value, and the `problems` that remain. */}}
{{- define "ray-operator.resources" -}}
{{- $defaults := (.Files.Get "linked/values.yaml" | fromYaml).resources -}}
{{- $resources := deepCopy (.Values.resources | default dict) -}}
{{- $found := list -}}
{{- range $name, $limit := $resources.limits -}}
  {{- $request := get ($resources.requests | default dict) $name -}}
  {{- $most := include "ray-operator.amount" $limit | float64 -}}
  {{- if and $limit (eq $name "memory") (lt $most 83886080.0) -}}
    {{- $found = append $found (printf "resources.limits.memory is %v, in which the operator cannot run. Set it to 80Mi or more." $limit) -}}
  {{- else if and $limit $request (gt (include "ray-operator.amount" $request | float64) $most) -}}
    {{- if eq (toString $request) (get $defaults.requests $name) -}}
      {{- $_ := set $resources.requests $name $limit -}}
    {{- else if eq (toString $limit) (get $defaults.limits $name) -}}
      {{- $_ := set $resources.limits $name $request -}}
    {{- else -}}
      {{- $found = append $found (printf "resources.requests.%s is %v, above its limit of %v. Change one of the two." $name $request $limit) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toJson (dict "resources" $resources "problems" $found) -}}
{{- end -}}
