apiVersion: v1
items:
- apiVersion: splitkey.dev/v1alpha1
  kind: Record
  metadata:
    creationTimestamp: "2026-12-26T09:44:23Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 1
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:adopt: {}
          f:kind: {}
          f:qualifiers:
            f:device: {}
            f:site: {}
          f:spaceRef:
            f:name: {}
          f:value:
            f:target: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:23Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:24Z"
    name: adopted
    namespace: shop
    resourceVersion: "303"
    uid: 8f9af894-1b9f-4917-b983-a4039cdafd77
  spec:
    adopt: true
    conflictPolicy: Halt
    deleteFirst: false
    kind: com.example.thermostat
    observeOnly: false
    providerMode: Live
    qualifiers:
      device: adopted
      site: berlin
    removalPolicy: Delete
    spaceRef:
      name: demo
    suspend: false
    value:
      target: 21
  status:
    bucket: cotal_records_demo@2026-12-26T09:44:13.190892279Z
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:24Z"
      message: the bucket holds this value
      observedGeneration: 1
      reason: Written
      status: "True"
      type: Synced
    - lastTransitionTime: "2026-12-26T09:44:24Z"
      message: the worker confirmed this spec
      observedGeneration: 1
      reason: Confirmed
      status: "True"
      type: Ready
    confirmedDigest: 5b790216de52a83c016af6a4b29d3d0a
    desiredDigest: 5b790216de52a83c016af6a4b29d3d0a
    heldSinceRevision: 2
    instanceId: 946762aac002212ea9bdb7921c9bf51c
    key: com_example_thermostat.berlin.adopted
    lastConfirmedAt: "2026-12-26T09:44:24Z"
    lifecycle: Updated
    observedGeneration: 1
    observedSpecRevision: 2
    providerMode: Live
    providerVersion: 1
    space: shop/demo
    specConfirmed: true
    specDigest: 5b790216de52a83c016af6a4b29d3d0a
    specRevision: 2
    specWrittenAt: "2026-12-26T09:44:24Z"
    staleProjection: false
    value:
      state: ready
      target: 21
- apiVersion: splitkey.dev/v1alpha1
  kind: Record
  metadata:
    creationTimestamp: "2026-12-26T09:44:24Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 1
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:kind: {}
          f:qualifiers:
            f:device: {}
            f:site: {}
          f:spaceRef:
            f:name: {}
          f:value:
            f:target: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:24Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:24Z"
    name: atomic
    namespace: shop
    resourceVersion: "319"
    uid: 6aaf1b37-593d-4aa8-a637-354a32a10811
  spec:
    adopt: false
    conflictPolicy: Halt
    deleteFirst: false
    kind: com.example.notice
    observeOnly: false
    providerMode: Live
    qualifiers:
      device: atomic
      site: berlin
    removalPolicy: Delete
    spaceRef:
      name: demo
    suspend: false
    value:
      target: 21
  status:
    atomic: true
    bucket: cotal_records_demo@2026-12-26T09:44:13.190892279Z
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:24Z"
      message: the bucket holds this value
      observedGeneration: 1
      reason: Written
      status: "True"
      type: Synced
    - lastTransitionTime: "2026-12-26T09:44:24Z"
      message: this kind has no status
      observedGeneration: 1
      reason: Written
      status: "True"
      type: Ready
    confirmedDigest: 5b790216de52a83c016af6a4b29d3d0a
    desiredDigest: 5b790216de52a83c016af6a4b29d3d0a
    heldSinceRevision: 35
    instanceId: 2eb7e440a9c29018b817ec5aca0d7850
    key: com_example_notice.berlin.atomic
    lastConfirmedAt: "2026-12-26T09:44:24Z"
    lifecycle: Created
    observedGeneration: 1
    providerMode: Live
    providerVersion: 1
    space: shop/demo
    specConfirmed: true
    specDigest: 5b790216de52a83c016af6a4b29d3d0a
    specRevision: 35
    specWrittenAt: "2026-12-26T09:44:24Z"
