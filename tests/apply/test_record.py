"""`apply --record` tells of every step, however the run ends."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from tests.driver import flavorctl, write_catalog

FLAVORS = "flavors: {a: {vcpus: 1, ram: 1}, b: {vcpus: 1, ram: 1}, c: {vcpus: 1, ram: 1}}"


def statuses(record):
    result = json.loads(record.read_text())
    assert result["finished"]
    return [step["status"] for step in result["steps"]]


def test_the_terminal_is_closed(lab, proxy, tmp_path):
    ours, theirs = pty.openpty()
    arguments = ["apply", write_catalog(tmp_path, FLAVORS), "--yes", "--concurrency", "1", "--record", tmp_path / "r"]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    child = subprocess.Popen(
        [sys.executable, "-m", "flavorctl", *arguments], env=os.environ | {"TERM": "xterm"}, **streams
    )
    os.close(theirs)
    proxy.after_write(1, lambda: (os.close(ours), child.send_signal(signal.SIGHUP)))
    assert child.wait() != 0
    assert statuses(tmp_path / "r") == ["done", "skipped", "skipped"] and list(lab.flavors()) == ["a"]


@pytest.mark.parametrize(
    ("broken", "expected"),
    [
        ("flavorctl.apply.writer.Writer._assign_id", "failed"),
        ("flavorctl.apply.run.read_some_flavors", "done"),
        ("flavorctl.apply.run._watch_for", "skipped"),
    ],
)
def test_an_unexpected_exception(lab, tmp_path, monkeypatch, broken, expected):
    monkeypatch.setattr(broken, lambda *_: {}["missing"])
    run = flavorctl("apply", write_catalog(tmp_path, FLAVORS), "--yes", "--record", tmp_path / "r", status=1)
    assert "unexpected KeyError" in run.out and statuses(tmp_path / "r") == [expected] * 3
    assert sorted(lab.flavors()) == (["a", "b", "c"] if expected == "done" else [])
