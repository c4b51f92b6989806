"""Load the catalog that a command line names."""

from pathlib import Path

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.load import load_catalog


def load(path: Path) -> Catalog:
    return load_catalog(path)
