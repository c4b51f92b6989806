"""An apply goes on to the end of the objects in hand when nobody is listening any more."""

import subprocess
import sys

import pytest

SCRIPT = """
import os, signal, sys
from flavorctl.cli import interrupts, output, streams
streams.protect()
reader, writer = os.pipe()
os.close(reader)
os.dup2(writer, 2)
signal.signal(signal.SIGHUP, getattr(signal, sys.argv[1]))
with interrupts.deferred("finishing") as stop:
    output.say("done: delete")
    signal.raise_signal(signal.SIGHUP)
    signal.raise_signal(signal.SIGHUP)
    print("created", stop.is_set(), flush=True)
"""


@pytest.mark.parametrize(("hang_up", "stops"), [("SIG_DFL", True), ("SIG_IGN", False)])
def test_a_closed_log_and_a_hang_up(hang_up, stops):
    run = subprocess.run([sys.executable, "-c", SCRIPT, hang_up], capture_output=True, text=True, check=False)
    assert run.stdout == f"created {stops}\n"
