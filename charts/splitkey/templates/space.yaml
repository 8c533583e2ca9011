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
    {{- /* Only the install that brings the CRD may use a hook, as each later run of it would delete the Space first. */}}
    {{- if include "splitkey.spaceIsHook" $ }}
    {{- if not $.Values.crds.install }}
    {{- fail "a first Space needs the CRDs: apply them before this release, or set `crds.install`" }}
    {{- end }}
    helm.sh/hook: post-install,post-upgrade
    {{- include "splitkey.adoptable" $ | nindent 4 }}
    {{- end }}
spec:
  {{- toYaml .spec | nindent 2 }}
{{- end }}
{{- end }}