- apiVersion: splitkey.dev/v1alpha1
  kind: Record
  metadata:
    creationTimestamp: "2026-12-26T09:44:23Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 1
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:bindings:
            k:{"path":"/follows"}:
              .: {}
              f:path: {}
              f:recordRef:
                f:name: {}
                f:path: {}
            k:{"path":"/region"}:
              .: {}
              f:configMapKeyRef:
                f:key: {}
                f:name: {}
              f:path: {}
          f:kind: {}
          f:qualifiers:
            f:device: {}
            f:site: {}
          f:spaceRef:
            f:name: {}
          f:value:
            f:target: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:23Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:23Z"
    name: bound
    namespace: shop
    resourceVersion: "289"
    uid: 46be9b0e-8f77-42f4-a21b-aba000bc65bc
  spec:
    adopt: false
    bindings:
    - path: /follows
      recordRef:
        name: confirmed
        path: /target
    - configMapKeyRef:
        key: region
        name: ring
      path: /region
    conflictPolicy: Halt
    deleteFirst: false
    kind: com.example.thermostat
    observeOnly: false
    providerMode: Live
    qualifiers:
      device: bound
      site: berlin
    removalPolicy: Delete
    spaceRef:
      name: demo
    suspend: false
    value:
      target: 21
  status:
    bindings:
    - digest: 6d8f95dcf334faf21f12afd102d76477
      path: /follows
    - digest: 64db6c99aaafbf7dfe74d7ff13a4319d
      path: /region
    bucket: cotal_records_demo@2026-12-26T09:44:13.190892279Z
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:23Z"
      message: the bucket holds this value
      observedGeneration: 1
      reason: Written
      status: "True"
      type: Synced
    - lastTransitionTime: "2026-12-26T09:44:23Z"
      message: the worker confirmed this spec
      observedGeneration: 1
      reason: Confirmed
      status: "True"
      type: Ready
    confirmedDigest: 8e7ee1b5e2d1194185cb0c82423dceee
    desiredDigest: 8e7ee1b5e2d1194185cb0c82423dceee
    heldSinceRevision: 27
    instanceId: 57e1d4ea3821ff6a5744055f859eb115
    key: com_example_thermostat.berlin.bound
    lastConfirmedAt: "2026-12-26T09:44:23Z"
    lifecycle: Created
    observedGeneration: 1
    observedSpecRevision: 27
    providerMode: Live
    providerVersion: 1
    space: shop/demo
    specConfirmed: true
    specDigest: 8e7ee1b5e2d1194185cb0c82423dceee
    specRevision: 27
    specWrittenAt: "2026-12-26T09:44:23Z"
    staleProjection: false
    value:
      state: ready
      target: 21
- apiVersion: splitkey.dev/v1alpha1
  kind: Record
  metadata:
    creationTimestamp: "2026-12-26T09:44:22Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 1
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:kind: {}
          f:qualifiers:
            f:device: {}
            f:site: {}
          f:spaceRef:
            f:name: {}
          f:value:
            f:target: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:22Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:23Z"
    name: confirmed
    namespace: shop
    resourceVersion: "281"
    uid: 737728f7-e6f8-4b90-b361-e47aa2aa60aa
  spec:
    adopt: false
    conflictPolicy: Halt
    deleteFirst: false
    kind: com.example.thermostat
    observeOnly: false
    providerMode: Live
    qualifiers:
      device: confirmed
      site: berlin
    removalPolicy: Delete
    spaceRef:
      name: demo
    suspend: false
    value:
      target: 21
  status:
    bucket: cotal_records_demo@2026-12-26T09:44:13.190892279Z
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:22Z"
      message: the bucket holds this value
      observedGeneration: 1
      reason: Written
      status: "True"
      type: Synced
    - lastTransitionTime: "2026-12-26T09:44:22Z"
      message: the worker confirmed this spec
      observedGeneration: 1
      reason: Confirmed
      status: "True"
      type: Ready
    confirmedDigest: 5b790216de52a83c016af6a4b29d3d0a
    desiredDigest: 5b790216de52a83c016af6a4b29d3d0a
    downstream:
    - Record/bound
    heldSinceRevision: 7
    instanceId: e7dcb52cb7709127bef30942c0b9ef43
    key: com_example_thermostat.berlin.confirmed
    lastConfirmedAt: "2026-12-26T09:44:22Z"
    lifecycle: Created
    observedGeneration: 1
    observedSpecRevision: 7
    providerMode: Live
    providerVersion: 1
    space: shop/demo
    specConfirmed: true
    specDigest: 5b790216de52a83c016af6a4b29d3d0a
    specRevision: 7
    specWrittenAt: "2026-12-26T09:44:22Z"
    staleProjection: false
    value:
      state: ready
      target: 21
- apiVersion: splitkey.dev/v1alpha1
  kind: Record
  metadata:
    creationTimestamp: "2026-12-26T09:44:24Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 1
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:kind: {}
          f:qualifiers:
            f:device: {}
            f:site: {}
          f:spaceRef:
            f:name: {}
          f:value:
            f:target: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:24Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:24Z"
    name: conflict
    namespace: shop
    resourceVersion: "306"
    uid: ffc23185-68cd-41e0-9828-c0bd86de2ee2
  spec:
    adopt: false
    conflictPolicy: Halt
    deleteFirst: false
    kind: com.example.thermostat
    observeOnly: false
    providerMode: Live
    qualifiers:
      device: conflict
      site: berlin
    removalPolicy: Delete
    spaceRef:
      name: demo
    suspend: false
    value:
      target: 21
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:24Z"
      message: 'com_example_thermostat.berlin.conflict exists and no Record holds
        it: set adopt: true to take it over'
      observedGeneration: 1
      reason: Conflict
      status: "False"
      type: Synced
    - lastTransitionTime: "2026-12-26T09:44:24Z"
      message: 'com_example_thermostat.berlin.conflict exists and no Record holds
        it: set adopt: true to take it over'
      observedGeneration: 1
      reason: Conflict
      status: "False"
      type: Ready
    - lastTransitionTime: "2026-12-26T09:44:24Z"
      message: 'com_example_thermostat.berlin.conflict exists and no Record holds
        it: set adopt: true to take it over'
      observedGeneration: 1
      reason: Conflict
      status: "True"
      type: Stalled
    desiredDigest: 5b790216de52a83c016af6a4b29d3d0a
    key: com_example_thermostat.berlin.conflict
    lifecycle: Creating
    observedGeneration: 1
    providerVersion: 1
