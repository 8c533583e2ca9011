apiVersion: v1
items:
- apiVersion: splitkey.dev/v1alpha1
  kind: RecordKind
  metadata:
    creationTimestamp: "2026-12-26T09:44:18Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 1
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:qualifiers: {}
          f:replaceOn: {}
          f:writers:
            f:spec: {}
            f:status: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:18Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:18Z"
    name: com.example.image
    resourceVersion: "237"
    uid: eadb8a23-68cd-49ee-9baa-19eacefb14e3
  spec:
    keyReuse: AfterDelete
    qualifiers:
    - fromInstanceId: false
      grammar: ID
      name: site
    - fromInstanceId: false
      grammar: ID
      name: device
    - fromInstanceId: true
      grammar: ID
      name: id
    replaceOn:
    - /target
    split: true
    suspend: false
    writers:
      spec: operator
      status: agent
  status:
    accepted:
      keyReuse: AfterDelete
      qualifiers:
      - fromInstanceId: false
        grammar: ID
        name: site
      - fromInstanceId: false
        grammar: ID
        name: device
      - fromInstanceId: true
        grammar: ID
        name: id
      replaceOn:
      - /target
      split: true
      suspend: false
      writers:
        spec: operator
        status: agent
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:18Z"
      message: Records are served by this spec
      observedGeneration: 1
      reason: Accepted
      status: "True"
      type: Ready
    keys: com_example_image.<site>.<device>.<id>
    observedGeneration: 1
- apiVersion: splitkey.dev/v1alpha1
  kind: RecordKind
  metadata:
    creationTimestamp: "2026-12-26T09:44:18Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 1
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:qualifiers: {}
          f:writers:
            f:status: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:18Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:18Z"
    name: com.example.lamp
    resourceVersion: "238"
    uid: f24d70b2-e162-48b0-b2c0-12d13ae2ab03
  spec:
    keyReuse: AfterDelete
    qualifiers:
    - fromInstanceId: false
      grammar: ID
      name: site
    - fromInstanceId: false
      grammar: ID
      name: device
    split: true
    suspend: false
    writers:
      spec: operator
      status: operator
  status:
    accepted:
      keyReuse: AfterDelete
      qualifiers:
      - fromInstanceId: false
        grammar: ID
        name: site
      - fromInstanceId: false
        grammar: ID
        name: device
      split: true
      suspend: false
      writers:
        spec: operator
        status: operator
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:18Z"
      message: Records are served by this spec
      observedGeneration: 1
      reason: Accepted
      status: "True"
      type: Ready
    keys: com_example_lamp.<site>.<device>
    observedGeneration: 1
- apiVersion: splitkey.dev/v1alpha1
  kind: RecordKind
  metadata:
    creationTimestamp: "2026-12-26T09:44:18Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 1
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:qualifiers: {}
          f:split: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:18Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:18Z"
    name: com.example.notice
    resourceVersion: "235"
    uid: b5dcd14f-b671-470b-88c2-c8c96aa8e8a5
  spec:
    keyReuse: AfterDelete
    qualifiers:
    - fromInstanceId: false
      grammar: ID
      name: site
    - fromInstanceId: false
      grammar: ID
      name: device
    split: false
    suspend: false
    writers:
      spec: operator
  status:
    accepted:
      keyReuse: AfterDelete
      qualifiers:
      - fromInstanceId: false
        grammar: ID
        name: site
      - fromInstanceId: false
        grammar: ID
        name: device
      split: false
      suspend: false
      writers:
        spec: operator
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:18Z"
      message: Records are served by this spec
      observedGeneration: 1
      reason: Accepted
      status: "True"
      type: Ready
    keys: com_example_notice.<site>.<device>
    observedGeneration: 1
