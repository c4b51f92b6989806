"""Limit the files that a catalog may read.

A catalog may come from a pull request, and its findings are posted where others read them. So it must not be able to
name a file of credentials and have its lines printed.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from flavorctl.catalog.file_source import DISK, FileSource
from flavorctl.errors import InputError


def has_yaml_suffix(path: Path) -> bool:
    return path.name.lower().endswith((".yaml", ".yml"))


def work_tree(folder: Path, source: FileSource = DISK) -> Path | None:
    """The top of the git work tree that holds a folder. In a linked worktree or a submodule, .git is a file."""
    real = source.real_path(folder)
    return next((top for top in (real, *real.parents) if source.exists(top / ".git")), None)


@dataclass(frozen=True)
class Confinement:
    """The folders that a catalog may include files from. Its checks raise InputError."""

    source: FileSource
    work_tree: Path | None
    """None outside git, where a file may lie anywhere."""
    include_roots: tuple[Path, ...]

    def check_location(self, path: Path) -> None:
        real = self.source.real_path(path)
        if self.work_tree and not any(map(real.is_relative_to, (self.work_tree, *self.include_roots))):
            raise InputError(
                f"{path} leads outside the git work tree {self.work_tree}, so it was not read",
                "move it into the work tree, or allow the folder that holds it with --include-root FOLDER",
            )

    def check_file(self, path: Path) -> None:
        self.check_location(path)
        if not has_yaml_suffix(path):
            raise InputError(f"{path} is not a .yaml or .yml file, so it was not read", "include only such files")
        _check_link_target(path, self.source)
        if self.source.exists(path) and not self.source.is_file(path):  # Reading a pipe might never end.
            raise InputError(f"{path} is not an ordinary file, so it was not read", "include only ordinary files")


def confinement_of(root: Path, source: FileSource, include_roots: Iterable[Path]) -> Confinement:
    """Find out where the includes of this root file may lie.

    The user has named the root, so it may lie anywhere and have any name. But a link that is part of a work tree was
    written by whoever wrote the catalog, so InputError is raised if the root is reached through one that leads out.
    """
    allowed = tuple(map(source.real_path, include_roots))
    for link in filter(source.is_link, (root.absolute(), *root.absolute().parents)):
        Confinement(source, work_tree(link.parent, source), allowed).check_location(link)
    if has_yaml_suffix(root):
        _check_link_target(root, source)
    top = work_tree(root.parent, source) or work_tree(source.real_path(root).parent, source)
    return Confinement(source, top, allowed)


def _check_link_target(path: Path, source: FileSource) -> None:
    if not has_yaml_suffix(source.real_path(path)):
        message = f"{path} is a link to something other than a .yaml or .yml file, so it was not read"
        raise InputError(message, "point it at a catalog's file, or remove it")
