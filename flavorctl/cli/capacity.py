"""flavorctl capacity"""

import click

from flavorctl.cli import options, output, running_cloud
from flavorctl.cli.help_text import CommandWithExamples
from flavorctl.cli.sources import CatalogOnHosts
from flavorctl.simulate.lookup import find_project_id, find_zone, notes_on_project


@click.command(
    "capacity",
    cls=CommandWithExamples,
    examples={
        "Count what still fits in the live cloud": "flavorctl capacity catalog --live",
        "Print the same as metrics for Prometheus": "flavorctl capacity catalog --live --format prometheus",
    },
)
@click.option(
    "--project",
    metavar="NAME",
    callback=options.not_empty,
    help="Count for this project. Default: any that may use the flavor.",
)
@click.option(
    "--zone",
    metavar="NAME",
    callback=options.not_empty,
    help="Count only in this availability zone. Default: all zones.",
)
@click.option(
    "--boot-from-volume",
    is_flag=True,
    help="Count servers whose root disk is a volume. Ephemeral disks and swap still take local disk.",
)
@options.show_all
@options.output_format("csv", "prometheus")
@running_cloud.input_options
def command(
    given: running_cloud.Inputs,
    project: str | None,
    zone: str | None,
    boot_from_volume: bool,
    show_all: bool,
    output_format: str,
) -> None:
    """Count how many more of each flavor fit, and check headroom.

    Without --live or --snapshot, the catalog's declared hosts are used, and treated as empty. Without PATH, the live
    cloud is counted as it is.

    A resource's capacity is its total less what is reserved, times the allocation ratio. Hosts that are disabled or
    down are left out, and a host in two classes counts in both. Quotas and retired flavors are left out. Servers are
    taken to boot from an image that asks for nothing.

    Exits with 1 if a node class does not have its `headroom`, and still writes the whole result. Headroom is judged on
    the whole class, whatever --project, --zone and --boot-from-volume say. On a large cloud, --all also tries the
    losses of hosts that were skipped to save time.
    """
    # These load NumPy, which --help does not need.
    from flavorctl.report.capacity import capacity_json, write_capacity
    from flavorctl.report.capacity_exports import capacity_csv, capacity_metrics
    from flavorctl.simulate.capacity.classes import BootOptions, class_capacities, needs_servers
    from flavorctl.simulate.capacity.headroom import headroom_notes, judge_headroom
    from flavorctl.simulate.simulator import Simulator

    read = running_cloud.read_running_cloud(
        given, as_planned=bool(given.path), servers=lambda catalog: "if known" if needs_servers(catalog) else "unused"
    )
    catalog, cloud, with_usage = read.catalog, read.cloud, read.existing is not None
    project_id, project_notes = _find_project(read, project)
    boots = BootOptions(project_id, find_zone(cloud, zone, catalog.scheduler) if zone else None, boot_from_volume)
    sim = Simulator(cloud, catalog.scheduler, catalog.quota_driver, any_project=True)
    classes = class_capacities(sim, catalog, boots)
    has_headroom = any(node_class.headroom for node_class in catalog.node_classes.values())
    whole_classes = class_capacities(sim, catalog) if zone and has_headroom else classes
    headrooms = judge_headroom(sim, whole_classes, try_all=show_all)
    notes = [*read.notes, *project_notes, *headroom_notes(sim, whole_classes)]
    if zone and has_headroom:
        notes.append("headroom is judged on each whole class, in all zones")
    if output_format == "json":
        output.show_json(capacity_json(classes, headrooms, with_usage, notes))
    elif output_format == "csv":
        click.echo(capacity_csv(classes, headrooms), nl=False)
    elif output_format == "prometheus":
        boot = "volume" if boot_from_volume else None
        labels = {"region": cloud.region, "project": project, "zone": zone, "boot": boot}
        given_labels = {name: value for name, value in labels.items() if value}
        click.echo(capacity_metrics(classes, headrooms, given_labels, cloud.has_down_cell), nl=False)
    else:
        page = output.new_page()
        page.paragraph((_title(read, project, zone, boot_from_volume), "bold"))
        write_capacity(page, classes, headrooms, with_usage, show_all)
        output.show(page)
    output.remarks("note", notes)
    click.get_current_context().exit(int(any(each.status == "broken" for each in headrooms.values())))


def _find_project(read: CatalogOnHosts, project: str | None) -> tuple[str | None, list[str]]:
    """Return the project's id, and notes on what its count takes for granted."""
    if not project:
        return None, []
    project_id = find_project_id(read.cloud, project, catalog_only=read.existing is None or read.hosts_only)
    quota_note = f"the counts say what fits on the hosts, and the quota of {project} may allow fewer"
    return project_id, [quota_note, *notes_on_project(read.cloud, project_id)]


def _title(read: CatalogOnHosts, project: str | None, zone: str | None, boot_from_volume: bool) -> str:
    parts = (
        "Capacity",
        f" for {project}" if project else "",
        f" in the zone {zone}" if zone else "",
        " with boots from a volume" if boot_from_volume else "",
        f" on {read.source_description}",
        "" if read.existing else ", which counts as empty",
    )
    return "".join(parts)