- apiVersion: splitkey.dev/v1alpha1
  kind: Record
  metadata:
    creationTimestamp: "2026-12-26T09:44:22Z"
    deletionGracePeriodSeconds: 0
    deletionTimestamp: "2026-12-26T09:44:30Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 2
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:kind: {}
          f:qualifiers:
            f:device: {}
            f:site: {}
          f:spaceRef:
            f:name: {}
          f:value:
            f:target: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:22Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:30Z"
    name: deleting
    namespace: shop
    resourceVersion: "354"
    uid: 9c480fd7-eded-4670-8965-6bf5247ff399
  spec:
    adopt: false
    conflictPolicy: Halt
    deleteFirst: false
    kind: com.example.thermostat
    observeOnly: false
    providerMode: Live
    qualifiers:
      device: deleting
      site: berlin
    removalPolicy: Delete
    spaceRef:
      name: demo
    suspend: false
    value:
      target: 21
  status:
    bucket: cotal_records_demo@2026-12-26T09:44:13.190892279Z
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:30Z"
      message: 'it is removed after what depends on it: delete or edit Record/dependant;
        to let go and leave [com_example_thermostat.berlin.deleting] behind, annotate
        with splitkey.dev/release-after=0s'
      observedGeneration: 2
      reason: DependantsRemain
      status: "False"
      type: Synced
    - lastTransitionTime: "2026-12-26T09:44:30Z"
      message: 'it is removed after what depends on it: delete or edit Record/dependant;
        to let go and leave [com_example_thermostat.berlin.deleting] behind, annotate
        with splitkey.dev/release-after=0s'
      observedGeneration: 2
      reason: DependantsRemain
      status: "False"
      type: Ready
    - lastTransitionTime: "2026-12-26T09:44:30Z"
      message: 'it is removed after what depends on it: delete or edit Record/dependant;
        to let go and leave [com_example_thermostat.berlin.deleting] behind, annotate
        with splitkey.dev/release-after=0s'
      observedGeneration: 2
      reason: DependantsRemain
      status: "True"
      type: Reconciling
    confirmedDigest: 5b790216de52a83c016af6a4b29d3d0a
    downstream:
    - Record/dependant
    heldSinceRevision: 17
    instanceId: be6c329fc71f5dc406c9bb2cfa09ecd9
    key: com_example_thermostat.berlin.deleting
    lastConfirmedAt: "2026-12-26T09:44:22Z"
    lifecycle: Deleting
    observedGeneration: 2
    observedSpecRevision: 17
    providerMode: Live
    providerVersion: 1
    space: shop/demo
    specConfirmed: true
    specDigest: 5b790216de52a83c016af6a4b29d3d0a
    specRevision: 17
    specWrittenAt: "2026-12-26T09:44:22Z"
    staleProjection: false
    value:
      state: ready
      target: 21
- apiVersion: splitkey.dev/v1alpha1
  kind: Record
  metadata:
    creationTimestamp: "2026-12-26T09:44:23Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 1
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:dependsOn: {}
          f:kind: {}
          f:qualifiers:
            f:device: {}
            f:site: {}
          f:spaceRef:
            f:name: {}
          f:value:
            f:target: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:23Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:23Z"
    name: dependant
    namespace: shop
    resourceVersion: "292"
    uid: c488f971-1fb6-4f9b-a8b6-9be7d898d8ae
  spec:
    adopt: false
    conflictPolicy: Halt
    deleteFirst: false
    dependsOn:
    - name: deleting
    kind: com.example.thermostat
    observeOnly: false
    providerMode: Live
    qualifiers:
      device: dependant
      site: berlin
    removalPolicy: Delete
    spaceRef:
      name: demo
    suspend: false
    value:
      target: 21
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
      message: the worker confirmed this spec
      observedGeneration: 1
      reason: Confirmed
      status: "True"
      type: Ready
    confirmedDigest: 5b790216de52a83c016af6a4b29d3d0a
    desiredDigest: 5b790216de52a83c016af6a4b29d3d0a
    heldSinceRevision: 29
    instanceId: 8c38c80d9fe9386165653a8bf3b05890
    key: com_example_thermostat.berlin.dependant
    lastConfirmedAt: "2026-12-26T09:44:23Z"
    lifecycle: Created
    observedGeneration: 1
    observedSpecRevision: 29
    providerMode: Live
    providerVersion: 1
    space: shop/demo
    specConfirmed: true
    specDigest: 5b790216de52a83c016af6a4b29d3d0a
    specRevision: 29
    specWrittenAt: "2026-12-26T09:44:23Z"
    staleProjection: false
    value:
      state: ready
      target: 21
