"""Edits to a catalog's files that can be tried and shown before they are saved, all together or not at all."""

import codecs
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.editing.edits import Edit, edited
from flavorctl.catalog.editing.unified_diff import unified_diff
from flavorctl.catalog.load import load_catalog
from flavorctl.errors import InputError, RefusedError
from flavorctl.files import decode, write_together
from flavorctl.findings import Location
from flavorctl.nova.releases import Release

# Python's "utf-16" writes this machine's byte order, which need not be the file's.
_MARKED = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
}

Place = tuple[Path, int, int]


def file_of(location: Location) -> Path:
    return _resolved(os.getcwd(), location.file)


def place_of(location: Location) -> Place:
    """The same for every catalog that includes the file, by whatever path."""
    return file_of(location), location.line, location.column


@lru_cache(maxsize=16384)
def _resolved(folder: str, file: str) -> Path:
    return Path(folder, file).resolve()


def shown(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


@dataclass(frozen=True)
class Draft:
    """Files by resolved path."""

    saved: Mapping[Path, bytes] = field(default_factory=dict)
    """As they were read."""
    texts: Mapping[Path, str] = field(default_factory=dict)
    """As they are to be."""
    include_roots: Sequence[Path] = ()

    def reading(self, paths: Iterable[Path]) -> "Draft":
        """The draft with these files too. Locations hold only for a catalog that is loaded from it afterwards."""
        new = {path: _read(path) for path in paths if path not in self.saved}
        texts = {path: decode(data, str(path)) for path, data in new.items()}
        return replace(self, saved={**self.saved, **new}, texts={**self.texts, **texts})

    def load(self, root: Path, release: Release | None = None) -> Catalog:
        return load_catalog(root, release, self.texts, self.include_roots)

    def edit(self, edits: Iterable[Edit]) -> "Draft":
        by_file: dict[Path, list[Edit]] = {}
        for edit in edits:
            by_file.setdefault(file_of(edit.at), []).append(edit)
        texts = {path: edited(self.texts[path], own, shown(path)) for path, own in by_file.items()}
        return replace(self, texts={**self.texts, **texts})

    @property
    def changed(self) -> list[Path]:
        return sorted(path for path, text in self.texts.items() if text != decode(self.saved[path], str(path)))

    def diff(self) -> str:
        """A unified diff, which `patch -p0` takes for files in UTF-8."""
        return "".join(line for path in self.changed for line in self._diff(path))

    def save(self) -> None:
        changed = self.changed
        if not changed:
            return
        for path, data in self.saved.items():
            if _read(path) != data:
                raise RefusedError(f"{shown(path)} changed meanwhile, so nothing was written", "run the command again")
            if path in changed and not os.access(path, os.W_OK):
                raise RefusedError(f"{shown(path)} is read-only, so nothing was written", "make it writable")
        write_together({path: _encoded(self.texts[path], self.saved[path]) for path in changed})

    def _diff(self, path: Path) -> Iterator[str]:
        mark = "\ufeff" if self.saved[path].startswith(codecs.BOM_UTF8) else ""
        return unified_diff(mark + decode(self.saved[path], str(path)), mark + self.texts[path], shown(path))


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {shown(path)}: {error.strerror}") from error


def _encoded(text: str, like: bytes) -> bytes:
    encoding = json.detect_encoding(like)
    mark = like[: len("".encode(encoding))]
    return mark + text.encode(_MARKED.get(mark, encoding))
