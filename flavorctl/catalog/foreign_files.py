"""Read a file that is not a catalog, such as another tool's, with the parser and the limits that catalogs have.

No message here quotes the file, which may hold passwords.
"""

import sys
from pathlib import Path
from typing import NamedTuple

from flavorctl.catalog.document import Item, parse
from flavorctl.errors import InputError
from flavorctl.files import MIB, decode, read_text

MAX_FILE_BYTES = 64 * MIB
STDIN = Path("-")


class YamlDocuments(NamedTuple):
    roots: list[Item]
    overridden: list[str]
    """Describes each value that a later value under the same key replaces."""


def name_of(path: Path) -> str:
    """Return the file's name for a message."""
    return "standard input" if path == STDIN else str(path)


def text_of(path: Path) -> str:
    """Read the file, or standard input for `-`. An empty file is an error."""
    text = _read_stdin() if path == STDIN else read_text(path, MAX_FILE_BYTES)
    if not text.strip():
        raise InputError(f"{name_of(path)} is empty", "see whether the command that wrote it failed")
    return text


def _read_stdin() -> str:
    data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1) if sys.stdin else b""
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"standard input is larger than the limit of {MAX_FILE_BYTES // MIB} MiB")
    return decode(data, name_of(STDIN))


def parse_documents(text: str, file: str, fix: str) -> YamlDocuments:
    """Parse YAML, which includes JSON. `fix` is the advice that goes with a syntax error."""
    tree, findings = parse(text, file, foreign=True)
    if tree is None:
        raise InputError(f"{findings[0].location}: {findings[0].message}", fix)
    overridden = [
        f"what line {found.related[0][1].line} sets and line {found.location.line} sets again under the same key"
        for found in findings
    ]
    return YamlDocuments(tree.value, overridden)
