# List this folder under `components`, and generated names reach splitkey's resources. See docs/gitops.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configurations: [name-references.yaml]
