import itertools
import os
import signal
import sys
import time

import pytest

from tests.lab import sharing
from tests.lab.proxy import Proxy


@pytest.hookimpl(tryfirst=True)  # before -m deselects
def pytest_collection_modifyitems(items):
    for item in items:
        if "lab_root" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.lab)


@pytest.fixture(scope="session", autouse=True)
def default_signal_handlers():
    """A shell's background job ignores SIGINT, `nohup` ignores SIGHUP, and a test's child processes inherit both."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(scope="session", autouse=True)
def state_homes(tmp_path_factory):
    """A path for each test to use as XDG_STATE_HOME. Fixtures that outlive a test get the folder that holds them."""
    root = tmp_path_factory.mktemp("state-homes")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(root))
        patch.delenv("FLAVORCTL_STATE_DIR", raising=False)
        yield (root / str(number) for number in itertools.count())


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch, state_homes):
    """No test depends on the terminal that it is run from, or finds the developer's own cloud or state folder."""
    monkeypatch.setenv("XDG_STATE_HOME", str(next(state_homes)))
    for name in list(os.environ):
        if name in ("COLUMNS", "FORCE_COLOR", "NO_COLOR") or name.startswith("OS_"):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The seconds that flavorctl asked `time.sleep` for. Each such pause lasts just long enough for others to run.

    The exceptions are a child process, and the login, which waits up to a second for Keystone's clock when a token is
    about to expire.
    """
    requested, really_sleep = [], time.sleep

    def sleep(seconds):
        caller = sys._getframe(1).f_globals["__name__"]
        if caller.startswith("flavorctl.") and caller != "flavorctl.cloud.login":
            requested.append(seconds)
            seconds = min(seconds, 0.01)
        really_sleep(seconds)

    monkeypatch.setattr(time, "sleep", sleep)
    return requested


@pytest.fixture(scope="session")
def lab_root():
    with sharing.running() as root:
        yield root


@pytest.fixture
def lab(lab_root, monkeypatch, tmp_path_factory):
    """An empty, default lab, and an environment that names it as the only cloud, with a temporary state folder."""
    with sharing.borrowed(lab_root) as lab:
        environ = lab.environ() | {"XDG_STATE_HOME": str(tmp_path_factory.mktemp("state"))}
        for name in os.environ.keys() - environ.keys():
            monkeypatch.delenv(name)
        for name, value in environ.items() - os.environ.items():
            monkeypatch.setenv(name, value)
        yield lab


@pytest.fixture
def proxy(lab, monkeypatch, tmp_path_factory):
    """The lab behind a proxy that can inject faults; the environment names the proxy."""
    with Proxy(lab, tmp_path_factory.mktemp("proxy")) as proxy:
        monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(proxy.clouds_file))
        yield proxy
