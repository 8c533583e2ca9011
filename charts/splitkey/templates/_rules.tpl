{{/* What each role needs in the namespaces that it serves, and, under .cluster, outside any namespace. */}}

{{- define "splitkey.rules.operator" -}}
- apiGroups: [splitkey.dev]
  resources: [spaces, records]
  verbs: [get, list, watch, patch]
- apiGroups: [splitkey.dev]
  resources: [fleets]
  verbs: [get, list, watch]
- apiGroups: [splitkey.dev]
  resources: [spaces/status, records/status, fleets/status]
  verbs: [update]
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [get, list, create, delete]
- apiGroups: [splitkey.dev]
  resources: [enrollments]
  verbs: [list, watch, create, delete]
- apiGroups: [splitkey.dev]
  resources: [enrollments/status]
  verbs: [update]
{{- if .Values.typedResources.enabled }}
- apiGroups: [records.splitkey.dev]
  resources: ["*"]
  verbs: [get, list, watch, patch]
- apiGroups: [records.splitkey.dev]
  resources: ["*/status"]
  verbs: [update]
{{- end }}
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [get, list, watch]
{{ include "splitkey.rules.events" . }}
{{- end }}

{{- define "splitkey.rules.operator.cluster" -}}
- apiGroups: [splitkey.dev]
  resources: [recordkinds]
  verbs: [get, list, watch, patch]
- apiGroups: [splitkey.dev]
  resources: [recordkinds/status]
  verbs: [update]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
{{- if .Values.typedResources.enabled }}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch, create, update, delete]
{{- end }}
{{- end }}

{{- define "splitkey.rules.replicator" -}}
- apiGroups: [splitkey.dev]
  resources: [replicationgroups, spaces]
  verbs: [get, list, watch]
- apiGroups: [splitkey.dev]
  resources: [replicationgroups/status]
  verbs: [update]
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [get, list, watch, create, update, patch, delete]
{{ include "splitkey.rules.events" . }}
{{- end }}

{{- define "splitkey.rules.replicator.cluster" -}}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
{{- end }}

{{- define "splitkey.rules.observer" -}}
- apiGroups: [splitkey.dev]
  resources: [driftwatches]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [splitkey.dev]
  resources: [driftwatchsets]
  verbs: [list, watch]
- apiGroups: [splitkey.dev]
  resources: [driftwatches/status, driftwatchsets/status]
  verbs: [update]
- apiGroups: [splitkey.dev]
  resources: [spaces]
  verbs: [get]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, create, update]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get]
{{ include "splitkey.rules.events" . }}
{{- end }}

{{- define "splitkey.rules.events" -}}
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
{{- end }}

{{/* Takes the Leases' names. RBAC cannot limit `create` by name. */}}
{{- define "splitkey.rules.leases" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: {{ toJson . }}
  verbs: [get, update]
{{- end }}

{{/* A role and its binding, cluster-wide without a namespace. Takes a dict of root, name, namespace, account, rules. */}}
{{- define "splitkey.grant" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" .name "labels" (include "splitkey.labels" .root | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .account }}, namespace: {{ quote .root.Release.Namespace }}}
{{- end }}
