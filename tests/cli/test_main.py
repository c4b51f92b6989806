import subprocess
import sys

import pytest

from flavorctl.cli.main import SECTIONS
from tests.driver import REFERENCE, REPOSITORY, flavorctl, write_catalog


@pytest.mark.parametrize("command", [name for names in SECTIONS.values() for name in names])
def test_each_command_has_help_that_fits_80_columns(command):
    assert max(map(len, flavorctl(command, "--help").out.splitlines())) <= 80
    [line] = [line for line in flavorctl("--help").out.splitlines() if line.startswith(f"  {command} ")]
    assert not line.endswith("...")


@pytest.mark.parametrize(
    "arguments",
    [("lnit",), ("plan",), ("apply",), ("apply", REFERENCE, "--plan", "x"), ("lint", REFERENCE, "--release", "x")],
    ids=lambda arguments: arguments[0],
)
def test_wrong_usage_exits_with_2(arguments):
    assert "Usage:" in flavorctl(*arguments, status=2).err


def test_bash_completes_commands_and_options(tmp_path):
    program = tmp_path / "flavorctl"  # This checkout need not be installed.
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m flavorctl "$@"\n')
    program.chmod(0o755)
    script = """eval "$(flavorctl completion bash)"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _flavorctl_completion flavorctl; echo "${COMPREPLY[@]}" """

    def complete(*words):
        environ = {"PATH": f"{tmp_path}:/usr/bin:/bin", "PYTHONPATH": REPOSITORY}
        return subprocess.check_output(["bash", "-c", script, "-", "flavorctl", *words], env=environ, text=True).split()

    assert (complete("ver"), complete("plan", "--pr")) == (["verify"], ["--prune", "--prune-removed"])


def test_the_references():
    assert "dedicated" in flavorctl("keys", "hw:cpu_policy").out
    assert "did you mean hw:cpu_policy?" in flavorctl("keys", "hw:cpu_polcy", status=1).err
    assert flavorctl("keys", "hw:maxphysaddr_bits", "--format", "json").json["keys"][0]["validator"] == "refused"


def test_no_plan_or_record_is_saved_over_its_own_catalog(tmp_path):
    path = write_catalog(tmp_path)
    assert "would overwrite" in flavorctl("plan", tmp_path, "--out", path, status=2).err
    assert "would overwrite" in flavorctl("apply", tmp_path, "--record", path, status=2).err
    assert path.read_text() == "version: 1\n"
