"""flavorctl simulate"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import click

from flavorctl.catalog.nodes import without_placeholders
from flavorctl.cli import options, output, running_cloud
from flavorctl.cli.help_text import CommandWithExamples
from flavorctl.cli.named_counts import NamedCount
from flavorctl.cli.sources import CatalogOnHosts
from flavorctl.errors import InputError
from flavorctl.model import Cloud
from flavorctl.simulate import lookup
from flavorctl.simulate.what_if.scenario import (
    GROUP_POLICIES,
    MOST_ADDED_HOSTS,
    MOST_BOOTS,
    MOST_BOOTS_IN_A_GROUP,
    Scenario,
)

NamedCounts = Sequence[tuple[str, int]]


@click.command(
    "simulate",
    cls=CommandWithExamples,
    examples={
        "See whether the servers of a zone would fit elsewhere": "flavorctl simulate catalog --live --lose zone=az1",
        "Try 100 boots with 2 new hosts": "flavorctl simulate catalog --live --add-hosts general=2 --boot m1.large=100",
    },
)
@click.option("--lose", multiple=True, metavar="HOST|zone=NAME", help="Treat a host or a zone as down. Repeatable.")
@click.option(
    "--add-hosts",
    multiple=True,
    type=NamedCount(MOST_ADDED_HOSTS),
    metavar="CLASS=N",
    help="Add empty copies of a node class's commonest host, or of the host of that name. They go to the zones that "
    "need them. Repeatable.",
)
@click.option(
    "--boot", multiple=True, type=NamedCount(MOST_BOOTS), metavar="FLAVOR=COUNT", help="Boot servers. Repeatable."
)
@click.option(
    "--project",
    metavar="NAME",
    callback=options.not_empty,
    help="Boot in this project, and within its quotas. Default: no quota applies.",
)
@click.option("--zone", metavar="NAME", callback=options.not_empty, help="Boot in this availability zone.")
@click.option("--group", type=click.Choice(GROUP_POLICIES), help="Boot into one new server group with this policy.")
@options.show_all
@options.output_format()
@running_cloud.input_options
def command(
    given: running_cloud.Inputs,
    lose: Sequence[str],
    add_hosts: NamedCounts,
    boot: NamedCounts,
    project: str | None,
    zone: str | None,
    group: str | None,
    show_all: bool,
    output_format: str,
) -> None:
    """Simulate losing hosts, adding hosts and booting servers.

    These happen in that order, as if the catalog were applied, and nothing changes in the cloud. The servers of lost
    hosts are evacuated, largest first. New servers boot one at a time, in the order of the --boot options. With none of
    these options, it shows only what is free, and how much of that no flavor can use.

    Without --live or --snapshot, the catalog's declared hosts are used, and treated as empty. Without PATH, the live
    cloud is read.

    Exits with 1 if a server finds no place, and then says how many more hosts would help.
    """
    # Imported here, so that --help starts without NumPy.
    from flavorctl.report.simulation import simulation_json, write_simulation
    from flavorctl.simulate.what_if.run import simulate

    for name, value in (("--project", project), ("--zone", zone), ("--group", group)):
        if value is not None and not boot:
            raise click.UsageError(f"{name} is about new servers, so it needs --boot")
    for name, counts, most in (
        ("--boot with --group", boot, MOST_BOOTS_IN_A_GROUP) if group else ("--boot", boot, MOST_BOOTS),
        ("--add-hosts", add_hosts, MOST_ADDED_HOSTS),
    ):
        if sum(number for _, number in counts) > most:
            raise click.UsageError(f"the numbers of {name} add up to more than the limit of {most:,}")

    def project_ids(cloud: Cloud) -> list[str]:
        return [] if project is None else [lookup.find_project_id(cloud, project)]

    read = running_cloud.read_running_cloud(given, as_planned=True, servers="if known", quotas_of=project_ids)
    read = read._replace(cloud=without_placeholders(read.cloud))  # A class that lists no hosts starts with none.
    cloud, catalog_only = read.cloud, read.existing is None or read.hosts_only
    scenario = replace(
        _losses(read, lose),
        added_hosts=_added_hosts(read, add_hosts),
        boots=tuple((lookup.find_flavor(cloud, name, catalog_only=catalog_only), number) for name, number in boot),
        project=None if project is None else lookup.find_project_id(cloud, project, catalog_only=catalog_only),
        zone=None if zone is None else lookup.find_zone(cloud, zone, read.catalog.scheduler),
        group_policy=group,
    )
    result = simulate(read.catalog, cloud, scenario)
    notes = (*read.notes, *lookup.notes_on_project(cloud, scenario.project), *result.notes)
    result = replace(result, notes=tuple(dict.fromkeys(notes)))
    if output_format == "json":
        output.show_json(simulation_json(result))
    else:
        page = output.new_page()
        source = read.source_description + ("" if read.existing else ", which counts as empty")
        write_simulation(page, result, source, show_all)
        output.show(page)
    click.get_current_context().exit(int(bool(result.stuck or result.unplaced)))


def _losses(read: CatalogOnHosts, names: Sequence[str]) -> Scenario:
    if names and read.existing and read.cloud.servers is None:
        fix = "use --live, or take a new snapshot with `flavorctl snapshot`"
        raise InputError(f"--lose needs the list of servers, and there is none in {read.source_description}", fix)
    zones = [name.removeprefix("zone=") for name in names if name.startswith("zone=")]
    hosts = {lookup.find_host(read.cloud, name) for name in names if not name.startswith("zone=")}
    for zone in zones:
        hosts |= lookup.find_hosts_of_zone(read.cloud, zone, read.catalog.scheduler)
    return Scenario(frozenset(hosts), frozenset(zones))


def _added_hosts(read: CatalogOnHosts, counts: NamedCounts) -> Counter[str]:
    added, classes = Counter[str](), read.catalog.node_classes
    for name, number in counts:
        if name not in classes and (not classes or lookup.host_named(read.cloud, name)):
            added[lookup.find_host(read.cloud, name)] += number
        else:
            added[lookup.find_node_class(read.catalog, name)] += number
    return added
