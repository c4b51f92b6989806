"""flavorctl as a process of its own, for tests that kill it or run two at once."""

import os
import signal
import subprocess
import sys

from tests.lab.proxy import DROP

# The `pauses` fixture does not reach a child process, so the child shortens the fixed waits of an apply itself.
_WITH_SHORT_WAITS = """
import runpy
from flavorctl.apply import early_servers, lock
from flavorctl.cloud import failures
early_servers.BOOT_REQUEST_TIME, lock.POLL_EVERY, failures.FIRST_PAUSE = 0, 0.05, 0.001
runpy.run_module("flavorctl", run_name="__main__")
"""


def start(*arguments, **environ):
    command = [sys.executable, "-c", _WITH_SHORT_WAITS, *map(str, arguments)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, text=True, env=os.environ | environ, **pipes)


def killed_at(proxy, is_fatal, *arguments, **environ):
    """Run a command until the first request that `is_fatal`, which does not reach the cloud."""
    child = start(*arguments, **environ)

    def kill(request):
        if is_fatal(request):
            child.kill()
            return DROP
        return None

    proxy.hook = kill
    output = child.communicate()[0]
    assert child.returncode == -signal.SIGKILL, output
    proxy.clear()


def read_until(child, words):
    """The child's output up to the line that has the words."""
    output = ""
    while words not in output:
        line = child.stdout.readline()
        assert line, output
        output += line
    return output


def is_create(request):
    return request.is_write and request.path.endswith("/flavors")


def is_set_specs(request):
    return request.is_write and request.path.endswith("/os-extra_specs")
