"""flavorctl list"""

import fnmatch
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from flavorctl.catalog.declared import Catalog
from flavorctl.cli import inputs, options, output, running_cloud, sources
from flavorctl.errors import InputError
from flavorctl.model import Cloud
from flavorctl.phrases import count
from flavorctl.report import flavor_list
from flavorctl.report.flavor_list import ListedFlavor
from flavorctl.simulate.lookup import find_project_id, notes_on_project
from flavorctl.simulate.project_flavors import project_flavors
from flavorctl.spelling import did_you_mean, nearest


@click.command("list")
@options.catalog_path
@click.option("--flavor", "globs", metavar="GLOB", multiple=True, help="List only these flavors. Repeatable.")
@click.option(
    "--project",
    metavar="NAME",
    callback=options.not_empty,
    help="List what this project can boot, in which zones, and how many its quota allows.",
)
@click.option("--origins", is_flag=True, help="Show each value with the line that it comes from.")
@options.output_format("csv", "markdown")
@sources.source_options
def command(
    path: Path, globs: Sequence[str], project: str | None, origins: bool, output_format: str, source: sources.HostSource
) -> None:
    """List the catalog's flavors, or those that one project can boot.

    Families, profiles and overrides are resolved. With --live or --snapshot, ids, hosts and quotas are the cloud's,
    with the catalog applied.
    """
    if origins and output_format not in ("text", "json"):
        raise click.UsageError("--origins goes with --format text or json")
    if origins and project:
        raise click.UsageError("--origins does not go with --project, as the catalog's lines may name other projects")
    catalog, flavors = _read(path, source, project)
    if globs:
        chosen = {name for glob in globs for name in _matching(catalog, glob)}
        flavors = [each for each in flavors if each.declared.name in chosen]
    if output_format == "json":
        output.show_json(flavor_list.list_json(flavors))
    elif output_format == "csv":
        click.echo(flavor_list.list_csv(flavors, bool(project)), nl=False)
    elif output_format == "markdown":
        click.echo(flavor_list.list_markdown(flavors), nl=False)
    else:
        page = output.new_page()
        if flavors:
            (flavor_list.write_list_with_origins if origins else flavor_list.write_list)(page, flavors)
        page.heading(count(len(flavors), "flavor") + (f" for {project}" if project else ""))
        output.show(page)


def _read(path: Path, source: sources.HostSource, project: str | None) -> tuple[Catalog, list[ListedFlavor]]:
    if not (project or source.live or source.snapshot):
        catalog = inputs.readable_catalog(path)
        return catalog, [ListedFlavor(declared) for declared in catalog.flavors.values()]

    def project_ids(cloud: Cloud) -> list[str]:
        return [find_project_id(cloud, project)] if project else []

    given = running_cloud.Inputs(path, (), source)
    read = running_cloud.read_running_cloud(given, as_planned=True, servers="unused", quotas_of=project_ids)
    catalog, cloud, existing = read.catalog, read.cloud, None if read.hosts_only else read.existing
    applied = {
        name: replace(each, flavor=cloud.flavors.get(name, each.flavor)) for name, each in catalog.flavors.items()
    }
    if not project:
        return catalog, [ListedFlavor(declared) for declared in applied.values()]
    project_id = find_project_id(cloud, project, catalog_only=existing is None)
    usable = project_flavors(catalog, cloud, existing, project_id)
    notes = [*read.notes, *notes_on_project(cloud, project_id)]
    if any(each.quota_allows is None for each in usable.values()):
        where = read.source_description if existing else "the catalog: use --live or --snapshot"
        notes.append(f"the quota of {project} is not known from {where}")
    elif usable and not existing:
        notes.append("only the limits that the catalog sets are counted: --live or --snapshot adds the cloud's")
    output.remarks("note", notes)
    return catalog, [ListedFlavor(applied[name], each) for name, each in usable.items()]


def _matching(catalog: Catalog, glob: str) -> list[str]:
    names = [name for name in catalog.flavors if name == glob or fnmatch.fnmatchcase(name, glob)]
    if not names:
        fix = did_you_mean(nearest(glob, catalog.flavors), "leave out --flavor to see them all")
        raise InputError(f"no flavor of the catalog matches {glob}", fix)
    return names
