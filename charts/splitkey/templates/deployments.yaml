{{- range $workload := include "splitkey.workloads" . | fromYamlArray }}
{{- $selector := include "splitkey.podSelector" (list $ .) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "splitkey.metadata" (list $ .name) | nindent 2 }}
spec:
  replicas: {{ $.Values.replicas }}
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (fromYaml $selector) $.Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- $default := dict "kubectl.kubernetes.io/default-container" (first .roles).name }}
        {{- mergeOverwrite $default $.Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ .account }}
      {{- /* A Service named splitkey would otherwise fill the environment with SPLITKEY_* variables. */}}
      enableServiceLinks: false
      securityContext:
        {{- toYaml $.Values.podSecurityContext | nindent 8 }}
      containers:
        {{- range .roles }}
        - {{ include "splitkey.container" (dict "root" $ "role" . "shard" $workload.shard) | indent 10 | trim }}
        {{- end }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "volumes" }}
      {{- with index $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- $overNodes := dict "maxSkew" 1 "topologyKey" "kubernetes.io/hostname" "whenUnsatisfiable" "ScheduleAnyway" }}
        {{- range $.Values.topologySpreadConstraints | default (list $overNodes) }}
        {{- $ownPods := dict "labelSelector" (dict "matchLabels" (fromYaml $selector)) }}
        {{- list (.labelSelector | empty | ternary (merge $ownPods .) .) | toYaml | nindent 8 }}
        {{- end }}
{{- if $.Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "splitkey.metadata" (list $ .name) | nindent 2 }}
spec:
  maxUnavailable: {{ $.Values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
{{- end }}
{{- end }}
