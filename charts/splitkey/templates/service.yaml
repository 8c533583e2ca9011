apiVersion: v1
kind: Service
metadata:
  {{- include "splitkey.metadata" (list . (printf "%s-metrics" (include "splitkey.fullname" .))) | nindent 2 }}
spec:
  clusterIP: None
  # An unready Pod's metrics are the ones that explain why.
  publishNotReadyAddresses: true
  selector:
    {{- include "splitkey.selectorLabels" . | nindent 4 }}
  ports:
    {{- range include "splitkey.roles" . | fromYamlArray }}
    - {name: {{ .name }}, port: {{ .port }}, targetPort: {{ .name }}}
    {{- end }}
