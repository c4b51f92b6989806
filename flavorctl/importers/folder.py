"""Write a new catalog's files: all of them, or none."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from flavorctl.errors import RefusedError
from flavorctl.files import write_together
from flavorctl.phrases import listing


def check_free(folder: Path, names: Iterable[str]) -> None:
    if taken := [str(folder / name) for name in names if os.path.lexists(folder / name)]:
        message = f"{listing(taken)} {'exists' if len(taken) == 1 else 'exist'} already"
        raise RefusedError(message, "choose another folder, or add --force to overwrite")


def write_folder(folder: Path, files: Mapping[str, str], force: bool = False) -> list[Path]:
    """The root is the last of the files, so that even a kill leaves no catalog that lacks a part."""
    if not force:
        check_free(folder, files)
    write_together({folder / name: text.encode() for name, text in files.items()})
    return [folder / name for name in files]
