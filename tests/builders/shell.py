"""Run the commands that flavorctl prints, with the real python-openstackclient and osc-placement."""

import os
import subprocess

from tests.lab.programs import openstack_client

CLIENTS = ("6.6", "10.5")
"""The client of 2024.1, which finds less by name or type, and the newest."""


def run_with_client(script, folder, succeeds=True, client="10.5", **environ):
    """What the script wrote, on both streams."""
    environ = os.environ | environ | {"PATH": f"{openstack_client(client)}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=environ, capture_output=True, text=True)
    assert (done.returncode == 0) == succeeds, done.stderr
    return done.stdout + done.stderr
