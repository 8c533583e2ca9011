"""`make check-api`: fails if a program that compiles against the last release's library would no longer compile."""

import hashlib
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import tools
from common import BIN, CACHE, REPO, StepError, capture, run_main, step, unpack
from stack import LEAN

RELEASE = "b38488b"
# JSON output is unstable. Set for cargo, this variable would rebuild every dependency, so only rustdoc gets it.
RUSTDOC = '#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc "$@"\n'
RUSTDOC_FLAGS = [
    "-Zunstable-options",
    "--output-format=json",
    "--document-private-items",
    "--document-hidden-items",
    "--cap-lints=allow",
]


def describe_api(checkout: Path, scratch: Path, output: Path) -> None:
    """Writes rustdoc's JSON. Left to do that, cargo-semver-checks would resolve and build the dependencies anew."""
    metadata = capture("cargo", "metadata", "--format-version=1", "--no-deps", cwd=REPO)
    target = Path(json.loads(metadata)["target_directory"])
    rustdoc = scratch / "rustdoc"
    rustdoc.write_text(RUSTDOC)
    rustdoc.chmod(0o755)
    # Cargo skips rustdoc if it finds the HTML pages.
    shutil.rmtree(target / "doc/splitkey", ignore_errors=True)
    command = ["cargo", "rustdoc", "--locked", "--lib", *LEAN, f"--target-dir={target}", "--", *RUSTDOC_FLAGS]
    capture("env", f"RUSTDOC={rustdoc}", *command, cwd=checkout)
    shutil.move(target / "doc/splitkey.json", output)


def release_checkout(scratch: Path) -> Path:
    capture("git", "archive", f"--output={scratch}/release.tar", RELEASE, cwd=REPO)
    unpack(scratch / "release.tar", scratch / "release")
    return scratch / "release"


def released_api(scratch: Path) -> Path:
    """The release's JSON, which is kept in the cache folder for each version of Rust."""
    toolchain = hashlib.sha256(capture("rustdoc", "--version").encode()).hexdigest()[:12]
    cached = CACHE / f"api-{RELEASE}-{toolchain}.json"
    if not cached.exists():
        with step(f"Reading the API of the release, commit {RELEASE}"):
            describe_api(release_checkout(scratch), scratch, cached)
    return cached


def main() -> None:
    tools.install([tools.for_api_check()])
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        scratch = Path(folder)
        released, current = released_api(scratch), scratch / "current.json"
        with step("Reading the current API"):
            describe_api(REPO, scratch, current)
        # Additions and deprecations pass, whatever the version in Cargo.toml.
        flags = ["--release-type=minor", f"--baseline-rustdoc={released}", f"--current-rustdoc={current}"]
        if subprocess.run([BIN / "cargo-semver-checks", "semver-checks", *flags], check=False).returncode != 0:
            raise StepError(f"the library's API is not shown to be compatible with that of {RELEASE}")


if __name__ == "__main__":
    run_main(main)
