{{- /* Templates, because Helm never upgrades what is in a chart's crds/ folder. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $added := dict "labels" (include "splitkey.labels" $ | fromYaml) }}
{{- if $.Values.crds.keep }}
{{- $_ := set $added "annotations" (dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false") }}
{{- /* A first Space's CRD goes first, so that the API server establishes it while Helm sends the rest. */}}
{{- if and (eq $crd.spec.names.kind "Space") (include "splitkey.spaceIsHook" $) }}
{{- if not (lookup $crd.apiVersion $crd.kind "" $crd.metadata.name) }}
{{- $_ := merge $added.annotations (dict "helm.sh/hook" "pre-install,pre-upgrade") (include "splitkey.adoptable" $ | fromYaml) }}
{{- end }}
{{- end }}
{{- end }}
---
{{ merge $crd (dict "metadata" $added) | toYaml }}
{{- end }}
{{- end }}
