"""The places that tools come from. Each unpacks into a folder of its own and is linked from BIN."""

import functools
import hashlib
import io
import platform
import shlex
import shutil
import sys
import tarfile
import urllib.request
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from common import BIN, CACHE, REPO, StepError, capture, say, step

RATTLER = "py-rattler==0.30.0"
DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


class Source(ABC):
    @abstractmethod
    def title(self) -> str:
        """What progress lines call it."""

    @abstractmethod
    def unpack(self, folder: Path) -> None:
        """Fills an empty folder."""

    @abstractmethod
    def programs(self, folder: Path) -> dict[str, Path]:
        """The filled folder's programs, by the names that they get in BIN."""

    def ensure(self) -> Path:
        """Installs unless that was done before. The folder is named for the pins, so a new pin installs afresh."""
        folder = CACHE / "packages" / hashlib.sha256(repr(self).encode()).hexdigest()[:12]
        complete = folder / ".complete"
        if not complete.exists():
            with step(f"Installing {self.title()}"):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(parents=True)
                self.unpack(folder)
                complete.touch()
        for name, program in self.programs(folder).items():
            link = BIN / name
            if link.resolve() != program.resolve():
                link.unlink(missing_ok=True)
                link.symlink_to(program)
        return folder


@dataclass
class PyPI(Source):
    """A virtual environment. `python_as` puts its interpreter in BIN under that name."""

    name: str
    requirements: list[str]
    scripts: list[str]
    python_as: str | None = None

    def title(self) -> str:
        return f"{', '.join(self.requirements)} from PyPI"

    def unpack(self, folder: Path) -> None:
        python = folder / "bin/python"
        capture(sys.executable, "-m", "venv", folder)
        capture(python, "-m", "pip", "install", "--quiet", *self.requirements)
        # Python finds its environment from the path it was started by, which a link would hide.
        launcher = folder / "launch"
        launcher.write_text(f'#!/bin/sh\nexec {shlex.quote(str(python))} "$@"\n')
        launcher.chmod(0o755)

    def programs(self, folder: Path) -> dict[str, Path]:
        scripts = {script: folder / "bin" / script for script in self.scripts}
        return scripts | ({self.python_as: folder / "launch"} if self.python_as else {})


@dataclass
class Conda(Source):
    """Packages from conda-forge, installed by rattler, so that conda itself is not needed."""

    name: str
    specs: list[str]
    binaries: list[str]

    def title(self) -> str:
        return f"{', '.join(self.specs)} from conda-forge"

    def unpack(self, folder: Path) -> None:
        installer = PyPI("rattler", [RATTLER], []).ensure()
        capture(installer / "bin/python", REPO / "hack/conda_install.py", CACHE / "conda", folder, *self.specs)

    def programs(self, folder: Path) -> dict[str, Path]:
        return {binary: folder / "bin" / binary for binary in self.binaries}


@dataclass
class NodePackage(Source):
    """A package from npm. Its node_modules folder goes in BIN as `modules_as`."""

    package: str
    modules_as: str
    node: Conda

    def title(self) -> str:
        return f"{self.package} from npm"

    def unpack(self, folder: Path) -> None:
        programs = self.node.ensure() / "bin"
        capture(programs / "node", programs / "npm", "install", "--ignore-scripts", f"--prefix={folder}", self.package)

    def programs(self, folder: Path) -> dict[str, Path]:
        return {self.modules_as: folder / "node_modules"}


@dataclass
class Debian(Source):
    """A package of any Debian suite, unpacked privately. These are Go programs, which need only libc."""

    package: str
    suite: str
    version: str
    binaries: dict[str, str]

    def title(self) -> str:
        return f"{self.package} {self.version} from Debian {self.suite}"

    def unpack(self, folder: Path) -> None:
        capture("apt-get", *apt_options(self.suite), "download", f"{self.package}/{self.suite}", cwd=folder)
        [archive] = folder.glob("*.deb")
        # A suite keeps only its newest build, so to insist on the pin would one day stop every fresh clone.
        if not archive.name.startswith(f"{self.package}_{self.version}"):
            say(f"    {self.suite} no longer has {self.version}: using {archive.name}")
        capture("dpkg-deb", "--extract", archive, folder)
        archive.unlink()

    def programs(self, folder: Path) -> dict[str, Path]:
        return {name: next(folder.glob(f"usr/*bin/{binary}")) for name, binary in self.binaries.items()}


