{{- with .Values.space }}
{{- if .name }}
{{- $namespace := .namespace | default $.Release.Namespace }}
{{- if and $.Values.namespaces (not (has $namespace $.Values.namespaces)) }}
{{- fail (printf "the Space would be in %s, which is not served: add it to `namespaces`, or set `space.namespace`" $namespace) }}
{{- end }}
apiVersion: splitkey.dev/v1alpha1
kind: Space
metadata:
  name: {{ quote .name }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "splitkey.labels" $ | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
    {{- /*
    Helm refuses a release with a kind that the cluster does not know yet, unless the object is a hook. Only the
    install that brings the CRD may use one, because each later run of a hook would delete the Space first. The two
    meta annotations let the next upgrade adopt it. `helm template` cannot look anything up, and needs no hook.
    */}}
    {{- if and (not ($.Capabilities.APIVersions.Has "splitkey.dev/v1alpha1/Space")) (lookup "v1" "Namespace" "" "kube-system") }}
    {{- if not $.Values.crds.install }}
    {{- fail "a first Space needs the CRDs: apply them before this release, or set `crds.install`" }}
    {{- end }}
    helm.sh/hook: post-install,post-upgrade
    meta.helm.sh/release-name: {{ quote $.Release.Name }}
    meta.helm.sh/release-namespace: {{ quote $.Release.Namespace }}
    {{- end }}
spec:
  {{- toYaml .spec | nindent 2 }}
{{- end }}
{{- end }}
