"""Which files a catalog may read.

A catalog may come from a pull request, and its findings are posted where others read them. So it must not be able to
name a file of credentials and have its lines printed.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from flavorctl.errors import InputError

_CURE = "move it into the work tree, or allow the folder that holds it with --include-root FOLDER"


def real_path(path: Path) -> Path:
    """Path.resolve raises for a link that leads to itself, which is for the reader of the file to report."""
    return Path(os.path.realpath(path))


def has_yaml_suffix(path: Path) -> bool:
    return path.name.lower().endswith((".yaml", ".yml"))


def work_tree(folder: Path) -> Path | None:
    """The top of the git work tree that holds a folder. In a linked worktree or a submodule, .git is a file."""
    real = real_path(folder)
    return next((top for top in (real, *real.parents) if os.path.exists(top / ".git")), None)


@dataclass(frozen=True)
class Confinement:
    work_tree: Path | None
    """None outside git, where a file may lie anywhere."""
    include_roots: tuple[Path, ...]

    def check_place(self, path: Path) -> None:
        real = real_path(path)
        if self.work_tree and not any(map(real.is_relative_to, (self.work_tree, *self.include_roots))):
            raise InputError(f"{path} leads outside the git work tree {self.work_tree}, so it was not read", _CURE)

    def check_file(self, path: Path) -> None:
        self.check_place(path)
        if not has_yaml_suffix(path):
            raise InputError(f"{path} is not a .yaml or .yml file, so it was not read", "include only such files")
        _check_link_target(path)
        if os.path.exists(path) and not os.path.isfile(path):  # reading a pipe might never end
            raise InputError(f"{path} is not an ordinary file, so it was not read", "include only ordinary files")


def confinement_of(root: Path, include_roots: Iterable[Path]) -> Confinement:
    """Where the includes of this root file may lie.

    The user has named the root, so it may lie anywhere and have any name. But a link that is part of a work tree was
    written by whoever wrote the catalog, so InputError is raised if the root is reached through one that leads out.
    """
    allowed = tuple(map(real_path, include_roots))
    for link in filter(os.path.islink, (root.absolute(), *root.absolute().parents)):
        Confinement(work_tree(link.parent), allowed).check_place(link)
    if has_yaml_suffix(root):
        _check_link_target(root)
    return Confinement(work_tree(root.parent) or work_tree(real_path(root).parent), allowed)


def _check_link_target(path: Path) -> None:
    if not has_yaml_suffix(real_path(path)):
        message = f"{path} is a link to something other than a .yaml or .yml file, so it was not read"
        raise InputError(message, "point it at a catalog's file, or remove it")
