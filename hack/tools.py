"""Installs the pinned servers and clients into the cache folder, without root or Docker."""

import argparse
import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from common import BIN, CACHE, run_main, say, step
from sources import RATTLER, Conda, Crate, Debian, NatsRelease, NodePackage, PyPI, Source, on_debian

NATS = "2.15.1"
# Older than the contract's floor, so that tests can see it refused.
OLD_NATS = "2.10.27"
KUBERNETES = "1.34.3"


def for_running() -> list[Source]:
    kubernetes = Conda(
        "kubernetes",
        [f"kubernetes-server=={KUBERNETES}", f"kubernetes-client=={KUBERNETES}"],
        ["kube-apiserver", "kube-controller-manager", "kubectl"],
    )
    if on_debian():
        return [
            kubernetes,
            Debian("etcd-server", "forky", "3.5.30", {"etcd": "etcd"}),
            Debian("nats-server", "forky", NATS, {"nats-server": "nats-server"}),
        ]
    return [kubernetes, Conda("etcd", ["etcd==3.4.16"], ["etcd"]), NatsRelease(NATS, "nats-server")]


def for_testing() -> list[Source]:
    everywhere: list[Source] = [
        Conda("clients", ["kubernetes-helm==4.2.0", "lua==5.4.8", "shellcheck==0.11.0"], ["helm", "lua", "shellcheck"]),
        Conda("actionlint", ["actionlint==1.7.12"], ["actionlint"]),
        Conda("jq", ["jq==1.8.1"], ["jq"]),
        NodePackage("@nats-io/transport-node@3.5.0", "nats-node-modules", Conda("node", ["nodejs==22.22.3"], ["node"])),
        for_aws(),
        PyPI("cfn-lint", ["cfn-lint==1.64.0"], [], python_as="python-cfn-lint"),
        PyPI("linters", ["ruff==0.17.8", "mypy==2.5.0", "nats-py==2.17.0", RATTLER], ["ruff", "mypy"]),
        PyPI("nats-py", ["nats-py==2.17.0"], [], python_as="python-nats"),
    ]
    if on_debian():
        return [
            *everywhere,
            Debian("nats-server", "trixie", OLD_NATS, {"nats-server-old": "nats-server"}),
            Debian("prometheus", "forky", "3.5.3", {"prometheus": "prometheus"}),
            Debian("promtool", "forky", "3.5.3", {"promtool": "promtool"}),
        ]
    return [
        *everywhere,
        NatsRelease(OLD_NATS, "nats-server-old"),
        Conda("prometheus", ["prometheus==2.34.0"], ["prometheus", "promtool"]),
    ]


def for_aws() -> Source:
    return PyPI("ministack", ["ministack==1.5.33", "boto3<2"], ["ministack"], python_as="python-aws")


def for_kopf() -> Source:
    return PyPI("kopf", ["kopf==1.45.2", "kubernetes==37.0.3", "nats-py==2.17.0"], ["kopf"])


def for_recording() -> Source:
    return PyPI("termtosvg", ["termtosvg==1.1.0", "setuptools<81"], ["termtosvg"])


def for_api_check() -> Source:
    """It reads rustdoc's JSON, whose format changes, so a newer Rust may need a newer version."""
    return Crate("cargo-semver-checks", "0.51.0")


@contextmanager
def exclusive() -> Iterator[None]:
    """Makes a second installer wait for the first."""
    BIN.mkdir(parents=True, exist_ok=True)
    with (CACHE / "install.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            with step("Waiting for another installer"):
                fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def install(sources: list[Source]) -> None:
    with exclusive():
        for source in sources:
            source.ensure()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    extras = {"run": [], "kopf": [for_kopf()], "all": for_testing()}
    groups = "run: only what a demo needs; kopf: that and the benchmark's peer"
    parser.add_argument("group", nargs="?", choices=list(extras), default="all", help=groups)
    install(for_running() + extras[parser.parse_args().group])
    say(f"The tools are in {BIN}")


if __name__ == "__main__":
    run_main(main)
