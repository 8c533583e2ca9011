"""A throwaway stack on loopback, from which the demos and the packaging checks are put together."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from common import BIN, REPO, StepError, capture, say, step

LEAN = ("--no-default-features", "--features", "kubernetes")
DEADLINE_SECONDS = 120
NATS_PORT = 4222
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Variables of the user's shell that could point a child at a real cluster, server or account.
WITHHELD = ("AWS_", "KUBE", "NATS_", "SPLITKEY_")


def build(*cargo_args: str) -> dict[str, Path]:
    """Runs `cargo build`, which shows its own progress, and returns the programs by name."""
    say("==> Building (some minutes the first time)")
    if shutil.which("cargo") is None:
        raise StepError("cargo is not on PATH: install Rust from https://rustup.rs")
    command = ["cargo", "build", "--locked", "--message-format=json-render-diagnostics", *cargo_args]
    result = subprocess.run(command, cwd=REPO, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode != 0:
        raise StepError("the build failed")
    messages = map(json.loads, result.stdout.splitlines())
    return {built["target"]["name"]: Path(built["executable"]) for built in messages if built.get("executable")}


def free_port(preferred: int = 0) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", preferred))
        except OSError:
            probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def http_get(url: str) -> bytes:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, timeout=5) as response:
        return bytes(response.read())


@dataclass(frozen=True)
class Cluster:
    kubeconfig: Path
    port: int
    certificate: Path

    def kubectl(self, *args: str | Path, stdin: str = "") -> str:
        cache = self.kubeconfig.with_name("kubectl-cache")
        return capture(BIN / "kubectl", "--kubeconfig", self.kubeconfig, "--cache-dir", cache, *args, stdin=stdin)

    def apply(self, manifests: str) -> str:
        return self.kubectl("apply", "--filename=-", stdin=manifests)

    def show(self, *args: str) -> None:
        """Runs kubectl as a transcript would show it."""
        say(f"\n$ kubectl {' '.join(args)}\n{self.kubectl(*args).rstrip()}")


@dataclass(frozen=True)
class Child:
    name: str
    process: subprocess.Popen[bytes]
    log: Path

    def log_tail(self) -> str:
        return "\n".join([f"---- end of the log of {self.name}", *self.log.read_text().splitlines()[-20:]])


class Stack:
    """The processes that one script started, and the folder with their data and logs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.children: list[Child] = []

    def spawn(self, name: str, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> Child:
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(WITHHELD)}
        log = self.folder / f"{name}.log"
        with log.open("wb") as output:
            # In a session of its own, Ctrl-C reaches this script alone, which then stops everything.
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env={**inherited, "AWS_EC2_METADATA_DISABLED": "true", **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.children.append(Child(name, process, log))
        return self.children[-1]

    def wait_for(self, what: str, probe: Callable[[], object]) -> None:
        """Repeats `probe` until it raises nothing."""
        deadline = time.monotonic() + DEADLINE_SECONDS
        while True:
            self.check_alive()
            try:
                probe()
                return
            except (OSError, StepError) as error:
                if time.monotonic() > deadline:
                    logs = "\n".join(child.log_tail() for child in self.children)
                    raise StepError(f"gave up waiting for {what}: {error}\n{logs}") from error
            time.sleep(0.25)

    def check_alive(self) -> None:
        for child in self.children:
            if child.process.poll() is not None:
                raise StepError(f"{child.name} ended with status {child.process.returncode}\n{child.log_tail()}")

    def start_nats(self) -> str:
        """Returns its URL, which has the usual port unless that is taken."""
        port, monitor = free_port(NATS_PORT), free_port()
        with step("Starting nats-server"):
            flags = ["--addr=127.0.0.1", f"--port={port}", f"--http_port={monitor}", "--jetstream", "--store_dir=nats"]
            self.spawn("nats-server", [BIN / "nats-server", *flags])
            self.wait_for("NATS", lambda: http_get(f"http://127.0.0.1:{monitor}/healthz"))
        return f"nats://127.0.0.1:{port}"

    def start_cluster(self, name: str = "demo") -> Cluster:
        """Starts etcd and an API server, and installs the CRDs."""
        folder = self.folder / name
        folder.mkdir()
        cluster = Cluster(folder / "kubeconfig", free_port(), folder / "apiserver.crt")
        with step(f"Starting etcd and kube-apiserver for the cluster {name}"):
            write_credentials(cluster, name)
            self.spawn(f"{name}-kube-apiserver", api_server_command(cluster, self.start_etcd(name)))
            self.wait_for("the API server", lambda: cluster.kubectl("get", "--raw=/readyz"))
            self.wait_for("its namespaces", lambda: cluster.kubectl("get", "namespace", "default", "kube-system"))
            cluster.kubectl("apply", "--server-side", "--filename", REPO / "crds")
            self.wait_for("the CRDs", lambda: cluster.kubectl("wait", "--for=condition=Established", "crd", "--all"))
        return cluster

    def start_etcd(self, name: str) -> str:
        client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        flags = [f"--data-dir={name}/etcd", f"--listen-client-urls={client}", f"--advertise-client-urls={client}"]
        self.spawn(f"{name}-etcd", [BIN / "etcd", *flags, f"--listen-peer-urls={peer}"])
        return client

    def start_role(self, name: str, command: Sequence[str | Path], env: Mapping[str, str]) -> str:
        """Starts a command such as `splitkey operator`, and returns the URL of its metrics once it is ready."""
        address = f"127.0.0.1:{free_port()}"
        with step(f"Starting the {name}"):
            self.spawn(name, [*command, f"--metrics-addr={address}"], env)
            self.wait_for(f"the {name}", lambda: http_get(f"http://{address}/readyz"))
        return f"http://{address}/metrics"

    def stay_up(self) -> None:
        say(f"\nThe logs are in {self.folder}. Ctrl-C stops everything and removes that folder.")
        while True:
            self.check_alive()
            time.sleep(1)

    def stop(self) -> None:
        # The data is thrown away, so no child has anything to finish.
        for child in reversed(self.children):
            if child.process.poll() is None:
                os.killpg(child.process.pid, signal.SIGKILL)
            child.process.wait()


@contextmanager
def running_stack() -> Iterator[Stack]:
    """A stack that is stopped and removed on the way out, also after Ctrl-C, SIGTERM or a closed terminal."""
    with tempfile.TemporaryDirectory(prefix="splitkey-") as folder:
        stack = Stack(Path(folder))
        before = {number: signal.signal(number, signal.default_int_handler) for number in STOP_SIGNALS}
        try:
            yield stack
        finally:
            for number in STOP_SIGNALS:
                signal.signal(number, signal.SIG_IGN)
            stack.stop()
    for number, handler in before.items():
        signal.signal(number, handler)


def run_demo(demo: Callable[[Stack], None]) -> None:
    """Runs a demo on a stack of its own, which then stays up until Ctrl-C."""
    with suppress(KeyboardInterrupt), running_stack() as stack:
        demo(stack)
        stack.stay_up()
    say("\nStopped.")


def write_credentials(cluster: Cluster, name: str) -> None:
    token = secrets.token_hex()
    cluster.kubeconfig.with_name("tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    server = {"server": f"https://127.0.0.1:{cluster.port}", "certificate-authority": str(cluster.certificate)}
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": server}],
        "users": [{"name": name, "user": {"token": token}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    }
    cluster.kubeconfig.write_text(json.dumps(kubeconfig))


def api_server_command(cluster: Cluster, etcd_url: str) -> list[str | Path]:
    folder = cluster.kubeconfig.parent
    # The server makes this key for its own certificate before it looks for one to sign tokens with.
    key = folder / "apiserver.key"
    return [
        BIN / "kube-apiserver",
        f"--etcd-servers={etcd_url}",
        f"--cert-dir={folder}",
        f"--secure-port={cluster.port}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        "--service-cluster-ip-range=10.0.0.0/24",
        f"--token-auth-file={folder / 'tokens.csv'}",
        "--authorization-mode=RBAC",
    ]
