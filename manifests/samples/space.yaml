# One bucket, cotal_records_demo, which the operator creates.
apiVersion: splitkey.dev/v1alpha1
kind: Space
metadata:
  name: demo
spec:
  nats:
    servers: [nats://127.0.0.1:4222]
