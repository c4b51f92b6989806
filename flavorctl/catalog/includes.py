"""Which files make up a catalog, and which catalogs a file belongs to."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from flavorctl.catalog.document import Item, parse
from flavorctl.errors import InputError
from flavorctl.files import MIB, read_text
from flavorctl.findings import Finding, Rule, finding

MAX_FILE_BYTES = 16 * MIB
MAX_FILES = 10_000
MAX_INCLUDE_DEPTH = 32

BAD_INCLUDE = Rule(
    "bad-include",
    "error",
    "An include names something that is missing, empty, unreadable or a catalog of its own, or leads back to itself.",
    "correct the path, which is relative to the file that holds it",
)

_SECTIONS = frozenset({"node_classes", "aggregates", "access_lists", "flavors", "custom_keys", "unmanaged"})
_COMMON_WORDS = frozenset({"version", "include", "cloud", "profiles", "policy", "quotas"})
_NEARBY_ROOTS = ("*.y*ml", "*/*.y*ml", "*/*/catalog.yaml")
_CURE_FOR_EMPTY_FOLDER = "put back its files; if it is to hold nothing, give it a .yaml file that says {}"
_NOT_SEARCHED = frozenset({"node_modules", "site-packages", "__pycache__"})


@dataclass
class Files:
    """A root file and all that it includes. The root comes first; a file that cannot be parsed is None."""

    texts: Mapping[Path, str]
    documents: dict[Path, Item | None] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)


def _real(path: Path) -> Path:
    """Path.resolve raises for a link that leads to itself, which is for the reader of the file to report."""
    return Path(os.path.realpath(path))


def root_file(path: Path) -> Path:
    """A folder stands for its catalog.yaml."""
    if not os.path.exists(path):
        raise InputError(f"{path} does not exist", "name a catalog's root file, or a folder with a catalog.yaml")
    if not path.is_dir():
        return path
    if not os.path.exists(path / "catalog.yaml"):
        raise InputError(f"{path} has no catalog.yaml", "name the root file, or start one with `flavorctl init`")
    return path / "catalog.yaml"


def read_files(root: Path, texts: Mapping[Path, str]) -> Files:
    """`texts` stands in for files, by resolved path."""
    files = Files(texts)
    _visit(root, (), files)
    return files


def _visit(path: Path, trail: tuple[Path, ...], files: Files) -> None:
    document, findings = parse(files.texts.get(_real(path)) or read_text(path, MAX_FILE_BYTES), str(path))
    if trail and document and "version" in document.entries():
        raise InputError(f"{path} has a version, so it is a catalog of its own", "only the root file has `version`")
    if trail and document and _is_empty(document):
        cure = "put back what is missing, remove the file, or write {} in it if it is to hold nothing"
        raise InputError(f"{path} declares nothing, as if it had been cut short", cure)
    files.documents[_real(path)] = document
    files.findings += findings
    trail = (*trail, _real(path))
    for entry in document.elements("include") if document else ():
        if not isinstance(entry.value, str) or entry.is_null:
            continue  # the schema reports it
        try:
            for target in _targets(path, entry.value, trail):
                if len(files.documents) >= MAX_FILES or len(trail) > MAX_INCLUDE_DEPTH:
                    raise InputError(f"past the limit of {MAX_FILES:,} files, {MAX_INCLUDE_DEPTH} includes deep")
                if _real(target) not in files.documents:
                    _visit(target, trail, files)
        except InputError as error:
            files.findings.append(finding(BAD_INCLUDE, entry.location, error.message, error.cure))


def _is_empty(document: Item) -> bool:
    """Anchors serve their own file only, so a file with nothing else has lost the part that used them."""
    keys = document.entries()
    return document.is_null or (bool(keys) and all(key.startswith("x-") for key in keys))


def _targets(including: Path, entry: str, trail: tuple[Path, ...]) -> Iterator[Path]:
    target = including.parent / entry
    if "\0" in entry or not os.path.exists(target):
        raise InputError(f"{target} does not exist")
    tidy = Path(os.path.normpath(target))
    target = tidy if _real(tidy) == _real(target) else target  # they differ behind a symbolic link
    if target.is_dir():
        if not (inside := [path for path in _yaml_files(target, whole=True) if _real(path) not in trail]):
            raise InputError(f"the folder {target} has no .yaml or .yml file to include", _CURE_FOR_EMPTY_FOLDER)
        yield from inside
    elif _real(target) in trail:
        cycle = " -> ".join(path.name for path in (*trail[trail.index(_real(target)) :], target))
        raise InputError(f"the includes form a cycle: {cycle}", "remove this include")
    else:
        yield target


def _yaml_files(folder: Path, whole: bool = False) -> Iterator[Path]:
    """With `whole`, no linked or unreadable folder is passed over in silence: --prune would delete what it holds."""

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {error.strerror}")

    seen: set[Path] = set()
    for parent, folders, names in os.walk(folder, onerror=refuse if whole else None, followlinks=whole):
        if (real := _real(Path(parent))) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _NOT_SEARCHED)
        for name in sorted(names):
            if name.lower().endswith((".yaml", ".yml")) and not name.startswith("."):
                yield Path(parent, name)


def _top_level_keys(path: Path) -> frozenset[str]:
    """Found without parsing, so that a catalog with a syntax error is still known for one."""
    try:
        text = read_text(path, MAX_FILE_BYTES) if os.path.isfile(path) else ""
    except InputError:
        return frozenset()
    if text.lstrip().startswith("{") and (document := parse(text, str(path))[0]):
        return frozenset(document.entries())
    return frozenset(re.findall(r"""^["']?(\w+)["']?[ \t]*:""", text, re.MULTILINE))


def is_catalog_root(path: Path) -> bool:
    """Whether a file is a catalog, and not other YAML that happens to have a `version`."""
    keys = _top_level_keys(path)
    return "version" in keys and bool(keys & _SECTIONS or ("include" in keys and keys <= _COMMON_WORDS))


def including_roots(parts: Iterable[Path]) -> dict[Path, list[Path]]:
    """For each file, the catalogs that include it: in its git work tree, or outside one in the folders around it."""
    found: dict[Path, list[Path]] = {part: [] for part in parts}
    folders = {_real(part).parent for part in found}
    trees = {folder: next((f for f in (folder, *folder.parents) if (f / ".git").exists()), None) for folder in folders}
    around = {near for folder, tree in trees.items() if not tree for near in (folder, *folder.parents[:-1][:2])}
    candidates = {path for tree in set(trees.values()) if tree for path in _yaml_files(tree)}
    candidates |= {path for near in around for pattern in _NEARBY_ROOTS for path in near.glob(pattern)}
    for root in sorted(path for path in candidates if {"version", "include"} <= _top_level_keys(path)):
        included = read_files(root, {}).documents if is_catalog_root(root) else {}
        for part, roots in found.items():
            if _real(part) in included:
                roots.append(root.relative_to(Path.cwd()) if root.is_relative_to(Path.cwd()) else root)
    return found


def find_roots(paths: Iterable[Path], *, skip_unrelated: bool = False) -> list[Path]:
    """The catalogs to lint for these paths, each once. An included file stands for the catalogs that include it."""
    files = [root_file(path) for path in paths]
    is_root = is_catalog_root if skip_unrelated else lambda path: "version" in _top_level_keys(path)
    includers = including_roots(path for path in files if not is_root(path))
    roots: dict[Path, Path] = {}
    for path in files:
        alone = [] if skip_unrelated and path in includers else [path]
        for root in includers.get(path) or alone:
            roots.setdefault(_real(root), root)
    return list(roots.values())
