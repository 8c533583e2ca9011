"""`make run`: the operator and the example worker on a real API server and NATS, until Ctrl-C."""

import shlex
from pathlib import Path

import tools
from common import BIN, REPO, run_main, say
from stack import LEAN, NATS_PORT, Cluster, Stack, build, run_demo

THINGS_TO_TRY = """\
  1. Change a value, and wait until the worker has confirmed that very revision:
       kubectl patch record lobby --type=merge --patch='{"spec": {"value": {"target": 23}}}'
       kubectl wait record/lobby --for=condition=Ready && kubectl get records
  2. Read the worker's answer, the conditions and the Events:
       kubectl describe record lobby
  3. Delete a Record, which takes its keys out of NATS:
       kubectl delete record kitchen
  4. Go on to a Fleet of agents, with a secret and a rollback: docs/tutorial.md"""


def apply_samples(cluster: Cluster, nats_url: str) -> None:
    samples = "---\n".join(path.read_text() for path in sorted((REPO / "manifests/samples").glob("*.yaml")))
    applied = cluster.apply(samples.replace(f"nats://127.0.0.1:{NATS_PORT}", nats_url))
    say(f"\n$ kubectl apply -f manifests/samples/\n{applied.rstrip()}")


def confirm_samples(stack: Stack, cluster: Cluster, nats_url: str, worker: Path) -> None:
    """The main job, given a running operator: the samples reach NATS, a worker answers, and they turn Ready."""

    def wait_until_records_are(condition: str) -> None:
        wait = ["wait", "records", "--all", f"--for=condition={condition}", "--timeout=5s"]
        stack.wait_for(f"the Records to be {condition}", lambda: cluster.kubectl(*wait))
        cluster.show("get", "records")

    apply_samples(cluster, nats_url)
    wait_until_records_are("Synced")
    say("\n==> The specs are in NATS. Starting the worker, examples/thermostat.rs")
    stack.spawn("worker", [worker], {"NATS_URL": nats_url, "SPACE": "demo"})
    wait_until_records_are("Ready")


def main() -> None:
    tools.install(tools.for_running())
    programs = build(*LEAN, "--bin=splitkey", "--bin=splitkey-agent", "--example=thermostat")

    def demo(stack: Stack) -> None:
        nats_url, cluster = stack.start_nats(), stack.start_cluster()
        operator: list[str | Path] = [programs["splitkey"], "operator", "--cluster-name=demo"]
        metrics = stack.start_role("operator", operator, {"KUBECONFIG": str(cluster.kubeconfig)})
        confirm_samples(stack, cluster, nats_url, programs["thermostat"])
        path = shlex.quote(f"{BIN}:{programs['splitkey'].parent}")
        say(f"\nNATS is at {nats_url}, and the metrics are at {metrics}. In another terminal:\n")
        say(f'  export KUBECONFIG={shlex.quote(str(cluster.kubeconfig))} NATS_URL={nats_url} PATH={path}:"$PATH"\n')
        say(THINGS_TO_TRY)

    run_demo(demo)


if __name__ == "__main__":
    run_main(main)
