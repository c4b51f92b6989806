"""flavorctl explain"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from flavorctl.cli import inputs, options, output, running_cloud, sources
from flavorctl.cli.help_text import CommandWithExamples
from flavorctl.errors import InputError
from flavorctl.explain.explanation import explain_request
from flavorctl.explain.notes import HINTS_THAT_NEED_SERVERS
from flavorctl.lint.hints import check_hints
from flavorctl.model import Cloud, Flavor
from flavorctl.nova.hints import parse_hints
from flavorctl.nova.request import BootRequest
from flavorctl.report.explain.explanation import explain_json, write_explanation
from flavorctl.simulate.lookup import find_flavor, find_host, find_project_id, find_server, find_zone, host_named

# The simulator loads NumPy, so the functions that need it import it themselves.
if TYPE_CHECKING:
    from flavorctl.explain.now.explanation import ExplanationNow
    from flavorctl.simulate.requests import MoveKind


def _image_properties(_context: click.Context, _parameter: click.Parameter, pairs: Sequence[str]) -> Mapping[str, str]:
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


def _zone(context: click.Context, parameter: click.Parameter, name: str | None) -> str | None:
    if name and ":" in name:
        raise click.BadParameter("ZONE:HOST skips Nova's filters and is not simulated: give the host with --host")
    return options.not_empty(context, parameter, name)


class _BootOptions(NamedTuple):
    """What the options say of the request, with its project and host as the user named them."""

    project: str | None
    zone: str | None
    host: str | None
    image: Mapping[str, str]
    hints: Mapping[str, Sequence[str]]
    volume_backed: bool


@click.command(
    "explain",
    cls=CommandWithExamples,
    examples={
        "See which hosts a flavor can land on, and what rules out the others": "flavorctl explain catalog m1.large",
        "See why a server's boot failed, or where it can move": "flavorctl explain catalog --server web-1",
    },
)
@click.argument("arguments", nargs=-1, type=click.Path(readable=False), metavar="[PATH] [FLAVOR]")
@options.include_root
@click.option("--now", is_flag=True, help="Judge the cloud as it is used at this moment, and rank the hosts.")
@click.option(
    "--server",
    metavar="ID_OR_NAME",
    callback=options.not_empty,
    help="Explain the request that this server booted with, on the cloud as it is now. --zone, --hint and "
    "--image-property add what an older API hides.",
)
@click.option(
    "--move",
    type=click.Choice(("cold", "live", "evacuate")),
    help="Show where --server can move. For an evacuation, its host is taken to be down.",
)
@click.option(
    "--resize-to", metavar="FLAVOR", callback=options.not_empty, help="Show where a resize of --server can land."
)
@click.option(
    "--project",
    metavar="NAME",
    callback=options.not_empty,
    help="Boot as a member of this project: a name, NAME@DOMAIN or an id. Default: any that may use the flavor.",
)
@click.option("--zone", metavar="NAME", callback=_zone, help="Boot into this availability zone.")
@click.option(
    "--host",
    metavar="NAME",
    callback=options.not_empty,
    help="Boot on, or move to, this host, named as its service or hypervisor. Every filter still runs.",
)
@click.option(
    "--image-property",
    "image",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_image_properties,
    help="A property of the image, or its id, disk_format, min_ram (MiB), min_disk (GiB) or size (bytes). "
    "Repeatable. Default: an image that suits the flavor.",
)
@click.option("--boot-from-volume", is_flag=True, help="The root disk is a volume, and takes no room on the host.")
@options.hint
@options.hints
@options.show_all
@options.output_format()
@running_cloud.source_options
def command(
    arguments: tuple[str, ...],
    now: bool,
    server: str | None,
    move: "MoveKind | None",
    resize_to: str | None,
    project: str | None,
    zone: str | None,
    host: str | None,
    image: Mapping[str, str],
    boot_from_volume: bool,
    hint: tuple[str, ...],
    hints: str | None,
    show_all: bool,
    output_format: str,
    nova_conf: Sequence[Path],
    source: sources.HostSource,
) -> None:
    """Show where a flavor or a server can land, and why not elsewhere.

    \b
    explain PATH FLAVOR            on empty hosts, with the catalog applied
    explain [PATH] FLAVOR --now    on the cloud as it is, with the hosts ranked
    explain [PATH] --server NAME   why its boot failed, or where it can move

    FLAVOR is a name or an id. --now and --server read the live cloud unless --snapshot is given.

    Each stage of the scheduler is shown with the hosts that it leaves. - marks hosts that it removes, and ? hosts that
    cannot be judged. A "then:" line shows the result of trying the fix on the model.

    The exit status is 0 whenever there is an explanation, even for a request with no host.
    """
    asked = _BootOptions(project, zone, host, image, parse_hints(hint, hints), boot_from_volume)
    if (move or resize_to) and not server:
        raise click.UsageError(f"{'--move' if move else '--resize-to'} needs --server")
    if server:
        _check_server_options(arguments, asked, move, resize_to)
        given = running_cloud.Inputs(Path(arguments[0]) if arguments else None, nova_conf, source)
        _explain_server(given, server, "resize" if resize_to else move, resize_to, asked, show_all, output_format)
    elif now:
        if len(arguments) not in (1, 2) or _is_catalog(arguments[-1]):
            raise click.UsageError("--now takes FLAVOR, or PATH and FLAVOR")
        given = running_cloud.Inputs(Path(arguments[0]) if len(arguments) == 2 else None, nova_conf, source)
        _explain_boot_now(given, arguments[-1], asked, show_all, output_format)
    elif len(arguments) != 2:
        raise click.UsageError("give PATH and FLAVOR; only --now and --server work without a catalog")
    elif nova_conf:
        raise click.UsageError("--nova-conf is for --now and --server without a catalog")
    else:
        _explain_on_empty_hosts(Path(arguments[0]), arguments[1], asked, source, show_all, output_format)


def _is_catalog(argument: str) -> bool:
    """A flavor may have the name of a folder, so a folder counts only if it is written as a path."""
    if os.sep in argument or argument == os.curdir:
        return os.path.exists(argument)
    return argument.endswith((".yaml", ".yml")) and os.path.isfile(argument)


def _check_server_options(
    arguments: Sequence[str], asked: _BootOptions, move: str | None, resize_to: str | None
) -> None:
    if len(arguments) > 1:
        raise click.UsageError("--server takes no FLAVOR: the server has its own, and --resize-to names another")
    if move and resize_to:
        raise click.UsageError("give either --move or --resize-to")
    if resize_to and asked.host:
        raise click.UsageError("a resize takes no destination, so --host does not go with --resize-to")
    if asked.project or asked.volume_backed:
        option = "--project" if asked.project else "--boot-from-volume"
        raise click.UsageError(f"{option} does not go with --server, which reads that from the server")
    if "group" in asked.hints:
        raise click.UsageError("the hint group does not go with --server, which reads the group from the server")


def _explain_on_empty_hosts(
    path: Path, flavor: str, asked: _BootOptions, source: sources.HostSource, show_all: bool, output_format: str
) -> None:
    catalog, hints = inputs.readable_catalog(path), asked.hints
    needs_servers = not HINTS_THAT_NEED_SERVERS.isdisjoint(hints)
    judged = sources.catalog_on_hosts(catalog, source, servers=needs_servers, server_groups="group" in hints)
    catalog, cloud = judged.catalog, judged.cloud
    existing = None if judged.hosts_only else judged.existing
    project_id = find_project_id(cloud, asked.project, catalog_only=existing is None) if asked.project else None
    found = find_flavor(cloud, flavor, catalog_only=existing is None)
    host = asked.host and (host_named(cloud, asked.host) or asked.host)
    boot = BootRequest(found, project_id, asked.zone, host, asked.image, hints, asked.volume_backed)
    explanation = explain_request(catalog, cloud, existing, boot, check_hints(hints, catalog.scheduler))
    if output_format == "json":
        output.show_json(explain_json(explanation))
        return
    page = output.new_page()
    write_explanation(page, explanation, judged.source_description, asked.project, show_all)
    output.show(page)


def _explain_boot_now(
    given: running_cloud.Inputs, flavor: str, asked: _BootOptions, show_all: bool, output_format: str
) -> None:
    from flavorctl.explain.now.explanation import explain_now
    from flavorctl.simulate.requests import Request
    from flavorctl.simulate.simulator import Simulator

    def project_ids(cloud: Cloud) -> list[str]:
        return [find_project_id(cloud, asked.project)] if asked.project else []

    read = running_cloud.read_running_cloud(given, quotas_of=project_ids)
    catalog, project = read.catalog, next(iter(project_ids(read.cloud)), None)
    boot = BootRequest(_flavor_of_cloud(read, flavor), project, volume_backed=asked.volume_backed)
    sim = Simulator(read.cloud, catalog.scheduler, catalog.quota_driver, any_project=True)
    warnings = check_hints(asked.hints, catalog.scheduler)
    explanation = explain_now(catalog, sim, Request(_with_options(boot, asked, read)), None, warnings, read.notes)
    _show_now(explanation, read.source_description, show_all, output_format)


def _explain_server(
    given: running_cloud.Inputs,
    id_or_name: str,
    how: "MoveKind | None",
    resize_to: str | None,
    asked: _BootOptions,
    show_all: bool,
    output_format: str,
) -> None:
    from flavorctl.explain.now.explanation import explain_now
    from flavorctl.simulate.simulator import Simulator

    def project_ids(cloud: Cloud) -> list[str]:
        return [find_server(cloud, id_or_name).project] if how in (None, "resize") else []

    read = running_cloud.read_running_cloud(given, quotas_of=project_ids, fault_of=id_or_name)
    catalog, server = read.catalog, find_server(read.cloud, id_or_name)
    if how and asked.zone and server.zone not in (None, asked.zone):
        message = f"{server.name} is bound to the zone {server.zone}, and a move cannot take it to {asked.zone}"
        raise InputError(message, "leave out --zone, which is for a server whose zone the API does not show")
    flavor = _flavor_of_cloud(read, resize_to) if resize_to else None
    sim = Simulator(read.cloud, catalog.scheduler, catalog.quota_driver)
    request = sim.request_to_move(server, how, flavor) if how else sim.request_of(server)
    request = replace(request, boot=_with_options(request.boot, asked, read))
    warnings = check_hints(asked.hints, catalog.scheduler)
    explanation = explain_now(catalog, sim, request, server, warnings, read.notes)
    _show_now(explanation, read.source_description, show_all, output_format)


def _flavor_of_cloud(read: sources.CatalogOnHosts, name_or_id: str) -> Flavor:
    if name_or_id in read.catalog.flavors and name_or_id not in read.cloud.flavors:
        message = f"the cloud does not have the flavor {name_or_id} yet"
        raise InputError(message, "`flavorctl apply` creates it; `flavorctl simulate --boot` shows where it would fit")
    return find_flavor(read.cloud, name_or_id)


def _with_options(boot: BootRequest, asked: _BootOptions, read: sources.CatalogOnHosts) -> BootRequest:
    """The options add to a server's own request, for what an older API does not show."""
    return replace(
        boot,
        zone=find_zone(read.cloud, asked.zone, read.catalog.scheduler) if asked.zone else boot.zone,
        host=find_host(read.cloud, asked.host) if asked.host else boot.host,
        image_properties={**boot.image_properties, **asked.image},
        hints={**boot.hints, **asked.hints},
    )


def _show_now(explanation: "ExplanationNow", source: str, show_all: bool, output_format: str) -> None:
    from flavorctl.report.explain.now import explain_now_json, write_explanation_now

    if output_format == "json":
        output.show_json(explain_now_json(explanation))
        return
    page = output.new_page()
    write_explanation_now(page, explanation, source, show_all)
    output.show(page)
