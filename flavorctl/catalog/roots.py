"""Search the disk for catalogs: those that include a given file, and all those of a git work tree."""

import fnmatch
import os
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from flavorctl.catalog.confinement import has_yaml_suffix, work_tree
from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.file_detection import DISTINCTIVE_SECTIONS, is_blank, is_catalog_root, top_level_keys
from flavorctl.catalog.file_source import DISK, FolderContents
from flavorctl.catalog.includes import read_files, root_file, searched_folders
from flavorctl.errors import InputError
from flavorctl.files import relative_to_cwd

_NEARBY_ROOTS = ("*.y*ml", "*/*.y*ml", "*/*/catalog.yaml")
_NOT_IGNORED = ("ls-files", "--cached", "--others", "--exclude-standard")
_STAGED_DELETIONS = ("diff", "--cached", "--name-only", "--no-renames", "--diff-filter=D")


def including_roots(files: Iterable[Path], include_roots: Sequence[Path] = ()) -> dict[Path, list[Path]]:
    """Find the catalogs that include each file. Its git work tree is searched, or else the folders around it."""
    found: dict[Path, list[Path]] = {file: [] for file in files}
    for root in _roots_with_includes_near(found):
        try:
            included = read_files(root, DISK, include_roots).included
        except InputError:  # A link that leads out of its work tree is not a catalog of that tree.
            continue
        for file, roots in found.items():
            if DISK.real_path(file) in included:
                roots.append(relative_to_cwd(root))
    return found


def files_shared_with_others(catalog: Catalog, files: Iterable[str], include_roots: Sequence[Path] = ()) -> set[str]:
    """Return the files that another catalog includes, or may include because they lie outside this one's folder."""
    root = catalog.root.resolve()
    included = {Path(file): file for file in files if Path(file).resolve() != root}
    return {
        included[path]
        for path, roots in including_roots(included, include_roots).items()
        if not path.resolve().is_relative_to(root.parent) or any(other.resolve() != root for other in roots)
    }


def find_roots(
    paths: Iterable[Path], include_roots: Sequence[Path] = (), *, skip_unrelated: bool = False
) -> list[Path]:
    """The catalogs to lint for these paths, each once. An included file stands for the catalogs that include it."""
    files = [root_file(path, DISK) for path in paths]

    def is_root(path: Path) -> bool:
        return is_catalog_root(path, DISK) if skip_unrelated else "version" in top_level_keys(path, DISK)

    includers = including_roots((path for path in files if not is_root(path)), include_roots)
    roots: dict[Path, Path] = {}
    for path in files:
        itself = [] if skip_unrelated and path in includers else [path]
        for root in includers.get(path) or itself:
            roots.setdefault(DISK.real_path(root), root)
    return list(roots.values())


def all_roots(folders: Sequence[Path], include_roots: Sequence[Path] = ()) -> list[Path]:
    """Every catalog below these folders that git does not ignore. The default is the whole current work tree."""
    folders = folders or [work_tree(Path.cwd()) or Path.cwd()]
    listed = (path for folder in folders for path in _listed_by_git(folder, *_NOT_IGNORED))
    files = sorted({relative_to_cwd(path) for path in listed if has_yaml_suffix(path)})
    roots = find_roots((path for path in files if is_catalog_root(path, DISK) or _is_damaged_root(path)), include_roots)
    for top in sorted({top for folder in folders if (top := work_tree(folder))}):
        _refuse_includes_that_leave_git(top, roots, include_roots)
    return roots


def _roots_with_includes_near(files: Iterable[Path]) -> list[Path]:
    # For a link, both the folder that holds it and the folder that it leads to count.
    folders = {folder for file in files for folder in (DISK.real_path(file.parent), DISK.real_path(file).parent)}
    trees = {folder: work_tree(folder) for folder in folders}
    nearby = {near for folder, tree in trees.items() if not tree for near in (folder, *folder.parents[:-1][:2])}
    candidates = {path for tree in set(trees.values()) if tree for path in _yaml_files_in_work_tree(tree)}
    candidates |= {path for near in nearby for pattern in _NEARBY_ROOTS for path in _matching_paths(near, pattern)}
    with_includes = (path for path in candidates if "include" in top_level_keys(path, DISK))
    return sorted(path for path in with_includes if is_catalog_root(path, DISK))


def _refuse_includes_that_leave_git(top: Path, roots: Sequence[Path], include_roots: Sequence[Path]) -> None:
    """After `git rm --cached`, lint would read a file that the commit lacks."""
    leaving = [path for path in _listed_by_git(top, *_STAGED_DELETIONS) if has_yaml_suffix(path) and DISK.exists(path)]
    staying = {DISK.real_path(root) for root in roots}.difference(map(DISK.real_path, leaving))
    for file, includers in including_roots(leaving, include_roots).items():
        if root := next((root for root in includers if DISK.real_path(root) in staying), None):
            raise InputError(
                f"{root} includes {relative_to_cwd(file)}, which the next commit removes from git",
                "add the file to git again, or delete it from the work tree too",
            )


def _is_damaged_root(path: Path) -> bool:
    """A catalog.yaml must still be checked if it has lost its `version`, has nothing else left, or is blank."""
    if path.name != "catalog.yaml":
        return False
    keys = top_level_keys(path, DISK)
    return bool(keys & {*DISTINCTIVE_SECTIONS, "include", "cloud"}) or keys == {"version"} or is_blank(path, DISK)


def _listed_by_git(folder: Path, *arguments: str) -> list[Path]:
    if not DISK.is_folder(folder) or not (top := work_tree(folder)):
        raise InputError(f"{folder} is not a folder of a git work tree", "name the catalogs, and drop --all-catalogs")
    # In a hook, git's variables hold only for a command that is run at the top of the work tree.
    command = ["git", "-C", str(top), *arguments, "-z"]
    try:
        result = subprocess.run(command, capture_output=True, check=False)
    except OSError as error:
        raise InputError(f"cannot run git: {error.strerror}", "install it, or name the catalogs") from error
    if result.returncode:
        reason = os.fsdecode(result.stderr).strip()
        raise InputError(f"git cannot list the files of {top}: {reason}")
    paths, real = (top / os.fsdecode(name) for name in result.stdout.split(b"\0") if name), DISK.real_path(folder)
    return [path for path in paths if path.is_relative_to(real)]


def _yaml_files_in_work_tree(top: Path) -> Iterator[Path]:
    """Hidden files are skipped, and links to folders are not followed."""
    waiting = [top]
    while waiting:
        folder = waiting.pop()
        folders, files = _contents_if_readable(folder)
        waiting += (folder / name for name in searched_folders(folders) if not DISK.is_link(folder / name))
        yield from filter(has_yaml_suffix, (folder / name for name in files if not name.startswith(".")))


def _matching_paths(folder: Path, pattern: str) -> list[Path]:
    """The files below `folder` that match a glob such as `*/catalog.yaml`."""
    first, _, rest = pattern.partition("/")
    folders, files = _contents_if_readable(folder)
    if not rest:
        return [folder / name for name in fnmatch.filter(files, first)]
    return [path for name in fnmatch.filter(folders, first) for path in _matching_paths(folder / name, rest)]


def _contents_if_readable(folder: Path) -> FolderContents:
    try:
        return DISK.list_folder(folder)
    except OSError:
        return FolderContents([], [])
