apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    splitkey.dev/digest: 157d23690a58502909ab43cb699e0595
    splitkey.dev/record-kind: com.example.sign
  creationTimestamp: "2026-12-26T09:44:18Z"
  generation: 1
  labels:
    splitkey.dev/typed-resource: "true"
  managedFields:
  - apiVersion: apiextensions.k8s.io/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:acceptedNames:
          f:categories: {}
          f:kind: {}
          f:listKind: {}
          f:plural: {}
          f:singular: {}
        f:conditions:
          k:{"type":"Established"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:reason: {}
            f:status: {}
            f:type: {}
          k:{"type":"NamesAccepted"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:reason: {}
            f:status: {}
            f:type: {}
    manager: kube-apiserver
    operation: Update
    subresource: status
    time: "2026-12-26T09:44:18Z"
  - apiVersion: apiextensions.k8s.io/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:splitkey.dev/digest: {}
          f:splitkey.dev/record-kind: {}
        f:labels:
          .: {}
          f:splitkey.dev/typed-resource: {}
      f:spec:
        f:conversion:
          .: {}
          f:strategy: {}
        f:group: {}
        f:names:
          f:categories: {}
          f:kind: {}
          f:listKind: {}
          f:plural: {}
          f:singular: {}
        f:scope: {}
        f:versions: {}
    manager: unknown
    operation: Update
    time: "2026-12-26T09:44:18Z"
  name: signs.records.splitkey.dev
  resourceVersion: "243"
  uid: b8b9ff58-1278-404f-81ea-e7901778f653
spec:
  conversion:
    strategy: None
  group: records.splitkey.dev
  names:
    categories:
    - splitkey
    kind: Sign
    listKind: SignList
    plural: signs
    singular: sign
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.key
      name: Key
      type: string
    - jsonPath: .status.lifecycle
      name: Lifecycle
      type: string
    - jsonPath: .status.specRevision
      name: Spec-Rev
      type: integer
    - jsonPath: .status.observedSpecRevision
      name: Observed-Rev
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A Sign is a Record of the kind com.example.sign.
        properties:
          spec:
            description: The key, its value, and how to treat what others do to it.
            properties:
              adopt:
                default: false
                description: Takes over a key that exists already and that no Record
                  holds.
                type: boolean
              bindings:
                description: Values to copy into `value` from other Records' statuses
                  or from ConfigMaps. Each Record named is a dependency.
                items:
                  description: 'A value copied into a Record''s own. Secrets cannot
                    be bound: a bucket is not a secret store.'
                  properties:
                    configMapKeyRef:
                      description: Takes the text of a ConfigMap key, as a string.
                      properties:
                        key:
                          description: The key under its `data`.
                          maxLength: 253
                          minLength: 1
                          type: string
                        name:
                          description: The ConfigMap's name.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      required:
                      - key
                      - name
                      type: object
                    path:
                      description: A JSON pointer to where it goes in the value, such
                        as `/gateway/address`. Missing objects are made.
                      maxLength: 256
                      pattern: ^(/([^/~]|~[01])*)+$
                      type: string
                    recordRef:
                      description: Takes it from another Record's `status.value`.
                      properties:
                        kind:
                          description: 'Its Kubernetes kind: `Record`, or a typed
                            one such as `Thermostat`. Defaults to this object''s own.'
                          maxLength: 63
                          minLength: 1
                          pattern: ^[A-Z][A-Za-z0-9]*$
                          type: string
                        name:
                          description: Its name.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        path:
                          description: A JSON pointer to the field, such as `/address`.
                          maxLength: 256
                          pattern: ^(/([^/~]|~[01])*)+$
                          type: string
                      required:
                      - name
                      - path
                      type: object
                  required:
                  - path
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of recordRef and configMapKeyRef
                    rule: has(self.recordRef) != has(self.configMapKeyRef)
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - path
                x-kubernetes-list-type: map
              confirmWithin:
                description: How long the worker has to confirm a spec, such as `15m`,
                  before the Record is Stalled.
                pattern: ^([0-9]{1,6}(ms|s|m|h)){1,4}$
                type: string
              conflictPolicy:
                default: Halt
                description: 'What to do when someone else writes the key: `Halt`
                  and report it, or report it and `Revert` it.'
                enum:
                - Halt
                - Revert
                type: string
              deleteFirst:
                default: false
                description: In a replacement, removes the old key before writing
                  the new one, and not once the new one is Ready.
                type: boolean
              dependsOn:
                description: Records in this namespace that must be Ready before this
                  one is written, and that outlast it.
                items:
                  description: Another Record in the same namespace.
                  properties:
                    kind:
                      description: 'Its Kubernetes kind: `Record`, or a typed one
                        such as `Thermostat`. Defaults to this object''s own.'
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Z][A-Za-z0-9]*$
                      type: string
                    name:
                      description: Its name.
                      maxLength: 253
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 64
                type: array
              observeOnly:
                default: false
                description: Shows the key's spec and status, and writes nothing.
                type: boolean
              providerMode:
                default: Live
                description: '`Live`, or `Local` to write to the rehearsal space `dev-<name>`.
                  A change is a replacement.'
                enum:
                - Live
                - Local
                type: string
              qualifiers:
                description: The parts of the key. A change is a replacement.
                properties:
                  device:
                    description: Takes 1 to 64 ASCII letters, digits, '-' or '_'.
                    maxLength: 64
                    pattern: ^[A-Za-z0-9_-]+$
                    type: string
                  site:
                    description: Takes 1 to 64 ASCII letters, digits, '-' or '_'.
                    maxLength: 64
                    pattern: ^[A-Za-z0-9_-]+$
                    type: string
                required:
                - site
                - device
                type: object
              removalPolicy:
                default: Delete
                description: Whether to `Delete` or `Retain` the key when this Record
                  is deleted or moves to another key.
                enum:
                - Delete
                - Retain
                type: string
              spaceRef:
                description: The Space whose bucket holds the key. A change is a replacement.
                properties:
                  name:
                    description: The Space's name.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  namespace:
                    description: The Space's namespace, if it is another one. Its
                      `allowedNamespaces` must then select this one.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              suspend:
                default: false
                description: Holds every write for this Record, its deletion too.
                  The worker's status is still mirrored.
                type: boolean
              value:
                description: The desired state, stored as plain JSON. Defaults to
                  `{}`.
                properties:
                  font:
                    default: sans
                    type: string
                  text:
                    type: string
                type: object
              valueFrom:
                description: A JSON or YAML document to start from. `value` is merged
                  over it as a JSON merge patch.
                properties:
                  configMapKeyRef:
                    description: The ConfigMap key that holds it.
                    properties:
                      key:
                        description: The key under its `data`.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: The ConfigMap's name.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                required:
                - configMapKeyRef
                type: object
            required:
            - spaceRef
            - qualifiers
            type: object
            x-kubernetes-validations:
            - message: 'deleteFirst asks for the old key to go first, and removalPolicy
                Retain for it to stay: choose one'
              rule: '!(self.deleteFirst && self.removalPolicy == ''Retain'')'
            - message: an observeOnly Record writes nothing, so it takes no adopt,
                valueFrom or bindings
              rule: '!self.observeOnly || !(self.adopt || has(self.valueFrom) || has(self.bindings))'
          status:
            default:
              observedGeneration: -1
            description: What this Record holds in NATS, and what its worker answered.
            properties:
              adopting:
                description: True while a key that someone else wrote is being taken
                  over.
                type: boolean
              atomic:
                description: True if the kind has one key and not a pair.
                type: boolean
              bindings:
                description: What each binding resolved to.
                items:
                  description: What a binding resolved to.
                  properties:
                    digest:
                      description: The digest of what was put there.
                      type: string
                    path:
                      description: Where it goes in the value.
                      type: string
                  required:
                  - digest
                  - path
                  type: object
                type: array
              bucket:
                description: The bucket that the revisions below belong to, as `<name>@<creation
                  time>`.
                type: string
              conditions:
                description: '`Ready`, and while that is false either `Reconciling`
                  (time may mend it) or `Stalled` (it needs a person).'
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition
                        transitioned from one status to another. This should be when
                        the underlying condition changed.  If that is not known, then
                        using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating
                        details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation
                        that the condition was set based upon. For instance, if .metadata.generation
                        is currently 12, but the .status.conditions[x].observedGeneration
                        is 9, the condition is out of date with respect to the current
                        state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating
                        the reason for the condition's last transition. Producers
                        of specific condition types may define expected values and
                        meanings for this field, and whether the values are considered
                        a guaranteed API. The value should be a CamelCase string.
                        This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              confirmedDigest:
                description: The digest of the last value that was confirmed.
                type: string
              desiredDigest:
                description: The digest of the desired value, with `valueFrom` and
                  bindings applied.
                type: string
              downstream:
                description: 'The Records that depend on this one, as `Kind/name`:
                  the first 32.'
                items:
                  type: string
                type: array
              heldSinceRevision:
                description: The first spec revision that was this Record's. A status
                  for an earlier one is not shown.
                format: int64
                type: integer
              instanceId:
                description: The random id of this generation. The Record claims the
                  key only while this is set.
                type: string
              key:
                description: The key, without `.spec` or `.status`.
                type: string
              lastConfirmedAt:
                description: When that value was confirmed.
                format: date-time
                type: string
              lastHandledReconcileAt:
                description: The value of the `splitkey.dev/reconcile-at` annotation
                  that was last acted on.
                type: string
              lifecycle:
                description: Where a key or a bucket is in its life.
                enum:
                - Creating
                - Created
                - Updating
                - Updated
                - Replacing
                - Replaced
                - Deleting
                type: string
              observedGeneration:
                description: The `metadata.generation` that this status describes;
                  -1 until a controller has seen the object.
                format: int64
                type: integer
              observedSpecRevision:
                description: The spec revision that the worker's status names.
                format: int64
                type: integer
              old:
                description: Keys of earlier generations that are still to be removed,
                  oldest first.
                items:
                  description: 'One generation of a Record: a key, and the evidence
                    that it is this Record''s.'
                  properties:
                    atomic:
                      description: True if the kind has one key and not a pair.
                      type: boolean
                    bucket:
                      description: The bucket that the revisions below belong to,
                        as `<name>@<creation time>`.
                      type: string
                    heldSinceRevision:
                      description: The first spec revision that was this Record's.
                        A status for an earlier one is not shown.
                      format: int64
                      type: integer
                    instanceId:
                      description: The random id of this generation. The Record claims
                        the key only while this is set.
                      type: string
                    key:
                      description: The key, without `.spec` or `.status`.
                      type: string
                    providerMode:
                      description: Which of a Space's buckets a Record is written
                        to.
                      enum:
                      - Live
                      - Local
                      type: string
                    replaceOn:
                      additionalProperties:
                        type: string
                      description: The digest of the value at each of the kind's `replaceOn`
                        paths.
                      type: object
                    space:
                      description: The Space, as `namespace/name`.
                      type: string
                    specDigest:
                      description: The digest of the value at that revision.
                      type: string
                    specRevision:
                      description: The revision of the spec.
                      format: int64
                      type: integer
                  type: object
                maxItems: 8
                type: array
              providerMode:
                description: Which of a Space's buckets a Record is written to.
                enum:
                - Live
                - Local
                type: string
              providerVersion:
                description: The version of this status's format.
                format: int32
                type: integer
              replaceOn:
                additionalProperties:
                  type: string
                description: The digest of the value at each of the kind's `replaceOn`
                  paths.
                type: object
              retainedThrough:
                description: Keys written up to this `metadata.generation` and no
                  longer listed were retained, and are left alone.
                format: int64
                type: integer
              space:
                description: The Space, as `namespace/name`.
                type: string
              specConfirmed:
                description: True once that spec has been confirmed, even if its worker
                  is no longer ready.
                type: boolean
              specDigest:
                description: The digest of the value at that revision.
                type: string
              specRevision:
                description: The revision of the spec.
                format: int64
                type: integer
              specValue:
                description: For an `observeOnly` Record, the spec that the bucket
                  holds.
                x-kubernetes-preserve-unknown-fields: true
              specWrittenAt:
                description: When the spec at `specRevision` was written or taken
                  over.
                format: date-time
                type: string
              staleProjection:
                description: True while the worker's status describes an earlier spec.
                type: boolean
              value:
                description: The worker's status.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: Record
        type: object
    selectableFields:
    - jsonPath: .spec.spaceRef.name
    - jsonPath: .status.key
    - jsonPath: .status.lifecycle
    served: true
    storage: true
    subresources:
      status: {}
status:
  acceptedNames:
    categories:
    - splitkey
    kind: Sign
    listKind: SignList
    plural: signs
    singular: sign
  conditions:
  - lastTransitionTime: "2026-12-26T09:44:18Z"
    message: no conflicts found
    reason: NoConflicts
    status: "True"
    type: NamesAccepted
  - lastTransitionTime: "2026-12-26T09:44:18Z"
    message: the initial names have been accepted
    reason: InitialNamesAccepted
    status: "True"
    type: Established
  storedVersions:
  - v1alpha1
