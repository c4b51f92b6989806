"""What holds for the whole source, beyond the direction of imports, which import-linter checks."""

import ast
import subprocess
import sys
from collections import defaultdict

import pytest

from tests.driver import REFERENCE, REPOSITORY


@pytest.fixture(scope="module")
def modules():
    """The syntax tree of each source file, by its path below flavorctl/."""
    source = REPOSITORY / "flavorctl"
    return {path.relative_to(source): ast.parse(path.read_text()) for path in sorted(source.rglob("*.py"))}


def callers(modules, *functions):
    return {
        path
        for path, tree in modules.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func) in functions
    }


def test_only_the_command_line_prints_or_exits(modules):
    assert [path for path in callers(modules, "print", "exit", "sys.exit") if path.parts[0] != "cli"] == []


def test_nothing_is_keyed_on_the_identity_of_an_object(modules):
    assert callers(modules, "id") == set()


def test_no_class_name_is_defined_twice(modules):
    files_by_name = defaultdict(list)
    for path, tree in modules.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                files_by_name[node.name].append(str(path))
    assert {name: files for name, files in files_by_name.items() if len(files) > 1} == {}


def test_every_folder_and_file_says_what_it_is_for(modules):
    assert [path for path, tree in modules.items() if not ast.get_docstring(tree)] == []


@pytest.mark.parametrize(
    "arguments",
    [
        ("lint",),
        ("matrix",),
        ("capacity",),
        ("render",),
        ("diff", REFERENCE / "staging.yaml"),
        ("plan", "--snapshot", REPOSITORY / "examples/snapshot.json"),
    ],
    ids=lambda arguments: arguments[0],
)
def test_offline_commands_never_load_the_sdk(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "flavorctl", *arguments, REFERENCE]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "yaml" in loaded and not loaded & {"openstack", "keystoneauth1", "requests"}
