"""Read a cloud into a frozen value. Nothing here writes."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from flavorctl.cloud.bookkeeping import is_bookkeeping, record_parts
from flavorctl.cloud.flavors import show_flavor
from flavorctl.cloud.identity import read_projects
from flavorctl.cloud.placement import ProviderTree, read_providers, read_trait_names
from flavorctl.cloud.quotas import read_quotas
from flavorctl.cloud.servers import read_server_groups, read_servers
from flavorctl.cloud.session import Session, segment
from flavorctl.errors import CloudError, RefusedError
from flavorctl.model import (
    UNKNOWN_HARDWARE,
    Aggregate,
    Cloud,
    Flavor,
    Node,
    Provider,
)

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


def read_cloud(session: Session, *, usage: bool = False, project_hints: Iterable[str] = ()) -> Cloud:
    """Everything but servers and quotas. With `usage`, every inventory tells how much of it is used.

    `project_hints` are the names and ids that matter, for a Keystone that cuts its project list short.
    """
    # One request to each service first, so that each asks Keystone about our token once, and not once per request.
    aggregates, traits = session.together(lambda: read_aggregates(session), lambda: read_trait_names(session))
    (flavors, records), projects, hypervisors, services, (trees, classes) = session.together(
        lambda: _read_flavors_and_records(session),
        lambda: read_projects(session, project_hints),
        lambda: session.pages("/os-hypervisors/detail", "hypervisors", "2.87"),  # the last version with cpu_info
        lambda: session.get("compute", "/os-services?binary=nova-compute")["services"],
        lambda: read_providers(session, aggregates.values(), usage),
    )
    nodes = sorted((_node(hypervisor, trees) for hypervisor in hypervisors), key=lambda n: (n.host, n.root.name))
    return Cloud(
        auth_url=session.auth_url,
        region=session.region,
        microversion=session.microversion,
        flavors=flavors,
        aggregates=aggregates,
        nodes=tuple(nodes),
        idle_hosts=frozenset(service["host"] for service in services) - {node.host for node in nodes},
        projects=projects,
        traits=traits,
        resource_classes=classes,
        recovery_records=records,
    )


def read_everything(session: Session) -> Cloud:
    """The cloud with usage, servers, server groups and quotas: all that any command may ask of a snapshot."""
    cloud = read_cloud(session, usage=True)
    servers, groups, quotas = session.together(
        lambda: read_servers(session),
        lambda: read_server_groups(session),
        lambda: read_quotas(session, list(cloud.projects), cloud.projects),
    )
    return replace(cloud, servers=servers, server_groups=groups, quotas=quotas)


def read_aggregates(session: Session) -> dict[str, Aggregate]:
    """Also the proof of admin rights: a member is refused here, but would get a shorter flavor list and a 200."""
    reply = session.request("compute", "GET", "/os-aggregates", accept=(403,))
    if reply.status == 403:
        raise RefusedError(
            "these credentials are not an admin's: Nova hides aggregates and other projects' flavors from them",
            "use credentials with the admin role",
        )
    return {body["name"]: _aggregate(body) for body in sorted(reply.body["aggregates"], key=lambda a: a["name"])}


def _aggregate(body: Any) -> Aggregate:
    metadata = {key: value for key, value in sorted(body["metadata"].items()) if key != "availability_zone"}
    return Aggregate(
        body["name"], frozenset(body["hosts"]), metadata, body["availability_zone"], body["id"], body["uuid"]
    )


def read_some_flavors(session: Session, ids: Mapping[str, str]) -> dict[str, Flavor]:
    """Those that exist of the flavors whose names and ids are given. Beyond a few, one listing is quicker."""
    if len(ids) > session.concurrency:
        bodies = session.pages("/flavors/detail", "flavors", is_public="None")
    else:
        bodies = session.map(lambda flavor_id: show_flavor(session, flavor_id), ids.values())
    return _with_grants(session, [body for body in bodies if body and body["name"] in ids])


def _read_flavors_and_records(session: Session) -> tuple[dict[str, Flavor], dict[str, str]]:
    bodies = session.pages("/flavors/detail", "flavors", is_public="None")
    return _with_grants(session, [body for body in bodies if not is_bookkeeping(body)]), record_parts(bodies)


def _with_grants(session: Session, bodies: Iterable[Any]) -> dict[str, Flavor]:
    """Takes one request for each private flavor."""
    flavors = {flavor.name: flavor for flavor in sorted(map(parse_flavor, bodies), key=lambda flavor: flavor.name)}
    private = [flavor for flavor in flavors.values() if not flavor.public]
    for flavor, grants in zip(private, session.map(lambda f: _read_grants(session, f), private), strict=True):
        if grants is None:
            del flavors[flavor.name]
        else:
            flavors[flavor.name] = replace(flavor, projects=grants)
    return flavors


def _read_grants(session: Session, flavor: Flavor) -> frozenset[str] | None:
    """None where the flavor was deleted since the listing."""
    reply = session.request("compute", "GET", f"/flavors/{segment(flavor.id)}/os-flavor-access", accept=(404,))
    return None if reply.status == 404 else frozenset(grant["tenant_id"] for grant in reply.body["flavor_access"])


def parse_flavor(body: Any) -> Flavor:
    if "extra_specs" not in body:
        raise CloudError("Nova's policy hides extra specs from these credentials", "use the admin role")
    return Flavor(
        body["name"],
        body["vcpus"],
        body["ram"],
        body["disk"],
        body["OS-FLV-EXT-DATA:ephemeral"],
        body["swap"] or 0,
        id=body["id"],
        description=(body["description"] or "").rstrip("\n") or None,  # Nova lets a final newline through
        public=body["os-flavor-access:is_public"],
        extra_specs=dict(sorted(body["extra_specs"].items())),
        rxtx_factor=float(body.get("rxtx_factor") or 1),
    )


def _node(hypervisor: Any, trees: dict[str, ProviderTree]) -> Node:
    name, host = hypervisor["hypervisor_hostname"], hypervisor["service"]["host"]
    unseen = ProviderTree(Provider(name), (), UNKNOWN_HARDWARE)
    tree = trees.get(hypervisor["id"], unseen)
    capabilities = {ours: hypervisor[theirs] for ours, theirs in _CAPABILITIES.items() if theirs in hypervisor}
    if isinstance(capabilities.get("cpu_info"), str):
        capabilities["cpu_info"] = json.loads(capabilities["cpu_info"] or "{}")
    ironic = hypervisor["hypervisor_type"] == "ironic"
    return Node(
        host,
        tree.root,
        tree.children,
        enabled=hypervisor["status"] == "enabled",
        up=hypervisor["state"] == "up",
        capabilities=capabilities | {"host": host, "nodename": name},
        numa_cells=() if ironic else None,
        pci=() if ironic else None,
        unknown=tree.unknown,
    )
