"""What lint makes of the paths that a shell's glob or pre-commit gives it."""

import shlex
import shutil
import subprocess

import pytest
import yaml

from tests.driver import REPOSITORY, flavorctl

TYPO = "version: 1\nflavors: {a: {vcpus: 1, ram: 1, disk: 1, extra_specs: {'hw:cpu_polcy': shared}}}\n"


@pytest.fixture
def regions(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(REPOSITORY / "examples/two-regions", tmp_path / "work"))
    subprocess.run(["git", "init", "-q"], check=True)
    return tmp_path / "work/regions"


@pytest.mark.parametrize("options", [(), ("--all-catalogs",), ("--skip-unrelated",)], ids=str)
def test_files_of_other_kinds_are_passed_over(regions, options):
    (regions / "README.md").write_text(f"# Regions\n\n```yaml\n{TYPO}```\n")
    (regions / "CODEOWNERS").write_text("* @operators\n")
    (regions / "map.png").write_bytes(b"\x89PNG\xff\x00")
    run = flavorctl("lint", *regions.iterdir(), *options)
    assert "2 catalogs" in run.out and ("README.md" in run.err) == (options != ("--skip-unrelated",))


def test_a_readme_alone_is_an_error(regions):
    (regions / "README.md").write_text("# Regions\n\nOne folder each.\n")
    assert "README.md" in flavorctl("lint", regions / "README.md", status=1).text
    assert "0 catalogs" in flavorctl("lint", regions / "README.md", "--skip-unrelated").out


@pytest.mark.parametrize(("name", "text"), [("three", TYPO), ("three.yaml", "verison: 1\n")])
def test_what_may_be_a_catalog_is_never_passed_over(regions, name, text):
    (regions / name).write_text(text)
    assert name in flavorctl("lint", *regions.iterdir(), status=1).text


def test_the_hook_takes_a_file_whose_name_looks_like_an_option(regions):
    [hook] = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    assert hook["pass_filenames"] is False
    arguments, odd = shlex.split(hook["entry"])[1:], regions.parent / "-x.yaml"
    odd.write_text("services: {}\n")
    assert "2 catalogs" in flavorctl(*arguments).out
    odd.write_text(TYPO)
    assert "-x.yaml:2:" in flavorctl(*arguments, status=1).out
