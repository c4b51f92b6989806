"""A command runs to its end, and without a traceback, whatever becomes of its output."""

import json
import os
import subprocess
import sys

import pytest

from tests.driver import REFERENCE, REPOSITORY, flavorctl, write_catalog

OFFLINE = (REFERENCE, "--snapshot", REPOSITORY / "examples/snapshot.json")
FLAVORCTL = (sys.executable, "-m", "flavorctl")


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.fixture
def full_disk():
    with open("/dev/full", "w") as device:
        yield device


def run(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, redirections="", **environ):
    command = ["sh", "-c", f'exec "$@" {redirections}', "-", *FLAVORCTL, *arguments]
    return subprocess.run(command, stdout=stdout, stderr=stderr, text=True, env=os.environ | environ)


@pytest.mark.parametrize(
    ("arguments", "environ", "status"),
    [
        (("--help",), {}, 0),
        (("keys", "--format", "json"), {}, 0),
        (("lint", REFERENCE), {"FORCE_COLOR": "1", "NO_COLOR": ""}, 0),
        (("matrix", REFERENCE, "--format", "json"), {}, 0),
        (("plan", *OFFLINE, "--check", "--out", "/dev/stdout"), {}, 3),
    ],
    ids=["click's help", "click", "rich", "sys.stdout", "a file"],
)
def test_a_closed_pipe_is_quiet_and_leaves_the_exit_status(closed_pipe, arguments, environ, status):
    done = run(*arguments, stdout=closed_pipe, **environ)
    assert (done.returncode, done.stderr) == (status, "")


def test_a_full_disk_is_an_error_as_the_result_is_incomplete(full_disk):
    done = run("render", REFERENCE, "--format", "shell", stdout=full_disk)
    assert done.returncode == 1
    assert done.stderr == "error: the command ran to its end, but its output is incomplete: No space left on device\n"


def test_a_lost_log_changes_neither_the_result_nor_the_status(closed_pipe, full_disk, tmp_path):
    assert run("lint", write_catalog(tmp_path), "--format", "github", stderr=full_disk).returncode == 0
    assert run("lnit", stderr=closed_pipe).returncode == 2


@pytest.mark.parametrize("redirections", [">&-", "2>&-", "<&- >&- 2>&-"])
def test_a_stream_that_was_never_open(tmp_path, redirections):
    done = run("lint", write_catalog(tmp_path), "--diff", redirections=redirections)
    assert done.returncode == 0 and "Traceback" not in done.stdout + done.stderr


def test_a_pipe_that_does_not_block_loses_nothing():
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    filler = os.write(writer, b" " * 2**20)
    with (
        subprocess.Popen([*FLAVORCTL, "keys", "--format", "json"], stdout=writer) as child,
        open(reader, "rb", 0) as pipe,
    ):
        os.close(writer)
        written = b"".join(iter(lambda: pipe.read(1), b""))
    assert child.returncode == 0 and written[filler:].decode() == flavorctl("keys", "--format", "json").out


@pytest.mark.parametrize(("lost", "status"), [("closed_pipe", 0), ("full_disk", 1)])
def test_an_apply_goes_on_to_its_end(lab, tmp_path, request, lost, status):
    path = write_catalog(tmp_path, "flavors: {a: {vcpus: 1, ram: 512, disk: 1}, b: {vcpus: 2, ram: 512, disk: 1}}")
    stream, record = request.getfixturevalue(lost), tmp_path / "record.json"
    assert run("--debug", "apply", path, "--yes", "--record", record, stdout=stream, stderr=stream).returncode == status
    assert json.loads(record.read_text())["succeeded"]
    flavorctl("plan", path, "--check")
