"""flavorctl audit"""

from dataclasses import replace
from pathlib import Path

import click

from flavorctl.audit import audit
from flavorctl.cli import inputs, options, output
from flavorctl.cloud.servers import read_servers
from flavorctl.errors import InputError
from flavorctl.explain.promises import Promises
from flavorctl.report.audit import audit_json, write_audit


@click.command("audit")
@options.catalog_path
@options.snapshot
@click.option(
    "--admin-project",
    "admin_projects",
    multiple=True,
    metavar="NAME",
    help="A project in which admins boot servers, whatever the access lists say. Repeatable. Default: admin.",
)
@click.option("--strict", is_flag=True, help="Also fail on servers whose flavor is stale, retired or gone.")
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
    """Find running servers that break the catalog's promises.

    Reads the servers of all projects, changes nothing, and prints the commands that would fix each problem.
    """
    catalog = inputs.readable_catalog(path)
    if snapshot:
        cloud = inputs.snapshot_for(catalog, snapshot)
        if cloud.servers is None:
            raise InputError(f"{snapshot} does not list the servers", "take a new one with `flavorctl snapshot`")
    else:
        session = inputs.session_for(catalog, cloud_options)
        cloud = replace(inputs.cloud_for(catalog, session, usage=True), servers=read_servers(session))
    promises = Promises(catalog, cloud)
    default_admins = {
        each.id for each in cloud.projects.values() if (each.name, each.domain_id) == ("admin", "default")
    }
    result = audit(promises, {promises.directory.parse(name).id for name in admin_projects} or default_admins)
    if output_format == "json":
        output.show_json(audit_json(result))
    else:
        page = output.new_page()
        write_audit(page, result, show_all)
        output.show(page)
    failed = any(strict or problem.severity == "error" for problem in result.problems)
    click.get_current_context().exit(1 if failed else 0)
