"""flavorctl explain"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import click

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.nodes import class_nodes, declared_hardware, with_hardware
from flavorctl.catalog.projects import Directory
from flavorctl.cli import inputs, options, output, sources
from flavorctl.errors import InputError
from flavorctl.explain.fixes import Advisor, host_list
from flavorctl.lint.hints import check_hints, parse_hints
from flavorctl.model import Flavor
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.phrases import count, listing
from flavorctl.report.explain import Explanation, explain_json, write_explanation
from flavorctl.spelling import did_you_mean, nearest
from flavorctl.units import format_size


def _properties(_context: click.Context, _parameter: click.Parameter, pairs: Sequence[str]) -> Mapping[str, str]:
    properties: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not (name and equals):
            raise click.BadParameter(f"{pair!r} is not KEY=VALUE")
        if name.startswith("hw:"):
            raise click.BadParameter(f"{name} is a flavor's key: on an image it is {name.replace(':', '_', 1)}")
        if properties.setdefault(name, value) != value:
            raise click.BadParameter(f"{name} is given twice, with different values")
    return properties


@click.command("explain")
@options.catalog_path
@click.argument("flavor")
@click.option("--project", metavar="NAME", help="Boot as this project. Default: any that may use the flavor.")
@click.option("--zone", metavar="NAME", help="Boot into this availability zone.")
@click.option("--host", metavar="NAME", help="Boot on this compute service's host.")
@click.option(
    "--image-property",
    "image",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_properties,
    help="A property of the image. Repeatable.",
)
@click.option("--boot-from-volume", is_flag=True, help="The root disk is a volume, and takes no room on the host.")
@options.hint
@options.hints
@options.show_all
@options.output_format()
@sources.source_options
def command(
    path: Path,
    flavor: str,
    project: str | None,
    zone: str | None,
    host: str | None,
    image: Mapping[str, str],
    boot_from_volume: bool,
    hint: tuple[str, ...],
    hints: str | None,
    show_all: bool,
    output_format: str,
    source: sources.HostSource,
) -> None:
    """Show which stage and key removes which hosts, and the cure.

    FLAVOR is a name or an id, of the catalog or of the cloud. Hosts count as empty, and the catalog as applied. The
    exit status is 0 whenever there is an explanation, also for a flavor with no host.
    """
    asked = parse_hints(hint, hints)
    catalog = inputs.readable_catalog(path)
    servers = bool(asked.keys() & {"group", "same_host", "different_host"})
    judged = sources.cloud_to_judge(catalog, source, servers=servers, server_groups="group" in asked)
    catalog = judged.catalog
    if judged.hosts_only:
        judged = judged._replace(existing=None)
    project_id = _project(judged, project) if project else None
    boot = BootRequest(
        _flavor(judged, flavor), project_id, zone, host and _host(judged, host), image, asked, boot_from_volume
    )
    declared = catalog.flavors.get(boot.flavor.name)
    members = class_nodes(catalog.node_classes, judged.cloud)
    own_nodes = [node for name in (declared.node_classes if declared else ()) for node in members[name]]
    advisor = Advisor(Scheduler(judged.cloud, catalog.scheduler, any_project=True))
    notes = [*_notes(catalog, judged, boot), *_before_apply(catalog, judged, boot, advisor)]
    account = Explanation(advisor, boot, declared, own_nodes, check_hints(asked, catalog.scheduler), notes)
    if output_format == "json":
        output.show_json(explain_json(account))
        return
    page = output.new_page()
    page.paragraph((f"Where {boot.flavor.name} can land, on {judged.words}", "bold"))
    page.paragraph(_request(boot, project, declared.node_classes if declared else ()))
    write_explanation(page, account, show_all)
    output.show(page)


def _flavor(judged: sources.Judged, wanted: str) -> Flavor:
    flavors = judged.cloud.flavors
    if found := flavors.get(wanted) or next((flavor for flavor in flavors.values() if flavor.id == wanted), None):
        return found
    near = nearest(wanted, flavors, 0.6)
    if judged.existing:
        message, cure = f"neither the catalog nor the cloud has a flavor {wanted}", "`flavorctl matrix` lists them"
    else:
        message, cure = (
            f"the catalog has no flavor {wanted}",
            "add --live or --snapshot for one that only the cloud has",
        )
    raise InputError(message, did_you_mean(near, cure))


def _project(judged: sources.Judged, wanted: str) -> str:
    try:
        return Directory(judged.cloud.projects).parse(wanted).id
    except InputError:
        if judged.existing or any(project.name == wanted for project in judged.cloud.projects.values()):
            raise
        return wanted  # with no cloud to ask, it is a project that the catalog does not name


def _host(judged: sources.Judged, wanted: str) -> str:
    """A hypervisor's name stands for its service's, as `openstack server show` prints both."""
    nodes = judged.cloud.nodes
    if any(node.host == wanted for node in nodes):
        return wanted
    return next((node.host for node in nodes if node.root.name == wanted), wanted)


def _request(boot: BootRequest, project: str | None, classes: Sequence[str]) -> str:
    flavor = boot.flavor
    disk = "root disk on a volume" if boot.volume_backed else f"{flavor.disk}GiB disk"
    anyone = "any project" if flavor.public else "any of its projects" if flavor.projects else "an admin"
    parts = [
        f"{count(flavor.vcpus, 'vCPU')}, {format_size(flavor.ram, 'MiB')} RAM, {disk}",
        classes and f"node class {' or '.join(classes)}",
        f"for {project or anyone}",
        boot.zone and f"in the zone {boot.zone}",
        boot.host and f"on {boot.host}",
    ]
    return "; ".join(str(part) for part in parts if part)


def _notes(catalog: Catalog, judged: sources.Judged, boot: BootRequest) -> Iterator[str]:
    cloud, declared = judged.cloud, catalog.flavors.get(boot.flavor.name)
    if declared is None:
        yield f"the catalog does not name {boot.flavor.name}, so it is judged as the cloud has it"
    elif declared.retired:
        yield "the flavor is retired, so no project can boot it"
    if boot.project and boot.project not in cloud.projects:
        near = nearest(boot.project, cloud.projects)
        yield f"the catalog does not name the project {boot.project}" + (f"; did you mean {near}?" if near else "")
    if not catalog.scheduler.declared:
        yield "the catalog does not declare cloud.scheduler, so filters that are off by default may be on"
    if not boot.flavor.disk and not boot.volume_backed:
        yield "with no disk, members can boot it from a volume only: see --boot-from-volume"
    named = {server for hint in ("same_host", "different_host") for server in boot.hints.get(hint, ())}
    if cloud.servers is None and (named or "group" in boot.hints):
        yield "the hints refer to servers, which are known only with --live or --snapshot"
    elif unknown := named and named - {server.id for server in cloud.servers or ()}:
        yield f"there is no server {listing(unknown)}, and Nova does not say so"


def _before_apply(catalog: Catalog, judged: sources.Judged, boot: BootRequest, advisor: Advisor) -> Iterator[str]:
    """Whoever is chasing a failed boot must know if the cloud is not yet as the catalog says."""
    if judged.existing is None:
        return
    flavor = judged.existing.flavors.get(boot.flavor.name)
    if flavor is None:
        yield "the cloud does not have this flavor yet: `flavorctl apply` creates it"
        return
    cloud = with_hardware(judged.existing, declared_hardware(catalog.node_classes, judged.cloud))
    now = Scheduler(cloud, catalog.scheduler, any_project=True).place(replace(boot, flavor=flavor))
    then = advisor.scheduler.place(boot)
    if (now.hosts, now.undecided.keys()) != (then.hosts, then.undecided.keys()):
        hosts = host_list(now.hosts.union(now.undecided)) or "no host"
        yield f"until the catalog is applied, it reaches {hosts}: `flavorctl plan` shows what differs"
    elif then.hosts:
        yield "hosts count as empty: if boots still fail, `flavorctl capacity` shows the room that is left"
