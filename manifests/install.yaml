# Generated from charts/splitkey by `make generate`. See docs/install.md.
---
apiVersion: v1
kind: Namespace
metadata:
  name: splitkey-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: splitkey
  namespace: "splitkey-system"
  labels:
    app.kubernetes.io/name: splitkey
    app.kubernetes.io/instance: "splitkey"
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: splitkey
      app.kubernetes.io/instance: "splitkey"
      app.kubernetes.io/component: operator

---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: splitkey
  namespace: "splitkey-system"
  labels:
    app.kubernetes.io/name: splitkey
    app.kubernetes.io/instance: "splitkey"
    app.kubernetes.io/version: "0.1.0"

---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: splitkey-view
  labels:
    app.kubernetes.io/name: splitkey
    app.kubernetes.io/instance: "splitkey"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [splitkey.dev, records.splitkey.dev]
    resources: ["*"]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: splitkey-edit
  labels:
    app.kubernetes.io/name: splitkey
    app.kubernetes.io/instance: "splitkey"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [splitkey.dev]
    resources: [spaces, enrollments, records, fleets, replicationgroups, driftwatches, driftwatchsets]
    verbs: [create, update, patch, delete, deletecollection]

---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: splitkey
    app.kubernetes.io/name: splitkey
    app.kubernetes.io/version: 0.1.0
  name: splitkey-operator
rules:
  - apiGroups: [splitkey.dev]
    resources: [spaces, records]
    verbs: [get, list, watch, patch]
  - apiGroups: [splitkey.dev]
    resources: [fleets]
    verbs: [get, list, watch]
  - apiGroups: [splitkey.dev]
    resources: [spaces/status, records/status, fleets/status]
    verbs: [update]
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [get, list, create, delete]
  - apiGroups: [splitkey.dev]
    resources: [enrollments]
    verbs: [list, watch, create, delete]
  - apiGroups: [splitkey.dev]
    resources: [enrollments/status]
    verbs: [update]
  - apiGroups: [records.splitkey.dev]
    resources: ["*"]
    verbs: [get, list, watch, patch]
  - apiGroups: [records.splitkey.dev]
    resources: ["*/status"]
    verbs: [update]
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: splitkey
    app.kubernetes.io/name: splitkey
    app.kubernetes.io/version: 0.1.0
  name: splitkey-operator-kinds
rules:
  - apiGroups: [splitkey.dev]
    resources: [recordkinds]
    verbs: [get, list, watch, patch]
  - apiGroups: [splitkey.dev]
    resources: [recordkinds/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: splitkey
    app.kubernetes.io/name: splitkey
    app.kubernetes.io/version: 0.1.0
  name: splitkey-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: splitkey-operator}
subjects:
  - {kind: ServiceAccount, name: splitkey, namespace: "splitkey-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: splitkey
    app.kubernetes.io/name: splitkey
    app.kubernetes.io/version: 0.1.0
  name: splitkey-operator-kinds
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: splitkey-operator-kinds}
subjects:
  - {kind: ServiceAccount, name: splitkey, namespace: "splitkey-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: splitkey
    app.kubernetes.io/name: splitkey
    app.kubernetes.io/version: 0.1.0
  name: splitkey-operator-lease
  namespace: splitkey-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["splitkey-operator"]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: splitkey
    app.kubernetes.io/name: splitkey
    app.kubernetes.io/version: 0.1.0
  name: splitkey-operator-lease
  namespace: splitkey-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: splitkey-operator-lease}
subjects:
  - {kind: ServiceAccount, name: splitkey, namespace: "splitkey-system"}

---
apiVersion: v1
kind: Service
metadata:
  name: splitkey-metrics
  namespace: "splitkey-system"
  labels:
    app.kubernetes.io/name: splitkey
    app.kubernetes.io/instance: "splitkey"
    app.kubernetes.io/version: "0.1.0"
spec:
  clusterIP: None
  # An unready Pod's metrics are the ones that explain why.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: splitkey
    app.kubernetes.io/instance: "splitkey"
  ports:
    - {name: operator, port: 8080, targetPort: operator}

---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: splitkey
  namespace: "splitkey-system"
  labels:
    app.kubernetes.io/name: splitkey
    app.kubernetes.io/instance: "splitkey"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: splitkey
      app.kubernetes.io/instance: "splitkey"
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        app.kubernetes.io/component: operator
        app.kubernetes.io/instance: splitkey
        app.kubernetes.io/name: splitkey
      annotations:
        kubectl.kubernetes.io/default-container: operator
    spec:
      serviceAccountName: splitkey
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: "splitkey:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - operator
            - --leader-elect
            - --log-format=json
            - "--log-level=info"
            - --typed-resources=true
          env:
            - {name: SPLITKEY_METRICS_ADDR, value: "0.0.0.0:8080"}
          ports:
            - {name: operator, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: operator}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: operator}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              app.kubernetes.io/component: operator
              app.kubernetes.io/instance: splitkey
              app.kubernetes.io/name: splitkey
          maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
