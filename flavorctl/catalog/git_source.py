"""Show a git work tree as a checkout of some revision would leave it, without touching the files on disk."""

import errno
import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from flavorctl.catalog.confinement import work_tree
from flavorctl.catalog.file_source import DISK, MAX_FILE_BYTES, FileSource, FolderContents
from flavorctl.catalog.git_objects import GitObjects
from flavorctl.errors import InputError
from flavorctl.files import check_size, relative_to_cwd

_SUBMODULE = 0o160000
# These two are the limits of Linux.
_MAX_LINKS_IN_A_PATH = 40
_MAX_LINK_BYTES = 4096


class _StoredFile(NamedTuple):
    """A file, link, folder or submodule of the revision."""

    mode: int
    object_id: str
    repository: GitObjects

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode) or self.mode == _SUBMODULE


@contextmanager
def source_at_revision(path: Path, revision: str) -> Iterator[FileSource]:
    """The files at a revision of the repository that holds `path`, which need not exist on disk."""
    top = work_tree(path)
    if top is None:
        message = f"{path} is not in a git work tree, so there is no revision {revision}"
        raise InputError(message, "use a clone of the catalog's repository")
    with ExitStack() as processes:
        repository = processes.enter_context(closing(GitObjects(top)))
        commit = repository.find_commit(revision)
        if commit is None:
            raise _unknown_revision(repository, revision)
        yield _GitSource(_StoredFile(_SUBMODULE, commit, repository), processes)


def _unknown_revision(repository: GitObjects, revision: str) -> InputError:
    if not revision.strip():
        return InputError("the revision is empty", "name a commit, a branch or a tag")
    if repository.is_shallow():
        message = f"{repository.top} is a shallow clone, and has no commit {revision}"
        return InputError(message, "correct the revision, or get the history with `git fetch --unshallow`")
    message = f"the git repository {repository.top} has no commit {revision}"
    return InputError(message, "correct the revision, or fetch it")


class _GitSource(FileSource):
    """Paths mean what they do on disk. What lies outside the work tree has no revisions, and is read from the disk.

    Only the folders and files that are asked for are read, so the size of the repository does not matter.
    """

    def __init__(self, commit: _StoredFile, processes: ExitStack) -> None:
        self._top, self._commit, self._processes = commit.repository.top, commit, processes
        self._folders: dict[Path, Mapping[str, _StoredFile]] = {}
        self._real_paths: dict[Path, Path] = {}

    def read_bytes(self, path: Path) -> bytes:
        real = self.real_path(path)
        if not real.is_relative_to(self._top):
            return DISK.read_bytes(real)
        stored = self._stored(real)
        if not stored or not stat.S_ISREG(stored.mode):
            reason = errno.ENOENT if not stored else errno.EISDIR if stored.is_folder else errno.ELOOP
            raise InputError(f"cannot read {path}: {os.strerror(reason)}")
        data = stored.repository.read(stored.object_id, MAX_FILE_BYTES + 1)
        check_size(data, path, MAX_FILE_BYTES)
        return data

    def list_folder(self, folder: Path) -> FolderContents:
        real = self.real_path(folder)
        if not real.is_relative_to(self._top):
            return DISK.list_folder(real)
        if not (tree := self._stored(real)) or not tree.is_folder:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(folder))
        contents = FolderContents([], [])
        for name, stored in self._entries(real, tree).items():
            is_folder = self.is_folder(real / name) if stat.S_ISLNK(stored.mode) else stored.is_folder
            (contents.folders if is_folder else contents.files).append(name)
        return contents

    def real_path(self, path: Path) -> Path:
        if path not in self._real_paths:
            self._real_paths[path] = self._resolved(path.absolute())
        return self._real_paths[path]

    def exists(self, path: Path) -> bool:
        real = self.real_path(path)
        if not real.is_relative_to(self._top):
            return DISK.exists(real)
        if real.name == ".git":  # No commit holds this, but it is how the top of a work tree is recognised.
            folder = self._stored(real.parent)
            return folder is not None and folder.mode == _SUBMODULE
        return self.is_file(path) or self.is_folder(path)

    def is_file(self, path: Path) -> bool:
        real = self.real_path(path)
        if not real.is_relative_to(self._top):
            return DISK.is_file(real)
        return (stored := self._stored(real)) is not None and stat.S_ISREG(stored.mode)

    def is_folder(self, path: Path) -> bool:
        real = self.real_path(path)
        if not real.is_relative_to(self._top):
            return DISK.is_folder(real)
        return (stored := self._stored(real)) is not None and stored.is_folder

    def is_link(self, path: Path) -> bool:
        return path.name not in ("", "..") and self._link_target(self.real_path(path.parent) / path.name) is not None

    def _resolved(self, path: Path) -> Path:
        """If the links go round in a circle, the result is one of them, which then neither exists nor can be read."""
        real, waiting = Path(), list(reversed(path.parts))
        links: list[Path] = []
        while waiting:
            name = waiting.pop()
            real = real.parent if name == ".." else real / name
            if (target := self._link_target(real)) is not None:
                links.append(real)
                if len(links) > _MAX_LINKS_IN_A_PATH:
                    link = next((link for link in links if links.count(link) > 1), real)
                    return link if link.is_relative_to(self._top) else DISK.real_path(link)
                real = real.parent
                waiting += reversed(target.parts)
        return real

    def _link_target(self, path: Path) -> Path | None:
        """The folders above `path` must be resolved already."""
        if not path.is_relative_to(self._top):
            return path.readlink() if DISK.is_link(path) else None
        stored = self._stored(path)
        if not stored or not stat.S_ISLNK(stored.mode):
            return None
        return Path(os.fsdecode(stored.repository.read(stored.object_id, _MAX_LINK_BYTES)))

    def _stored(self, real: Path) -> _StoredFile | None:
        stored, folder = self._commit, self._top
        for name in real.parts[len(self._top.parts) :]:
            if not stored.is_folder or name not in (entries := self._entries(folder, stored)):
                return None
            stored, folder = entries[name], folder / name
        return stored

    def _entries(self, real: Path, folder: _StoredFile) -> Mapping[str, _StoredFile]:
        if real not in self._folders:
            is_submodule = folder.mode == _SUBMODULE and real != self._top
            repository = self._submodule(real, folder.object_id) if is_submodule else folder.repository
            tree = repository.read_tree(folder.object_id)
            self._folders[real] = {name: _StoredFile(*entry, repository) for name, entry in tree.items()}
        return self._folders[real]

    def _submodule(self, folder: Path, commit: str) -> GitObjects:
        """A revision holds only the id of a submodule's commit. The files are in the submodule's own repository."""
        if work_tree(folder) == folder:
            repository = self._processes.enter_context(closing(GitObjects(folder)))
            if repository.find_commit(commit):
                return repository
        message = f"the submodule {relative_to_cwd(folder)} was not fetched with its commit {commit[:12]}"
        raise InputError(message, "run `git submodule update --init`, and then `git fetch` in the submodule")
