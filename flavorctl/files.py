"""Read and write whole files, with errors that a user can act on."""

import json
import os
import stat
import uuid
from functools import partial
from pathlib import Path

from flavorctl.errors import InputError

MIB = 2**20


def read_text(path: Path, limit: int = 256 * MIB) -> str:
    """The text of a UTF-8 or UTF-16 file of at most `limit` bytes, without its byte-order mark."""
    try:
        with path.open("rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {limit // MIB} MiB")
    return decode(data, str(path))


def decode(data: bytes, name: str) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name} is not UTF-8 or UTF-16 text (line {line})", "save it as UTF-8") from error


def write_durably(path: Path, data: bytes, *, private: bool = False) -> None:
    """Replace a file in one step, so that a crash or a full disk leaves either the old content or the new.

    Only its owner can read a `private` file, from its first byte on. Any other file keeps the mode that it has.
    """
    try:
        if path.exists() and not path.is_file():  # /dev/stdout or a pipe must be written to, not replaced
            path.write_bytes(data)
        else:
            _replace(Path(os.path.realpath(path)), data, private)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def _replace(target: Path, data: bytes, private: bool) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
    try:
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists() and not private:
            draft.chmod(stat.S_IMODE(target.stat().st_mode))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":  # the rename itself is durable only once its folder is
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
