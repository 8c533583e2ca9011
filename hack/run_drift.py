"""`make run-drift`: someone opens port 22 behind CloudFormation's back, and the observer sees it."""

import shlex
import socket
from pathlib import Path

import tools
from common import BIN, REPO, capture, run_main, say, step
from stack import NATS_PORT, Cluster, Stack, build, free_port, run_demo

KEYS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}


def start_emulator(stack: Stack) -> str:
    port = free_port()
    settings = {"BIND_HOST": "127.0.0.1", "GATEWAY_PORT": str(port), "SFTP_ENABLED": "0", "IOT_MTLS_ENABLED": "0"}
    with step("Starting the AWS emulator"):
        stack.spawn("ministack", [BIN / "ministack"], settings)
        stack.wait_for("the emulator", lambda: socket.create_connection(("127.0.0.1", port)).close())
    return f"http://127.0.0.1:{port}"


def apply_watch(cluster: Cluster, nats_url: str) -> None:
    cluster.kubectl("create", "secret", "generic", "aws", *(f"--from-literal={key}={KEYS[key]}" for key in KEYS))
    space = (REPO / "manifests/samples/space.yaml").read_text().replace(f"nats://127.0.0.1:{NATS_PORT}", nats_url)
    watch = (REPO / "manifests/drift/drift-watch.yaml").read_text().replace("interval: 10m", "interval: 2s")
    kind = (REPO / "manifests/drift/record-kind.yaml").read_text()
    applied = cluster.apply(f"{space}---\n{watch}---\n{kind}")
    say(f"\n$ kubectl apply -f manifests/samples/space.yaml -f manifests/drift/\n{applied.rstrip()}")


def main() -> None:
    tools.install([*tools.for_running(), tools.for_aws()])
    splitkey = build("--bin=splitkey")["splitkey"]

    def demo(stack: Stack) -> None:
        nats_url, cluster, endpoint = stack.start_nats(), stack.start_cluster(), start_emulator(stack)
        kubeconfig = {"KUBECONFIG": str(cluster.kubeconfig)}
        stack.start_role("operator", [splitkey, "operator", "--cluster-name=demo"], kubeconfig)
        metrics = stack.start_role(
            "observer", [splitkey, "observer"], kubeconfig | KEYS | {"AWS_ENDPOINT_URL": endpoint}
        )
        console: list[str | Path] = [
            "env",
            "AWS_EC2_METADATA_DISABLED=true",
            BIN / "python-aws",
            REPO / "hack/aws_console.py",
            endpoint,
        ]

        def show_when_drifted_is(status: str) -> None:
            wait = ["wait", "driftwatch/shop", f"--for=condition=Drifted={status}", "--timeout=5s"]
            stack.wait_for(f"Drifted={status}", lambda: cluster.kubectl(*wait))
            cluster.show("get", "driftwatches")
            shown = capture("env", f"KUBECONFIG={cluster.kubeconfig}", splitkey, "drift", "show", "shop")
            say(f"\n$ splitkey drift show shop\n{shown}")

        with step("Deploying the stack shop, hack/shop-stack.yaml"):
            capture(*console, "deploy")
        apply_watch(cluster, nats_url)
        show_when_drifted_is("False")
        with step("Opening port 22 to the world, outside CloudFormation"):
            capture(*console, "open-ssh")
        show_when_drifted_is("True")
        with step("Closing it again"):
            capture(*console, "close-ssh")
        show_when_drifted_is("False")

        path = shlex.quote(f"{BIN}:{splitkey.parent}")
        say(f"NATS is at {nats_url}, and the metrics are at {metrics}. In another terminal:\n")
        say(f'  export KUBECONFIG={shlex.quote(str(cluster.kubeconfig))} PATH={path}:"$PATH"')
        say(f"  {shlex.join(map(str, console))} open-ssh")
        say("  splitkey drift show shop\n  splitkey drift accept shop\n  kubectl describe driftwatch shop")

    run_demo(demo)


if __name__ == "__main__":
    run_main(main)
