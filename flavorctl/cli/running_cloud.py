"""Get the catalog and the cloud for the commands that answer questions about a running cloud.

These commands also work with no catalog. The scheduler's settings then come from --nova-conf.
"""

import functools
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import click

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.editing import document
from flavorctl.catalog.file_source import MemorySource
from flavorctl.catalog.load import load_catalog
from flavorctl.catalog.nodes import declared_hardware, with_hardware
from flavorctl.cli import inputs, options, output, sources
from flavorctl.errors import InputError
from flavorctl.model import Cloud
from flavorctl.nova.settings.scheduler import UNKNOWN_SETTINGS_NOTE
from flavorctl.simulate.lookup import find_server
from flavorctl.simulate.server_states import notes_on_servers, with_quota_use

ServerNeed = Literal["required", "if known", "unused"]


class Inputs(NamedTuple):
    """What the command line says about the catalog, the settings and the cloud."""

    path: Path | None
    nova_conf: Sequence[Path]
    source: sources.HostSource


def source_options(command: options.Command) -> options.Command:
    """Add --nova-conf and the options that choose the cloud, and pass them on as `nova_conf` and `source`."""
    return options.nova_conf_without_catalog(sources.source_options(command))


def input_options(command: options.Command) -> options.Command:
    """Add an optional PATH and `source_options`, and pass them all on as `given`."""

    @options.optional_catalog_path
    @source_options
    @functools.wraps(command)
    def wrapper(path: Path | None, nova_conf: Sequence[Path], source: sources.HostSource, **rest: Any) -> Any:
        return command(given=Inputs(path, nova_conf, source), **rest)

    return wrapper


def read_catalog(given: Inputs) -> tuple[Catalog, tuple[str, ...]]:
    """Return the catalog at PATH, or else an empty one with the settings of --nova-conf, and the notes on it."""
    if given.path and given.nova_conf:
        raise click.UsageError("give either PATH or --nova-conf: a catalog has the settings in cloud.scheduler")
    if given.path:
        return inputs.readable_catalog(given.path), ()
    if not given.nova_conf:
        return _empty_catalog({}), (UNKNOWN_SETTINGS_NOTE,)
    from flavorctl.nova.settings.nova_conf import read_nova_conf

    conf = read_nova_conf(given.nova_conf)
    return _empty_catalog({"scheduler": conf.scheduler, "quota_driver": conf.quota_driver or "nova"}), conf.notes


def _empty_catalog(cloud_section: dict[str, Any]) -> Catalog:
    path, text = Path("catalog.yaml"), document({"version": 1, "cloud": cloud_section})
    catalog = load_catalog(path, source=MemorySource({path: text.encode()}))
    if catalog.findings:
        raise InputError(f"the settings of --nova-conf cannot be used: {catalog.findings[0].message}")
    return catalog


def read_running_cloud(
    given: Inputs,
    *,
    as_planned: bool = False,
    servers: ServerNeed | Callable[[Catalog], ServerNeed] = "required",
    quotas_of: Callable[[Cloud], Collection[str]] | None = None,
    fault_of: str | None = None,
) -> sources.CatalogOnHosts:
    """Read the catalog, and the cloud with its usage, servers and server groups. The caller shows the `notes`.

    The result's `cloud` is the cloud as it is, with the hardware that only the catalog knows. With `as_planned`, the
    catalog is applied to it.

    Without --live or a file, the live cloud is read if servers are required or there is no catalog. Otherwise the
    hosts are those that the catalog declares.

    `quotas_of` picks the ids of the projects whose quotas matter. `fault_of` is the id or name of a server whose fault
    matters, which may take a request of its own.
    """
    catalog, notes = read_catalog(given)
    need, source = servers(catalog) if callable(servers) else servers, given.source
    if need == "required" or not given.path:
        source = source.or_live()

    def read_live(cloud_options: options.CloudOptions) -> Cloud:
        return _read_live(catalog, cloud_options, need != "unused", quotas_of, fault_of)

    read = sources.read_hosts(catalog, source, read_live, usage=True)
    if read.hosts_only and not given.path:
        raise InputError("Hypervisor objects tell nothing of flavors", "give a catalog's PATH, or add --snapshot")
    if need == "required" and read.cloud.servers is None:
        fix = "use --live, or take a new snapshot with `flavorctl snapshot`"
        raise InputError(f"there is no list of servers in {read.source_description}", fix)
    notes += (*read.notes, *notes_on_servers(read.cloud))
    existing, planned = read.existing, read.cloud
    if existing is None:
        return read._replace(notes=notes)
    if quotas_of and not read.hosts_only:
        projects = quotas_of(existing)
        existing = with_quota_use(existing, projects, read.catalog.scheduler)
        if catalog.quota_driver == "unified_limits" and not existing.quotas.hidden.isdisjoint(projects):
            notes += (
                "quotas are not checked, as Keystone shows other projects' limits only to an admin of the system",
            )
    if as_planned:
        limits = planned.quotas
        quotas = replace(existing.quotas, nova=limits.nova, limits=limits.limits, registered=limits.registered)
        cloud = replace(planned, quotas=quotas)
    else:
        cloud = with_hardware(existing, declared_hardware(catalog.node_classes, planned))
    return read._replace(cloud=cloud, existing=existing, notes=notes)


def _read_live(
    catalog: Catalog,
    cloud_options: options.CloudOptions,
    servers: bool,
    quotas_of: Callable[[Cloud], Collection[str]] | None,
    fault_of: str | None,
) -> Cloud:
    from flavorctl.cloud.quotas import read_quotas_with_use
    from flavorctl.cloud.running_servers import with_servers
    from flavorctl.cloud.servers import with_fault

    session = inputs.session_for(catalog, cloud_options)
    cloud = inputs.cloud_without_quotas(catalog, session, usage=True, allow_down_cells=True)
    with output.reading_progress() as report:
        session = session.reporting_to(report)
        if servers:
            cloud = with_servers(session, cloud, for_moves=True, allow_down_cells=True)
        if fault_of and cloud.servers:
            asked = with_fault(session, find_server(cloud, fault_of))
            cloud = replace(cloud, servers=tuple(asked if each.id == asked.id else each for each in cloud.servers))
        if quotas_of and (projects := sorted(quotas_of(cloud))):
            quotas = read_quotas_with_use(session, projects, unified_limits=catalog.quota_driver == "unified_limits")
            cloud = replace(cloud, quotas=quotas)
    return cloud
