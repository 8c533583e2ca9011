{{/* Short enough to leave room for the suffixes. */}}
{{- define "splitkey.fullname" -}}
{{- $name := contains "splitkey" .Release.Name | ternary .Release.Name (printf "%s-splitkey" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- define "splitkey.selectorLabels" -}}
app.kubernetes.io/name: splitkey
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "splitkey.labels" -}}
{{ include "splitkey.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 }}
{{- end }}

{{/* The name and labels of a namespaced object. Takes (list $ NAME). */}}
{{- define "splitkey.metadata" -}}
{{- $ := first . -}}
name: {{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "splitkey.labels" $ | nindent 2 }}
{{- end }}

{{- define "splitkey.image" -}}
{{- with .Values.image -}}
{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}
{{- end -}}
{{- end }}

{{/* The enabled roles, each with its metrics port and the name of its ServiceAccount and Deployment. */}}
{{- define "splitkey.roles" -}}
{{- $fullname := include "splitkey.fullname" . -}}
- {name: operator, port: 8080, account: {{ $fullname }}}
{{- range $role, $port := dict "replicator" 8081 "observer" 8082 }}
{{- $values := index $.Values $role }}
{{- if $values.enabled }}
- {name: {{ $role }}, port: {{ $port }}, account: {{ $fullname }}{{ if $values.standalone }}-{{ $role }}{{ end }}}
{{- end }}
{{- end }}
{{- end }}

{{/* The Deployments: the operator with its sidecars, each standalone role, and each further shard. */}}
{{- define "splitkey.workloads" -}}
{{- $roles := include "splitkey.roles" . | fromYamlArray }}
{{- $operator := first $roles }}
{{- range $owner := $roles }}
{{- if or (eq .name "operator") (ne .account $operator.account) }}
- name: {{ .account }}
  account: {{ .account }}
  selector: {app.kubernetes.io/component: {{ .name }}}
  roles:
  {{- range $roles }}
  {{- if eq .account $owner.account }}
    - {{ toJson . }}
  {{- end }}
  {{- end }}
{{- end }}
{{- end }}
{{- range .Values.operator.shards }}
- name: {{ $operator.account }}-shard-{{ . }}
  account: {{ $operator.account }}
  selector: {app.kubernetes.io/component: operator-shard, splitkey.dev/shard: {{ quote . }}}
  roles: [{{ toJson $operator }}]
  shard: {{ quote . }}
{{- end }}
{{- end }}

{{/* The labels that select one workload's Pods. Takes (list $ WORKLOAD). */}}
{{- define "splitkey.podSelector" -}}
{{ include "splitkey.selectorLabels" (first .) }}
{{ toYaml (last .).selector }}
{{- end }}
