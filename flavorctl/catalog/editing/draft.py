"""Edits to a catalog's files that can be tried and shown before they are saved, all together or not at all."""

import codecs
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.editing.edits import Edit, apply_edits
from flavorctl.catalog.file_source import DISK, MemorySource
from flavorctl.catalog.load import load_catalog
from flavorctl.files import decode, relative_to_cwd, update_files
from flavorctl.findings import Location
from flavorctl.nova.releases import Release

# Python's "utf-16" writes this machine's byte order, which need not be the file's.
_ENCODING_BY_BOM = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
}

_LINE = re.compile(r"[^\n]*\n|[^\n]+")  # Only a line feed ends a line for `patch`.

Place = tuple[Path, int, int]
"""A file's real path, a line and a column."""


def file_of(location: Location) -> Path:
    return _real_path(os.getcwd(), location.file)


def place_of(location: Location) -> Place:
    """The result is the same for every catalog that includes the file, by whatever path."""
    return file_of(location), location.line, location.column


@lru_cache(maxsize=16384)
def _real_path(folder: str, file: str) -> Path:
    return DISK.real_path(Path(folder, file))


@dataclass(frozen=True)
class Draft:
    """Some files of the disk, by real path, with edits that are not saved yet."""

    saved: Mapping[Path, bytes] = field(default_factory=dict)
    """Each file as it was read."""
    texts: Mapping[Path, str] = field(default_factory=dict)
    """Each file with its edits."""
    include_roots: Sequence[Path] = ()

    def with_files(self, paths: Iterable[Path]) -> "Draft":
        """The draft with these files too. Locations hold only for a catalog that is loaded from it afterwards."""
        new = {path: DISK.read_bytes(path) for path in paths if path not in self.saved}
        texts = {path: decode(data, str(path)) for path, data in new.items()}
        return replace(self, saved={**self.saved, **new}, texts={**self.texts, **texts})

    def load(self, root: Path, release: Release | None = None) -> Catalog:
        return load_catalog(root, release, MemorySource(self._encoded, over=DISK), self.include_roots)

    def edit(self, edits: Iterable[Edit]) -> "Draft":
        by_file: dict[Path, list[Edit]] = {}
        for edit in edits:
            by_file.setdefault(file_of(edit.at), []).append(edit)
        texts = {path: apply_edits(self.texts[path], own, str(relative_to_cwd(path))) for path, own in by_file.items()}
        return replace(self, texts={**self.texts, **texts})

    @property
    def changed(self) -> list[Path]:
        return sorted(path for path, data in self._encoded.items() if data != self.saved[path])

    def diff(self) -> str:
        """A unified diff, which `patch -p0` takes for files in UTF-8."""
        return "".join(line for path in self.changed for line in self._diff(path))

    def save(self) -> None:
        if changed := self.changed:
            update_files(self.saved, {path: self._encoded[path] for path in changed})

    @cached_property
    def _encoded(self) -> dict[Path, bytes]:
        """Each file as it would be saved."""
        return {path: _encode_like(self.saved[path], text) for path, text in self.texts.items()}

    def _diff(self, path: Path) -> Iterator[str]:
        bom = "\ufeff" if self.saved[path].startswith(codecs.BOM_UTF8) else ""
        old, new = decode(self.saved[path], str(path)), self.texts[path]
        return unified_diff(bom + old, bom + new, str(relative_to_cwd(path)))


def unified_diff(old_text: str, new_text: str, name: str) -> Iterator[str]:
    """The lines of a diff. difflib's own matcher takes minutes on thousands of flavors with a change in each."""
    import patiencediff  # Only --diff and JSON output need it.

    old, new = _LINE.findall(old_text), _LINE.findall(new_text)
    for line in patiencediff.unified_diff(old, new, name, name, sequencematcher=patiencediff.PatienceSequenceMatcher):
        yield line if line.endswith("\n") else line + "\n\\ No newline at end of file\n"


def _encode_like(original: bytes, text: str) -> bytes:
    """The text in the encoding of the original, and with its byte-order mark."""
    encoding = json.detect_encoding(original)
    bom = original[: len("".encode(encoding))]
    return bom + text.encode(_ENCODING_BY_BOM.get(bom, encoding))
