"""Find the server, host, zone, node class, flavor or project that a user names.

A name that is unknown or ambiguous raises InputError, with the near matches in the same line.
"""

import difflib
from collections.abc import Collection, Iterable
from contextlib import suppress

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.errors import InputError
from flavorctl.model import Cloud, Flavor, Server
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.phrases import count, listing

_MOST_MATCHES = 5
_MOST_COMPARED = 2000
"""difflib takes seconds for the names of all servers of a large cloud."""


def find_server(cloud: Cloud, id_or_name: str) -> Server:
    servers = cloud.servers or ()
    if found := next((server for server in servers if server.id == id_or_name.lower()), None):
        return found
    if id_or_name.lower() in cloud.servers_in_down_cells:
        message = f"the server {id_or_name} is in a cell that is down, so Nova shows neither its flavor nor its host"
        raise InputError(message, "try again once the cell's database answers")
    named = [server for server in servers if server.name == id_or_name]
    if len(named) == 1:
        return named[0]
    if named:
        projects = ProjectDirectory(cloud.projects)
        choices = listing(f"{server.id} (project {projects.label(server.project)})" for server in named)
        raise InputError(f"{count(len(named), 'server')} are named {id_or_name}, so give an id: {choices}")
    if cloud.has_down_cell:
        raise InputError(f"Nova lists no server {id_or_name}, which may be in a cell that is down: try again later")
    fix = "see `openstack server list --all-projects`"
    if servers and all(server.name == server.id for server in servers):
        fix = "the snapshot has no names of servers: give the id, or use `flavorctl snapshot --server-names`"
    raise _unknown("there is no server", id_or_name, {text for each in servers for text in (each.id, each.name)}, fix)


def host_named(cloud: Cloud, name: str) -> str | None:
    """Accept a hypervisor's name in place of its service's host, because `openstack server show` prints both."""
    if name in cloud.idle_hosts or any(node.host == name for node in cloud.nodes):
        return name
    return next((node.host for node in cloud.nodes if node.root.name == name), None)


def find_host(cloud: Cloud, name: str) -> str:
    """Return the host of a compute service that has a node."""
    host = host_named(cloud, name)
    if (host or name) in cloud.down_cell_hosts:
        message = f"the host {name} is in a cell that is down, so Nova does not show which servers it has"
        raise InputError(message, "try again once the cell's database answers")
    if host is None:
        hosts = {node.host for node in cloud.nodes}
        raise _unknown("there is no host", name, hosts, "see `openstack compute service list --service nova-compute`")
    if host in cloud.idle_hosts:
        raise InputError(f"the compute service {name} has no node, so it holds no servers and takes none")
    if host != name and any(node.is_ironic for node in cloud.nodes if node.root.name == name):
        raise InputError(f"{name} is a bare-metal machine and not a host: its compute service is {host}")
    return host


def hosts_by_zone(cloud: Cloud, config: SchedulerConfig) -> dict[str, set[str]]:
    """A host that no aggregate gives a zone is in the default zone."""
    hosts = {node.host for node in cloud.nodes}
    zones: dict[str, set[str]] = {}
    for aggregate in cloud.aggregates.values():
        if aggregate.availability_zone:
            zones.setdefault(aggregate.availability_zone, set()).update(aggregate.hosts & hosts)
    if without_zone := hosts.difference(*zones.values()):
        zones.setdefault(config.default_availability_zone, set()).update(without_zone)
    return zones


def find_hosts_of_zone(cloud: Cloud, zone: str, config: SchedulerConfig) -> frozenset[str]:
    zones = hosts_by_zone(cloud, config)
    if zone not in zones:
        raise _unknown("there is no availability zone", zone, zones, f"the zones are {listing(zones, 10) or 'none'}")
    return frozenset(zones[zone])


def find_zone(cloud: Cloud, zone: str, config: SchedulerConfig) -> str:
    find_hosts_of_zone(cloud, zone, config)
    return zone


def find_node_class(catalog: Catalog, name: str) -> str:
    classes = catalog.node_classes
    if name not in classes:
        fix = f"its classes are {listing(classes, 10)}" if classes else "give the PATH of a catalog with node_classes"
        raise _unknown("the catalog has no node class", name, classes, fix)
    return name


def find_flavor(cloud: Cloud, name_or_id: str, *, catalog_only: bool = False) -> Flavor:
    """`catalog_only` says that no real cloud's flavors were read."""
    flavors = cloud.flavors
    if found := flavors.get(name_or_id) or next((each for each in flavors.values() if each.id == name_or_id), None):
        return found
    if catalog_only:
        fix = "add --live or --snapshot for a flavor that only the cloud has"
        raise _unknown("the catalog has no flavor", name_or_id, flavors, fix)
    raise _unknown("there is no flavor", name_or_id, flavors, "see `openstack flavor list --all`")


def find_project_id(cloud: Cloud, reference: str, *, catalog_only: bool = False) -> str:
    """With `catalog_only`, an unknown name is its own id, because a catalog need not name every project."""
    directory = ProjectDirectory(cloud.projects)
    with suppress(InputError):
        return directory.parse(reference).id
    if namesakes := [directory.label(each.id) for each in cloud.projects.values() if each.name == reference]:
        raise InputError(f"the project name {reference} is ambiguous, so give its domain: {listing(namesakes)}")
    if catalog_only:
        return reference
    labels = [directory.label(project_id) for project_id in cloud.projects]
    raise _unknown("there is no project", reference, labels, "see `openstack project list`")


def notes_on_project(cloud: Cloud, project_id: str | None) -> list[str]:
    """Say what is assumed of a name that `find_project_id` took for its own id, since it may be misspelt."""
    if project_id is None or project_id in cloud.projects:
        return []
    return [
        f"the catalog does not name the project {project_id}, "
        "so it is assumed to have no private flavors and no reserved hosts"
    ]


def near_matches(name: str, known: Iterable[str]) -> list[str]:
    """The known names that are most like `name`, best first: close spellings, and names that begin as it does."""
    folded = name.casefold()
    by_folded = {each.casefold(): each for each in sorted(known)}
    letters = set(folded)
    likely = sorted(by_folded, key=lambda each: len(letters.symmetric_difference(each)) + abs(len(each) - len(folded)))
    close = difflib.get_close_matches(folded, likely[:_MOST_COMPARED], n=_MOST_MATCHES, cutoff=0.6)
    longer = [each for each in by_folded if folded and each.startswith(folded)]
    shorter = [each for each in by_folded if folded.startswith(f"{each}.")]  # a host's name with its domain
    return [by_folded[each] for each in dict.fromkeys([*shorter, *longer, *close])][:_MOST_MATCHES]


def _unknown(what_is_missing: str, name: str, known: Collection[str], fix: str) -> InputError:
    if near := near_matches(name, known):
        choices = f"{', '.join(near[:-1])} or {near[-1]}" if len(near) > 1 else near[0]
        return InputError(f"{what_is_missing} {name}: did you mean {choices}?")
    return InputError(f"{what_is_missing} {name}: {fix}")