- apiVersion: splitkey.dev/v1alpha1
  kind: Record
  metadata:
    creationTimestamp: "2026-12-26T09:44:22Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 1
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:kind: {}
          f:qualifiers:
            f:device: {}
            f:site: {}
          f:spaceRef:
            f:name: {}
          f:value:
            f:target: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:22Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:23Z"
    name: failed
    namespace: shop
    resourceVersion: "279"
    uid: 251b81e8-d7dc-4162-a092-3541c9363484
  spec:
    adopt: false
    conflictPolicy: Halt
    deleteFirst: false
    kind: com.example.thermostat
    observeOnly: false
    providerMode: Live
    qualifiers:
      device: failed
      site: berlin
    removalPolicy: Delete
    spaceRef:
      name: demo
    suspend: false
    value:
      target: 99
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
      message: target 99 is outside 5 to 30
      observedGeneration: 1
      reason: WorkerFailed
      status: "False"
      type: Ready
    - lastTransitionTime: "2026-12-26T09:44:23Z"
      message: target 99 is outside 5 to 30
      observedGeneration: 1
      reason: WorkerFailed
      status: "True"
      type: Stalled
    desiredDigest: e43ac2ef585a618a8eba6e603474f533
    heldSinceRevision: 23
    instanceId: 0070038d12d1095400ff262f85148409
    key: com_example_thermostat.berlin.failed
    lifecycle: Created
    observedGeneration: 1
    observedSpecRevision: 23
    providerMode: Live
    providerVersion: 1
    space: shop/demo
    specDigest: e43ac2ef585a618a8eba6e603474f533
    specRevision: 23
    specWrittenAt: "2026-12-26T09:44:23Z"
    staleProjection: false
    value:
      error: target 99 is outside 5 to 30
      state: failed
- apiVersion: splitkey.dev/v1alpha1
  kind: Record
  metadata:
    creationTimestamp: "2026-12-26T09:44:24Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 1
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:kind: {}
          f:providerMode: {}
          f:qualifiers:
            f:device: {}
            f:site: {}
          f:spaceRef:
            f:name: {}
          f:value:
            f:target: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:24Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:24Z"
    name: local
    namespace: shop
    resourceVersion: "321"
    uid: 4c4d355a-0d61-498b-a79e-ae5526ecb8f1
  spec:
    adopt: false
    conflictPolicy: Halt
    deleteFirst: false
    kind: com.example.notice
    observeOnly: false
    providerMode: Local
    qualifiers:
      device: local
      site: berlin
    removalPolicy: Delete
    spaceRef:
      name: demo
    suspend: false
    value:
      target: 21
  status:
    atomic: true
    bucket: cotal_records_dev-demo@2026-12-26T09:44:24.377325364Z
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:24Z"
      message: the bucket holds this value
      observedGeneration: 1
      reason: Written
      status: "True"
      type: Synced
    - lastTransitionTime: "2026-12-26T09:44:24Z"
      message: this kind has no status
      observedGeneration: 1
      reason: Written
      status: "True"
      type: Ready
    confirmedDigest: 5b790216de52a83c016af6a4b29d3d0a
    desiredDigest: 5b790216de52a83c016af6a4b29d3d0a
    heldSinceRevision: 1798278264376372
    instanceId: 648bcd761caaa58156bab10771190c9a
    key: com_example_notice.berlin.local
    lastConfirmedAt: "2026-12-26T09:44:24Z"
    lifecycle: Created
    observedGeneration: 1
    providerMode: Local
    providerVersion: 1
    space: shop/demo
    specConfirmed: true
    specDigest: 5b790216de52a83c016af6a4b29d3d0a
    specRevision: 1798278264376372
    specWrittenAt: "2026-12-26T09:44:24Z"
- apiVersion: splitkey.dev/v1alpha1
  kind: Record
  metadata:
    creationTimestamp: "2026-12-26T09:44:22Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 2
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:kind: {}
          f:qualifiers:
            f:device: {}
          f:spaceRef:
            f:name: {}
          f:value:
            f:target: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:22Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:qualifiers:
            f:site: {}
      manager: kubectl-patch
      operation: Update
      time: "2026-12-26T09:44:28Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:29Z"
    name: moved
    namespace: shop
    resourceVersion: "347"
    uid: 455ebd13-8481-4481-b40a-e90aa51834ef
  spec:
    adopt: false
    conflictPolicy: Halt
    deleteFirst: false
    kind: com.example.thermostat
    observeOnly: false
    providerMode: Live
    qualifiers:
      device: moved
      site: paris
    removalPolicy: Delete
    spaceRef:
      name: demo
    suspend: false
    value:
      target: 21
  status:
    bucket: cotal_records_demo@2026-12-26T09:44:13.190892279Z
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:28Z"
      message: the bucket holds this value
      observedGeneration: 2
      reason: Written
      status: "True"
      type: Synced
    - lastTransitionTime: "2026-12-26T09:44:28Z"
      message: the worker confirmed this spec
      observedGeneration: 2
      reason: Confirmed
      status: "True"
      type: Ready
    confirmedDigest: 5b790216de52a83c016af6a4b29d3d0a
    desiredDigest: 5b790216de52a83c016af6a4b29d3d0a
    heldSinceRevision: 43
    instanceId: 08eaef6604502110ccc6e7de4a4257ba
    key: com_example_thermostat.paris.moved
    lastConfirmedAt: "2026-12-26T09:44:28Z"
    lifecycle: Created
    observedGeneration: 2
    observedSpecRevision: 43
    providerMode: Live
    providerVersion: 1
    space: shop/demo
    specConfirmed: true
    specDigest: 5b790216de52a83c016af6a4b29d3d0a
    specRevision: 43
    specWrittenAt: "2026-12-26T09:44:28Z"
    staleProjection: false
    value:
      state: ready
      target: 21
