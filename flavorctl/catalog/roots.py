"""Find catalogs: those that include a file, and all those of a git work tree."""

import os
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from flavorctl.catalog.confinement import has_yaml_suffix, real_path, work_tree
from flavorctl.catalog.includes import read_files, root_file, searched_folders
from flavorctl.catalog.recognition import DISTINCTIVE_SECTIONS, is_blank, is_catalog_root, top_level_keys
from flavorctl.errors import InputError

_NEARBY_ROOTS = ("*.y*ml", "*/*.y*ml", "*/*/catalog.yaml")
_NOT_IGNORED = ("ls-files", "--cached", "--others", "--exclude-standard")
_STAGED_DELETIONS = ("diff", "--cached", "--name-only", "--no-renames", "--diff-filter=D")


def including_roots(parts: Iterable[Path], include_roots: Sequence[Path] = ()) -> dict[Path, list[Path]]:
    """For each file, the catalogs that include it: in its git work tree, or outside one in the folders around it."""
    found: dict[Path, list[Path]] = {part: [] for part in parts}
    # A link is looked for both where it stands and where it leads.
    folders = {folder for part in found for folder in (real_path(part.parent), real_path(part).parent)}
    trees = {folder: work_tree(folder) for folder in folders}
    around = {near for folder, tree in trees.items() if not tree for near in (folder, *folder.parents[:-1][:2])}
    candidates = {path for tree in set(trees.values()) if tree for path in _yaml_files(tree)}
    candidates |= {path for near in around for pattern in _NEARBY_ROOTS for path in near.glob(pattern)}
    for root in sorted(path for path in candidates if "include" in top_level_keys(path) and is_catalog_root(path)):
        try:
            included = read_files(root, {}, include_roots).included
        except InputError:  # a link that leads out of its work tree is no catalog of that tree
            continue
        for part, roots in found.items():
            if real_path(part) in included:
                roots.append(_from_here(root))
    return found


def find_roots(
    paths: Iterable[Path], include_roots: Sequence[Path] = (), *, skip_unrelated: bool = False
) -> list[Path]:
    """The catalogs to lint for these paths, each once. An included file stands for the catalogs that include it."""
    files = [root_file(path) for path in paths]
    is_root = is_catalog_root if skip_unrelated else lambda path: "version" in top_level_keys(path)
    includers = including_roots((path for path in files if not is_root(path)), include_roots)
    roots: dict[Path, Path] = {}
    for path in files:
        alone = [] if skip_unrelated and path in includers else [path]
        for root in includers.get(path) or alone:
            roots.setdefault(real_path(root), root)
    return list(roots.values())


def all_roots(folders: Sequence[Path], include_roots: Sequence[Path] = ()) -> list[Path]:
    """Every catalog that git does not ignore below these folders, or with none in the current work tree."""
    folders = folders or [work_tree(Path.cwd()) or Path.cwd()]
    known = (path for folder in folders for path in _listed_by_git(folder, *_NOT_IGNORED))
    files = sorted({_from_here(path) for path in known if has_yaml_suffix(path)})
    roots = find_roots((path for path in files if is_catalog_root(path) or _is_damaged_root(path)), include_roots)
    for top in sorted({top for folder in folders if (top := work_tree(folder))}):
        _refuse_includes_that_leave_git(top, roots, include_roots)
    return roots


def _refuse_includes_that_leave_git(top: Path, roots: Sequence[Path], include_roots: Sequence[Path]) -> None:
    """After `git rm --cached`, lint would read a file that the commit lacks."""
    leaving = [path for path in _listed_by_git(top, *_STAGED_DELETIONS) if has_yaml_suffix(path) and path.exists()]
    staying = {real_path(root) for root in roots}.difference(map(real_path, leaving))
    for part, includers in including_roots(leaving, include_roots).items():
        if root := next((root for root in includers if real_path(root) in staying), None):
            raise InputError(
                f"{root} includes {_from_here(part)}, which the next commit removes from git",
                "add the file to git again, or delete it from the work tree too",
            )


def _is_damaged_root(path: Path) -> bool:
    """A catalog.yaml that has lost its `version`, all but that, or everything, must not drop out of the checks."""
    if path.name != "catalog.yaml":
        return False
    keys = top_level_keys(path)
    return bool(keys & {*DISTINCTIVE_SECTIONS, "include", "cloud"}) or keys == {"version"} or is_blank(path)


def _listed_by_git(folder: Path, *arguments: str) -> list[Path]:
    if not folder.is_dir() or not (top := work_tree(folder)):
        raise InputError(f"{folder} is not a folder of a git work tree", "name the catalogs, and drop --all-catalogs")
    # In a hook, git's variables hold only for a command that is run at the top of the work tree.
    command = ["git", "-C", str(top), *arguments, "-z"]
    try:
        done = subprocess.run(command, capture_output=True, check=False)
    except OSError as error:
        raise InputError(f"cannot run git: {error.strerror}", "install it, or name the catalogs") from error
    if done.returncode:
        reason = os.fsdecode(done.stderr).strip()
        raise InputError(f"git cannot list the files of {top}: {reason}")
    paths, real = (top / os.fsdecode(name) for name in done.stdout.split(b"\0") if name), real_path(folder)
    return [path for path in paths if path.is_relative_to(real)]


def _yaml_files(tree: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(tree):
        folders[:] = searched_folders(folders)
        yield from filter(has_yaml_suffix, (Path(parent, name) for name in names if not name.startswith(".")))


def _from_here(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
