apiVersion: v1
items:
- apiVersion: splitkey.dev/v1alpha1
  kind: Space
  metadata:
    creationTimestamp: "2026-12-26T09:44:11Z"
    generation: 1
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:nats:
            f:servers: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:11Z"
    name: demo
    namespace: eu
    resourceVersion: "218"
    uid: 8b8e0ede-e8d4-470a-93c2-ea448d60c2f0
  spec:
    bucket:
      create: true
      history: 1
      replicas: 1
    nats:
      servers:
      - nats://127.0.0.1:4222
    removalPolicy: Retain
    suspend: false
    watch: Consumer
  status:
    observedGeneration: -1
- apiVersion: splitkey.dev/v1alpha1
  kind: Space
  metadata:
    creationTimestamp: "2026-12-26T09:44:11Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 1
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:nats:
            f:servers: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:11Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:31Z"
    name: demo
    namespace: shop
    resourceVersion: "355"
    uid: c1a6d6cc-75b1-493a-8969-e7879c965f25
  spec:
    bucket:
      create: true
      history: 1
      replicas: 1
    nats:
      servers:
      - nats://127.0.0.1:4222
    removalPolicy: Retain
    suspend: false
    watch: Consumer
  status:
    bucket:
      created: "2026-12-26T09:44:13.190892279Z"
      managed: true
      name: cotal_records_demo
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:13Z"
      message: the bucket is being followed
      observedGeneration: 1
      reason: Connected
      status: "True"
      type: Ready
    lifecycle: Created
    observedGeneration: 1
    orphanedKeys:
      count: 1
      examples:
      - com_example_thermostat.berlin.retained
- apiVersion: splitkey.dev/v1alpha1
  kind: Space
  metadata:
    creationTimestamp: "2026-12-26T09:44:12Z"
    generation: 1
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:nats:
            f:servers: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:12Z"
    name: demo
    namespace: us
    resourceVersion: "221"
    uid: 3bb270b1-de88-4dfa-b018-c07b9cbb0a8d
  spec:
    bucket:
      create: true
      history: 1
      replicas: 1
    nats:
      servers:
      - nats://127.0.0.1:4222
    removalPolicy: Retain
    suspend: false
    watch: Consumer
  status:
    observedGeneration: -1
kind: List
metadata:
  resourceVersion: ""
