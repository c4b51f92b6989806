"""Read and write whole files, with errors that a user can act on."""

import json
import os
import signal
import stat
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from flavorctl.errors import InputError, RefusedError
from flavorctl.phrases import listing

MIB = 2**20

_DEFAULT_LIMIT = 256 * MIB
_ENDING_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGALRM", "SIGUSR1", "SIGUSR2", "SIGXCPU")


def relative_to_cwd(path: Path) -> Path:
    """The path as messages show it: relative, if it lies below the current folder."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def read_text(path: Path, limit: int = _DEFAULT_LIMIT) -> str:
    """The text of a UTF-8 or UTF-16 file of at most `limit` bytes, without its byte-order mark."""
    return decode(read_bytes(path, limit), str(path))


def read_bytes(path: Path, limit: int = _DEFAULT_LIMIT) -> bytes:
    try:
        with path.open("rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    check_size(data, path, limit)
    return data


def check_size(data: bytes, path: Path, limit: int) -> None:
    if len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {limit // MIB} MiB")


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
            with suppress(BrokenPipeError):  # its reader wants no more
                path.write_bytes(data)
        else:
            _replace(Path(os.path.realpath(path)), data, private)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def refuse_existing(folder: Path, names: Iterable[str]) -> None:
    """Raises RefusedError if the folder has any of these names, even as a link that leads nowhere."""
    if existing := [str(folder / name) for name in names if os.path.lexists(folder / name)]:
        message = f"{listing(existing)} {'exists' if len(existing) == 1 else 'exist'} already"
        raise RefusedError(message, "choose another folder, or add --force to overwrite")


def create_files(folder: Path, texts: Mapping[str, str], force: bool = False) -> list[Path]:
    """Write all of the new files or none. Put a catalog's root last, so that even a kill leaves no partial catalog."""
    if not force:
        refuse_existing(folder, texts)
    write_together({folder / name: text.encode() for name, text in texts.items()})
    return [folder / name for name in texts]


def update_files(as_read: Mapping[Path, bytes], edited: Mapping[Path, bytes]) -> None:
    """Write all of the `edited` files or none. It is refused if any file differs from how it was read."""
    for path, data in as_read.items():
        name = relative_to_cwd(path)
        if read_bytes(name) != data:
            raise RefusedError(f"{name} changed meanwhile, so nothing was written", "run the command again")
        if path in edited and not os.access(path, os.W_OK):
            raise RefusedError(f"{name} is read-only, so nothing was written", "make it writable")
    write_together(edited)


def write_together(files: Mapping[Path, bytes]) -> None:
    """Write all of the files, or none of them. Call it from the main thread.

    Everything is first written under temporary names, so that the files change in one run of renames, in the given
    order. A signal takes effect afterwards; only SIGKILL or a crash between two of those renames can split them.
    """
    with _signals_postponed(), ExitStack() as temporary_files, ExitStack() as undo:
        renames = []
        try:
            for path, data in files.items():
                target = Path(os.path.realpath(path))
                if target.exists() and not target.is_file():
                    raise InputError(f"cannot write {path}: it is not an ordinary file")
                for folder in reversed([parent for parent in target.parents if not parent.exists()]):
                    folder.mkdir()
                    undo.callback(_remove_folder, folder)
                # A copy is made now, so that taking a change back needs no room on the disk.
                old = (
                    temporary_files.enter_context(_temporary_file(target, target.read_bytes()))
                    if target.exists()
                    else None
                )
                renames.append((path, target, undo.enter_context(_temporary_file(target, data)), old))
            for path, target, new, old in renames:  # noqa: B007 - the message below names the path
                new.replace(target)
                undo.callback(partial(old.replace, target) if old else target.unlink)
            for folder in {target.parent for _, target, _, _ in renames}:
                _sync_folder(folder)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error
        undo.pop_all()


def _replace(target: Path, data: bytes, private: bool) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with _temporary_file(target, data, private) as temporary:
        temporary.replace(target)
    _sync_folder(target.parent)


@contextmanager
def _temporary_file(target: Path, data: bytes, private: bool = False) -> Iterator[Path]:
    """Write a hidden file beside `target`, to take its place. It is removed afterwards, unless it was renamed."""
    temporary = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
    try:
        with open(temporary, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as stream:
            if target.exists() and not private:
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        yield temporary
    finally:
        temporary.unlink(missing_ok=True)


def _sync_folder(folder: Path) -> None:
    """A rename survives a crash only after its folder has been synced."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _remove_folder(folder: Path) -> None:
    with suppress(OSError):  # someone else has put a file in it meanwhile
        folder.rmdir()


@contextmanager
def _signals_postponed() -> Iterator[None]:
    """Handlers are swapped, because a signal mask would cover this thread alone."""
    received: list[int] = []
    numbers = [number for number in signal.Signals if number.name in _ENDING_SIGNALS]
    previous = {number: signal.signal(number, lambda number, _: received.append(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        for pending in received:
            signal.raise_signal(pending)
