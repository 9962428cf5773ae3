{{/* Values that the chart does not have. A release of another version may hold some, but a typo must not pass. */}}

{{/* A map from the path of each unknown value to that of the known one which it misspells, or to "". */}}
{{- define "ray-operator.unknownKeys" -}}
{{- $known := .Files.Get "linked/values.yaml" | fromYaml -}}
{{- include "ray-operator.unknownIn" (list "" (omit .Values "global" "enabled") $known) -}}
{{- end -}}

{{/* Takes a path, the values at it, and the defaults at it. */}}
{{- define "ray-operator.unknownIn" -}}
{{- $path := index . 0 -}}
{{- $known := index . 2 -}}
{{- $found := dict -}}
{{- range $key, $value := index . 1 -}}
  {{- $default := get $known $key -}}
  {{- if not (hasKey $known $key) -}}
    {{- $_ := set $found (print $path $key) "" -}}
    {{- $spellings := include "ray-operator.spellings" $key | splitList " " -}}
    {{- range $name, $_ := $known -}}
      {{- range include "ray-operator.spellings" $name | splitList " " -}}
        {{- if has . $spellings }}{{ $_ := set $found (print $path $key) (print $path $name) }}{{ end -}}
      {{- end -}}
    {{- end -}}
  {{- /* Kubernetes defines the keys of these, and of those whose default is empty. */ -}}
  {{- else if and $default (kindIs "map" $default) (kindIs "map" $value) (not (has $key (list "securityContext" "requests" "limits"))) -}}
    {{- $found = merge $found (include "ray-operator.unknownIn" (list (print $path $key ".") $value $default) | fromJson) -}}
  {{- end -}}
{{- end -}}
{{- toJson $found -}}
{{- end -}}

{{/* A name's letters in lower case, whole and with each one left out. Names that share one differ by one slip. */}}
{{- define "ray-operator.spellings" -}}
{{- $word := regexReplaceAll "[^a-z]" (lower .) "" -}}
{{- $word }}{{ range $i := until (len $word) }} {{ substr 0 $i $word }}{{ substr (add1 $i | int) (len $word) $word }}{{ end -}}
{{- end -}}
