{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "splitkey.metadata" (list . (include "splitkey.fullname" .)) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "splitkey.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        {{- range include "splitkey.roles" . | fromYamlArray }}
        - port: {{ .port }}
        {{- end }}
      {{- with .Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    {{- /* A policy sees the port behind a Service, and OpenShift's DNS Pods listen on 5353. */}}
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        - {port: 5353, protocol: UDP}
        - {port: 5353, protocol: TCP}
    {{- if .Values.observer.enabled }}
    {{- /* The EKS Pod Identity agent, which serves AWS credentials on each node. */}}
    - to:
        - ipBlock: {cidr: 169.254.170.23/32}
        - ipBlock: {cidr: "fd00:ec2::23/128"}
      ports: [{port: 80, protocol: TCP}]
    {{- end }}
    {{- with .Values.networkPolicy.egress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
