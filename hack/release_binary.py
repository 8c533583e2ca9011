"""Builds the last release's binary into the cache folder, and prints its path. `make chaos` upgrades from it."""

import subprocess
import tempfile
from pathlib import Path

from check_api import RELEASE, release_checkout
from common import CACHE, StepError, run_main, say
from stack import LEAN


def main() -> None:
    root = CACHE / f"release-{RELEASE}"
    if not (root / "bin/splitkey").exists():
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder)
            places = [f"--path={release_checkout(scratch)}", f"--root={root}", f"--target-dir={scratch / 'target'}"]
            if subprocess.run(["cargo", "install", "--locked", "--debug", *LEAN, *places], check=False).returncode != 0:
                raise StepError(f"the release, commit {RELEASE}, did not build")
    say(str(root / "bin/splitkey"))


if __name__ == "__main__":
    run_main(main)
