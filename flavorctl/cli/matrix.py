"""flavorctl matrix"""

import sys
from pathlib import Path

import click

from flavorctl.cli import inputs, options, output, sources
from flavorctl.cli.help_text import CommandWithExamples
from flavorctl.report.matrix import matrix_json, write_matrix
from flavorctl.simulate.lookup import find_project_id, notes_on_project
from flavorctl.simulate.matrix import flavor_matrix


@click.command(
    "matrix",
    cls=CommandWithExamples,
    examples={
        "See where each flavor lands on the hosts that the catalog declares": "flavorctl matrix catalog",
        "See where one project can land in the live cloud": "flavorctl matrix catalog --live --project web",
    },
)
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

    Hosts are treated as empty, and the catalog as applied. Without --live or --snapshot, the catalog's declared hosts
    are used. A cell such as 2/3 means two of the class's three hosts, and a disabled host takes nothing. ? marks hosts
    that cannot be judged, and ! a class that the flavor should not reach.

    Flavors with the same result share a row, unless --all is given. --format json names every host.
    """
    catalog = inputs.readable_catalog(path)
    judged = sources.catalog_on_hosts(catalog, source)
    project_id = None
    if project:
        project_id = find_project_id(judged.cloud, project, catalog_only=judged.existing is None or judged.hosts_only)
        output.remarks("note", notes_on_project(judged.cloud, project_id))
    matrix = flavor_matrix(judged.catalog, judged.cloud, project_id, zone)
    if output_format == "json":
        sys.stdout.writelines(matrix_json(matrix))
        return
    page = output.new_page()
    request = (f" for {project}" if project else "") + (f" in the zone {zone}" if zone else "")
    page.paragraph((f"Where flavors can land{request}, on {judged.source_description}", "bold"))
    write_matrix(page, matrix, show_all)
    output.show(page)
