"""Read a catalog's root file and all the files that it includes."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from flavorctl.catalog.confinement import Confinement, confinement_of, has_yaml_suffix
from flavorctl.catalog.document import Item, SourceText, parse
from flavorctl.catalog.file_detection import could_be_catalog_file
from flavorctl.catalog.file_source import FileSource
from flavorctl.errors import InputError
from flavorctl.findings import Finding, finding
from flavorctl.rules.catalog_files import BAD_INCLUDE, NOT_A_ROOT, YAML_SYNTAX

MAX_FILES = 10_000
MAX_INCLUDE_DEPTH = 32

_FIX_FOR_EMPTY_FOLDER = "put back its files; if it is to hold nothing, give it a .yaml file that says {}"
_NOT_SEARCHED = frozenset({"node_modules", "site-packages", "__pycache__"})

_IncludeChain = tuple[Path, ...]
"""The real paths of the files whose includes lead to a file, starting with the root."""


@dataclass
class CatalogFiles:
    """A root file and all that it includes."""

    source: FileSource
    confinement: Confinement
    documents: dict[Path, Item | None] = field(default_factory=dict)
    """The files by real path. The root comes first, and a file that cannot be used is None."""
    texts: dict[Path, str] = field(default_factory=dict)
    included: set[Path] = field(default_factory=set)
    """Every file that an include leads to, even one that was refused."""
    findings: list[Finding] = field(default_factory=list)


def root_file(path: Path, source: FileSource) -> Path:
    """The root file that the user means by `path`. A folder stands for its catalog.yaml."""
    if not source.exists(path):
        raise InputError(f"{path} does not exist", "name a catalog's root file, or a folder with a catalog.yaml")
    if not source.is_folder(path):
        return path
    if not source.exists(path / "catalog.yaml"):
        raise InputError(f"{path} has no catalog.yaml", "name the root file, or start one with `flavorctl init`")
    return path / "catalog.yaml"


def has_root_file(path: Path, source: FileSource) -> bool:
    return source.exists(path / "catalog.yaml" if source.is_folder(path) else path)


def read_files(root: Path, source: FileSource, include_roots: Iterable[Path] = ()) -> CatalogFiles:
    """`include_roots` are the folders outside git's work tree that the catalog may include from."""
    files = CatalogFiles(source, confinement_of(root, source, include_roots))
    _read_file(root, (), files)
    return files


def searched_folders(names: Iterable[str]) -> list[str]:
    """The subfolders in which catalog files are looked for, in order."""
    return sorted(name for name in names if not name.startswith(".") and name not in _NOT_SEARCHED)


def _read_file(path: Path, chain: _IncludeChain, files: CatalogFiles) -> None:
    real, is_root = files.source.real_path(path), not chain
    text = files.source.read_text(path)
    document, findings = parse(text, str(path))
    if not is_root and document and _declares_nothing(document):
        fix = "put back what is missing, remove the file, or write {} in it if it is to hold nothing"
        raise InputError(f"{path} declares nothing, as if it had been cut short", fix)
    if not could_be_catalog_file(text, document):
        document, findings = None, [_not_a_catalog_file(path, None if document else findings[0], is_root)]
    elif not is_root and document and "version" in document.entries():
        raise InputError(f"{path} has a version, so it is a catalog of its own", "only the root file has `version`")
    elif is_root and document and "version" not in document.entries():
        what = "has no `version`, so it is not a catalog's root file" if document.value else "is empty"
        findings.append(finding(NOT_A_ROOT, _without_text(path).at(0, 0), f"{path} {what}"))
    files.documents[real], files.texts[real] = document, text
    files.findings += findings
    for entry in document.elements("include") if document else ():
        if isinstance(entry.value, str) and not entry.is_null:  # The schema reports any other value.
            _follow_include(path, entry, (*chain, real), files)


