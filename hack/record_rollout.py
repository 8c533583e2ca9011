"""`make picture`: records the two rollouts of `make run-rollout` as docs/rollout.svg."""

import os
import shlex
import subprocess
from pathlib import Path

import tools
from common import BIN, REPO, run_main
from run_rollout import BAD_VERSION, open_shops
from stack import LEAN, build, running_stack


def scene(version: str, remark: str) -> str:
    """Shell commands that show themselves as they run."""
    patch = f"""kubectl patch fleet kiosks --type=merge -p '{{"spec": {{"value": {{"version": "{version}"}}}}}}'"""
    commands = [patch, "splitkey rollout status kiosks --watch"]
    shown = [f"echo {shlex.quote(f'$ {command}')}; {command}" for command in commands]
    return "; ".join(["clear", f"echo {shlex.quote(f'# {remark}')}", *shown, "sleep 4"])


def main() -> None:
    tools.install([*tools.for_running(), tools.for_recording()])
    programs = build(*LEAN, "--bin=splitkey", "--bin=splitkey-agent")
    with running_stack() as stack:
        nats_url, cluster = stack.start_nats(), stack.start_cluster()
        operator: list[str | Path] = [programs["splitkey"], "operator", "--cluster-name=demo"]
        stack.start_role("operator", operator, {"KUBECONFIG": str(cluster.kubeconfig)})
        open_shops(stack, cluster, nats_url, programs["splitkey-agent"])
        scenes = [
            scene("2.5", "A good change reaches 36 kiosks in steps. One shop is closed."),
            scene(BAD_VERSION, "A bad one fails on the canaries, and is taken back."),
        ]
        path = os.pathsep.join([str(BIN), str(programs["splitkey"].parent), os.defpath])
        env = {"PATH": path, "KUBECONFIG": str(cluster.kubeconfig), "HOME": str(stack.folder), "TERM": "xterm"}
        script = shlex.join(["sh", "-c", "; ".join(scenes)])
        flags = ["--screen-geometry=100x16", "--template=gjm8", "--loop-delay=4000", f"--command={script}"]
        # The recording ends with its input, so it gets one that stays open.
        silent_input, _ = os.pipe()
        subprocess.run([BIN / "termtosvg", REPO / "docs/rollout.svg", *flags], env=env, stdin=silent_input, check=True)


if __name__ == "__main__":
    run_main(main)
