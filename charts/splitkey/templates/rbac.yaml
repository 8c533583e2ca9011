{{- if .Values.rbac.create }}
{{- range include "splitkey.roles" . | fromYamlArray }}
{{- $name := printf "%s-%s" (include "splitkey.fullname" $) .name }}
{{- $to := dict "root" $ "account" .account }}

{{- $rules := include (printf "splitkey.rules.%s" .name) $ }}
{{- range $.Values.namespaces | default (list "") }}
{{- include "splitkey.grant" (merge (dict "name" $name "namespace" . "rules" $rules) $to) }}
{{- end }}

{{- $leases := list (printf "splitkey-%s" .name) }}
{{- if eq .name "operator" }}
{{- range $.Values.operator.shards }}{{ $leases = append $leases (printf "splitkey-operator-%s" .) }}{{ end }}
{{- $rules = include "splitkey.rules.operator.cluster" $ }}
{{- include "splitkey.grant" (merge (dict "name" (printf "%s-kinds" $name) "rules" $rules) $to) }}
{{- if $.Values.namespaces }}
{{- /* Events about a RecordKind, which has no namespace, go to the default one. */}}
{{- $rules = include "splitkey.rules.events" $ }}
{{- include "splitkey.grant" (merge (dict "name" (printf "%s-events" $name) "namespace" "default" "rules" $rules) $to) }}
{{- end }}
{{- end }}
{{- if eq .name "replicator" }}
{{- $rules = include "splitkey.rules.replicator.cluster" $ }}
{{- include "splitkey.grant" (merge (dict "name" (printf "%s-namespaces" $name) "rules" $rules) $to) }}
{{- end }}

{{- $rules = include "splitkey.rules.leases" $leases }}
{{- include "splitkey.grant" (merge (dict "name" (printf "%s-lease" $name) "namespace" $.Release.Namespace "rules" $rules) $to) }}
{{- end }}
{{- end }}
