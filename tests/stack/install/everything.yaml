# Chart values that turn on every template.
clusterName: test
replicas: 2
operator:
  shards: [east]
replicator:
  enabled: true
observer:
  enabled: true
  standalone: true
  serviceAccountAnnotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/observer"}
  identityNamespaces: ["*"]
  allowedRoles: [{namespace: "*", arn: "arn:aws:iam::111122223333:role/drift"}]
typedResources:
  editable: [thermostats]
space:
  name: demo
  spec: {nats: {servers: ["nats://127.0.0.1:4222"]}}
networkPolicy:
  enabled: true
  metricsFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
monitoring:
  serviceMonitor: {enabled: true, labels: {release: prometheus}}
  prometheusRule: {enabled: true, labels: {release: prometheus}}
  dashboard: {enabled: true}
imagePullSecrets: [{name: registry}]
podLabels: {team: platform}
podAnnotations: {team: platform}
priorityClassName: system-cluster-critical
tolerations: [{key: dedicated, operator: Exists}]
volumes: [{name: roots, configMap: {name: roots}}]
volumeMounts: [{name: roots, mountPath: /roots}]
