"""Load the catalog that a command line names."""

from pathlib import Path

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.load import load_catalog
from flavorctl.cli import options
from flavorctl.nova.releases import Release


def load(path: Path, release: Release | None = None) -> Catalog:
    return load_catalog(path, release, include_roots=options.given_include_roots())
