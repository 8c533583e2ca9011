apiVersion: v1
items:
- apiVersion: splitkey.dev/v1alpha1
  kind: ReplicationGroup
  metadata:
    creationTimestamp: "2026-12-26T09:44:34Z"
    generation: 2
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:member: {}
          f:spaceRef:
            f:name: {}
          f:tombstoneRetention: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:34Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:members:
            .: {}
            k:{"name":"eu"}:
              .: {}
              f:name: {}
              f:publicKey: {}
              f:readOnly: {}
            k:{"name":"us"}:
              .: {}
              f:name: {}
              f:publicKey: {}
              f:readOnly: {}
      manager: kubectl-patch
      operation: Update
      time: "2026-12-26T09:44:36Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:41Z"
    name: fleet
    namespace: eu
    resourceVersion: "418"
    uid: 275ee40d-3ca2-42a9-b25d-8ab95ac7178f
  spec:
    member: eu
    members:
    - name: eu
      publicKey: ed25519:OhGI0jn7uHM0RCL390SHSRKXy/mTJ3lTQRCvvO45398=
      readOnly: false
    - name: us
      publicKey: ed25519:X/3RNWzpZHh/3x13mkGnAKHVAvGVNU2ZeYu3xLJNgTQ=
      readOnly: false
    spaceRef:
      name: demo
    suspend: false
    tombstoneRetention: 876000h
  status:
    bucket: splitkey_group_demo_fleet
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:37Z"
      message: this cluster holds what the group has
      observedGeneration: 2
      reason: InSync
      status: "True"
      type: Synced
    - lastTransitionTime: "2026-12-26T09:44:37Z"
      message: this member follows the group's master
      observedGeneration: 2
      reason: Replicating
      status: "True"
      type: Ready
    entries: 1
    epoch: 1
    lastAppliedAt: "2026-12-26T09:44:41Z"
    lastAppliedFrom: us
    master: us
    members:
    - lag: 0
      name: eu
      online: true
      problems: 0
      revision: 5
    - lag: 0
      name: us
      online: true
      problems: 0
      revision: 5
    observedGeneration: 2
    pendingProposals: 0
    publicKey: ed25519:OhGI0jn7uHM0RCL390SHSRKXy/mTJ3lTQRCvvO45398=
    revision: 5
    secrets: 1
    tombstones: 1
- apiVersion: splitkey.dev/v1alpha1
  kind: ReplicationGroup
  metadata:
    creationTimestamp: "2026-12-26T09:44:35Z"
    generation: 2
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:member: {}
          f:spaceRef:
            f:name: {}
          f:tombstoneRetention: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:35Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:members:
            .: {}
            k:{"name":"eu"}:
              .: {}
              f:name: {}
              f:publicKey: {}
              f:readOnly: {}
            k:{"name":"us"}:
              .: {}
              f:name: {}
              f:publicKey: {}
              f:readOnly: {}
      manager: kubectl-patch
      operation: Update
      time: "2026-12-26T09:44:37Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:41Z"
    name: fleet
    namespace: us
    resourceVersion: "420"
    uid: 51204809-ebca-48d4-9bab-ee2fa9c59dd4
  spec:
    member: us
    members:
    - name: eu
      publicKey: ed25519:OhGI0jn7uHM0RCL390SHSRKXy/mTJ3lTQRCvvO45398=
      readOnly: false
    - name: us
      publicKey: ed25519:X/3RNWzpZHh/3x13mkGnAKHVAvGVNU2ZeYu3xLJNgTQ=
      readOnly: false
    spaceRef:
      name: demo
    suspend: false
    tombstoneRetention: 876000h
  status:
    bucket: splitkey_group_demo_fleet
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:37Z"
      message: this cluster holds what the group has
      observedGeneration: 2
      reason: InSync
      status: "True"
      type: Synced
    - lastTransitionTime: "2026-12-26T09:44:37Z"
      message: this member follows the group's master
      observedGeneration: 2
      reason: Replicating
      status: "True"
      type: Ready
    entries: 1
    epoch: 1
    lastAppliedAt: "2026-12-26T09:44:41Z"
    lastAppliedFrom: us
    master: us
    members:
    - lag: 0
      name: eu
      online: true
      problems: 0
      revision: 5
    - lag: 0
      name: us
      online: true
      problems: 0
      revision: 5
    observedGeneration: 2
    pendingProposals: 0
    publicKey: ed25519:X/3RNWzpZHh/3x13mkGnAKHVAvGVNU2ZeYu3xLJNgTQ=
    revision: 5
    secrets: 1
    tombstones: 1
kind: List
metadata:
  resourceVersion: ""
