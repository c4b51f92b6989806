"""flavorctl explain"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from flavorctl.cli import inputs, options, output, sources
from flavorctl.explain.explanation import explain_request
from flavorctl.explain.notes import HINTS_THAT_NEED_SERVERS
from flavorctl.lint.hints import check_hints
from flavorctl.nova.hints import parse_hints
from flavorctl.nova.request import BootRequest
from flavorctl.report.explain import explain_json, write_explanation
from flavorctl.simulate.lookup import find_flavor, find_project_id, host_named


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


def _name(_context: click.Context, _parameter: click.Parameter, name: str | None) -> str | None:
    """An unset shell variable gives an empty name, which must not pass for leaving the option out."""
    if name is not None and not name.strip():
        raise click.BadParameter("the name is empty")
    return name


def _zone(context: click.Context, parameter: click.Parameter, name: str | None) -> str | None:
    if name and ":" in name:
        raise click.BadParameter("ZONE:HOST skips Nova's filters and is not simulated: give the host with --host")
    return _name(context, parameter, name)


@click.command("explain")
@options.catalog_path
@click.argument("flavor")
@click.option(
    "--project", metavar="NAME", callback=_name, help="Boot as this project. Default: any that may use the flavor."
)
@click.option("--zone", metavar="NAME", callback=_zone, help="Boot into this availability zone.")
@click.option("--host", metavar="NAME", callback=_name, help="Boot on this compute host.")
@click.option(
    "--image-property",
    "image",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_image_properties,
    help="A property of the image, or its min_ram, min_disk or size. Repeatable.",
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
    """Show which stage and key removes which hosts, and how to fix that.

    FLAVOR is a name or an id, of the catalog or of the cloud. Hosts are treated as empty, and the catalog as
    applied. The exit status is 0 whenever there is an explanation, even for a flavor with no host.
    """
    parsed_hints = parse_hints(hint, hints)
    catalog = inputs.readable_catalog(path)
    needs_servers = not HINTS_THAT_NEED_SERVERS.isdisjoint(parsed_hints)
    judged = sources.catalog_on_hosts(catalog, source, servers=needs_servers, server_groups="group" in parsed_hints)
    catalog, cloud = judged.catalog, judged.cloud
    existing = None if judged.hosts_only else judged.existing
    project_id = find_project_id(cloud, project, catalog_only=existing is None) if project else None
    found = find_flavor(cloud, flavor, catalog_only=existing is None)
    host = host and (host_named(cloud, host) or host)
    boot = BootRequest(found, project_id, zone, host, image, parsed_hints, boot_from_volume)
    explanation = explain_request(catalog, cloud, existing, boot, check_hints(parsed_hints, catalog.scheduler))
    if output_format == "json":
        output.show_json(explain_json(explanation))
        return
    page = output.new_page()
    write_explanation(page, explanation, judged.source_description, project, show_all)
    output.show(page)
