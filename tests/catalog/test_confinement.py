"""A catalog from a pull request cannot have another file read, quoted or edited."""

import os
import subprocess

import click
import pytest

from flavorctl.catalog import includes
from flavorctl.cli.main import main
from tests.driver import REPOSITORY, errors, flavorctl, lint, write_catalog

FLAVORS = "flavors: {a: {vcpus: 1, ram: 512, disk: 1}}\n"
CREDENTIALS = {
    "block": "clouds:\n  prod:\n    auth: {username: admin, pw: hunter2}\n",
    "one line": "clouds: {prod: {auth: {pw: hunter2}}}\n",
    "JSON": '{"clouds": {"prod": {"auth": {"pw": "hunter2"}}}}',
    "with a section's name": "clouds: {prod: {auth: {pw: hunter2}}}\nflavors: {}\n",
    "not YAML": "clouds:\n  prod:\n    auth:\n      pw: *hunter2\n",
    "a key twice": "clouds:\n  prod: {pw: x, pw: hunter2}\n",
    "openrc": "export OS_USERNAME=admin\nexport OS_PW=hunter2\n",
    "a list": "- hunter2\n",
    "kubeconfig": "{apiVersion: v1, kind: Config, users: [{user: {key: hunter2}}]}\n",
    "Ansible's variables": "flavors: {}\nkeystone_admin_password: hunter2\n",
}


@pytest.fixture
def tree(tmp_path):
    """A work tree with an empty folder for a catalog, and beside it a folder with flavors."""
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/flavors.yaml").write_text(FLAVORS)
    (tmp_path / "tree/site").mkdir(parents=True)
    (tmp_path / "tree/.git").write_text("gitdir: elsewhere\n")  # as in a linked worktree or a submodule
    return tmp_path / "tree"


@pytest.fixture
def files_read(monkeypatch):
    paths, read = [], includes._read_file
    monkeypatch.setattr(includes, "_read_file", lambda path, *rest: paths.append(path.name) or read(path, *rest))
    return paths


@pytest.mark.parametrize(
    ("include", "links"),
    [
        ("../../outside/flavors.yaml", {}),
        ("../../outside", {}),
        ("{outside}/flavors.yaml", {}),
        ("link.yaml", {"link.yaml": "../../outside/flavors.yaml"}),
        (".", {"link.yaml": "../../outside/flavors.yaml"}),
        (".", {"link": "../../outside"}),
        ("link/flavors.yaml", {"link": "../../outside"}),
        ("link/../outside/flavors.yaml", {"link": "../../outside"}),
        ("first.yaml", {"first.yaml": "../second.yaml", "../second.yaml": "../outside/flavors.yaml"}),
    ],
)
def test_a_file_outside_the_work_tree_is_read_only_under_an_include_root(tree, files_read, include, links):
    outside = tree.parent / "outside"
    for name, target in links.items():
        (tree / "site" / name).symlink_to(target)
    path = write_catalog(tree / "site", f"include: ['{include.format(outside=outside)}']")
    [found] = lint(path)
    assert (found["rule"], found["line"], files_read) == ("bad-include", 2, ["catalog.yaml"])
    assert "--include-root" in found["suggestion"]
    assert lint(path, "--include-root", outside) == []
    assert "vCPU" in flavorctl("render", path, "--include-root", outside).out
    (tree / ".git").unlink()
    assert lint(path) == []


def test_a_finding_does_not_tell_whether_something_exists_outside(tree):
    names = ("flavors.yaml", "missing.yaml")
    found = [lint(write_catalog(tree, f"include: [../outside/{name}]"))[0]["message"] for name in names]
    assert found[0].replace(*names) == found[1]


@pytest.mark.parametrize("in_git", [True, False])
@pytest.mark.parametrize("include", ["openrc", "link.yaml", "pipe.yaml", "."])
def test_only_an_ordinary_yaml_file_is_read(tree, files_read, in_git, include):
    (tree / "site/openrc").write_text(FLAVORS)
    (tree / "site/link.yaml").symlink_to("openrc")
    os.mkfifo(tree / "site/pipe.yaml")
    if not in_git:
        (tree / ".git").unlink()
    found = lint(write_catalog(tree / "site", f"include: [{include}]"), "--include-root", tree)
    assert ({one["rule"] for one in found}, files_read) == ({"bad-include"}, ["catalog.yaml"])


@pytest.mark.parametrize("kind", CREDENTIALS)
def test_no_line_of_another_kind_of_file_is_shown(tree, kind):
    (tree / "site/secure.yaml").write_text(CREDENTIALS[kind])
    (tree / "catalog.yaml").symlink_to("site/secure.yaml")
    write_catalog(tree / "site", "include: [.]")
    for catalog in (tree / "site", tree):
        for command in (["lint"], ["lint", "--format", "json"], ["lint", "--format", "sarif"], ["plan"]):
            shown = flavorctl(*command, catalog, status=1).text
            assert ".yaml" in shown and "hunter2" not in shown


@pytest.mark.parametrize("text", ["flavours: {}", "m1.small: {vcpus: 1, ram: 512}", "flavors:\n\ta: {}"])
def test_a_mistake_in_a_catalogs_own_file_is_still_shown(tree, text):
    (tree / "site/part.yaml").write_text(text)
    [found] = lint(write_catalog(tree, "include: [site]"))
    assert found["source"] == text.split("\n")[-1]


