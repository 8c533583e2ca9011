{{- $fullname := include "splitkey.fullname" . }}
{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "splitkey.metadata" (list $ $fullname) | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "splitkey.selectorLabels" $ | nindent 6 }}
  endpoints:
    {{- range include "splitkey.roles" $ | fromYamlArray }}
    - port: {{ .name }}
      interval: {{ $.Values.monitoring.serviceMonitor.interval }}
      # A series' namespace is that of its resource, not of the Pod.
      honorLabels: true
      relabelings:
        - {action: replace, targetLabel: job, replacement: splitkey}
        - {action: replace, targetLabel: role, replacement: {{ .name }}}
        - {action: replace, targetLabel: shard, sourceLabels: [__meta_kubernetes_pod_label_splitkey_dev_shard]}
    {{- end }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "splitkey.metadata" (list $ $fullname) | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- $.Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "splitkey.metadata" (list $ (printf "%s-dashboard" $fullname)) | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  splitkey.json: |
    {{- $.Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
