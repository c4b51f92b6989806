"""Read a generated catalog back before it is written, with the loader that reads every other catalog."""

from collections.abc import Mapping
from pathlib import Path

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.file_source import MAX_FILE_BYTES, MemorySource
from flavorctl.catalog.load import load_catalog
from flavorctl.errors import InputError
from flavorctl.files import MIB

ROOT_FILE = "catalog.yaml"


def fits_in_a_file(text: str) -> bool:
    return len(text.encode()) <= MAX_FILE_BYTES


def read_back(files: Mapping[str, str]) -> Catalog:
    """`files` maps each path within the catalog's folder to its text. Any finding of the loader is an error."""
    for name, text in files.items():
        if not fits_in_a_file(text):
            message = f"{name} would be larger than the limit of {MAX_FILE_BYTES // MIB} MiB for a catalog's file"
            raise InputError(message, "look for a source with huge values, or import it in parts")
    source = MemorySource({Path(name): text.encode() for name, text in files.items()})
    catalog = load_catalog(Path(ROOT_FILE), source=source)
    if catalog.findings:
        faults = (f"{found.message} (in: {found.location.source.strip()[:80]})" for found in catalog.findings[:5])
        raise InputError("\n".join(["this cannot be written as a catalog", *faults]), "correct it at its source")
    return catalog
