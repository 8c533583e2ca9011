apiVersion: v1
items:
- apiVersion: records.splitkey.dev/v1alpha1
  kind: Sign
  metadata:
    creationTimestamp: "2026-12-26T09:44:22Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 1
    managedFields:
    - apiVersion: records.splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:qualifiers:
            f:device: {}
            f:site: {}
          f:spaceRef:
            f:name: {}
          f:value:
            f:text: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:22Z"
    - apiVersion: records.splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:28Z"
    name: typed-confirmed
    namespace: shop
    resourceVersion: "331"
    uid: c25161a0-3c70-4091-a42b-3f519db82f38
  spec:
    adopt: false
    conflictPolicy: Halt
    deleteFirst: false
    observeOnly: false
    providerMode: Live
    qualifiers:
      device: typed-confirmed
      site: berlin
    removalPolicy: Delete
    spaceRef:
      name: demo
    suspend: false
    value:
      font: sans
      text: Open
  status:
    bucket: cotal_records_demo@2026-12-26T09:44:13.190892279Z
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:23Z"
      message: the bucket holds this value
      observedGeneration: 1
      reason: Written
      status: "True"
      type: Synced
    - lastTransitionTime: "2026-12-26T09:44:28Z"
      message: the worker confirmed this spec
      observedGeneration: 1
      reason: Confirmed
      status: "True"
      type: Ready
    confirmedDigest: 6a05d08357c7242bab737c46bea20db2
    desiredDigest: 6a05d08357c7242bab737c46bea20db2
    heldSinceRevision: 19
    instanceId: 07a1a79187134601f0c9c436d4d703d0
    key: com_example_sign.berlin.typed-confirmed
    lastConfirmedAt: "2026-12-26T09:44:28Z"
    lifecycle: Created
    observedGeneration: 1
    observedSpecRevision: 19
    providerMode: Live
    providerVersion: 1
    space: shop/demo
    specConfirmed: true
    specDigest: 6a05d08357c7242bab737c46bea20db2
    specRevision: 19
    specWrittenAt: "2026-12-26T09:44:23Z"
    staleProjection: false
    value:
      state: showing
- apiVersion: records.splitkey.dev/v1alpha1
  kind: Sign
  metadata:
    creationTimestamp: "2026-12-26T09:44:22Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 1
    managedFields:
    - apiVersion: records.splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:qualifiers:
            f:device: {}
            f:site: {}
          f:spaceRef:
            f:name: {}
          f:value:
            f:text: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:22Z"
    - apiVersion: records.splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:23Z"
    name: typed-unconfirmed
    namespace: shop
    resourceVersion: "276"
    uid: adb4b9d0-1088-4fda-b761-3dbf4e40a8e2
  spec:
    adopt: false
    conflictPolicy: Halt
    deleteFirst: false
    observeOnly: false
    providerMode: Live
    qualifiers:
      device: typed-unconfirmed
      site: berlin
    removalPolicy: Delete
    spaceRef:
      name: demo
    suspend: false
    value:
      font: sans
      text: Open
  status:
    bucket: cotal_records_demo@2026-12-26T09:44:13.190892279Z
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:23Z"
      message: the bucket holds this value
      observedGeneration: 1
      reason: Written
      status: "True"
      type: Synced
    - lastTransitionTime: "2026-12-26T09:44:23Z"
      message: no worker has answered in com_example_sign.berlin.typed-unconfirmed.status
        yet
      observedGeneration: 1
      reason: NeverConfirmed
      status: "False"
      type: Ready
    - lastTransitionTime: "2026-12-26T09:44:23Z"
      message: no worker has answered in com_example_sign.berlin.typed-unconfirmed.status
        yet
      observedGeneration: 1
      reason: NeverConfirmed
      status: "True"
      type: Reconciling
    desiredDigest: 6a05d08357c7242bab737c46bea20db2
    heldSinceRevision: 20
    instanceId: 47ff8e920049cf34ac2a03657903dbd7
    key: com_example_sign.berlin.typed-unconfirmed
    lifecycle: Created
    observedGeneration: 1
    providerMode: Live
    providerVersion: 1
    space: shop/demo
    specDigest: 6a05d08357c7242bab737c46bea20db2
    specRevision: 20
    specWrittenAt: "2026-12-26T09:44:23Z"
    staleProjection: false
kind: List
metadata:
  resourceVersion: ""
