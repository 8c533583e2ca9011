{{- range include "splitkey.workloads" . | fromYamlArray }}
{{- if not .shard }}
{{- $role := (first .roles).name }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "splitkey.metadata" (list $ .account) | nindent 2 }}
  {{- with eq $role "operator" | ternary $.Values.serviceAccount.annotations (index $.Values $role).serviceAccountAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
