"""Read a cloud into a frozen value. Nothing here writes."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain

from msgspec import UNSET

from flavorctl.cloud.bodies import AggregateBody, ComputeServiceBody, FlavorAccessBody, FlavorBody, HypervisorBody
from flavorctl.cloud.bookkeeping import is_bookkeeping, record_parts
from flavorctl.cloud.down_cells import down_cell_error, hosts_in_down_cells, nodes_without_hypervisors
from flavorctl.cloud.failures import unexpected_reply
from flavorctl.cloud.flavors import list_flavors, show_flavor
from flavorctl.cloud.identity import list_projects, with_projects_looked_up
from flavorctl.cloud.placement import ProviderTree, is_reserved_unit, read_providers, read_trait_names
from flavorctl.cloud.quotas import read_default_quotas, read_quotas_with_use
from flavorctl.cloud.running_servers import with_servers
from flavorctl.cloud.session import Session, segment
from flavorctl.cloud.url_segments import fits_in_a_url
from flavorctl.errors import CloudError, RefusedError
from flavorctl.model import Aggregate, Cloud, Flavor, HostUsage, Node, Provider
from flavorctl.nova.metadata import ZONE_KEY, listed_projects

_HYPERVISORS = "/os-hypervisors/detail"
# The host-state attributes that capabilities: keys can match, and the hypervisor fields that show them.
_CAPABILITIES = {
    "hypervisor_type": "hypervisor_type",
    "hypervisor_version": "hypervisor_version",
    "hypervisor_hostname": "hypervisor_hostname",
    "host_ip": "host_ip",
    "cpu_info": "cpu_info",
    "vcpus_total": "vcpus",
    "total_usable_ram_mb": "memory_mb",
    "total_usable_disk_gb": "local_gb",
}


def read_cloud(
    session: Session, *, usage: bool = False, project_hints: Iterable[str] = (), allow_down_cells: bool = False
) -> Cloud:
    """Read everything but servers and quotas. With `usage`, every node and inventory tells how much of it is used.

    `project_hints` are the names and ids of the projects to look up if Keystone cuts its project list short.
    A cell that is down is an error, unless `allow_down_cells`.
    """
    # One request to each service first, so that each asks Keystone about our token once, and not once per request.
    aggregates, traits = session.in_parallel(lambda: read_aggregates(session), lambda: read_trait_names(session))
    (flavors, records), project_list, (services, hypervisors), (trees, classes) = session.in_parallel(
        lambda: _read_flavors_and_records(session),
        lambda: list_projects(session),
        lambda: _read_services_and_hypervisors(session, allow_down_cells),
        lambda: read_providers(session, aggregates.values(), usage),
    )
    # A rule would take away the access of a project that it cannot see, so each one that has some is looked up too.
    granted = (project for flavor in flavors.values() for project in flavor.projects)
    reserved = (project for each in aggregates.values() for project in listed_projects(each.metadata.items()))
    project_list = with_projects_looked_up(session, project_list, chain(project_hints, granted, reserved))
    down_cell_hosts = hosts_in_down_cells(services)
    if down_cell_hosts:
        listed = dict(nodes_without_hypervisors(services, trees))
    else:
        listed = {hypervisor.id: _node(hypervisor, trees, usage) for hypervisor in hypervisors}
    nodes = sorted(filter(None, listed.values()), key=lambda node: (node.host, node.root.name))
    return Cloud(
        auth_url=session.auth_url,
        region=session.region,
        microversion=session.microversion,
        flavors=flavors,
        aggregates=aggregates,
        nodes=tuple(nodes),
        idle_hosts=frozenset(service.host for service in services) - {node.host for node in nodes} - down_cell_hosts,
        projects=project_list.projects,
        traits=traits,
        resource_classes=classes,
        recovery_records=records,
        unlisted_nodes=frozenset(
            tree.root.name for uuid, tree in trees.items() if uuid not in listed and tree.is_compute_node
        ),
        down_cell_hosts=down_cell_hosts,
        domains=project_list.domains,
        projects_cut_short=project_list.is_cut_short,
    )


def _read_services_and_hypervisors(
    session: Session, allow_down_cells: bool
) -> tuple[list[ComputeServiceBody], list[HypervisorBody]]:
    """Nova lists no hypervisors while a cell is down."""
    services = session.get("compute", "/os-services?binary=nova-compute").field("services", list[ComputeServiceBody])
    if unreachable := hosts_in_down_cells(services):
        if not allow_down_cells:
            raise down_cell_error("host", unreachable)
        return services, []
    # 2.87 is the last microversion that shows cpu_info and usage.
    return services, session.list_all(_HYPERVISORS, "hypervisors", list[HypervisorBody], "2.87")


def read_everything(session: Session) -> Cloud:
    """Read the cloud with usage, servers, server groups and quotas, which is all that a snapshot holds."""
    cloud = read_cloud(session, usage=True)
    cloud = with_servers(session, cloud, for_moves=True)
    quotas = read_quotas_with_use(session, cloud.projects, unified_limits=True)
    return replace(cloud, quotas=replace(quotas, defaults=read_default_quotas(session, cloud.projects)))


def read_aggregates(session: Session) -> dict[str, Aggregate]:
    """This also proves admin rights. A member is refused here, but would get a shorter flavor list and a 200."""
    reply = session.request("compute", "GET", "/os-aggregates", accept=(403,))
    if reply.status == 403 and (session.login.lacks_project or session.login.has_admin_role):
        raise RefusedError("Nova refuses these credentials the list of aggregates", session.login.rights_fix)
    if reply.status == 403 or not _is_admin(session):
        hidden = "aggregates and other projects' flavors" if reply.status == 403 else "other projects' private flavors"
        raise RefusedError(
            f"these credentials are not an admin's: Nova hides {hidden} from them", session.login.rights_fix
        )
    bodies = sorted(reply.field("aggregates", list[AggregateBody]), key=lambda body: body.name)
    return {body.name: _aggregate(body) for body in bodies}


def _is_admin(session: Session) -> bool:
    """A policy may show aggregates to a reader, but only `context_is_admin` makes Nova list all flavors.

    A site can give that rule to another role. Nova parses `is_public` only under it, and so refuses a wrong value.
    """
    if session.login.has_admin_role:
        return True
    return session.request("compute", "GET", "/flavors?limit=1&is_public=invalid", accept=(400,)).status == 400


def _aggregate(body: AggregateBody) -> Aggregate:
    metadata = {key: value for key, value in sorted((body.metadata or {}).items()) if key != ZONE_KEY}
    return Aggregate(body.name, body.hosts or frozenset(), metadata, body.availability_zone, body.id, body.uuid)


def read_some_flavors(session: Session, ids: Mapping[str, str]) -> dict[str, Flavor]:
    """Read the flavors whose ids are given by name, and leave out those that do not exist."""
    if len(ids) > session.concurrency:  # one listing is then quicker
        bodies = list_flavors(session)
    else:
        bodies = [body for body in session.map(lambda each: show_flavor(session, each), ids.values()) if body]
    return _with_grants(session, [body for body in bodies if body.name in ids])


def _read_flavors_and_records(session: Session) -> tuple[dict[str, Flavor], dict[str, str]]:
    bodies = list_flavors(session)
    return _with_grants(session, [body for body in bodies if not is_bookkeeping(body)]), record_parts(bodies)


def _with_grants(session: Session, bodies: Iterable[FlavorBody]) -> dict[str, Flavor]:
    """This takes one request for each private flavor."""
    flavors = {flavor.name: flavor for flavor in sorted(map(_flavor, bodies), key=lambda flavor: flavor.name)}
    private = [flavor for flavor in flavors.values() if not flavor.public]
    for flavor, grants in zip(private, session.map(lambda f: _read_grants(session, f), private), strict=True):
        if grants is None:
            del flavors[flavor.name]
        else:
            flavors[flavor.name] = replace(flavor, projects=grants)
    return flavors


def _read_grants(session: Session, flavor: Flavor) -> frozenset[str] | None:
    """The ids of the projects that have access, or None if the flavor was deleted after it was listed."""
    if not fits_in_a_url(flavor.id):  # commands say so, with notes_on_unreadable_grants
        return frozenset()
    path = f"/flavors/{segment(flavor.id)}/os-flavor-access"
    grants = session.get_if_exists("compute", path, "flavor_access", list[FlavorAccessBody])
    return None if grants is None else frozenset(grant.tenant_id for grant in grants)


def _flavor(body: FlavorBody) -> Flavor:
    if body.extra_specs is None:
        raise CloudError("Nova's policy hides extra specs from these credentials", "use the admin role")
    return Flavor(
        body.name,
        body.vcpus,
        body.ram,
        body.disk,
        body.ephemeral or 0,
        body.swap or 0,
        id=body.id,
        description=(body.description or "").rstrip("\n") or None,  # Nova lets a final newline through
        public=body.public,
        extra_specs=dict(sorted(body.extra_specs.items())),
        rxtx_factor=body.rxtx_factor or 1.0,
    )


def _node(hypervisor: HypervisorBody, trees: dict[str, ProviderTree], usage: bool) -> Node:
    name, host = hypervisor.hypervisor_hostname, hypervisor.service.host
    tree = trees.get(hypervisor.id) or ProviderTree(Provider(name), (), frozenset())
    capabilities = {
        attribute: value
        for attribute, field in _CAPABILITIES.items()
        if (value := getattr(hypervisor, field)) is not UNSET
    }
    if isinstance(hypervisor.cpu_info, str):
        try:
            capabilities["cpu_info"] = json.loads(hypervisor.cpu_info or "{}")
        except ValueError:
            raise unexpected_reply(f"compute GET {_HYPERVISORS}", f"the cpu_info of {name} is not JSON") from None
    is_ironic = hypervisor.hypervisor_type == "ironic"
    return Node(
        host,
        _with_deployed_machine(tree.root) if is_ironic and hypervisor.running_vms else tree.root,
        tree.children,
        enabled=hypervisor.status == "enabled",
        up=hypervisor.state == "up",
        capabilities=capabilities | {"host": host, "nodename": name},
        numa_cells=() if is_ironic else None,
        pci=() if is_ironic else None,
        unknown=tree.unknown,
        has_provider=hypervisor.id in trees,
        usage=_usage(hypervisor) if usage else None,
    )


def _usage(hypervisor: HypervisorBody) -> HostUsage | None:
    """Mirror HostState._update_from_compute_node. A new node has no usage until its first update."""
    if hypervisor.free_disk_gb is None or hypervisor.free_ram_mb is None:
        return None
    least_gb = hypervisor.disk_available_least
    free_gb = hypervisor.free_disk_gb if least_gb is None else min(least_gb, hypervisor.free_disk_gb)
    return HostUsage(
        vcpus_total=hypervisor.vcpus or 0,
        vcpus_used=hypervisor.vcpus_used or 0,
        free_ram_mb=hypervisor.free_ram_mb,
        free_disk_mb=free_gb * 1024,
        num_instances=hypervisor.running_vms or 0,
    )


def _with_deployed_machine(root: Provider) -> Provider:
    """From Zed, the Ironic driver's update_provider_tree reserves a machine while a server has it."""
    deployed = {name: replace(each, used=1) for name, each in root.inventories.items() if is_reserved_unit(each)}
    return replace(root, inventories={**root.inventories, **deployed})
