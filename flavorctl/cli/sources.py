"""Read the hosts for matrix, explain, capacity and migrate: from declared hardware, files or the live cloud."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import click
from click.core import ParameterSource

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.nodes import declared_cloud
from flavorctl.catalog.on_cloud import on_cloud
from flavorctl.catalog.projects import project_refs
from flavorctl.cli import inputs, options, output
from flavorctl.model import Cloud
from flavorctl.phrases import count, listing


@dataclass(frozen=True)
class HostSource:
    """The live cloud, or one or both of the files. With none, the hosts are those that the catalog declares."""

    live: options.CloudOptions | None = None
    snapshot: Path | None = None
    hypervisors: Path | None = None
    default_cloud: options.CloudOptions | None = None
    """The cloud that --live would read."""

    def or_live(self) -> "HostSource":
        """This source, with the live cloud in place of the declared hardware."""
        return self if self.live or self.snapshot or self.hypervisors else replace(self, live=self.default_cloud)


class CatalogOnHosts(NamedTuple):
    """A catalog, and the cloud that results from applying it to a source of hosts."""

    catalog: Catalog
    """It has the source's release, if the source shows one."""
    cloud: Cloud
    """The catalog, applied on top of the source."""
    existing: Cloud | None
    """The source as it was read. None for declared hardware."""
    source_description: str
    """A phrase that names the source, such as "declared hardware" or "the snapshot cloud.json"."""
    hosts_only: bool = False
    """The source is Hypervisor objects alone, which tell nothing of flavors or projects."""
    notes: tuple[str, ...] = ()
    """What is left out or unknown."""


def source_options(command: options.Command) -> options.Command:
    """Add the options that choose the source, and pass them on as `source`."""

    @click.option("--live", is_flag=True, help="Read the live cloud. --os-cloud implies this, but OS_CLOUD does not.")
    @options.snapshot
    @options.hypervisors
    @options.cloud
    @functools.wraps(command)
    def wrapper(
        live: bool, snapshot: Path | None, hypervisors: Path | None, cloud_options: options.CloudOptions, **rest: Any
    ) -> Any:
        live_option = "--live" if live else _option_naming_a_cloud(cloud_options)
        if live_option and (snapshot or hypervisors):
            file = "--snapshot" if snapshot else "--hypervisors"
            raise click.UsageError(f"give either {live_option} or {file}: the hosts come from one source")
        source = HostSource(cloud_options if live_option else None, snapshot, hypervisors, cloud_options)
        return command(source=source, **rest)

    return wrapper


def _option_naming_a_cloud(cloud_options: options.CloudOptions) -> str | None:
    """The given option that names a cloud, which implies --live. Variables do not, as they often stay set."""
    if cloud_options.name:
        return "--os-cloud"
    region_source = click.get_current_context().get_parameter_source("os_region_name")
    return "--os-region-name" if region_source is ParameterSource.COMMANDLINE else None


def catalog_on_hosts(
    catalog: Catalog, source: HostSource, *, usage: bool = False, servers: bool = False, server_groups: bool = False
) -> CatalogOnHosts:
    """Read the hosts and print the notes. The flags say what else to read of a live cloud; a snapshot has it all."""

    def read_live(cloud_options: options.CloudOptions) -> Cloud:
        from flavorctl.cloud.running_servers import with_servers

        session = inputs.session_for(catalog, cloud_options)
        cloud = inputs.cloud_without_quotas(catalog, session, usage)
        if not (servers or server_groups):
            return cloud
        with output.reading_progress() as report:
            return with_servers(session.reporting_to(report), cloud, for_moves=server_groups)

    read = read_hosts(catalog, source, read_live, usage)
    output.remarks("note", read.notes)
    return read


def read_hosts(
    catalog: Catalog, source: HostSource, read_live: Callable[[options.CloudOptions], Cloud], usage: bool
) -> CatalogOnHosts:
    if source.snapshot or source.hypervisors:
        return _from_files(catalog, source, usage)
    if not source.live:
        cloud = desired_cloud(catalog, assume_members=True)
        notes = (*_notes_on_members(catalog), *_notes_on_rules(catalog))
        return CatalogOnHosts(catalog, cloud, None, "declared hardware", notes=notes)
    existing = read_live(source.live)
    catalog = on_cloud(existing, catalog)
    cloud = desired_cloud(catalog, existing, assume_members=True)
    description = f"the live cloud {existing.region or existing.auth_url}"
    return CatalogOnHosts(catalog, cloud, existing, description, notes=tuple(_notes_on_missing_hosts(existing)))


def _from_files(catalog: Catalog, source: HostSource, usage: bool) -> CatalogOnHosts:
    # Imported here, so that a run on declared hardware starts without msgspec.
    from flavorctl.cli.saved_hosts import read_saved_hosts
    from flavorctl.hypervisor_crd import reserved_projects, without_sizes

    saved = read_saved_hosts(catalog, source.snapshot, source.hypervisors)
    existing, hypervisors, description, without_allocation, hosts_only = saved
    notes = list(_notes_on_missing_hosts(existing))
    if hosts_only:
        existing = replace(existing, projects=declared_cloud(catalog).projects)
        notes += _notes_on_rules(catalog)
    if restricted := [
        each.node.host
        for each in hypervisors
        if each.allowed_projects not in (set(), reserved_projects(each.aggregates))
    ]:
        notes.append(f"{listing(restricted)}: allowedProjects is not checked, as only cortex enforces it")
    catalog = on_cloud(existing, catalog)
    cloud = desired_cloud(catalog, existing, assume_members=True)
    if usage and without_allocation:
        notes.append(f"{listing(without_allocation)}: no allocation is reported, so the free room is unknown")
        existing, cloud = without_sizes(existing, without_allocation), without_sizes(cloud, without_allocation)
    return CatalogOnHosts(catalog, cloud, existing, description, hosts_only, tuple(notes))


def _notes_on_members(catalog: Catalog) -> Iterator[str]:
    if names := [each.name for each in catalog.aggregates_without_hosts()]:
        yield f"only a cloud tells which hosts are in {listing(names)}, so none is counted: use --live or --snapshot"


def _notes_on_rules(catalog: Catalog) -> Iterator[str]:
    if rules := {ref.label for ref in project_refs(catalog) if ref.looks_like_rule}:
        yield (
            f"only a cloud tells which projects match {listing(rules)}, so each of these counts as one project that "
            "no other entry names: use --live or --snapshot"
        )


def _notes_on_missing_hosts(cloud: Cloud) -> Iterator[str]:
    if hosts := cloud.down_cell_hosts:
        yield (
            f"a cell is down, so its {count(len(hosts), 'host')} and their servers are left out: {listing(hosts)}. "
            "Nova lists no hypervisors meanwhile, so the types, versions and CPUs of the other hosts are unknown"
        )
    if cloud.unlisted_nodes:
        note = "these are compute providers in Placement, but are left out because Nova does not list them"
        yield f"{listing(cloud.unlisted_nodes)}: {note}"
