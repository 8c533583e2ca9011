# Watches the CloudFormation stack `shop`, and publishes the result in the Space of manifests/samples/space.yaml.
# First make the Secret:
#   kubectl create secret generic aws --from-literal=AWS_ACCESS_KEY_ID=... --from-literal=AWS_SECRET_ACCESS_KEY=...
apiVersion: splitkey.dev/v1alpha1
kind: DriftWatch
metadata:
  name: shop
spec:
  aws:
    region: us-east-1
    stack: shop
    secretRef: {name: aws}
  interval: 10m
  spaceRef: {name: demo}
