"""Get the catalog and the cloud that a command works on."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.expected_cloud import check_expected
from flavorctl.catalog.projects import ProjectDirectory, asserted_refs, project_refs
from flavorctl.causes import merged
from flavorctl.cli import catalogs, output
from flavorctl.cli.options import CloudOptions
from flavorctl.cloud.snapshot import load_snapshot
from flavorctl.cloud.url_segments import notes_on_unreadable_grants
from flavorctl.errors import InputError
from flavorctl.model import Cloud
from flavorctl.report.findings import severity_counts, write_findings

if TYPE_CHECKING:
    from flavorctl.cloud.session import Session


def readable_catalog(path: Path) -> Catalog:
    """Load a catalog, and refuse it unless all of it fits the schema. It may still have lint errors."""
    catalog = catalogs.load(path)
    if catalog.findings:
        from flavorctl.lint.run import lint_reading  # It loads every check, which most commands do not need.

        page = output.new_page(err=True)
        write_findings(page, findings := merged(lint_reading(catalog)))
        output.show(page, err=True)
        raise InputError(f"{catalog.root} cannot be used: {severity_counts(findings)}")
    return catalog


def snapshot_for(catalog: Catalog, path: Path, text: str | None = None, *, servers: bool = True) -> Cloud:
    cloud = load_snapshot(path, text, servers=servers)
    check_expected(catalog, cloud.auth_url, cloud.region)
    output.remarks("note", notes_on_unreadable_grants(cloud))
    return cloud


def session_for(catalog: Catalog, options: CloudOptions) -> "Session":
    session = options.connect()
    check_expected(catalog, session.auth_url, session.region)
    return session


def cloud_without_quotas(catalog: Catalog, session: "Session", usage: bool, *, allow_down_cells: bool = False) -> Cloud:
    """Read the live cloud, and say which flavors' grants could not be read."""
    from flavorctl.cloud.read import read_cloud

    hints = [hint for ref in (*project_refs(catalog), *asserted_refs(catalog)) if (hint := ref.id or ref.name)]
    with output.reading_progress() as report:
        session = session.reporting_to(report)
        cloud = read_cloud(session, usage=usage, project_hints=hints, allow_down_cells=allow_down_cells)
    output.remarks("note", notes_on_unreadable_grants(cloud))
    return cloud


def cloud_for(catalog: Catalog, session: "Session", *, usage: bool = False, allow_down_cells: bool = False) -> Cloud:
    """The live cloud, with the quotas that the catalog sets and without servers."""
    from flavorctl.cloud.quotas import read_quotas

    cloud = cloud_without_quotas(catalog, session, usage, allow_down_cells=allow_down_cells)
    directory = ProjectDirectory(cloud.projects)
    projects = frozenset(directory.id_of(quota.project) for quota in catalog.quotas).intersection(cloud.projects)
    # Both kinds are read, as comparing them shows which driver Nova runs. One project is enough for that.
    nova_quota_projects = sorted(projects)[: None if catalog.quota_driver == "nova" else 1]
    return replace(cloud, quotas=read_quotas(session, nova_quota_projects, projects or None))