- apiVersion: splitkey.dev/v1alpha1
  kind: Record
  metadata:
    creationTimestamp: "2026-12-26T09:44:24Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 1
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:kind: {}
          f:qualifiers:
            f:device: {}
            f:site: {}
          f:spaceRef:
            f:name: {}
          f:value:
            f:target: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:24Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:24Z"
    name: no-worker
    namespace: shop
    resourceVersion: "323"
    uid: d2d7a7da-89e2-49da-b755-e6e87b50da94
  spec:
    adopt: false
    conflictPolicy: Halt
    deleteFirst: false
    kind: com.example.lamp
    observeOnly: false
    providerMode: Live
    qualifiers:
      device: no-worker
      site: berlin
    removalPolicy: Delete
    spaceRef:
      name: demo
    suspend: false
    value:
      target: 21
  status:
    bucket: cotal_records_demo@2026-12-26T09:44:13.190892279Z
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:24Z"
      message: the bucket holds this value
      observedGeneration: 1
      reason: Written
      status: "True"
      type: Synced
    - lastTransitionTime: "2026-12-26T09:44:24Z"
      message: the worker confirmed this spec
      observedGeneration: 1
      reason: Confirmed
      status: "True"
      type: Ready
    confirmedDigest: 5b790216de52a83c016af6a4b29d3d0a
    desiredDigest: 5b790216de52a83c016af6a4b29d3d0a
    heldSinceRevision: 36
    instanceId: 9437d600931de4f97fd594ae5c1ec7e9
    key: com_example_lamp.berlin.no-worker
    lastConfirmedAt: "2026-12-26T09:44:24Z"
    lifecycle: Created
    observedGeneration: 1
    observedSpecRevision: 36
    providerMode: Live
    providerVersion: 1
    space: shop/demo
    specConfirmed: true
    specDigest: 5b790216de52a83c016af6a4b29d3d0a
    specRevision: 36
    specWrittenAt: "2026-12-26T09:44:24Z"
    staleProjection: false
    value: {}
- apiVersion: splitkey.dev/v1alpha1
  kind: Record
  metadata:
    creationTimestamp: "2026-12-26T09:44:23Z"
    generation: 1
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:kind: {}
          f:observeOnly: {}
          f:qualifiers:
            f:device: {}
            f:site: {}
          f:spaceRef:
            f:name: {}
          f:value: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:23Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:23Z"
    name: observed
    namespace: shop
    resourceVersion: "297"
    uid: 22c408ff-5518-407f-909c-664d18993a0f
  spec:
    adopt: false
    conflictPolicy: Halt
    deleteFirst: false
    kind: com.example.thermostat
    observeOnly: true
    providerMode: Live
    qualifiers:
      device: observed
      site: berlin
    removalPolicy: Delete
    spaceRef:
      name: demo
    suspend: false
  status:
    bucket: cotal_records_demo@2026-12-26T09:44:13.190892279Z
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:23Z"
      message: the key exists
      observedGeneration: 1
      reason: Observed
      status: "True"
      type: Synced
    - lastTransitionTime: "2026-12-26T09:44:23Z"
      message: the worker confirmed this spec
      observedGeneration: 1
      reason: Confirmed
      status: "True"
      type: Ready
    key: com_example_thermostat.berlin.observed
    observedGeneration: 1
    observedSpecRevision: 1
    providerVersion: 1
    specDigest: 5b790216de52a83c016af6a4b29d3d0a
    specRevision: 1
    specValue:
      target: 21
    staleProjection: false
    value:
      state: ready
      target: 21
- apiVersion: splitkey.dev/v1alpha1
  kind: Record
  metadata:
    creationTimestamp: "2026-12-26T09:44:22Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 1
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:kind: {}
          f:qualifiers:
            f:device: {}
            f:site: {}
          f:spaceRef:
            f:name: {}
          f:value:
            f:count: {}
            f:list: {}
            f:small: {}
            f:target: {}
            f:text: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:22Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:23Z"
    name: odd-value
    namespace: shop
    resourceVersion: "275"
    uid: 3456aadb-89bc-479f-af72-8aa23c0c1894
  spec:
    adopt: false
    conflictPolicy: Halt
    deleteFirst: false
    kind: com.example.thermostat
    observeOnly: false
    providerMode: Live
    qualifiers:
      device: odd-value
      site: berlin
    removalPolicy: Delete
    spaceRef:
      name: demo
    suspend: false
    value:
      count: 9007199254740993
      list:
      - null
      - {}
      - true
      small: 1e-07
      target: 20.5
      text: Küche ☃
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
      message: the worker confirmed this spec
      observedGeneration: 1
      reason: Confirmed
      status: "True"
      type: Ready
    confirmedDigest: 5e2337aab196e1d32849761b39d3b572
    desiredDigest: 5e2337aab196e1d32849761b39d3b572
    heldSinceRevision: 21
    instanceId: 957b87b904f29435df025d1dae62ca98
    key: com_example_thermostat.berlin.odd-value
    lastConfirmedAt: "2026-12-26T09:44:23Z"
    lifecycle: Created
    observedGeneration: 1
    observedSpecRevision: 21
    providerMode: Live
    providerVersion: 1
    space: shop/demo
    specConfirmed: true
    specDigest: 5e2337aab196e1d32849761b39d3b572
    specRevision: 21
    specWrittenAt: "2026-12-26T09:44:23Z"
    staleProjection: false
    value:
      state: ready
      target: 20.5
