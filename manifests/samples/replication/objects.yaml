# Apply these in the cluster `eu` only. The label takes them to the others.
apiVersion: v1
kind: ConfigMap
metadata:
  name: features
  labels:
    splitkey.dev/replicate: fleet
data:
  checkout: "off"
---
apiVersion: v1
kind: Secret
metadata:
  name: database
  labels:
    splitkey.dev/replicate: fleet
  annotations:
    splitkey.dev/source: eu # no other member may change it
stringData:
  password: only-an-example
