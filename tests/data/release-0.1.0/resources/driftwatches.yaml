apiVersion: v1
items:
- apiVersion: splitkey.dev/v1alpha1
  kind: DriftWatch
  metadata:
    annotations:
      splitkey.dev/accept: f42dc28515165cd5
      splitkey.dev/reconcile-at: "1"
    creationTimestamp: "2026-12-26T09:44:48Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 1
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:aws:
            f:region: {}
            f:secretRef:
              f:name: {}
            f:stack: {}
          f:spaceRef:
            f:name: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:48Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:54Z"
    name: accepted
    namespace: shop
    resourceVersion: "445"
    uid: 8da651e6-982a-4417-9dd0-a720c52bd23d
  spec:
    aws:
      region: us-east-1
      secretRef:
        name: aws
      stack: shop
    interval: 10m
    owned: false
    spaceRef:
      name: demo
    suspend: false
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:54Z"
      message: 'resources compared: 2 of 2'
      observedGeneration: 1
      reason: NoDrift
      status: "False"
      type: Drifted
    - lastTransitionTime: "2026-12-26T09:44:50Z"
      message: dev_splitkey_drift.shop.accepted
      observedGeneration: 1
      reason: Published
      status: "True"
      type: Published
    - lastTransitionTime: "2026-12-26T09:44:50Z"
      message: 'no schema for 1 of the types, so read-only values may show as undeclared:
        DescribeType: InvalidAction: Unknown action: DescribeType'
      observedGeneration: 1
      reason: Observed
      status: "True"
      type: Ready
    counts:
      absent: 0
      drift: 0
      notObserved: 0
      observed: 2
      omittedFindings: 0
      unreviewed: 0
      unverified: 0
    lastHandledReconcileAt: "1"
    observedGeneration: 1
    publishedIn: demo
    resultId: db70d2980cab1954
    warnings:
    - 'no schema for 1 of the types, so read-only values may show as undeclared: DescribeType:
      InvalidAction: Unknown action: DescribeType'
- apiVersion: splitkey.dev/v1alpha1
  kind: DriftWatch
  metadata:
    annotations:
      splitkey.dev/reconcile-at: "1"
    creationTimestamp: "2026-12-26T09:44:48Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 1
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:aws:
            f:region: {}
            f:secretRef:
              f:name: {}
            f:stack: {}
          f:spaceRef:
            f:name: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:48Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:53Z"
    name: drifted
    namespace: shop
    resourceVersion: "440"
    uid: 40790c75-fa17-4434-84f3-d6ee53552158
  spec:
    aws:
      region: us-east-1
      secretRef:
        name: aws
      stack: shop
    interval: 10m
    owned: false
    spaceRef:
      name: demo
    suspend: false
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:53Z"
      message: 'undeclared: Web SecurityGroupIngress[tcp:22:22:0.0.0.0/0]'
      observedGeneration: 1
      reason: DriftFound
      status: "True"
      type: Drifted
    - lastTransitionTime: "2026-12-26T09:44:49Z"
      message: dev_splitkey_drift.shop.drifted
      observedGeneration: 1
      reason: Published
      status: "True"
      type: Published
    - lastTransitionTime: "2026-12-26T09:44:49Z"
      message: 'no schema for 1 of the types, so read-only values may show as undeclared:
        DescribeType: InvalidAction: Unknown action: DescribeType'
      observedGeneration: 1
      reason: Observed
      status: "True"
      type: Ready
    counts:
      absent: 0
      drift: 1
      notObserved: 0
      observed: 2
      omittedFindings: 0
      unreviewed: 0
      unverified: 0
    findings:
    - class: undeclared
      drift: true
      firstSeen: "2026-12-26T09:44:53Z"
      id: e8e96d17782a431d
      live:
        CidrIp: 0.0.0.0/0
        FromPort: 22
        IpProtocol: tcp
        ToPort: 22
      path: SecurityGroupIngress[tcp:22:22:0.0.0.0/0]
      resource: Web
      type: AWS::EC2::SecurityGroup
    lastHandledReconcileAt: "1"
    observedGeneration: 1
    publishedIn: demo
    resultId: c30f00901d2af913
    warnings:
    - 'no schema for 1 of the types, so read-only values may show as undeclared: DescribeType:
      InvalidAction: Unknown action: DescribeType'
kind: List
metadata:
  resourceVersion: ""
