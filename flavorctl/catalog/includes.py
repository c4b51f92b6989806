"""Which files make up a catalog."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from flavorctl.catalog.confinement import Confinement, confinement_of, has_yaml_suffix, real_path
from flavorctl.catalog.document import Item, SourceText, parse
from flavorctl.catalog.recognition import MAX_FILE_BYTES, could_be_catalog_file
from flavorctl.errors import InputError
from flavorctl.files import read_text
from flavorctl.findings import Finding, finding
from flavorctl.rules.catalog_files import BAD_INCLUDE, NOT_A_ROOT, YAML_SYNTAX

MAX_FILES = 10_000
MAX_INCLUDE_DEPTH = 32


_CURE_FOR_EMPTY_FOLDER = "put back its files; if it is to hold nothing, give it a .yaml file that says {}"
_NOT_SEARCHED = frozenset({"node_modules", "site-packages", "__pycache__"})


@dataclass
class Files:
    """A root file and all that it includes."""

    texts: Mapping[Path, str]
    confinement: Confinement
    documents: dict[Path, Item | None] = field(default_factory=dict)
    """By resolved path. The root comes first, and a file that cannot be used is None."""
    included: set[Path] = field(default_factory=set)
    """Every file that an include leads to, even one that was refused."""
    findings: list[Finding] = field(default_factory=list)


def root_file(path: Path) -> Path:
    """A folder stands for its catalog.yaml."""
    if not os.path.exists(path):
        raise InputError(f"{path} does not exist", "name a catalog's root file, or a folder with a catalog.yaml")
    if not path.is_dir():
        return path
    if not os.path.exists(path / "catalog.yaml"):
        raise InputError(f"{path} has no catalog.yaml", "name the root file, or start one with `flavorctl init`")
    return path / "catalog.yaml"


def read_files(root: Path, texts: Mapping[Path, str], include_roots: Iterable[Path] = ()) -> Files:
    """`texts` stands in for files, by resolved path. `include_roots` are folders outside git's work tree to allow."""
    files = Files(texts, confinement_of(root, include_roots))
    _visit(root, (), files)
    return files


def _visit(path: Path, trail: tuple[Path, ...], files: Files) -> None:
    real = real_path(path)
    text = files.texts.get(real) or read_text(path, MAX_FILE_BYTES)
    document, findings = parse(text, str(path))
    if trail and document and _is_empty(document):
        cure = "put back what is missing, remove the file, or write {} in it if it is to hold nothing"
        raise InputError(f"{path} declares nothing, as if it had been cut short", cure)
    if not could_be_catalog_file(text, document):
        document, findings = None, [_not_a_catalog_file(path, None if document else findings[0], is_root=not trail)]
    elif trail and document and "version" in document.entries():
        raise InputError(f"{path} has a version, so it is a catalog of its own", "only the root file has `version`")
    elif not trail and document and "version" not in document.entries():
        what = "has no `version`, so it is not a catalog's root file" if document.value else "is empty"
        findings.append(finding(NOT_A_ROOT, _without_text(path).at(0, 0), f"{path} {what}"))
    files.documents[real] = document
    files.findings += findings
    for entry in document.elements("include") if document else ():
        if isinstance(entry.value, str) and not entry.is_null:  # the schema reports any other
            _include(path, entry, (*trail, real), files)


def _include(including: Path, entry: Item, trail: tuple[Path, ...], files: Files) -> None:
    errors = []
    try:
        for target in _targets(including, entry.value, trail, files.confinement):
            if len(files.included) >= MAX_FILES or len(trail) > MAX_INCLUDE_DEPTH:
                raise InputError(f"past the limit of {MAX_FILES:,} files, {MAX_INCLUDE_DEPTH} includes deep")
            is_new = real_path(target) not in files.included
            files.included.add(real_path(target))
            try:
                files.confinement.check_file(target)
                if is_new:
                    _visit(target, trail, files)
            except InputError as error:
                errors.append(error)
    except InputError as error:
        errors.append(error)
    files.findings += (finding(BAD_INCLUDE, entry.location, error.message, error.cure) for error in errors)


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
    cure = "stop including it; if it is meant to be included, put what it holds under a section such as flavors"
    return finding(BAD_INCLUDE, _without_text(path).at(0, 0), message, cure)


def _is_empty(document: Item) -> bool:
    """Anchors serve their own file only, so a file with nothing else has lost the part that used them."""
    keys = document.entries()
    return document.is_null or (bool(keys) and all(key.startswith("x-") for key in keys))


def _targets(including: Path, entry: str, trail: tuple[Path, ...], confinement: Confinement) -> Iterator[Path]:
    if "\0" in entry:
        raise InputError(f"{entry} does not exist")
    target = including.parent / entry
    tidy = Path(os.path.normpath(target))
    target = tidy if real_path(tidy) == real_path(target) else target  # they differ behind a symbolic link
    if not os.path.exists(target):
        confinement.check_place(target)  # whether something exists outside is not for the catalog to find out
        raise InputError(f"{target} does not exist")
    if target.is_dir():
        if not (inside := [path for path in _included_files(target, confinement) if real_path(path) not in trail]):
            raise InputError(f"the folder {target} has no .yaml or .yml file to include", _CURE_FOR_EMPTY_FOLDER)
        yield from inside
    elif real_path(target) in trail:
        cycle = " -> ".join(path.name for path in (*trail[trail.index(real_path(target)) :], target))
        raise InputError(f"the includes form a cycle: {cycle}", "remove this include")
    else:
        yield target


def _included_files(folder: Path, confinement: Confinement) -> Iterator[Path]:
    """Nothing that may stand for a folder of flavors is passed over in silence, as --prune would delete them."""

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {error.strerror}")

    confinement.check_place(folder)
    seen: set[Path] = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := real_path(Path(parent))) in seen:
            folders.clear()
            continue
        seen.add(real)
        if (
            not folders and not names
        ):  # git keeps no empty folder, but leaves one for a submodule that it has not fetched
            raise InputError(f"the folder {parent} is empty", _CURE_FOR_EMPTY_FOLDER)
        folders[:] = searched_folders(folders)
        for name in folders:
            confinement.check_place(Path(parent, name))
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            if has_yaml_suffix(path):
                yield path
            elif not os.path.exists(path):
                confinement.check_place(path)
                raise InputError(f"the link {path} leads nowhere", "put back what it led to, or remove it")


def searched_folders(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith(".") and name not in _NOT_SEARCHED)