@dataclass
class NatsRelease(Source):
    """nats-server from its makers, for machines that are not Debian."""

    version: str
    binary: str
    releases: str = "https://github.com/nats-io/nats-server/releases/download"

    def title(self) -> str:
        return f"nats-server {self.version} from its releases"

    def unpack(self, folder: Path) -> None:
        machine = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
        name = f"nats-server-v{self.version}-{platform.system().lower()}-{machine}"
        archive = self.fetch(f"{name}.tar.gz")
        listed = [line.split() for line in self.fetch("SHA256SUMS").decode().splitlines()]
        if [hashlib.sha256(archive).hexdigest(), f"{name}.tar.gz"] not in listed:
            raise StepError(f"{name}.tar.gz does not match its published checksum: try again")
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            program = tar.extractfile(f"{name}/nats-server")
            if program is None:
                raise StepError(f"{name}.tar.gz holds no nats-server")
            (folder / "nats-server").write_bytes(program.read())
        (folder / "nats-server").chmod(0o755)

    def fetch(self, file: str) -> bytes:
        url = f"{self.releases}/v{self.version}/{file}"
        try:
            with urllib.request.urlopen(url, timeout=120) as response:
                return bytes(response.read())
        except OSError as error:
            raise StepError(f"cannot download {url}: {error}") from error

    def programs(self, folder: Path) -> dict[str, Path]:
        return {self.binary: folder / "nats-server"}


@dataclass
class Crate(Source):
    """A program from crates.io. It is built unoptimised, which takes a fraction of the time."""

    name: str
    version: str

    def title(self) -> str:
        return f"{self.name} {self.version} from crates.io (some minutes)"

    def unpack(self, folder: Path) -> None:
        # The crate's own manifest may ask for optimised dependencies.
        profile = ["--debug", "--config=profile.dev.debug=false", '--config=profile.dev.package."*".opt-level=0']
        places = [f"--root={folder}", f"--target-dir={folder / 'target'}"]
        capture("cargo", "install", "--locked", *profile, *places, f"{self.name}@{self.version}")
        shutil.rmtree(folder / "target")

    def programs(self, folder: Path) -> dict[str, Path]:
        return {self.name: folder / "bin" / self.name}


def on_debian() -> bool:
    return sys.platform == "linux" and platform.freedesktop_os_release()["ID"] == "debian"


@functools.cache
def apt_options(suite: str) -> list[str]:
    """Fetches a suite's index into the cache, and returns the options that make apt use it alone."""
    state = CACHE / "apt" / suite
    (state / "lists/partial").mkdir(parents=True, exist_ok=True)
    (state / "sources.list").write_text(
        f"deb [signed-by={DEBIAN_KEYRING} target=Packages] {debian_mirror()} {suite} main\n"
    )
    settings = {
        "Dir::Etc::sourcelist": state / "sources.list",
        "Dir::Etc::sourceparts": "-",
        "Dir::State::lists": state / "lists",
        "Dir::Cache": state,
        "APT::Update::Error-Mode": "any",
    }
    options = [f"-o{name}={value}" for name, value in settings.items()]
    capture("apt-get", *options, "update")
    return options


def debian_mirror() -> str:
    """The mirror that this machine's own release comes from."""
    release = platform.freedesktop_os_release().get("VERSION_CODENAME")
    for line in capture("apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)").split(
        "\n"
    ):
        suite, _, mirror = line.partition(" ")
        if suite in (release, "stable", "testing", "unstable", "sid") and "debian" in mirror:
            return mirror
    raise StepError("apt is configured with no Debian mirror: add one to /etc/apt/sources.list")
