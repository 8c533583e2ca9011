"""`make run-rollout`: a Fleet of real agents takes a good change in stages, and takes a bad one back."""

import json
import os
import shlex
import signal
import subprocess
from pathlib import Path

import tools
from common import BIN, REPO, StepError, run_main, say, step
from stack import LEAN, NATS_PORT, Child, Cluster, Stack, build, run_demo

SAMPLES = REPO / "manifests/samples"
SHOPS = {
    "de": ["berlin", "bonn", "essen", "kiel"],
    "fr": ["lille", "lyon", "nice", "paris"],
    "it": ["bari", "milan", "rome", "turin"],
}
DEVICES = ["door", "hall", "till"]
CANARIES = ["berlin-door", "paris-door"]
CLOSED_SHOP = "turin"
BAD_VERSION = "2.6"
# Stands for a service that cannot start on the bad version.
APPLY = f"if grep -qF '\"{BAD_VERSION}\"' \"$0\"; then echo 'the kiosk does not start'; exit 1; fi"

THINGS_TO_TRY = """\
  1. Go back in "Git", which completes at once, and then roll out another version:
       kubectl patch fleet kiosks --type=merge --patch='{"spec": {"value": {"version": "2.5"}}}'
       kubectl patch fleet kiosks --type=merge --patch='{"spec": {"value": {"version": "2.7"}}}'
       splitkey rollout status kiosks --watch
  2. Ask where a value comes from, and who is offline:
       splitkey explain berlin-door
       splitkey status --offline"""


def member(country: str, shop: str, device: str) -> str:
    name = f"{shop}-{device}"
    labels = {"country": country, "shop": shop} | ({"ring": "canary"} if name in CANARIES else {})
    spec = {
        "spaceRef": {"name": "demo"},
        "fleetRef": {"name": "kiosks"},
        "kind": "com.example.kiosk",
        "qualifiers": {"site": shop, "device": device},
    }
    metadata = {"name": name, "labels": labels}
    return json.dumps({"apiVersion": "splitkey.dev/v1alpha1", "kind": "Record", "metadata": metadata, "spec": spec})


def start_agent(stack: Stack, agent: Path, nats_url: str, shop: str, device: str) -> Child:
    folder = stack.folder.resolve() / "devices" / f"{shop}-{device}"
    folder.mkdir(parents=True)
    config = {
        "nats": {"servers": [nats_url]},
        "space": "demo",
        "key": f"com_example_kiosk.{shop}.{device}",
        "stateDir": "state",
        "presence": "1s",
        "files": [{"path": "config.json"}],
        "apply": {"run": ["sh", "-c", APPLY, str(folder / "config.json")]},
    }
    (folder / "agent.yaml").write_text(json.dumps(config))
    return stack.spawn(folder.name, [agent, "--config", folder / "agent.yaml"])


def show(splitkey: Path, cluster: Cluster, line: str, expected: int = 0) -> None:
    """Runs a command on this terminal, so that a live view is live."""
    say(f"\n$ splitkey {line}")
    own = {name: value for name, value in os.environ.items() if not name.startswith("SPLITKEY_")}
    env = own | {"KUBECONFIG": str(cluster.kubeconfig)}
    if (code := subprocess.run([splitkey, *line.split()], env=env, check=False).returncode) != expected:
        raise StepError(f"it ended with {code}, and not with {expected}")


def release(cluster: Cluster, version: str, cause: str) -> None:
    say(f"\n==> Version {version}: {cause}")
    annotations = {"kubernetes.io/change-cause": cause}
    patch = {"metadata": {"annotations": annotations}, "spec": {"value": {"version": version}}}
    cluster.kubectl("patch", "fleet/kiosks", "--type=merge", f"--patch={json.dumps(patch)}")


def open_shops(stack: Stack, cluster: Cluster, nats_url: str, agent: Path) -> None:
    def wait_for(condition: str, *records: str) -> None:
        wait = ["wait", "records", *records, f"--for=condition={condition}", "--timeout=60s"]
        stack.wait_for(f"the Records to be {condition}", lambda: cluster.kubectl(*wait))

    kiosks = [(country, shop, device) for country, shops in SHOPS.items() for shop in shops for device in DEVICES]
    with step(f"Starting {len(kiosks)} agents, each with a Record in the Fleet of manifests/samples/fleet"):
        space = (SAMPLES / "space.yaml").read_text().replace(f"nats://127.0.0.1:{NATS_PORT}", nats_url)
        kind = (SAMPLES / "agent/kiosk.yaml").read_text().split("\n---\n")[0]
        fleet = (SAMPLES / "fleet/fleet.yaml").read_text()
        cluster.apply("\n---\n".join([space, kind, fleet, *(member(*kiosk) for kiosk in kiosks)]))
        agents = [(shop, start_agent(stack, agent, nats_url, shop, device)) for _, shop, device in kiosks]
        wait_for("Ready", "--all")
        wait_for("Online", "--all")
    with step(f"Closing the shop in {CLOSED_SHOP}"):
        for shop, child in agents:
            if shop == CLOSED_SHOP:
                child.process.send_signal(signal.SIGSTOP)
        wait_for("Online=False", f"--selector=shop={CLOSED_SHOP}")


def main() -> None:
    tools.install(tools.for_running())
    programs = build(*LEAN, "--bin=splitkey", "--bin=splitkey-agent")
    splitkey = programs["splitkey"]

    def demo(stack: Stack) -> None:
        nats_url, cluster = stack.start_nats(), stack.start_cluster()
        operator: list[str | Path] = [splitkey, "operator", "--cluster-name=demo"]
        stack.start_role("operator", operator, {"KUBECONFIG": str(cluster.kubeconfig)})
        open_shops(stack, cluster, nats_url, programs["splitkey-agent"])

        release(cluster, "2.5", "a good change")
        show(splitkey, cluster, "rollout status kiosks --watch --timeout=5m")
        release(cluster, BAD_VERSION, "a bad change")
        show(splitkey, cluster, "rollout status kiosks --watch --timeout=5m", expected=3)
        show(splitkey, cluster, "rollout history kiosks")

        path = shlex.quote(f"{BIN}:{splitkey.parent}")
        say(f"\nThe devices' files are in {stack.folder / 'devices'}. In another terminal:\n")
        say(f'  export KUBECONFIG={shlex.quote(str(cluster.kubeconfig))} PATH={path}:"$PATH"\n')
        say(THINGS_TO_TRY)

    run_demo(demo)


if __name__ == "__main__":
    run_main(main)
