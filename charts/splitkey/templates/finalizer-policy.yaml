{{- $apiVersion := "" }}
{{- range list "admissionregistration.k8s.io/v1beta1" "admissionregistration.k8s.io/v1" }}
{{- if $.Capabilities.APIVersions.Has (printf "%s/MutatingAdmissionPolicy" .) }}{{ $apiVersion = . }}{{ end }}
{{- end }}
{{- /* `helm template` knows the version that it is given, but no kinds. */}}
{{- if and (not $apiVersion) (semverCompare ">=1.36.0-0" .Capabilities.KubeVersion.Version) }}
{{- $apiVersion = "admissionregistration.k8s.io/v1" }}
{{- end }}
{{- if and .Values.finalizerPolicy.enabled $apiVersion }}
{{- $name := printf "%s-finalizer" (include "splitkey.fullname" .) }}
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "splitkey.labels" . | nindent 4 }}
spec:
  # The operator adds a missing finalizer itself, at the cost of one write.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {operations: [CREATE], apiGroups: [splitkey.dev], apiVersions: ["*"], resources: [records]}
      {{- if .Values.typedResources.enabled }}
      - {operations: [CREATE], apiGroups: [records.splitkey.dev], apiVersions: ["*"], resources: ["*"]}
      {{- end }}
    {{- with .Values.namespaces }}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
    {{- end }}
  matchConditions:
    - name: lacks-the-finalizer
      expression: "!('splitkey.dev/finalizer' in object.metadata.?finalizers.orValue([]))"
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          has(object.metadata.finalizers)
          ? [JSONPatch{op: 'add', path: '/metadata/finalizers/-', value: 'splitkey.dev/finalizer'}]
          : [JSONPatch{op: 'add', path: '/metadata/finalizers', value: ['splitkey.dev/finalizer']}]
---
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "splitkey.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
{{- end }}
