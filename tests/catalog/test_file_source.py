from pathlib import Path

import pytest

from flavorctl.catalog.file_source import DISK, MAX_FILE_BYTES, MemorySource
from flavorctl.catalog.load import load_catalog
from flavorctl.errors import InputError

ROOT = b"version: 1\ninclude: [flavors]\n"


def flavor(name, vcpus=1):
    return f"flavors: {{{name}: {{vcpus: {vcpus}, ram: 512}}}}\n".encode()


def write(files):
    for path, data in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


def messages(catalog):
    return [found.message for found in catalog.findings]


def test_memory_gives_the_same_catalog_as_the_disk(tmp_path):
    names = ("z", "a/y", "a/b/x", "c/w", ".hidden/v")
    files = {tmp_path / "catalog.yaml": ROOT} | {tmp_path / f"flavors/{n}.yaml": flavor(n[-1]) for n in names}
    in_memory = load_catalog(tmp_path, source=MemorySource(files))
    assert not list(tmp_path.iterdir())
    write(files)
    on_disk = load_catalog(tmp_path)
    assert list(in_memory.flavors) == list(on_disk.flavors) == ["z", "y", "x", "w"]
    assert (in_memory.files, in_memory.findings) == (on_disk.files, ())


def test_memory_alone_sees_nothing_of_the_disk(tmp_path, monkeypatch):
    write({tmp_path / "flavors/a.yaml": flavor("a")})
    monkeypatch.chdir(tmp_path)
    catalog = load_catalog(Path("catalog.yaml"), source=MemorySource({Path("catalog.yaml"): ROOT}))
    assert messages(catalog) == ["flavors does not exist"]


def test_memory_over_the_disk_replaces_files_and_adds_new_ones(tmp_path):
    folder = tmp_path / "flavors"
    write({tmp_path / "catalog.yaml": ROOT, folder / "a.yaml": flavor("a"), folder / "b.yaml": flavor("b")})
    source = MemorySource({folder / "b.yaml": flavor("b", 2), folder / "new/c.yaml": flavor("c", 3)}, over=DISK)
    flavors = load_catalog(tmp_path, source=source).flavors
    assert {name: declared.flavor.vcpus for name, declared in flavors.items()} == {"a": 1, "b": 2, "c": 3}


def test_a_file_that_is_emptied_in_memory_hides_the_one_on_disk(tmp_path):
    write({tmp_path / "catalog.yaml": ROOT, tmp_path / "flavors/a.yaml": flavor("a")})
    catalog = load_catalog(tmp_path, source=MemorySource({tmp_path / "flavors/a.yaml": b""}, over=DISK))
    assert "declares nothing" in messages(catalog)[0]


def test_a_file_in_memory_is_confined_to_the_work_tree_too(tmp_path):
    write({tmp_path / "repo/.git": b"", tmp_path / "repo/catalog.yaml": ROOT, tmp_path / "outside/a.yaml": b"{}"})
    (tmp_path / "repo/flavors").symlink_to(tmp_path / "outside")
    source = MemorySource({tmp_path / "outside/a.yaml": flavor("a")}, over=DISK)
    assert "leads outside the git work tree" in messages(load_catalog(tmp_path / "repo", source=source))[0]
    assert "a" in load_catalog(tmp_path / "repo", source=source, include_roots=[tmp_path / "outside"]).flavors


def test_a_file_in_memory_has_the_same_size_limit():
    source = MemorySource({Path("catalog.yaml"): ROOT.ljust(MAX_FILE_BYTES + 1)})
    with pytest.raises(InputError, match="larger than the limit of 16 MiB"):
        load_catalog(Path("catalog.yaml"), source=source)
