{{- if .Values.rbac.aggregate }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "splitkey.fullname" . }}-view
  labels:
    {{- include "splitkey.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [splitkey.dev, records.splitkey.dev]
    resources: ["*"]
    verbs: [get, list, watch]
---
{{- /* Not for view: whoever may write a Space can in effect read its namespace's Secrets, as edit already can. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "splitkey.fullname" . }}-edit
  labels:
    {{- include "splitkey.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [splitkey.dev]
    resources: [spaces, enrollments, records, fleets, replicationgroups, driftwatches, driftwatchsets]
    verbs: [create, update, patch, delete, deletecollection]
  {{- with .Values.typedResources.editable }}
  - apiGroups: [records.splitkey.dev]
    resources: {{ toJson . }}
    verbs: [create, update, patch, delete, deletecollection]
  {{- end }}
{{- end }}
