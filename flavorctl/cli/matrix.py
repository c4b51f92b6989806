"""flavorctl matrix"""

import sys
from dataclasses import replace
from pathlib import Path

import click

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.projects import Directory
from flavorctl.cli import inputs, options, output, sources
from flavorctl.errors import InputError
from flavorctl.model import Cloud
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.phrases import listing
from flavorctl.report.matrix import matrix_json, write_matrix


@click.command("matrix")
@options.catalog_path
@click.option("--project", metavar="NAME", help="Judge for this project. Default: any that may use the flavor.")
@click.option("--zone", metavar="NAME", help="Judge boots into this availability zone.")
@options.show_all
@options.output_format()
@sources.source_options
def command(
    path: Path, project: str | None, zone: str | None, show_all: bool, output_format: str, source: sources.HostSource
) -> None:
    """Show where each flavor can land, by node class.

    Hosts count as empty, and the catalog as applied. Flavors that fare alike share a row, unless --all is given.
    --format json names every host.
    """
    catalog = inputs.readable_catalog(path)
    judged = sources.cloud_to_judge(catalog, source)
    catalog, cloud = judged.catalog, judged.cloud
    scheduler = Scheduler(cloud, _in_zone(catalog, cloud, zone) if zone else catalog.scheduler)
    project_id = _project_id(judged, project) if project else None
    flavors = [
        cloud.flavors[name] for name in dict.fromkeys([*catalog.flavors, *cloud.flavors]) if name in cloud.flavors
    ]
    outcomes = {f.name: scheduler.place(BootRequest(f, project_id)) if project else scheduler.reach(f) for f in flavors}
    if output_format == "json":
        sys.stdout.writelines(matrix_json(outcomes))
        return
    page = output.new_page()
    asked = (f" for {project}" if project else "") + (f" in the zone {zone}" if zone else "")
    page.paragraph((f"Where flavors can land{asked}, on {judged.words}", "bold"))
    write_matrix(page, catalog, cloud, outcomes, show_all)
    output.show(page)


def _project_id(judged: sources.Judged, project: str) -> str:
    try:
        return Directory(judged.cloud.projects).parse(project).id
    except InputError:
        if judged.existing and not judged.hosts_only:
            raise
    # With no cloud to ask, a misspelt name cannot be told from a project that the catalog has no need to name.
    output.say(f"note: the catalog does not name the project {project}, so it is judged as one with no grants or pins")
    return project


def _in_zone(catalog: Catalog, cloud: Cloud, zone: str) -> SchedulerConfig:
    """The configuration under which every boot asks for the zone."""
    zones = {a.availability_zone for a in cloud.aggregates.values() if a.availability_zone}
    zones.add(catalog.scheduler.default_availability_zone)
    if zone not in zones:
        raise InputError(f"there is no availability zone {zone}", f"use one of {listing(zones, 10)}")
    return replace(catalog.scheduler, default_schedule_zone=zone)