- apiVersion: splitkey.dev/v1alpha1
  kind: RecordKind
  metadata:
    creationTimestamp: "2026-12-26T09:44:18Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 1
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:qualifiers: {}
          f:resource:
            f:kind: {}
            f:plural: {}
          f:schema:
            f:spec:
              f:properties:
                .: {}
                f:font:
                  .: {}
                  f:default: {}
                  f:type: {}
                f:text:
                  .: {}
                  f:type: {}
              f:type: {}
          f:writers:
            f:spec: {}
            f:status: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:18Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:19Z"
    name: com.example.sign
    resourceVersion: "244"
    uid: 7f085463-a0f7-4304-ba08-86509af9114d
  spec:
    keyReuse: AfterDelete
    qualifiers:
    - fromInstanceId: false
      grammar: ID
      name: site
    - fromInstanceId: false
      grammar: ID
      name: device
    resource:
      kind: Sign
      plural: signs
    schema:
      spec:
        properties:
          font:
            default: sans
            type: string
          text:
            type: string
        type: object
    split: true
    suspend: false
    writers:
      spec: operator
      status: agent
  status:
    accepted:
      keyReuse: AfterDelete
      qualifiers:
      - fromInstanceId: false
        grammar: ID
        name: site
      - fromInstanceId: false
        grammar: ID
        name: device
      resource:
        kind: Sign
        plural: signs
      schema:
        spec:
          properties:
            font:
              default: sans
              type: string
            text:
              type: string
          type: object
      split: true
      suspend: false
      writers:
        spec: operator
        status: agent
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:19Z"
      message: Records are served by this spec
      observedGeneration: 1
      reason: Accepted
      status: "True"
      type: Ready
    keys: com_example_sign.<site>.<device>
    observedGeneration: 1
- apiVersion: splitkey.dev/v1alpha1
  kind: RecordKind
  metadata:
    creationTimestamp: "2026-12-26T09:44:14Z"
    finalizers:
    - splitkey.dev/finalizer
    generation: 1
    managedFields:
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:failedWhen:
            f:in: {}
            f:messagePath: {}
            f:path: {}
          f:qualifiers: {}
          f:readyWhen:
            f:in: {}
            f:path: {}
          f:schema:
            f:spec:
              f:properties:
                .: {}
                f:target:
                  .: {}
                  f:description: {}
                  f:type: {}
              f:required: {}
              f:type: {}
          f:writers:
            f:spec: {}
            f:status: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:14Z"
    - apiVersion: splitkey.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status: {}
      manager: splitkey
      operation: Update
      subresource: status
      time: "2026-12-26T09:44:15Z"
    name: com.example.thermostat
    resourceVersion: "227"
    uid: 986fa808-c522-4e2e-8269-234f943b49d4
  spec:
    failedWhen:
      in:
      - failed
      messagePath: /error
      path: /state
    keyReuse: AfterDelete
    qualifiers:
    - fromInstanceId: false
      grammar: ID
      name: site
    - fromInstanceId: false
      grammar: ID
      name: device
    readyWhen:
      in:
      - ready
      path: /state
    schema:
      spec:
        properties:
          target:
            description: The temperature to hold in degrees Celsius.
            type: number
        required:
        - target
        type: object
    split: true
    suspend: false
    writers:
      spec: operator
      status: agent
  status:
    accepted:
      failedWhen:
        in:
        - failed
        messagePath: /error
        path: /state
      keyReuse: AfterDelete
      qualifiers:
      - fromInstanceId: false
        grammar: ID
        name: site
      - fromInstanceId: false
        grammar: ID
        name: device
      readyWhen:
        in:
        - ready
        path: /state
      schema:
        spec:
          properties:
            target:
              description: The temperature to hold in degrees Celsius.
              type: number
          required:
          - target
          type: object
      split: true
      suspend: false
      writers:
        spec: operator
        status: agent
    conditions:
    - lastTransitionTime: "2026-12-26T09:44:15Z"
      message: Records are served by this spec
      observedGeneration: 1
      reason: Accepted
      status: "True"
      type: Ready
    keys: com_example_thermostat.<site>.<device>
    observedGeneration: 1
kind: List
metadata:
  resourceVersion: ""
