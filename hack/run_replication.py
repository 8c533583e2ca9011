"""`make run-replication`: two clusters that share a ConfigMap and a Secret over one NATS server, until Ctrl-C."""

import json
import shlex
from pathlib import Path

import tools
from common import BIN, REPO, run_main, say
from stack import LEAN, NATS_PORT, Cluster, Stack, build, run_demo

SAMPLES = REPO / "manifests/samples"
GROUP = "replicationgroup/fleet"
THINGS_TO_TRY = """\
  1. Edit in either cluster, and read in the other:
       eu patch configmap features --patch='{"data": {"search": "on"}}'; us get configmap features -o yaml
  2. Delete a copy, which comes back; then delete it from the whole group:
       us delete configmap features; us get configmaps --watch
       us annotate configmap features splitkey.dev/delete-everywhere=fleet; eu get configmaps
  3. Edit the Secret where it may not be edited, and read why it was put back:
       us patch secret database --patch='{"stringData": {"password": "mine"}}'; us describe secret database"""


def wait(stack: Stack, cluster: Cluster, target: str, condition: str) -> None:
    stack.wait_for(target, lambda: cluster.kubectl("wait", target, f"--for={condition}", "--timeout=5s"))


def show(name: str, cluster: Cluster, *args: str) -> None:
    say(f"\n$ {name} {shlex.join(args)}\n{cluster.kubectl(*args).rstrip()}")


def start_member(stack: Stack, name: str, splitkey: Path, nats_url: str) -> Cluster:
    cluster = stack.start_cluster(name)
    stack.start_role(f"{name}-replicator", [splitkey, "replicator"], {"KUBECONFIG": str(cluster.kubeconfig)})
    cluster.apply((SAMPLES / "space.yaml").read_text().replace(f"nats://127.0.0.1:{NATS_PORT}", nats_url))
    cluster.apply((SAMPLES / "replication/group.yaml").read_text().replace("member: eu", f"member: {name}"))
    wait(stack, cluster, GROUP, "jsonpath={.status.publicKey}")
    return cluster


def introduce(stack: Stack, clusters: dict[str, Cluster]) -> None:
    """Lists every member's public key in every cluster."""
    members = [
        {"name": name, "publicKey": cluster.kubectl("get", GROUP, "--output=jsonpath={.status.publicKey}")}
        for name, cluster in clusters.items()
    ]
    for name, cluster in clusters.items():
        show(name, cluster, "patch", GROUP, "--type=merge", "--patch", json.dumps({"spec": {"members": members}}))
    for cluster in clusters.values():
        wait(stack, cluster, GROUP, "condition=Ready")


def replicate(stack: Stack, eu: Cluster, us: Cluster) -> None:
    objects = SAMPLES / "replication/objects.yaml"
    say(f"\n$ eu apply -f {objects.relative_to(REPO)}\n{eu.apply(objects.read_text()).rstrip()}")
    for target in ("configmap/features", "secret/database"):
        wait(stack, us, target, "create")
    show("us", us, "get", "configmaps,secrets", "--selector=splitkey.dev/replicate=fleet")
    show("us", us, "patch", "configmap/features", "--patch", '{"data": {"checkout": "on"}}')
    wait(stack, eu, "configmap/features", "jsonpath={.data.checkout}=on")
    show("eu", eu, "get", "configmap/features", "--output=jsonpath={.data}")
    for condition in ("jsonpath={.status.lastAppliedFrom}=us", "condition=Synced"):
        wait(stack, eu, GROUP, condition)
    show("eu", eu, "get", "replicationgroups")


def main() -> None:
    tools.install(tools.for_running())
    splitkey = build(*LEAN, "--bin=splitkey")["splitkey"]

    def demo(stack: Stack) -> None:
        nats_url = stack.start_nats()
        clusters = {name: start_member(stack, name, splitkey, nats_url) for name in ("eu", "us")}
        say("\n==> Below, `eu` and `us` stand for kubectl in each cluster")
        introduce(stack, clusters)
        replicate(stack, clusters["eu"], clusters["us"])
        say("\nIn another terminal:\n")
        for name, cluster in clusters.items():
            kubectl = shlex.join([str(BIN / "kubectl"), f"--kubeconfig={cluster.kubeconfig}"])
            say(f"  alias {name}={shlex.quote(kubectl)}")
        say(f"\n{THINGS_TO_TRY}")

    run_demo(demo)


if __name__ == "__main__":
    run_main(main)
