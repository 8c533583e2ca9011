# Generated from charts/splitkey by `make generate`. See docs/install.md.
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: splitkey-finalizer
  labels:
    app.kubernetes.io/name: splitkey
    app.kubernetes.io/instance: "splitkey"
    app.kubernetes.io/version: "0.1.0"
spec:
  # The operator adds a missing finalizer itself, at the cost of one write.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {operations: [CREATE], apiGroups: [splitkey.dev], apiVersions: ["*"], resources: [records]}
      - {operations: [CREATE], apiGroups: [records.splitkey.dev], apiVersions: ["*"], resources: ["*"]}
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
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: splitkey-finalizer
  labels:
    app.kubernetes.io/name: splitkey
    app.kubernetes.io/instance: "splitkey"
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: splitkey-finalizer
