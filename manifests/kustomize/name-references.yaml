# Every field of a splitkey resource that names a ConfigMap or a Secret. An entry with no kind is for all typed resources.
nameReference:
  - kind: ConfigMap
    version: v1
    fieldSpecs:
      - {group: splitkey.dev, kind: Record, path: spec/valueFrom/configMapKeyRef/name}
      - {group: splitkey.dev, kind: Record, path: spec/bindings/configMapKeyRef/name}
      - {group: records.splitkey.dev, path: spec/valueFrom/configMapKeyRef/name}
      - {group: records.splitkey.dev, path: spec/bindings/configMapKeyRef/name}
      - {group: splitkey.dev, kind: Fleet, path: spec/valueFrom/configMapKeyRef/name}
      - {group: splitkey.dev, kind: Fleet, path: spec/overrides/valueFrom/configMapKeyRef/name}
      - {group: splitkey.dev, kind: DriftWatch, path: spec/templateFrom/configMapKeyRef/name}
  - kind: Secret
    version: v1
    fieldSpecs:
      - {group: splitkey.dev, kind: Space, path: spec/nats/auth/secretRef/name}
      - {group: splitkey.dev, kind: Space, path: spec/nats/statusAuth/secretRef/name}
      - {group: splitkey.dev, kind: Space, path: spec/nats/tls/secretRef/name}
      - {group: splitkey.dev, kind: Space, path: spec/signing/secretRef/name}
      - {group: splitkey.dev, kind: Space, path: spec/enrollment/issuer/secretRef/name}
      - {group: splitkey.dev, kind: Record, path: spec/secrets/secretKeyRef/name}
      - {group: records.splitkey.dev, path: spec/secrets/secretKeyRef/name}
      - {group: splitkey.dev, kind: Fleet, path: spec/secrets/secretKeyRef/name}
      - {group: splitkey.dev, kind: ReplicationGroup, path: spec/identitySecretRef/name}
      - {group: splitkey.dev, kind: DriftWatch, path: spec/aws/secretRef/name}
      - {group: splitkey.dev, kind: DriftWatch, path: spec/baselineRef/name}
      - {group: splitkey.dev, kind: DriftWatchSet, path: spec/targets/secretRef/name}
