"""Checks that splitkey does its main job in the forms that people install, away from the checkout.

Both build without optimisation or the AWS SDKs, which would add half an hour and change nothing that is checked here.
"""

import argparse
import json
import re
import shutil
import tempfile
from pathlib import Path

import tools
from common import REPO, StepError, capture, run_main, say, step, unpack
from run import confirm_samples
from stack import LEAN, Cluster, Stack, build, running_stack

SERVICE_ACCOUNT_MOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


def confirm_kiosk(stack: Stack, cluster: Cluster, nats_url: str, agent: Path) -> None:
    """The same with the agent, which writes the sample kiosk's value to a file."""
    say("\n==> Starting the agent, for manifests/samples/agent")
    cluster.kubectl("apply", "--filename", REPO / "manifests/samples/agent")
    file = stack.folder.resolve() / "kiosk.json"
    flags = [f"--server={nats_url}", "--space=demo", "--key=com_example_kiosk.berlin.lobby", f"--file={file}"]
    stack.spawn("agent", [agent, *flags])
    wait = ["wait", "record/lobby-kiosk", "--for=condition=Ready", "--timeout=5s"]
    stack.wait_for("the kiosk to be Ready", lambda: cluster.kubectl(*wait))
    say(f"\n$ cat kiosk.json\n{file.read_text().rstrip()}")


def check_install(scratch: Path, worker: Path) -> None:
    target = json.loads(capture("cargo", "metadata", "--format-version=1", "--no-deps", cwd=REPO))["target_directory"]
    with step("Packaging the crate"):
        capture("cargo", "package", "--locked", "--no-verify", "--target-dir", scratch, cwd=REPO)
        [crate] = scratch.glob("package/*.crate")
        unpack(crate, scratch)
        # A package's files are dated long ago, so cargo would take the checkout's build for theirs.
        for file in (scratch / crate.stem).rglob("*.rs"):
            file.touch()
    commit = capture("git", "rev-parse", "HEAD", cwd=REPO).strip()
    sources = {
        "git": [f"--git={REPO.as_uri()}", f"--rev={commit}"],
        "package": [f"--path={scratch / crate.stem}"],
    }
    for name, source in sources.items():
        root = scratch / name
        with step(f"cargo install {' '.join(source)}"):
            options = ["--locked", "--debug", *LEAN, f"--target-dir={target}", f"--root={root}"]
            capture("cargo", "install", *options, *source, cwd=scratch)
        with running_stack() as stack:
            nats_url, cluster = stack.start_nats(), stack.start_cluster()
            stack.start_role("operator", [root / "bin/splitkey", "operator"], {"KUBECONFIG": str(cluster.kubeconfig)})
            confirm_samples(stack, cluster, nats_url, worker)
            confirm_kiosk(stack, cluster, nats_url, root / "bin/splitkey-agent")


def check_image(scratch: Path, binary: Path, worker: Path, agent: Path) -> None:
    if shutil.which("buildah") is None:
        raise StepError("buildah is not on PATH: install it with the system's package manager")
    buildah = ["buildah", "--storage-driver=vfs", f"--root={scratch / 'storage'}", f"--runroot={scratch / 'run'}"]
    with step("Building the final stage"):
        # This folder stands in for the build stage, so that no base image is pulled.
        capture(REPO / "hack/rootfs.sh", binary, scratch / "build/rootfs")
        (scratch / "context").mkdir()
        stand_in = f"--build-context=build={scratch / 'build'}"
        dockerfile = f"--file={REPO / 'Dockerfile'}"
        capture(*buildah, "build", "--pull-never", stand_in, dockerfile, "--tag=splitkey", scratch / "context")
        container = capture(*buildah, "from", "--pull-never", "splitkey").strip()
        config = json.loads(capture(*buildah, "inspect", container))["OCIv1"]["config"]
    if not re.match("[1-9]", config.get("User", "")):
        raise StepError("the image's USER is not a number above 0, so a Pod with runAsNonRoot would not start")
    with running_stack() as stack:
        nats_url, cluster = stack.start_nats(), stack.start_cluster()
        as_in_a_pod = [
            f"--volume={service_account_files(cluster, scratch)}:{SERVICE_ACCOUNT_MOUNT}:ro",
            "--env=KUBERNETES_SERVICE_HOST=127.0.0.1",
            f"--env=KUBERNETES_SERVICE_PORT={cluster.port}",
        ]
        run = [*buildah, "run", "--isolation=chroot", *as_in_a_pod, container, "--", *config["Entrypoint"]]
        stack.start_role("operator", [*run, "operator", "--leader-elect"], {})
        # By name, to show that the image has the libraries that look names up.
        confirm_samples(stack, cluster, nats_url.replace("127.0.0.1", "localhost"), worker)
        confirm_kiosk(stack, cluster, nats_url, agent)
        say(f"\n$ splitkey doctor\n{capture(binary, 'doctor', '--kubeconfig', cluster.kubeconfig).rstrip()}")
    say(f"\nThe image ran as {config['User']}, with the rights of manifests/install.yaml.")


def service_account_files(cluster: Cluster, scratch: Path) -> Path:
    """Applies the Helm-free install, and lays out what a kubelet would mount into its Pod."""
    cluster.kubectl("apply", "--filename", REPO / "manifests/install.yaml")
    folder = scratch / "service-account"
    folder.mkdir()
    (folder / "namespace").write_text("splitkey-system")
    (folder / "token").write_text(cluster.kubectl("create", "token", "splitkey", "--namespace=splitkey-system").strip())
    shutil.copyfile(cluster.certificate, folder / "ca.crt")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("form", choices=["image", "install"])
    form = parser.parse_args().form
    tools.install(tools.for_running())
    programs = build(*LEAN, "--bin=splitkey", "--bin=splitkey-agent", "--example=thermostat")
    with tempfile.TemporaryDirectory(prefix="splitkey-package-") as scratch:
        if form == "image":
            check_image(Path(scratch), programs["splitkey"], programs["thermostat"], programs["splitkey-agent"])
        else:
            check_install(Path(scratch), programs["thermostat"])


if __name__ == "__main__":
    run_main(main)
