{{/*
Not empty if this release brings a Space together with its CRD. Helm refuses a release with a kind that the cluster does
not know yet, unless the object is a hook. `helm template` cannot look anything up, and needs no hook.
*/}}
{{- define "splitkey.spaceIsHook" -}}
{{- if and .Values.space.name (not (.Capabilities.APIVersions.Has "splitkey.dev/v1alpha1/Space")) -}}
{{- if lookup "v1" "Namespace" "" "kube-system" }}true{{ end -}}
{{- end -}}
{{- end }}

{{/* The annotations that let the next upgrade adopt what a hook has made. */}}
{{- define "splitkey.adoptable" -}}
meta.helm.sh/release-name: {{ quote .Release.Name }}
meta.helm.sh/release-namespace: {{ quote .Release.Namespace }}
{{- end }}
