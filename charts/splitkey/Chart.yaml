apiVersion: v2
name: splitkey
description: A Kubernetes operator for things that reach only NATS
type: application
version: 0.1.0
appVersion: 0.1.0
# Selectable fields of custom resources are on by default from 1.31.
kubeVersion: ">=1.31.0-0"
keywords: [nats, jetstream, operator, gitops]
annotations:
  artifacthub.io/license: Apache-2.0
  artifacthub.io/operator: "true"
