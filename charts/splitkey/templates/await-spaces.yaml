{{- /*
Helm does not wait for a CRD to be served, but it does wait for a hook's Job. So this one holds a first Space back until
the API server lists its kind. A cluster without nodes could never finish it.
*/}}
{{- if and (include "splitkey.spaceIsHook" .) (lookup "v1" "Node" "" "").items }}
{{- $fullname := include "splitkey.fullname" . }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "splitkey.metadata" (list . (printf "%s-await-spaces" $fullname)) | nindent 2 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  activeDeadlineSeconds: 600
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels:
        {{- $labels := include "splitkey.podSelector" (list . (dict "selector" (dict "app.kubernetes.io/component" "await-spaces"))) }}
        {{- merge (fromYaml $labels) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      restartPolicy: OnFailure
      serviceAccountName: {{ $fullname }}
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: await-spaces
          image: {{ include "splitkey.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [await-spaces]
          resources:
            {{- toYaml .Values.operator.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" }}
      {{- with index $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
{{- end }}
