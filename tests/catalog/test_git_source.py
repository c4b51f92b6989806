import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from flavorctl.catalog.file_source import DISK, MAX_FILE_BYTES
from flavorctl.catalog.git_source import source_at_revision
from flavorctl.catalog.load import load_catalog
from flavorctl.errors import InputError
from tests.builders.repositories import commit, git

ROOT = "version: 1\ninclude: [flavors]\n"
CASES = int(os.environ.get("FLAVORCTL_CASES", "4"))


def flavor(name):
    return f"flavors: {{{name}: {{vcpus: 1, ram: 512}}}}\n"


def load(path, revision="HEAD", **options):
    with source_at_revision(path, revision) as source:
        return load_catalog(path, source=source, **options)


def messages(catalog):
    return [found.message for found in catalog.findings]


def remove_work_files(repository):
    for path in repository.iterdir():
        if path.name != ".git":
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


@pytest.fixture
def repository(tmp_path):
    commit(tmp_path / "repo", {"catalog.yaml": ROOT, "flavors/a.yaml": flavor("a")})
    return tmp_path / "repo"


def test_hundreds_of_files_take_one_process_and_nothing_from_the_work_tree(repository, monkeypatch):
    commit(repository, {f"flavors/{n % 7} é/f{n}.yaml": flavor(f"f{n}") for n in range(200)})
    on_disk = load_catalog(repository)
    remove_work_files(repository)
    commit(repository, {"flavors/later.yaml": flavor("later")})
    started, start = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(start(*a, **k)) or started[-1])
    stored = load(repository, "HEAD~1")
    assert (list(stored.flavors), stored.files, stored.findings) == (list(on_disk.flavors), on_disk.files, ())
    assert [process.returncode for process in started] == [0]


@pytest.mark.parametrize("seed", range(CASES))
def test_random_links_give_the_same_catalog_and_errors_as_on_disk(repository, seed):
    rng = random.Random(seed)
    (outside := repository.parent / "outside").mkdir()
    (outside / "o.yaml").write_text(flavor("o"))
    commit(repository, {"more/b.yaml": flavor("b"), "more/deep/c.yaml": flavor("c"), "notes.txt": "secret: 1\n"})
    links = ["flavors/x", "flavors/y.yaml", "more/z", "more/deep/w.yaml", "top"]
    targets = [*links, "more", "more/deep", "more/b.yaml", "notes.txt", "gone", "../outside", "../outside/o.yaml", "."]
    for link in rng.sample(links, rng.randint(2, 5)):
        # `..` follows the link `top` below, and os.path.realpath takes that literally if the link leads to itself.
        target = repository / rng.choice(targets[len(links) :] if link == "top" else targets)
        (repository / link).symlink_to(rng.choice((target, os.path.relpath(target, (repository / link).parent))))
    includes = ["flavors", *rng.sample([*targets, "top/../more", "more/z/c.yaml"], 2)]
    commit(repository, {"catalog.yaml": f"version: 1\ninclude: {includes}\n"})
    allowed = rng.choice(((), (outside,)))
    on_disk = load_catalog(repository, include_roots=allowed)
    remove_work_files(repository)
    stored = load(repository, include_roots=allowed)
    assert (list(stored.flavors), messages(stored)) == (list(on_disk.flavors), messages(on_disk))


def test_a_link_that_leads_out_is_refused_unless_its_folder_is_allowed(repository, tmp_path):
    (tmp_path / "o.yaml").write_text(flavor("o"))
    (repository / "flavors/o.yaml").symlink_to("../../o.yaml")
    commit(repository)
    assert "leads outside the git work tree" in messages(load(repository))[0]
    assert "o" in load(repository, include_roots=[tmp_path]).flavors


def test_a_file_past_the_size_limit_is_refused_and_the_next_is_read(repository):
    commit(repository, {"flavors/0.yaml": " " * (MAX_FILE_BYTES + 100_000)})
    catalog = load(repository)
    assert "larger than the limit of 16 MiB" in messages(catalog)[0] and "a" in catalog.flavors


def test_a_submodule_is_read_at_the_commit_that_the_revision_records(repository, tmp_path):
    commit(tmp_path / "shared", {"s.yaml": flavor("old")})
    git(repository, "submodule", "add", tmp_path / "shared", "flavors/shared")
    commit(repository)
    commit(repository / "flavors/shared", {"s.yaml": flavor("new")})
    assert list(load(repository).flavors) == ["a", "old"]
    git(tmp_path, "clone", repository, "clone")
    assert "flavors/shared was not fetched" in messages(load(tmp_path / "clone"))[0]


@pytest.mark.parametrize("revision", ["nope", "--output=x", "-h", "0" * 40, "HEAD\nHEAD", "HEAD:flavors", "a b 1"])
def test_an_unknown_revision_is_named_and_is_never_an_option(repository, revision):
    with pytest.raises(InputError) as raised:
        load(repository, revision)
    assert raised.value.message.endswith(f"has no commit {revision}")


def test_any_of_gits_names_for_a_commit_will_do(repository):
    git(repository, "tag", "--annotate", "--message=one", "v1")
    assert all(list(load(repository, name).flavors) == ["a"] for name in ("v1", ":/change", "main@{0}"))


def test_a_shallow_clone_is_told_to_fetch(repository, tmp_path):
    commit(repository)
    git(tmp_path, "clone", "--depth=1", repository.as_uri(), "clone")
    with pytest.raises(InputError, match="is a shallow clone, and has no commit HEAD~1"):
        load(tmp_path / "clone", "HEAD~1")


def test_no_repository_a_damaged_one_and_no_git(repository, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="is not in a git work tree"):
        load(tmp_path)
    (repository / "flavors/.git").mkdir()
    with pytest.raises(InputError, match="git cannot read the repository"):
        load(repository / "flavors")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="cannot run git"):
        load(repository)


def test_the_variables_of_a_hook_in_another_repository_are_ignored(repository, tmp_path, monkeypatch):
    commit(tmp_path / "other")
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "other/.git"))
    monkeypatch.chdir(repository / "flavors")
    catalog = load(Path(".."))
    assert list(catalog.flavors) == ["a"] and catalog.files[0] == DISK.real_path(repository / "catalog.yaml")
