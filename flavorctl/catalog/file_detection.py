"""Tell a catalog's files from other YAML, by their top-level keys."""

import re
from pathlib import Path

from flavorctl.catalog.confinement import has_yaml_suffix
from flavorctl.catalog.document import Item, parse
from flavorctl.catalog.file_source import FileSource
from flavorctl.catalog.schema import looks_like_flavor
from flavorctl.errors import InputError
from flavorctl.spelling import nearest

DISTINCTIVE_SECTIONS = frozenset(
    {"node_classes", "aggregates", "access_lists", "flavors", "families", "custom_keys", "unmanaged"}
)
_GENERIC_SECTIONS = frozenset(
    {"version", "include", "cloud", "profiles", "policy", "quotas", "overrides", "assertions", "approvals"}
)
_SECTIONS = DISTINCTIVE_SECTIONS | _GENERIC_SECTIONS
_DOCUMENT_SUFFIXES = (".md", ".markdown", ".rst", ".adoc", ".txt")
# The sections of clouds.yaml, secure.yaml and clouds-public.yaml.
_OPENSTACK_CLIENT_SECTIONS = frozenset({"clouds", "public-clouds"})


def top_level_keys(path: Path, source: FileSource) -> frozenset[str]:
    """The keys are found without parsing, so that a catalog with a syntax error is still recognised."""
    try:
        text = source.read_text(path) if source.is_file(path) else ""
    except InputError:
        return frozenset()
    if text.lstrip().startswith("{") and (document := parse(text, str(path))[0]):
        return frozenset(document.entries())
    return _unindented_keys(text)


def is_blank(path: Path, source: FileSource) -> bool:
    """Whether the file exists, and has nothing but comments and YAML's document markers."""
    try:
        lines = source.read_text(path).splitlines() if source.is_file(path) else None
    except InputError:
        return False
    return lines is not None and all(line.partition("#")[0].strip() in ("", "---", "...") for line in lines)


def is_catalog_root(path: Path, source: FileSource) -> bool:
    """Whether a file is a catalog, and not other YAML that happens to have a `version`."""
    keys = top_level_keys(path, source)
    return "version" in keys and bool(keys & DISTINCTIVE_SECTIONS or ("include" in keys and keys <= _GENERIC_SECTIONS))


def is_other_kind_of_file(path: Path, source: FileSource) -> bool:
    """Whether a file is neither YAML by its name nor a catalog by its content. A README may quote a whole catalog."""
    if has_yaml_suffix(path) or not source.is_file(path):
        return False
    is_document = path.suffix.lower() in _DOCUMENT_SUFFIXES or path.name == "README"
    return is_document or not top_level_keys(path, source) & _SECTIONS


def could_be_catalog_file(text: str, document: Item | None) -> bool:
    """False for a file that is plainly something else, and may hold passwords. `document` is None if it is not YAML.

    A file passes if it has a section that no other tool uses. Otherwise half of its keys must be sections, misspelt
    sections or flavors that have lost their indentation.
    """
    if document and not isinstance(document.value, dict):
        return document.is_null
    entries = document.entries() if document else {}
    keys = {key for key in entries or _unindented_keys(text) if not key.startswith("x-")}
    if keys & _OPENSTACK_CLIENT_SECTIONS or not (keys or document):
        return False

    def is_plausible(key: str) -> bool:
        return bool(nearest(key, _SECTIONS, 0.8)) or (key in entries and looks_like_flavor(entries[key]))

    return bool(keys & DISTINCTIVE_SECTIONS) or keys <= _SECTIONS or 2 * sum(map(is_plausible, keys)) >= len(keys)


def _unindented_keys(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"""(?:\A|(?<=[\r\n]))["']?(\w+)["']?[ \t]*:""", text))
