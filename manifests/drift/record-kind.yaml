# The kind of the records that DriftWatches publish. The observer does not need it: it is for the tools that read them.
apiVersion: splitkey.dev/v1alpha1
kind: RecordKind
metadata:
  name: dev.splitkey.drift
spec:
  qualifiers: [{name: namespace}, {name: name}]
  writers: {spec: operator, status: operator}
