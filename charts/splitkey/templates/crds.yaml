{{- /* Templates, because Helm never upgrades what is in a chart's crds/ folder. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $added := dict "labels" (include "splitkey.labels" $ | fromYaml) }}
{{- if $.Values.crds.keep }}
{{- $_ := set $added "annotations" (dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false") }}
{{- end }}
---
{{ merge $crd (dict "metadata" $added) | toYaml }}
{{- end }}
{{- end }}
