# Passes once 98% of ring 1 has confirmed its present value. docs/gitops.md has the recipe.
apiVersion: batch/v1
kind: Job
metadata:
  name: ring-1-gate
  annotations:
    argocd.argoproj.io/hook: PostSync
    # A Job cannot be edited, so Flux has to replace it.
    kustomize.toolkit.fluxcd.io/force: enabled
spec:
  backoffLimit: 0
  template:
    metadata:
      annotations:
        rolls-out: ""
    spec:
      serviceAccountName: ring-1-gate
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: wait
          # The operator's image, from wherever you pushed it.
          image: splitkey
          args: [wait, --selector=ring=1, --min-ready=98%, --timeout=10m]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ring-1-gate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ring-1-gate
rules:
  - {apiGroups: [splitkey.dev], resources: [records], verbs: [list, watch]}
  - {apiGroups: [splitkey.dev], resources: [fleets], verbs: [get]}
  - {apiGroups: [records.splitkey.dev], resources: ["*"], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ring-1-gate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ring-1-gate}
subjects:
  - {kind: ServiceAccount, name: ring-1-gate}
