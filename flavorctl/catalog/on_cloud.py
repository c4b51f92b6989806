"""Complete a catalog with what only a cloud tells: its release, and the hosts that selectors choose."""

from dataclasses import replace

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.selectors import with_selected_hosts
from flavorctl.model import Cloud
from flavorctl.nova.releases import DEFAULT_RELEASE, Release, find_release, releases_offering


def declared_release(catalog: Catalog) -> Release | None:
    item = catalog.tree.entries("cloud").get("release")
    return find_release(item.value) if item else None


def on_cloud(cloud: Cloud | None, catalog: Catalog) -> Catalog:
    return with_selected_hosts(_with_release_of(cloud, catalog), cloud) if cloud else catalog


def release_on(cloud: Cloud, declared: Release | None) -> Release:
    """Where two releases share the cloud's microversion and neither is declared, the older one counts.

    What is written for that one works on the newer one too.
    """
    if not cloud.microversion:
        return declared or DEFAULT_RELEASE
    possible = releases_offering(cloud.microversion)
    return declared if declared and declared in possible else possible[0]


def _with_release_of(cloud: Cloud, catalog: Catalog) -> Catalog:
    """The catalog under the cloud's release. Lint reports a declared release that the cloud contradicts."""
    if not cloud.microversion:
        return catalog
    release = release_on(cloud, declared_release(catalog))
    return catalog if release == catalog.release else with_release(catalog, release)


def with_release(catalog: Catalog, release: Release) -> Catalog:
    return replace(catalog, release=release, scheduler=replace(catalog.scheduler, nova=release.nova))
