# Apply this in each cluster, beside the Space of ../space.yaml and with that cluster's own name as `member`. Then copy
# every cluster's status.publicKey into `members`, the same list everywhere.
apiVersion: splitkey.dev/v1alpha1
kind: ReplicationGroup
metadata:
  name: fleet
spec:
  spaceRef:
    name: demo
  member: eu
  members: []
