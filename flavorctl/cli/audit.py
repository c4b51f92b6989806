"""flavorctl audit"""

from dataclasses import replace
from pathlib import Path

import click

from flavorctl.catalog.admin_projects import default_admin_projects
from flavorctl.cli import options, output
from flavorctl.cli.help_text import CommandWithExamples
from flavorctl.cli.running_cloud import Inputs, read_running_cloud
from flavorctl.cli.sources import HostSource
from flavorctl.explain.promises import Promises


@click.command(
    "audit",
    cls=CommandWithExamples,
    examples={
        "Check the servers of all projects": "flavorctl audit catalog",
        "Print the commands for every server, from a snapshot": "flavorctl audit catalog --snapshot cloud.json --all",
    },
)
@options.catalog_path
@options.snapshot
@click.option(
    "--admin-project",
    "admin_projects",
    multiple=True,
    metavar="NAME",
    help="A project in which admins boot servers, whatever the access lists say. Repeatable. Default: admin.",
)
@click.option("--strict", is_flag=True, help="Also fail on servers whose flavor has changed, is retired or is gone.")
@options.show_all
@options.output_format()
@options.cloud
def command(
    path: Path,
    snapshot: Path | None,
    admin_projects: tuple[str, ...],
    strict: bool,
    show_all: bool,
    output_format: str,
    cloud_options: options.CloudOptions,
) -> None:
    """Find running servers that the catalog does not allow.

    Reads the servers of all projects, changes nothing, and prints the commands that would fix each problem. Servers
    with the same problem are shown together, with the commands for the first. If a server has several problems, fix the
    first and audit again.

    A server on a wrong host, or with a flavor that its project may not use, is an error. One whose flavor has changed,
    is retired or is gone is a warning. The exit status is 1 on an error, and while a cell is down.
    """
    # Imported here, so that --help starts without NumPy.
    from flavorctl.audit import audit
    from flavorctl.report.audit import audit_json, write_audit

    source = HostSource(snapshot=snapshot, default_cloud=cloud_options)
    read = read_running_cloud(Inputs(path, (), source))
    cloud = read.existing or read.cloud
    promises = Promises(read.catalog, cloud)
    default_admins = default_admin_projects(cloud.projects)
    result = audit(promises, {promises.directory.parse(name).id for name in admin_projects} or default_admins)
    result = replace(result, notes=(*result.notes, *read.notes))
    if output_format == "json":
        output.show_json(audit_json(result))
    else:
        page = output.new_page()
        write_audit(page, result, show_all)
        output.show(page)
    failed = cloud.has_down_cell or any(strict or problem.severity == "error" for problem in result.problems)
    click.get_current_context().exit(1 if failed else 0)