@pytest.mark.parametrize(
    ("link", "target"), [("site/catalog.yaml", "../../outside/catalog.yaml"), ("far", "../outside")]
)
def test_a_root_is_not_reached_through_a_link_that_leaves_the_work_tree(tree, files_read, link, target):
    outside = write_catalog(tree.parent / "outside", FLAVORS).parent
    (tree / link).symlink_to(target)
    for command in ("lint", "render"):
        assert "--include-root" in flavorctl(command, tree / link, status=1).err
    assert files_read == []
    assert lint(tree / link, "--include-root", outside) == []


def test_a_link_to_a_work_tree_leaves_its_catalog_confined_to_it(tree):
    (tree / "common.yaml").write_text(FLAVORS)
    write_catalog(tree / "site", "include: [../common.yaml, ../../outside]")
    (tree.parent / "shortcut").symlink_to(tree / "site")
    [found] = lint(tree.parent / "shortcut")
    assert "outside leads outside" in found["message"]


def test_a_submodule_is_inside_its_parent_but_not_the_other_way_round(tree):
    (tree / "site/.git").write_text("gitdir: ../.git/modules/site\n")
    (tree / "site/flavors.yaml").write_text(FLAVORS)
    assert lint(write_catalog(tree, "include: [site]")) == []
    (tree / "common.yaml").write_text(FLAVORS)
    assert [found["rule"] for found in lint(write_catalog(tree / "site", "include: [../common.yaml]"))] == [
        "bad-include"
    ]


def test_a_missing_part_of_an_included_folder_is_noticed(tree):
    (tree / "flavors.yaml").write_text(FLAVORS)
    path = write_catalog(tree, "include: [.]")
    assert "site is empty" in lint(path)[0]["message"]
    (tree / "site/common").symlink_to("../moved")
    assert "leads nowhere" in lint(path)[0]["message"]


@pytest.mark.parametrize("text", ["", CREDENTIALS["block"]])
def test_a_refused_file_still_stands_for_its_catalog(tree, text):
    (tree / "site/part.yaml").write_text(text)
    write_catalog(tree, "include: [site]")
    assert [found["rule"] for found in lint(tree / "site/part.yaml", "--skip-unrelated")] == ["bad-include"]


def test_every_command_that_takes_a_catalog_takes_an_include_root():
    context = click.Context(main)
    parameters = {name: main.get_command(context, name).params for name in main.list_commands(context)}
    taking = {name for name, own in parameters.items() if any(p.name == "include_root" for p in own)}
    assert taking == set(parameters) - {"init", "snapshot", "keys", "rules", "completion"}


def test_all_catalogs_of_a_work_tree_are_linted(tmp_path, monkeypatch):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    broken = "version: 1\ninclude: [moved]\n"
    files = {
        "east/catalog.yaml": broken,
        ".deploy/west.yml": broken,
        "north/catalog.yaml": FLAVORS,
        "emptied/catalog.yaml": "",
        "commented/catalog.yaml": "---\n# version: 1\n",
        "list/catalog.yaml": "- name: another tool's\n",
        "empty.yaml": "",
        "ignored/catalog.yaml": broken,
        ".gitignore": "ignored\n",
        "compose.yaml": "version: '3'\ninclude: [x.yaml]\nservices: {}\n",
        "backstage/catalog.yaml": "apiVersion: v1\nkind: Component\n",
        "clouds.yaml": CREDENTIALS["not YAML"],
        "sound/catalog.yaml": (REPOSITORY / "tests/stored/catalog-1.yaml").read_text(),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    def failing(*folders):
        found = flavorctl("lint", "--all-catalogs", *folders, "--format", "json", status=None).json["findings"]
        return {os.path.relpath(one["file"], tmp_path) for one in errors(found)}

    monkeypatch.chdir(tmp_path / "sound")
    damaged = {f"{folder}/catalog.yaml" for folder in ("east", "north", "emptied", "commented")}
    assert failing() == {".deploy/west.yml", *damaged}
    assert failing("../east", ".") == {"east/catalog.yaml"}
    assert "not a folder" in flavorctl("lint", "--all-catalogs", "../south", status=1).err
    assert "--all-catalogs" in flavorctl("lint", status=2).err


def test_an_included_file_cannot_leave_git_and_stay_in_the_work_tree(tmp_path, monkeypatch):
    def git(*arguments):
        subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *arguments], check=True)

    monkeypatch.chdir(tmp_path)
    write_catalog(tmp_path, "include: [part.yaml]")
    (tmp_path / "part.yaml").write_text(FLAVORS)
    git("init", "-q")
    flavorctl("lint", "--all-catalogs")
    git("add", ".")
    git("commit", "-qm", "Add a catalog")
    git("rm", "-q", "--cached", "part.yaml")
    assert "catalog.yaml includes part.yaml" in flavorctl("lint", "--all-catalogs", status=1).err
    git("rm", "-q", "--cached", "catalog.yaml")
    flavorctl("lint", "--all-catalogs")
