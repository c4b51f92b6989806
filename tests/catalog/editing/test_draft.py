import codecs
import subprocess

import pytest

from flavorctl.catalog.document import parse
from flavorctl.catalog.editing.draft import Draft
from flavorctl.catalog.editing.edits import Replace
from flavorctl.errors import RefusedError

TEXT = "é😀: {ü: 1, key: old}\r\n# ç\r\nlast: 1"


def edited(*paths):
    draft = Draft().with_files(paths)
    items = [parse(draft.texts[path], str(path))[0].entries("é😀")["key"] for path in paths]
    return draft.edit(Replace(item.location, "new") for item in items)


def two_files(folder):
    paths = [folder / "a.yaml", folder / "b.yaml"]
    for path in paths:
        path.write_bytes(TEXT.encode())
    return paths


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-be"])
def test_the_encoding_the_byte_order_mark_and_the_mode_stay(tmp_path, encoding):
    path = tmp_path / "a.yaml"
    path.write_bytes(("\ufeff" + TEXT).encode(encoding))
    path.chmod(0o640)
    edited(path).save()
    assert path.read_bytes() == ("\ufeff" + TEXT.replace("old", "new")).encode(encoding)
    assert path.stat().st_mode & 0o777 == 0o640


def test_nothing_is_written_if_a_file_changed_meanwhile(tmp_path):
    first, second = two_files(tmp_path)
    draft = edited(first, second)
    second.write_text("theirs: 1\n")
    with pytest.raises(RefusedError, match=r"b\.yaml changed meanwhile"):
        draft.save()
    assert (first.read_bytes(), second.read_text()) == (TEXT.encode(), "theirs: 1\n")


def test_the_diff_is_a_patch_that_does_what_saving_would(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = two_files(tmp_path)
    paths[0].write_bytes(codecs.BOM_UTF8 + TEXT.encode())
    diff = edited(*paths).diff()
    assert paths[1].read_bytes() == TEXT.encode()
    subprocess.run(["git", "-c", "core.autocrlf=false", "apply", "-p0"], input=diff.encode(), check=True)
    new = TEXT.replace("old", "new").encode()
    assert [path.read_bytes() for path in paths] == [codecs.BOM_UTF8 + new, new]
