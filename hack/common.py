"""What every script here needs: where things are, progress lines, and errors meant for people."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

REPO = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "splitkey"
BIN = CACHE / "bin"

STILL_WORKING_SECONDS = 10


class StepError(Exception):
    """A failure whose message says all that the user needs, so that no traceback is shown."""


def say(text: str = "") -> None:
    print(text, flush=True)


@contextmanager
def step(title: str) -> Iterator[None]:
    """Announces a step, and keeps showing signs of life while it runs."""
    say(f"==> {title}")
    started = time.monotonic()
    done = threading.Event()

    def reassure() -> None:
        while not done.wait(STILL_WORKING_SECONDS):
            say(f"    ... {time.monotonic() - started:.0f} s")

    threading.Thread(target=reassure, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def capture(*command: str | Path, cwd: Path | None = None, stdin: str = "") -> str:
    """Runs a command and returns its output, which is shown only if it fails."""
    result = subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise StepError(f"`{' '.join(map(str, command))}` failed:\n{result.stdout}{result.stderr}".rstrip())
    return result.stdout


def unpack(archive: Path, folder: Path) -> None:
    """Unpacks a tar file. Python's own safe way to do that came only with 3.11.4, and Debian 12 has 3.11.2."""
    folder.mkdir(parents=True, exist_ok=True)
    capture("tar", "--extract", "--no-same-owner", f"--file={archive}", f"--directory={folder}")


def run_main(main: Callable[[], None]) -> None:
    try:
        main()
    except StepError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
