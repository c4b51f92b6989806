"""Where a catalog's files come from: the disk, memory, or a git revision (git_source.py).

The loader asks a `FileSource` everything that it needs to know about a path. Includes, confinement and size limits
therefore work the same for every source, and a new source only has to implement the abstract methods.
"""

import errno
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from flavorctl.errors import InputError
from flavorctl.files import MIB, check_size, decode, read_bytes

MAX_FILE_BYTES = 16 * MIB


class FolderContents(NamedTuple):
    """The names in a folder. A link to a folder counts as a folder, and any other link as a file."""

    folders: list[str]
    files: list[str]


class FileSource(ABC):
    """A tree of files that can be read. Every method but `is_link` follows symbolic links."""

    def read_text(self, path: Path) -> str:
        """Raises InputError for a file that cannot be read, is too large, or is not text."""
        return decode(self.read_bytes(path), str(path))

    @abstractmethod
    def read_bytes(self, path: Path) -> bytes:
        """Raises InputError for a file that cannot be read or is larger than MAX_FILE_BYTES."""

    @abstractmethod
    def list_folder(self, folder: Path) -> FolderContents:
        """Raises OSError for a folder that cannot be read."""

    @abstractmethod
    def real_path(self, path: Path) -> Path:
        """The absolute path with all links resolved. The file need not exist."""

    @abstractmethod
    def exists(self, path: Path) -> bool: ...

    @abstractmethod
    def is_file(self, path: Path) -> bool:
        """True for an ordinary file only, and not for a pipe or a device."""

    @abstractmethod
    def is_folder(self, path: Path) -> bool: ...

    @abstractmethod
    def is_link(self, path: Path) -> bool: ...


class DiskSource(FileSource):
    def read_bytes(self, path: Path) -> bytes:
        return read_bytes(path, MAX_FILE_BYTES)

    def list_folder(self, folder: Path) -> FolderContents:
        contents = FolderContents([], [])
        with os.scandir(folder) as entries:
            for entry in entries:
                # DirEntry.is_dir saves a system call, but raises for a link that leads to itself.
                is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
                (contents.folders if is_folder else contents.files).append(entry.name)
        return contents

    def real_path(self, path: Path) -> Path:
        # Path.resolve raises for a link that leads to itself. The attempt to read it gives a better message.
        return Path(os.path.realpath(path))

    def exists(self, path: Path) -> bool:
        return os.path.exists(path)

    def is_file(self, path: Path) -> bool:
        return os.path.isfile(path)

    def is_folder(self, path: Path) -> bool:
        return os.path.isdir(path)

    def is_link(self, path: Path) -> bool:
        return os.path.islink(path)


class _EmptySource(FileSource):
    """What lies under a MemorySource that stands alone."""

    def read_bytes(self, path: Path) -> bytes:
        raise InputError(f"cannot read {path}: {os.strerror(errno.ENOENT)}")

    def list_folder(self, folder: Path) -> FolderContents:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(folder))

    def real_path(self, path: Path) -> Path:
        return Path(os.path.abspath(path))

    def exists(self, path: Path) -> bool:
        return False

    is_file = is_folder = is_link = exists


DISK = DiskSource()


class MemorySource(FileSource):
    """Files that are edited or not yet written. They hide those of the source that they lie `over`, if there is one."""

    def __init__(self, files: Mapping[Path, bytes], over: FileSource | None = None) -> None:
        self._under = over or _EmptySource()
        self._files = {self.real_path(path): data for path, data in files.items()}
        self._folders: dict[Path, FolderContents] = {}
        for path in self._files:
            self._contents(path.parent).files.append(path.name)

    def _contents(self, folder: Path) -> FolderContents:
        """A folder exists as soon as a file lies in it, and so do the folders above it."""
        if folder not in self._folders:
            self._folders[folder] = FolderContents([], [])
            if folder.name:
                self._contents(folder.parent).folders.append(folder.name)
        return self._folders[folder]

    def read_bytes(self, path: Path) -> bytes:
        data = self._files.get(self.real_path(path))
        if data is None:
            return self._under.read_bytes(path)
        check_size(data, path, MAX_FILE_BYTES)
        return data

    def list_folder(self, folder: Path) -> FolderContents:
        own = self._folders.get(self.real_path(folder))
        if own is None:
            return self._under.list_folder(folder)
        folders, files = self._under.list_folder(folder) if self._under.is_folder(folder) else ([], [])
        return FolderContents(sorted({*folders, *own.folders}), sorted({*files, *own.files}))

    def real_path(self, path: Path) -> Path:
        return self._under.real_path(path)

    def exists(self, path: Path) -> bool:
        return self._under.exists(path) or self.is_file(path) or self.is_folder(path)

    def is_file(self, path: Path) -> bool:
        return self._under.is_file(path) or self.real_path(path) in self._files

    def is_folder(self, path: Path) -> bool:
        return self._under.is_folder(path) or self.real_path(path) in self._folders

    def is_link(self, path: Path) -> bool:
        return self._under.is_link(path)
