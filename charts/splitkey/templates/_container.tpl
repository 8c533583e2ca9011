{{/* One role's container. Takes (dict "root" $ "role" ROLE "shard" SHARD). */}}
{{- define "splitkey.container" -}}
{{- $all := .root.Values -}}
{{- $own := index $all .role.name -}}
name: {{ .role.name }}
image: {{ include "splitkey.image" .root | quote }}
imagePullPolicy: {{ $all.image.pullPolicy }}
args:
  - {{ .role.name }}
  {{- /* Even with one replica, since a rollout runs the old Pod and the new one side by side. */}}
  - --leader-elect
  - --log-format={{ $all.log.format }}
  - {{ printf "--log-level=%s" $all.log.level | quote }}
  {{- with $all.namespaces }}
  - --namespaces={{ join "," . }}
  {{- end }}
  {{- if eq .role.name "operator" }}
  - --typed-resources={{ $all.typedResources.enabled }}
  {{- with $all.clusterName }}
  - {{ printf "--cluster-name=%s" . | quote }}
  {{- end }}
  {{- with .shard }}
  - --shard={{ . }}
  {{- end }}
  {{- end }}
  {{- with $own.identityNamespaces }}
  - --identity-namespaces={{ join "," . }}
  {{- end }}
  {{- range $own.allowedRoles }}
  - {{ printf "--allow-role=%s=%s" .namespace .arn | quote }}
  {{- end }}
  {{- range $own.extraArgs }}
  - {{ quote . }}
  {{- end }}
env:
  - {name: SPLITKEY_METRICS_ADDR, value: "{{ $all.listenHost }}:{{ .role.port }}"}
  {{- with $own.env }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
ports:
  - {name: {{ .role.name }}, containerPort: {{ .role.port }}}
livenessProbe:
  httpGet: {path: /healthz, port: {{ .role.name }}}
  periodSeconds: 20
  timeoutSeconds: 5
readinessProbe:
  httpGet: {path: /readyz, port: {{ .role.name }}}
  periodSeconds: 5
  timeoutSeconds: 3
resources:
  {{- toYaml $own.resources | nindent 2 }}
securityContext:
  {{- toYaml $all.securityContext | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
{{- with $all.volumeMounts }}
volumeMounts:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
