"""Every command's help fits a terminal, and ends with examples that work."""

import shlex
import shutil
import subprocess

import click
import pytest

from flavorctl.cli.main import main
from tests.docs import practice
from tests.docs.generated_pages import help_of
from tests.driver import flavorctl

CONTEXT = click.Context(main)
COMMANDS = {name: main.get_command(CONTEXT, name) for name in main.list_commands(CONTEXT)}


@pytest.mark.parametrize("name", COMMANDS)
def test_help_ends_with_one_or_two_examples(name):
    examples, lines = list(COMMANDS[name].examples.values()), help_of(name).splitlines()
    assert len(examples) in (1, 2)
    assert all(f"flavorctl {name}" in example for example in examples)
    assert lines[-1].strip() == examples[-1]
    assert max(map(len, lines)) <= 80


def test_every_example_succeeds_where_the_tutorial_ends(lab, tmp_path, monkeypatch):
    start, environ = practice.prepare("help", lab, tmp_path)
    monkeypatch.chdir(start)
    flavorctl("snapshot", "--out", "cloud.json")
    # This makes a change for the record to hold.
    lab.nova("DELETE", f"/flavors/{lab.flavors()['m1.xlarge']['id']}/os-extra_specs/hw_rng:allowed")
    flavorctl("apply", "catalog", "--yes", "--record", "change.json")
    subprocess.run(["bash", "-ec", "git init -q; git add -A; git commit -qm start"], env=environ, check=True)
    # An undo changes the cloud, so apply comes last.
    for name in sorted(COMMANDS, key=lambda name: name == "apply"):
        for number, example in enumerate(COMMANDS[name].examples.values()):
            monkeypatch.chdir(shutil.copytree(start, tmp_path / f"{name}-{number}"))
            if example.startswith("flavorctl"):
                words = shlex.split(example.partition(" > ")[0])[1:]
                flavorctl(*words, *["--yes"] * (name in ("apply", "verify")))
            else:
                subprocess.run(["bash", "-ec", example], env=environ, check=True)


def test_no_example_deletes_or_skips_a_question():
    """People paste them on production."""
    words = [word for command in COMMANDS.values() for line in command.examples.values() for word in line.split()]
    assert [word for word in words if word.startswith(("--prune", "--allow", "--yes", "--force", "--cleanup"))] == []