- apiVersion: splitkey.dev/v1alpha1
  kind: Record
  metadata:
    creationTimestamp: "2026-12-26T09:44:24Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 1
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:confirmWithin: {}
          f:kind: {}
          f:qualifiers:
            f:device: {}
            f:site: {}
          f:spaceRef:
            f:name: {}
          f:value:
            f:text: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:24Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:26Z"
    name: overdue
    namespace: shop
    resourceVersion: "329"
    uid: c9de61a5-1969-44a5-9f8c-76a3c0fe2bc6
  spec:
    adopt: false
    confirmWithin: 1s
    conflictPolicy: Halt
    deleteFirst: false
    kind: com.example.sign
    observeOnly: false
    providerMode: Live
    qualifiers:
      device: overdue
      site: berlin
    removalPolicy: Delete
    spaceRef:
      name: demo
    suspend: false
    value:
      text: Closed
  status:
    bucket: cotal_records_demo@2026-12-26T09:44:13.190892279Z
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:24Z"
      message: the bucket holds this value
      observedGeneration: 1
      reason: Written
      status: "True"
      type: Synced
    - lastTransitionTime: "2026-12-26T09:44:24Z"
      message: 'no confirmation within 1s (no worker has answered in com_example_sign.berlin.overdue.status
        yet): check on the worker'
      observedGeneration: 1
      reason: ConfirmationOverdue
      status: "False"
      type: Ready
    - lastTransitionTime: "2026-12-26T09:44:26Z"
      message: 'no confirmation within 1s (no worker has answered in com_example_sign.berlin.overdue.status
        yet): check on the worker'
      observedGeneration: 1
      reason: ConfirmationOverdue
      status: "True"
      type: Stalled
    desiredDigest: 30f26c2eafd2cad59c1c8b6eb79a9eb9
    heldSinceRevision: 39
    instanceId: 50e97e36e055b01f95548e7b86b2c204
    key: com_example_sign.berlin.overdue
    lifecycle: Created
    observedGeneration: 1
    providerMode: Live
    providerVersion: 1
    space: shop/demo
    specDigest: 30f26c2eafd2cad59c1c8b6eb79a9eb9
    specRevision: 39
    specWrittenAt: "2026-12-26T09:44:24Z"
    staleProjection: false
- apiVersion: splitkey.dev/v1alpha1
  kind: Record
  metadata:
    creationTimestamp: "2026-12-26T09:44:24Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 2
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:kind: {}
          f:qualifiers:
            f:device: {}
          f:spaceRef:
            f:name: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:24Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:qualifiers:
            f:site: {}
          f:value:
            f:target: {}
      manager: kubectl-patch
      operation: Update
      time: "2026-12-26T09:44:29Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:29Z"
    name: replacing
    namespace: shop
    resourceVersion: "343"
    uid: 140a4b60-a326-4d1d-8b55-382ad2700ea2
  spec:
    adopt: false
    conflictPolicy: Halt
    deleteFirst: false
    kind: com.example.thermostat
    observeOnly: false
    providerMode: Live
    qualifiers:
      device: replacing
      site: paris
    removalPolicy: Delete
    spaceRef:
      name: demo
    suspend: false
    value:
      target: 99
  status:
    bucket: cotal_records_demo@2026-12-26T09:44:13.190892279Z
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:29Z"
      message: the bucket holds this value
      observedGeneration: 2
      reason: Written
      status: "True"
      type: Synced
    - lastTransitionTime: "2026-12-26T09:44:29Z"
      message: target 99 is outside 5 to 30
      observedGeneration: 2
      reason: WorkerFailed
      status: "False"
      type: Ready
    - lastTransitionTime: "2026-12-26T09:44:29Z"
      message: target 99 is outside 5 to 30
      observedGeneration: 2
      reason: WorkerFailed
      status: "True"
      type: Stalled
    confirmedDigest: 5b790216de52a83c016af6a4b29d3d0a
    desiredDigest: e43ac2ef585a618a8eba6e603474f533
    heldSinceRevision: 47
    instanceId: bf46b109714f2055f29744b5c5795ba8
    key: com_example_thermostat.paris.replacing
    lastConfirmedAt: "2026-12-26T09:44:24Z"
    lifecycle: Replaced
    observedGeneration: 2
    observedSpecRevision: 47
    old:
    - bucket: cotal_records_demo@2026-12-26T09:44:13.190892279Z
      heldSinceRevision: 33
      instanceId: a051c7f3eb85110ae84fd42e30842095
      key: com_example_thermostat.berlin.replacing
      providerMode: Live
      space: shop/demo
      specDigest: 5b790216de52a83c016af6a4b29d3d0a
      specRevision: 33
    providerMode: Live
    providerVersion: 1
    space: shop/demo
    specDigest: e43ac2ef585a618a8eba6e603474f533
    specRevision: 47
    specWrittenAt: "2026-12-26T09:44:29Z"
    staleProjection: false
    value:
      error: target 99 is outside 5 to 30
      state: failed
