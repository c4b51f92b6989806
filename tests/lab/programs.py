"""Install the services and the other programs that tests run, each on first use, in the user's cache folder."""

import fcntl
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.lab.client import LabError

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "flavorctl-lab"
PINS = Path(__file__).resolve().with_name("pins")
# MariaDB's server, and those of its libraries that a minimal Debian lacks.
MARIADB_PACKAGES = ("mariadb-server-core", "libaio1", "libnuma1", "liburing2")


@contextmanager
def _only_installer(name):
    """Yield the folder for `name`, while other test processes that need it wait."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield CACHE / name


def uv(*arguments):
    program = shutil.which("uv", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}")
    if not program:
        raise LabError(f"uv is missing: run {sys.executable} -m pip install uv")
    subprocess.run([program, *arguments], check=True)


def python(version):
    """Return what uv's --python takes for this version: the running Python, conda-forge's, or else uv's own choice."""
    if sys.version.startswith(f"{version}."):
        return sys.executable
    if not shutil.which("micromamba"):
        return version
    with _only_installer(f"python-{version}") as folder:
        if not (folder / "bin/python").exists():
            command = ["micromamba", "create", "-qy", "--prefix", folder, "--channel=conda-forge", f"python={version}"]
            subprocess.run(command, check=True, stdout=sys.stderr)
    return folder / "bin/python"


def _pinned_environment(name, python_version):
    """Return a virtual environment that holds what pins/NAME.txt lists."""
    pins = PINS / f"{name}.txt"
    with _only_installer(name) as folder:
        stamp, its_python = folder / "pins.txt", folder / "bin/python"
        if not (its_python.exists() and stamp.exists() and stamp.read_text() == pins.read_text()):
            uv("venv", "-q", "--clear", "--python", python(python_version), folder)
            uv("pip", "install", "-q", "--compile-bytecode", "--python", its_python, "-r", pins)
            stamp.write_text(pins.read_text())
    return folder


def services(release):
    """Return the virtual environment with this release's Keystone, Placement, Glance and Nova."""
    return _pinned_environment(release, "3.9" if release == "yoga" else "3.11")


def openstack_client(version="10.5"):
    """Return the folder that holds this version's `openstack` command, with osc-placement."""
    return _pinned_environment(f"client-{version}", "3.11") / "bin"


def mariadb():
    """Return the command that runs MariaDB's server: the machine's own, or Debian's, unpacked without root."""
    if program := shutil.which("mariadbd", path=f"{os.environ.get('PATH', '')}{os.pathsep}/usr/sbin"):
        return [program]
    if not shutil.which("apt-get"):
        raise LabError("mariadbd is missing: install MariaDB's server")
    with _only_installer("mariadb") as folder:
        if not (folder / "unpacked").exists():
            folder.mkdir(exist_ok=True)
            subprocess.run(["apt-get", "download", "-qq", *MARIADB_PACKAGES], cwd=folder, check=True)
            for package in folder.glob("*.deb"):
                subprocess.run(["dpkg", "--extract", package, folder], check=True)
            (folder / "unpacked").touch()
    libraries = os.pathsep.join(map(str, folder.glob("usr/lib/*-linux-*")))
    return ["env", f"LD_LIBRARY_PATH={libraries}", folder / "usr/sbin/mariadbd"]
