"""`make fuzz`: runs each `fuzzed_` test under libFuzzer. What it has learned is kept in the cache folder."""

import argparse
import json
import os
import re
import subprocess
from pathlib import Path

from common import CACHE, REPO, StepError, capture, run_main, say
from stack import LEAN

RUSTFLAGS = "--cfg=fuzzing --cfg=fuzzing_libfuzzer"
# For this crate alone, since libFuzzer reads every counter after each case.
# Coverage needs only stable flags. Sanitizers need nightly, and have little to find in a crate without `unsafe`.
COVERAGE = [
    "-Cpasses=sancov-module",
    "-Cllvm-args=-sanitizer-coverage-level=3",
    "-Cllvm-args=-sanitizer-coverage-inline-8bit-counters",
    "-Cllvm-args=-sanitizer-coverage-pc-table",
    "-Cllvm-args=-sanitizer-coverage-trace-compares",
]
LAST_REPORT = re.compile(r"#(\d+)\s+DONE\s+cov: (\d+)")
FIRST_REPORT = re.compile(r"INITED\s+cov: (\d+)")


def build_tests() -> Path:
    say("==> Building the tests with coverage counters (some minutes the first time)")
    # With a target named, the flags do not reach build scripts and macros.
    target = capture("rustc", "--print=host-tuple").strip()
    command = ["cargo", "rustc", "--locked", *LEAN, "--lib", "--profile=test", f"--target={target}"]
    command += ["--message-format=json-render-diagnostics", "--", *COVERAGE]
    env = os.environ | {"RUSTFLAGS": RUSTFLAGS}
    built = subprocess.run(command, cwd=REPO, env=env, stdout=subprocess.PIPE, check=False)
    if built.returncode != 0:
        raise StepError("the build failed")
    return next(Path(it["executable"]) for it in map(json.loads, built.stdout.splitlines()) if it.get("executable"))


def fuzz(tests: Path, name: str, seconds: int) -> None:
    corpus = CACHE / "fuzz" / name.replace("::", "-")
    corpus.mkdir(parents=True, exist_ok=True)
    # A failing input goes in the corpus, so the next run starts with it.
    flags = f"{corpus} -max_total_time={seconds} -timeout=20 -max_len=1024 -len_control=0 -artifact_prefix={corpus}/"
    # A backtrace would push the message out of the lines that are shown.
    env = os.environ | {"BOLERO_LIBFUZZER_ARGS": flags, "RUST_BACKTRACE": "0"}
    run = subprocess.run(
        [tests, "--exact", name, "--nocapture"],
        cwd=REPO,
        env=env,
        capture_output=True,
        errors="replace",
        check=False,
    )
    first, last = FIRST_REPORT.search(run.stderr), LAST_REPORT.search(run.stderr)
    if run.returncode != 0 or not (first and last):
        raise StepError("\n".join([f"{name} failed:", *run.stderr.splitlines()[-60:]]))
    say(f"{int(last[1]):>9,} cases, coverage from {int(first[1]):>6,} to {int(last[2]):>6,} edges: {name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=int, help="for each test")
    parser.add_argument("only", nargs="?", default="", help="a part of the names of the tests to run")
    args = parser.parse_args()
    tests = build_tests()
    for name in re.findall(r"^(\S+): test$", capture(tests, "--list", "fuzzed_"), re.MULTILINE):
        if args.only in name:
            fuzz(tests, name, args.seconds)


if __name__ == "__main__":
    run_main(main)
