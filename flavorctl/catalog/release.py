"""Choose the OpenStack release for a catalog, once the cloud's microversion is known."""

from dataclasses import replace

from flavorctl.catalog.declared import Catalog
from flavorctl.model import Cloud
from flavorctl.nova.releases import Release, find_release, releases_offering


def declared_release(catalog: Catalog) -> Release | None:
    item = catalog.tree.entries("cloud").get("release")
    return find_release(item.value) if item else None


def with_release_of(cloud: Cloud | None, catalog: Catalog) -> Catalog:
    """The catalog under the cloud's release. Lint reports a declared release that the cloud contradicts.

    Where two releases share the cloud's microversion and the catalog names neither, the older one counts, since what
    is written for it works on the newer one too.
    """
    if not (cloud and cloud.microversion):
        return catalog
    possible, declared = releases_offering(cloud.microversion), declared_release(catalog)
    release = declared if declared and declared in possible else possible[0]
    if release == catalog.release:
        return catalog
    return replace(catalog, release=release, scheduler=replace(catalog.scheduler, nova=release.nova))
