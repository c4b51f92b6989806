"""flavorctl list"""

import fnmatch
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import click

from flavorctl.catalog.declared import Catalog, DeclaredFlavor
from flavorctl.cli import inputs, options, output, running_cloud, sources
from flavorctl.cli.help_text import CommandWithExamples
from flavorctl.errors import CloudError, InputError
from flavorctl.model import Cloud
from flavorctl.phrases import count
from flavorctl.report import flavor_list
from flavorctl.report.flavor_list import ListedFlavor, OtherFlavor
from flavorctl.simulate.flavor_use import use_by_flavor
from flavorctl.simulate.lookup import find_project_id, notes_on_project
from flavorctl.simulate.project_flavors import project_flavors
from flavorctl.spelling import did_you_mean, nearest


@click.command(
    "list",
    cls=CommandWithExamples,
    examples={
        "See which flavors are in use, and by whom": "flavorctl list catalog --live",
        "Print a page for the users of one project": "flavorctl list catalog --project web --live --format markdown",
    },
)
@options.catalog_path
@click.option("--flavor", "globs", metavar="GLOB", multiple=True, help="List only these flavors. Repeatable.")
@click.option(
    "--project",
    metavar="NAME",
    callback=options.not_empty,
    help="List what this project can boot, in which zones, and how many its quota allows.",
)
@click.option("--origins", is_flag=True, help="Show the file and line that each value comes from.")
@options.output_format("csv", "markdown")
@sources.source_options
def command(
    path: Path, globs: Sequence[str], project: str | None, origins: bool, output_format: str, source: sources.HostSource
) -> None:
    """List the catalog's flavors, or those that one project can boot.

    Shows each flavor as it results from its family, profiles and overrides.

    With --live or --snapshot, the list is of that cloud with the catalog applied. Each flavor then shows its servers
    and their projects. A server counts under the flavor name that it booted with. Old names follow, and so do the
    flavors outside the catalog that are in use.

    With --project, the list names no other project, so you can give it to that project's users. It leaves out the
    flavors that the project may not use, and those whose hosts are all reserved for others. Zones are judged on empty
    hosts, and quotas as if nothing were in use.
    """
    if origins and output_format not in ("text", "json"):
        raise click.UsageError("--origins goes with --format text or json")
    if origins and project:
        raise click.UsageError("--origins does not go with --project, as the catalog's lines may name other projects")
    others: list[OtherFlavor] | None = None
    if project:
        catalog, flavors = _read_for_project(path, source, project)
    elif source.live or source.snapshot:
        catalog, flavors, others = _read_with_use(path, source)
    else:
        catalog = inputs.readable_catalog(path)
        flavors = [ListedFlavor(declared) for declared in catalog.flavors.values()]
    if globs:
        names = [*catalog.flavors, *(other.name for other in others or ())]
        chosen = {name for glob in globs for name in _matching(catalog, names, glob)}
        flavors = [each for each in flavors if each.declared.name in chosen]
        others = others and [other for other in others if other.name in chosen]
    if output_format == "json":
        output.show_json(flavor_list.list_json(flavors, others))
    elif output_format == "csv":
        click.echo(flavor_list.list_csv(flavors, others, bool(project)), nl=False)
    elif output_format == "markdown":
        click.echo(flavor_list.list_markdown(flavors, others or ()), nl=False)
    else:
        page = output.new_page()
        if flavors:
            (flavor_list.write_list_with_origins if origins else flavor_list.write_list)(page, flavors)
        flavor_list.write_other_flavors(page, others or ())
        page.heading(count(len(flavors), "flavor") + (f" for {project}" if project else ""))
        output.show(page)


def _as_applied(catalog: Catalog, cloud: Cloud) -> dict[str, DeclaredFlavor]:
    return {name: replace(each, flavor=cloud.flavors.get(name, each.flavor)) for name, each in catalog.flavors.items()}


def _read_with_use(path: Path, source: sources.HostSource) -> tuple[Catalog, list[ListedFlavor], list[OtherFlavor]]:
    as_written = inputs.readable_catalog(path)
    read = sources.read_hosts(as_written, source, lambda cloud_options: _read_live(as_written, cloud_options), False)
    catalog, cloud = read.catalog, read.cloud
    if cloud.has_down_cell:
        output.remarks("note", ["a cell is down, so each flavor may have more servers than are counted"])
    elif cloud.servers is None:
        output.remarks("note", [f"what is in use is unknown, as {read.source_description} gives no list of servers"])
    use = use_by_flavor(catalog, cloud)
    flavors = [ListedFlavor(declared, use=use[name]) for name, declared in _as_applied(catalog, cloud).items()]
    others = [
        OtherFlavor(name, cloud.flavors.get(name), catalog.new_names.get(name), each)
        for name, each in use.items()
        if name not in catalog.flavors
    ]
    return catalog, flavors, others


def _read_live(catalog: Catalog, cloud_options: options.CloudOptions) -> Cloud:
    """One listing of the servers is enough here. Credentials that may not list them still get the flavors."""
    from flavorctl.cloud.servers import list_servers, server_of

    session = inputs.session_for(catalog, cloud_options)
    cloud = inputs.cloud_without_quotas(catalog, session, usage=False, allow_down_cells=True)
    try:
        with output.reading_progress() as report:
            listed = list_servers(session.reporting_to(report))
    except CloudError as error:
        if error.status != 403:
            raise
        output.remarks("note", ["Nova's policy does not let these credentials list the servers of all projects"])
        return cloud
    servers = tuple(server_of(body) for body in listed if not body.is_in_down_cell)
    return replace(
        cloud, servers=servers, servers_in_down_cells=frozenset(body.id for body in listed if body.is_in_down_cell)
    )


def _read_for_project(path: Path, source: sources.HostSource, project: str) -> tuple[Catalog, list[ListedFlavor]]:
    given = running_cloud.Inputs(path, (), source)
    read = running_cloud.read_running_cloud(
        given, as_planned=True, servers="unused", quotas_of=lambda cloud: [find_project_id(cloud, project)]
    )
    catalog, cloud, existing = read.catalog, read.cloud, None if read.hosts_only else read.existing
    applied = _as_applied(catalog, cloud)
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


def _matching(catalog: Catalog, names: Collection[str], glob: str) -> list[str]:
    matches = [name for name in names if name == glob or fnmatch.fnmatchcase(name, glob)]
    if not matches:
        near = catalog.new_names.get(glob) or nearest(glob, names)
        fix = did_you_mean(near, "leave out --flavor to see them all")
        raise InputError(f"no flavor of the catalog matches {glob}", fix)
    return matches
