"""Several files are written all together or not at all, whatever goes wrong meanwhile."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from flavorctl.errors import InputError
from flavorctl.files import write_together
from tests.driver import REPOSITORY, write_catalog


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(("owner", "call"), [(os, "fsync"), (Path, "replace")], ids=["fsync", "replace"])
def test_a_failure_at_any_step_leaves_everything_as_it_was(tmp_path, monkeypatch, owner, call):
    (tmp_path / "a.yaml").write_bytes(b"old a")
    (tmp_path / "c.yaml").write_bytes(b"old c")
    before, real = contents(tmp_path), getattr(owner, call)
    files = dict.fromkeys((tmp_path / name for name in ("a.yaml", "new/er/b.yaml", "c.yaml")), b"new")
    calls, failures = [], 0

    def failing(*arguments):
        calls.append(arguments)
        if len(calls) == failures + 1:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments)

    monkeypatch.setattr(owner, call, failing)
    while True:
        calls.clear()
        try:
            write_together(files)
            break
        except InputError as error:
            assert "No space left" in error.message and contents(tmp_path) == before
            failures += 1
    assert failures >= len(files)
    assert [path for path in sorted(tmp_path.rglob("*")) if path.is_file()] == sorted(files)
    assert all(path.read_bytes() == b"new" for path in files)


# The second thread stands for those that read a cloud: the kernel may hand the signal to any thread.
SIGNAL_AFTER_EACH_RENAME = """
import os, resource, signal, sys, threading
from pathlib import Path
from flavorctl.cli.main import main

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
number, rename = int(sys.argv[1]), Path.replace
signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)
threading.Thread(target=threading.Event().wait, daemon=True).start()
Path.replace = lambda *names: (rename(*names), os.kill(os.getpid(), number))
main(sys.argv[2:])
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT], ids=signal.strsignal)
def test_a_signal_during_a_fix_takes_effect_once_all_files_are_written(tmp_path, number):
    for name in "abc":
        flavor = f"{name}: {{vcpus: 1, ram: 512, disk: 1, extra_specs: {{hw:cpu_polcy: shared}}}}"
        (tmp_path / f"{name}.yaml").write_text(f"flavors: {{{flavor}}}")
    write_catalog(tmp_path, "include: [.]")
    fixed = {name: data.replace(b"polcy", b"policy") for name, data in contents(tmp_path).items()}
    command = [sys.executable, "-c", SIGNAL_AFTER_EACH_RENAME, str(int(number)), "lint", "--fix", tmp_path]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert done.returncode == (1 if number == signal.SIGINT else -number), done.stderr
    assert contents(tmp_path) == fixed
