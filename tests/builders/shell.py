"""Run the commands that flavorctl prints, with the real python-openstackclient and osc-placement."""

import os
import subprocess

from tests.lab.programs import openstack_client


def run_with_client(script, folder, succeeds=True, **environ):
    """What the script wrote, on both streams."""
    environ = os.environ | environ | {"PATH": f"{openstack_client()}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=environ, capture_output=True, text=True)
    assert (done.returncode == 0) == succeeds, done.stderr
    return done.stdout + done.stderr
