image:
  # No image is published. Build one with `make image`, push it, and name it here.
  repository: splitkey
  # Default: the chart's appVersion.
  tag: ""
  # sha256:..., which then decides in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Replaces the prefix of every object's name, which is the release's name with "splitkey" in it.
fullnameOverride: ""

# Goes with every write to NATS. A rebuilt cluster reclaims its keys only under the same name, so set it.
# Default: the UID of the namespace kube-system.
clusterName: ""

# Serve only these namespaces, with a Role in each in place of rights over all. They must exist.
namespaces: []

# Pods of each Deployment. One leads, and the others stand by.
replicas: 1

# Where metrics and probes are served. On an IPv6 cluster, "[::]".
listenHost: 0.0.0.0

log:
  # json or text.
  format: json
  # A level, or directives such as "info,splitkey::operator=debug".
  level: info

crds:
  # Install and upgrade the CRDs with the release. Without them the Pods wait, unready, until they arrive.
  install: true
  # Leave the CRDs, and so every resource, in place on uninstall.
  keep: true

typedResources:
  # Let RecordKinds have CRDs of their own. The operator then has rights over all CRDs: RBAC cannot name a group.
  enabled: true
  # The plurals that the aggregated edit role may write. "*" is all, but also lets editors write their status.
  editable: []

finalizerPolicy:
  # Where the cluster has MutatingAdmissionPolicy, add the finalizer at creation, which saves a write for each Record.
  enabled: true

operator:
  # One more Deployment for each name, serving the Spaces with that splitkey.dev/shard label.
  shards: []
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 512Mi}
  extraArgs: []
  env: []

replicator:
  # Replicates labelled ConfigMaps and Secrets, and so may write those of every served namespace.
  enabled: false
  # Run in a Deployment and under a ServiceAccount of its own, not as a sidecar that pools the operator's rights.
  standalone: false
  # For its own ServiceAccount, when standalone.
  serviceAccountAnnotations: {}
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 512Mi}
  extraArgs: []
  env: []

observer:
  # Watches AWS for drift.
  enabled: false
  # Run in a Deployment and under a ServiceAccount of its own, which keeps its AWS identity from the other roles.
  standalone: false
  # For its own ServiceAccount, when standalone: eks.amazonaws.com/role-arn, for instance.
  serviceAccountAnnotations: {}
  # The namespaces whose DriftWatches may use the Pod's own AWS identity. "*" is all.
  identityNamespaces: []
  # The roles that DriftWatches may assume, each as {namespace: shop, arn: "arn:aws:iam::111122223333:role/drift"}.
  allowedRoles: []
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 512Mi}
  extraArgs: []
  env: []

# A first Space. It stays on uninstall, as every resource does.
space:
  # No Space is made without a name.
  name: ""
  # Default: the release's namespace.
  namespace: ""
  # The Space's spec, such as {nats: {servers: ["nats://nats.nats:4222"]}}.
  spec: {}

serviceAccount:
  # For the operator's ServiceAccount, which its sidecars share.
  annotations: {}

rbac:
  # Grant each ServiceAccount what its roles need.
  create: true
  # Extend the built-in view, edit and admin roles to splitkey's resources.
  aggregate: true

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

networkPolicy:
  enabled: false
  # The peers that may scrape metrics. Default: any. No other port is open.
  metricsFrom: []
  # Egress rules beside those for DNS and, with the observer, EKS Pod Identity. The default allows the usual ports of
  # the API server, AWS and NATS.
  egress:
    - ports: [{port: 443}, {port: 6443}, {port: 4222}]

monitoring:
  # These two need the Prometheus operator's CRDs.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}

# The rest applies to every Pod.
podAnnotations: {}
podLabels: {}
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
priorityClassName: ""
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}
# Default: spread each Deployment's Pods over nodes where that is possible.
topologySpreadConstraints: []
# The mounts go to every container.
volumes: []
volumeMounts: []