- apiVersion: splitkey.dev/v1alpha1
  kind: Record
  metadata:
    creationTimestamp: "2026-12-26T09:44:22Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 2
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:kind: {}
          f:qualifiers:
            f:device: {}
            f:site: {}
          f:spaceRef:
            f:name: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:22Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:suspend: {}
          f:value:
            f:target: {}
      manager: kubectl-patch
      operation: Update
      time: "2026-12-26T09:44:29Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:29Z"
    name: suspended
    namespace: shop
    resourceVersion: "346"
    uid: 65d6db6e-2ffd-4d00-a1ae-7e924322b668
  spec:
    adopt: false
    conflictPolicy: Halt
    deleteFirst: false
    kind: com.example.thermostat
    observeOnly: false
    providerMode: Live
    qualifiers:
      device: suspended
      site: berlin
    removalPolicy: Delete
    spaceRef:
      name: demo
    suspend: true
    value:
      target: 22
  status:
    bucket: cotal_records_demo@2026-12-26T09:44:13.190892279Z
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:29Z"
      message: this Record is suspended
      observedGeneration: 2
      reason: Suspended
      status: "False"
      type: Synced
    - lastTransitionTime: "2026-12-26T09:44:29Z"
      message: spec.suspend is set
      observedGeneration: 2
      reason: Suspended
      status: "True"
      type: Suspended
    - lastTransitionTime: "2026-12-26T09:44:29Z"
      message: this Record is suspended
      observedGeneration: 2
      reason: Suspended
      status: "False"
      type: Ready
    - lastTransitionTime: "2026-12-26T09:44:29Z"
      message: this Record is suspended
      observedGeneration: 2
      reason: Suspended
      status: "True"
      type: Reconciling
    confirmedDigest: 5b790216de52a83c016af6a4b29d3d0a
    desiredDigest: f54ed9aa58de5f3703e7be0a1f446ac2
    heldSinceRevision: 15
    instanceId: c55e374026e33ff41463f46bd2e24ab7
    key: com_example_thermostat.berlin.suspended
    lastConfirmedAt: "2026-12-26T09:44:22Z"
    lifecycle: Updating
    observedGeneration: 2
    observedSpecRevision: 15
    providerMode: Live
    providerVersion: 1
    space: shop/demo
    specConfirmed: true
    specDigest: 5b790216de52a83c016af6a4b29d3d0a
    specRevision: 15
    specWrittenAt: "2026-12-26T09:44:22Z"
    staleProjection: false
    value:
      state: ready
      target: 21
- apiVersion: splitkey.dev/v1alpha1
  kind: Record
  metadata:
    creationTimestamp: "2026-12-26T09:44:24Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 1
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:kind: {}
          f:qualifiers:
            f:device: {}
            f:site: {}
          f:spaceRef:
            f:name: {}
          f:value:
            f:target: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:24Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:24Z"
    name: unconfirmed
    namespace: shop
    resourceVersion: "327"
    uid: 956bde89-a416-4336-923f-721349ce6900
  spec:
    adopt: false
    conflictPolicy: Halt
    deleteFirst: false
    kind: com.example.image
    observeOnly: false
    providerMode: Live
    qualifiers:
      device: unconfirmed
      site: berlin
    removalPolicy: Delete
    spaceRef:
      name: demo
    suspend: false
    value:
      target: 21
  status:
    bucket: cotal_records_demo@2026-12-26T09:44:13.190892279Z
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:24Z"
      message: the bucket holds this value
      observedGeneration: 1
      reason: Written
      status: "True"
      type: Synced
    - lastTransitionTime: "2026-12-26T09:44:24Z"
      message: no worker has answered in com_example_image.berlin.unconfirmed.c2b66f6c6d2d90c673c4fb70ce03e26e.status
        yet
      observedGeneration: 1
      reason: NeverConfirmed
      status: "False"
      type: Ready
    - lastTransitionTime: "2026-12-26T09:44:24Z"
      message: no worker has answered in com_example_image.berlin.unconfirmed.c2b66f6c6d2d90c673c4fb70ce03e26e.status
        yet
      observedGeneration: 1
      reason: NeverConfirmed
      status: "True"
      type: Reconciling
    desiredDigest: 5b790216de52a83c016af6a4b29d3d0a
    downstream:
    - Record/waiting
    heldSinceRevision: 38
    instanceId: c2b66f6c6d2d90c673c4fb70ce03e26e
    key: com_example_image.berlin.unconfirmed.c2b66f6c6d2d90c673c4fb70ce03e26e
    lifecycle: Created
    observedGeneration: 1
    providerMode: Live
    providerVersion: 1
    replaceOn:
      /target: 6d8f95dcf334faf21f12afd102d76477
    space: shop/demo
    specDigest: 5b790216de52a83c016af6a4b29d3d0a
    specRevision: 38
    specWrittenAt: "2026-12-26T09:44:24Z"
    staleProjection: false
