"""Derives the chart's CRDs from crds/, and the Helm-free manifests from the chart."""

import re
import shutil

from common import BIN, REPO, capture, run_main

CHART = REPO / "charts/splitkey"
HEADER = "# Generated from charts/splitkey by `make generate`. See docs/install.md.\n"
NAMESPACE = """\
---
apiVersion: v1
kind: Namespace
metadata:
  name: splitkey-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
"""
# Helm would take an object with these for one of its own.
HELM_TRACES = re.compile(r"^ *(# Source: |helm\.sh/chart: |app\.kubernetes\.io/managed-by: ).*\n", re.MULTILINE)


def render(*options: str) -> str:
    release = ["splitkey", str(CHART), "--namespace=splitkey-system", "--kube-version=1.34.0"]
    return HELM_TRACES.sub("", capture(BIN / "helm", "template", *release, *options)).rstrip() + "\n"


def main() -> None:
    shutil.rmtree(CHART / "files/crds", ignore_errors=True)
    shutil.copytree(REPO / "crds", CHART / "files/crds")
    (REPO / "manifests/install.yaml").write_text(HEADER + NAMESPACE + render("--set=crds.install=false"))
    for version, name in [("v1beta1", "finalizer-policy.yaml"), ("v1", "finalizer-policy-v1.yaml")]:
        policy = render(
            f"--api-versions=admissionregistration.k8s.io/{version}/MutatingAdmissionPolicy",
            "--show-only=templates/finalizer-policy.yaml",
        )
        (REPO / "manifests" / name).write_text(HEADER + policy)


if __name__ == "__main__":
    run_main(main)