def _follow_include(including: Path, entry: Item, chain: _IncludeChain, files: CatalogFiles) -> None:
    errors = []
    try:
        for target in _include_targets(including, entry.value, chain, files):
            if len(files.included) >= MAX_FILES or len(chain) > MAX_INCLUDE_DEPTH:
                raise InputError(f"past the limit of {MAX_FILES:,} files, {MAX_INCLUDE_DEPTH} includes deep")
            real = files.source.real_path(target)
            is_new = real not in files.included
            files.included.add(real)
            try:
                files.confinement.check_file(target)
                if is_new:
                    _read_file(target, chain, files)
            except InputError as error:
                errors.append(error)
    except InputError as error:
        errors.append(error)
    files.findings += (finding(BAD_INCLUDE, entry.location, error.message, error.fix) for error in errors)


def _without_text(path: Path) -> SourceText:
    """The file without its text, for a finding that must quote none of it."""
    return SourceText(str(path), [])


def _not_a_catalog_file(path: Path, syntax_error: Finding | None, is_root: bool) -> Finding:
    """Neither a line of the file nor the parser's message is passed on, as both can hold a password."""
    message = f"{path} does not look like a catalog's file, so none of it is shown"
    if syntax_error:
        where = _without_text(path).at(syntax_error.location.line - 1, syntax_error.location.column - 1)
        return finding(YAML_SYNTAX, where, f"not valid YAML here; {message}")
    if is_root:
        return finding(NOT_A_ROOT, _without_text(path).at(0, 0), message)
    fix = "stop including it; if it is meant to be included, put what it holds under a section such as flavors"
    return finding(BAD_INCLUDE, _without_text(path).at(0, 0), message, fix)


def _declares_nothing(document: Item) -> bool:
    """Anchors serve their own file only, so a file with nothing but `x-` keys has lost the part that used them."""
    keys = document.entries()
    return document.is_null or (bool(keys) and all(key.startswith("x-") for key in keys))


def _include_targets(including: Path, entry: str, chain: _IncludeChain, files: CatalogFiles) -> Iterator[Path]:
    """The files that one entry of an `include` list stands for."""
    if "\0" in entry:
        raise InputError(f"{entry} does not exist")
    real_path = files.source.real_path
    target = including.parent / entry
    normalized = Path(os.path.normpath(target))
    if real_path(normalized) == real_path(target):  # They differ where `..` follows a symbolic link.
        target = normalized
    if not files.source.exists(target):
        files.confinement.check_location(target)  # A catalog must not learn what exists outside its work tree.
        raise InputError(f"{target} does not exist")
    if files.source.is_folder(target):
        files.confinement.check_location(target)
        inside = [path for path in _yaml_files_below(target, files) if real_path(path) not in chain]
        if not inside:
            raise InputError(f"the folder {target} has no .yaml or .yml file to include", _FIX_FOR_EMPTY_FOLDER)
        yield from inside
    elif real_path(target) in chain:
        cycle = " -> ".join(path.name for path in (*chain[chain.index(real_path(target)) :], target))
        raise InputError(f"the includes form a cycle: {cycle}", "remove this include")
    else:
        yield target


def _yaml_files_below(top: Path, files: CatalogFiles) -> Iterator[Path]:
    """The YAML files of an included folder, depth first.

    Anything that may stand for a missing folder of flavors is an error, because --prune would delete those flavors.
    """
    source, waiting = files.source, [top]
    visited: set[Path] = set()
    while waiting:
        folder = waiting.pop()
        if (real := source.real_path(folder)) in visited:
            continue
        visited.add(real)
        try:
            contents = source.list_folder(folder)
        except OSError as error:
            raise InputError(f"cannot read {folder}: {error.strerror}") from error
        # Git keeps no empty folder, but it leaves one for a submodule that it has not fetched.
        if not contents.folders and not contents.files:
            raise InputError(f"the folder {folder} is empty", _FIX_FOR_EMPTY_FOLDER)
        subfolders = [folder / name for name in searched_folders(contents.folders)]
        for subfolder in subfolders:
            files.confinement.check_location(subfolder)
        waiting += reversed(subfolders)
        for path in (folder / name for name in sorted(contents.files) if not name.startswith(".")):
            if has_yaml_suffix(path):
                yield path
            elif not source.exists(path):
                files.confinement.check_location(path)
                raise InputError(f"the link {path} leads nowhere", "put back what it led to, or remove it")
