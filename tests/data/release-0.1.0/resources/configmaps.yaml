apiVersion: v1
items:
- apiVersion: v1
  data:
    checkout: "on"
  kind: ConfigMap
  metadata:
    annotations:
      splitkey.dev/replicated: '{"format":1,"object":"54b103805314aee7","state":"Synced","version":"1.4.b8b89f22","base":"1.1.b8b89f22","origin":"us","at":1798278280,"fingerprint":"312a5a05ed99eaa2dda23b756ae31b34"}'
    creationTimestamp: "2026-12-26T09:44:38Z"
    labels:
      splitkey.dev/replicate: fleet
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:splitkey.dev/replicate: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:38Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:checkout: {}
        f:metadata:
          f:annotations:
            .: {}
            f:splitkey.dev/replicated: {}
      manager: splitkey
      operation: Update
      time: "2026-12-26T09:44:40Z"
    name: features
    namespace: eu
    resourceVersion: "410"
    uid: 12103594-bd90-4b9e-9eae-7c321e7e8374
- apiVersion: v1
  data:
    region: north
    value.yaml: |
      target: 18
      mode: eco
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-26T09:44:22Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:region: {}
          f:value.yaml: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:22Z"
    name: ring
    namespace: shop
    resourceVersion: "246"
    uid: a2ea1af4-b670-4fe2-b094-5a2a3d45f0d7
- apiVersion: v1
  data:
    checkout: "on"
  kind: ConfigMap
  metadata:
    annotations:
      splitkey.dev/replicated: '{"format":1,"object":"54b103805314aee7","state":"Synced","version":"1.4.b8b89f22","base":"1.1.b8b89f22","origin":"us","at":1798278280,"fingerprint":"447b006253d6d9f34cbe78f891f193fc"}'
    creationTimestamp: "2026-12-26T09:44:38Z"
    labels:
      splitkey.dev/replicate: fleet
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:checkout: {}
      manager: kubectl-patch
      operation: Update
      time: "2026-12-26T09:44:40Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data: {}
        f:metadata:
          f:annotations:
            .: {}
            f:splitkey.dev/replicated: {}
          f:labels:
            .: {}
            f:splitkey.dev/replicate: {}
      manager: splitkey
      operation: Update
      time: "2026-12-26T09:44:40Z"
    name: features
    namespace: us
    resourceVersion: "411"
    uid: 3196a902-4420-452d-aa03-272b30d990d9
kind: List
metadata:
  resourceVersion: ""