- apiVersion: splitkey.dev/v1alpha1
  kind: Record
  metadata:
    creationTimestamp: "2026-12-26T09:44:22Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 2
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:kind: {}
          f:qualifiers:
            f:device: {}
            f:site: {}
          f:spaceRef:
            f:name: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:22Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:value:
            f:target: {}
      manager: kubectl-patch
      operation: Update
      time: "2026-12-26T09:44:28Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:28Z"
    name: updated
    namespace: shop
    resourceVersion: "334"
    uid: f35fe063-8c73-4751-a25b-7bd048492f75
  spec:
    adopt: false
    conflictPolicy: Halt
    deleteFirst: false
    kind: com.example.thermostat
    observeOnly: false
    providerMode: Live
    qualifiers:
      device: updated
      site: berlin
    removalPolicy: Delete
    spaceRef:
      name: demo
    suspend: false
    value:
      target: 22
  status:
    bucket: cotal_records_demo@2026-12-26T09:44:13.190892279Z
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:22Z"
      message: the bucket holds this value
      observedGeneration: 2
      reason: Written
      status: "True"
      type: Synced
    - lastTransitionTime: "2026-12-26T09:44:28Z"
      message: the worker confirmed this spec
      observedGeneration: 2
      reason: Confirmed
      status: "True"
      type: Ready
    confirmedDigest: f54ed9aa58de5f3703e7be0a1f446ac2
    desiredDigest: f54ed9aa58de5f3703e7be0a1f446ac2
    heldSinceRevision: 9
    instanceId: d4c6e6c677118c7cc1c4a8ed3c289917
    key: com_example_thermostat.berlin.updated
    lastConfirmedAt: "2026-12-26T09:44:28Z"
    lifecycle: Updated
    observedGeneration: 2
    observedSpecRevision: 41
    providerMode: Live
    providerVersion: 1
    space: shop/demo
    specConfirmed: true
    specDigest: f54ed9aa58de5f3703e7be0a1f446ac2
    specRevision: 41
    specWrittenAt: "2026-12-26T09:44:28Z"
    staleProjection: false
    value:
      state: ready
      target: 22
- apiVersion: splitkey.dev/v1alpha1
  kind: Record
  metadata:
    creationTimestamp: "2026-12-26T09:44:23Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 1
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:kind: {}
          f:qualifiers:
            f:device: {}
            f:site: {}
          f:spaceRef:
            f:name: {}
          f:value:
            f:mode: {}
          f:valueFrom:
            f:configMapKeyRef:
              f:key: {}
              f:name: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:23Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:23Z"
    name: value-from
    namespace: shop
    resourceVersion: "286"
    uid: 0f02c2ce-d7de-469f-82f5-39e6e663fffc
  spec:
    adopt: false
    conflictPolicy: Halt
    deleteFirst: false
    kind: com.example.thermostat
    observeOnly: false
    providerMode: Live
    qualifiers:
      device: value-from
      site: berlin
    removalPolicy: Delete
    spaceRef:
      name: demo
    suspend: false
    value:
      mode: away
    valueFrom:
      configMapKeyRef:
        key: value.yaml
        name: ring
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
      message: the worker confirmed this spec
      observedGeneration: 1
      reason: Confirmed
      status: "True"
      type: Ready
    confirmedDigest: e2f55c6d6112110ecc193dee82d75cc2
    desiredDigest: e2f55c6d6112110ecc193dee82d75cc2
    heldSinceRevision: 25
    instanceId: 9addedd72cc3bc85f8b67e6d6545c533
    key: com_example_thermostat.berlin.value-from
    lastConfirmedAt: "2026-12-26T09:44:23Z"
    lifecycle: Created
    observedGeneration: 1
    observedSpecRevision: 25
    providerMode: Live
    providerVersion: 1
    space: shop/demo
    specConfirmed: true
    specDigest: e2f55c6d6112110ecc193dee82d75cc2
    specRevision: 25
    specWrittenAt: "2026-12-26T09:44:23Z"
    staleProjection: false
    value:
      state: ready
      target: 18
- apiVersion: splitkey.dev/v1alpha1
  kind: Record
  metadata:
    creationTimestamp: "2026-12-26T09:44:23Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 1
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:dependsOn: {}
          f:kind: {}
          f:qualifiers:
            f:device: {}
            f:site: {}
          f:spaceRef:
            f:name: {}
          f:value:
            f:target: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:23Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:24Z"
    name: waiting
    namespace: shop
    resourceVersion: "324"
    uid: cb66cc68-5195-43e6-b016-6dedfae17aa6
  spec:
    adopt: false
    conflictPolicy: Halt
    deleteFirst: false
    dependsOn:
    - name: unconfirmed
    kind: com.example.thermostat
    observeOnly: false
    providerMode: Live
    qualifiers:
      device: waiting
      site: berlin
    removalPolicy: Delete
    spaceRef:
      name: demo
    suspend: false
    value:
      target: 21
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:23Z"
      message: it depends on Record/unconfirmed, which is not Ready
      observedGeneration: 1
      reason: DependencyNotReady
      status: "False"
      type: Synced
    - lastTransitionTime: "2026-12-26T09:44:23Z"
      message: it depends on Record/unconfirmed, which is not Ready
      observedGeneration: 1
      reason: DependencyNotReady
      status: "False"
      type: Ready
    - lastTransitionTime: "2026-12-26T09:44:23Z"
      message: it depends on Record/unconfirmed, which is not Ready
      observedGeneration: 1
      reason: DependencyNotReady
      status: "True"
      type: Reconciling
    desiredDigest: 5b790216de52a83c016af6a4b29d3d0a
    key: com_example_thermostat.berlin.waiting
    lifecycle: Creating
    observedGeneration: 1
    providerVersion: 1
kind: List
metadata:
  resourceVersion: ""
