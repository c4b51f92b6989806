"""Load the catalog that a command line names."""

from pathlib import Path

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.git_source import source_at_revision
from flavorctl.catalog.includes import has_root_file
from flavorctl.catalog.load import load_catalog
from flavorctl.cli import options
from flavorctl.nova.releases import Release


def load(path: Path, release: Release | None = None) -> Catalog:
    return load_catalog(path, release, include_roots=options.given_include_roots())


def load_at_revision(path: Path, revision: str) -> Catalog | None:
    """The catalog that a checkout of the revision would have at `path`, or None if it would have none there.

    Raises InputError if git does not know the revision. As with `load`, the catalog may have findings.
    """
    with source_at_revision(path, revision) as source:
        if not has_root_file(path, source):
            return None
        return load_catalog(path, source=source, include_roots=options.given_include_roots())
