"""Complete a catalog with what only a cloud tells: its release, and the hosts that selectors choose."""

from dataclasses import replace

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.selectors import with_selected_hosts
from flavorctl.model import Cloud
from flavorctl.nova.releases import Release, find_release, releases_offering


def declared_release(catalog: Catalog) -> Release | None:
    item = catalog.tree.entries("cloud").get("release")
    return find_release(item.value) if item else None


def on_cloud(cloud: Cloud | None, catalog: Catalog) -> Catalog:
    return with_selected_hosts(_with_release_of(cloud, catalog), cloud) if cloud else catalog


def _with_release_of(cloud: Cloud, catalog: Catalog) -> Catalog:
    """The catalog under the cloud's release. Lint reports a declared release that the cloud contradicts.

    Where two releases share the cloud's microversion and the catalog names neither, the older one counts, since what
    is written for it works on the newer one too.
    """
    if not cloud.microversion:
        return catalog
    possible, declared = releases_offering(cloud.microversion), declared_release(catalog)
    release = declared if declared and declared in possible else possible[0]
    if release == catalog.release:
        return catalog
    return replace(catalog, release=release, scheduler=replace(catalog.scheduler, nova=release.nova))
