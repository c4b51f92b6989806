"""flavorctl as others get it: from a wheel, from a git URL, and as a pre-commit hook."""

import os
import shutil
import subprocess
import sys

import pytest
import yaml

from flavorctl import __version__
from tests.driver import REFERENCE, REPOSITORY
from tests.lab.programs import uv

pytestmark = pytest.mark.installs


def run(*command, cwd, status=0, **environ):
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=os.environ | environ, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def commit(folder):
    run("git", "init", "-q", cwd=folder)
    run("git", "add", "-A", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-qm", "test", cwd=folder)
    return run("git", "rev-parse", "HEAD", cwd=folder).strip()


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the work tree as it is now, committed or not, and its commit."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("flavorctl", "schemas"):
        shutil.copytree(REPOSITORY / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml"):
        shutil.copy(REPOSITORY / name, folder)
    return folder, commit(folder)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_runs_the_main_job_outside_the_checkout(source, lab, tmp_path, origin):
    requirement = f"git+file://{source[0]}"
    if origin == "wheel":
        uv("build", "-q", "--wheel", "--out-dir", tmp_path, source[0])
        [requirement] = tmp_path.glob("*.whl")
    uv("venv", "-q", "-p", sys.executable, tmp_path / "venv")
    uv("pip", "install", "-q", "-p", tmp_path / "venv/bin/python", requirement)
    program = tmp_path / "venv/bin/flavorctl"
    assert __version__ in run(program, "--version", cwd=tmp_path)
    assert "to create" in run(
        program, "plan", REFERENCE, "--snapshot", REPOSITORY / "examples/snapshot.json", cwd=tmp_path
    )
    assert "Failing example" in run(program, "rules", "no-host", cwd=tmp_path)
    run(program, "init", "mine", "--live", "--nova-conf", REPOSITORY / "tests/lab/scheduler.conf", cwd=tmp_path)
    assert "no findings" in run(program, "lint", "mine", "--strict", cwd=tmp_path)
    run(program, "apply", "mine", "--yes", cwd=tmp_path)
    run(program, "plan", "mine", "--check", cwd=tmp_path)
    assert lab.accepted_hosts(min(lab.flavors()))


def test_the_pre_commit_hook(source, tmp_path):
    work = shutil.copytree(REPOSITORY / "examples/two-regions", tmp_path / "work")
    config = yaml.safe_load((REPOSITORY / "examples/pipelines/pre-commit-config.yaml").read_text())
    config["repos"][0] |= {"repo": str(source[0]), "rev": source[1]}
    (work / ".pre-commit-config.yaml").write_text(yaml.safe_dump(config))
    others = {
        "compose.yaml": "version: '3'\ninclude: [x.yaml]\nservices: {}\n",
        "logging.yaml": "version: 1\nhandlers: {}\n",
        "vars.yml": "flavors: !vault x\n\tnot: [even YAML",
    }
    for name, text in others.items():
        (work / name).write_text(text)
    commit(work)

    def hook(status):
        """Run it on what is staged, as a commit does."""
        command = (sys.executable, "-m", "pre_commit", "run")
        output = run(*command, cwd=work, status=status, PRE_COMMIT_HOME=str(tmp_path / "home"))
        run("git", "reset", "-q", "--hard", cwd=work)
        return output

    assert "Passed" in hook(status=0)
    shared = work / "common/flavors.yaml"
    shared.write_text(shared.read_text().replace("resources:VGPU", "resource:VGPU"))
    run("git", "add", "-A", cwd=work)
    assert hook(status=1).count("[misspelt-key]") == 1
    for change in (("rm", "common/flavors.yaml"), ("mv", "common", "shared")):
        run("git", *change, cwd=work)
        output = hook(status=1)  # One missing file is one finding, which locates the include of each catalog.
        assert output.count("[bad-include]") == 1
        assert all(str(root.relative_to(work)) in output for root in work.glob("**/catalog.yaml"))
