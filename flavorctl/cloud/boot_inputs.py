"""Read what a boot needs: its image and network, and what is left of the quota and of a host."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from flavorctl.cloud.session import Service, Session, segment
from flavorctl.errors import InputError
from flavorctl.model import Node, Provider
from flavorctl.phrases import count, listing

_LIMITS = {
    "instances": ("maxTotalInstances", "totalInstancesUsed"),
    "cores": ("maxTotalCores", "totalCoresUsed"),
    "ram": ("maxTotalRAMSize", "totalRAMUsed"),
}


@dataclass(frozen=True, slots=True)
class Image:
    id: str
    name: str
    min_ram: int = 0
    min_disk: int = 0
    properties: Mapping[str, str] = field(default_factory=dict)
    volume_size: int = 1
    """The GiB of the smallest volume that holds it, as far as Glance knows."""


def _find(session: Session, service: Service, kind: str, wanted: str) -> Any:
    name = f"eq:{wanted}" if kind == "image" else wanted  # Glance takes what precedes a colon for an operator
    found = session.get(service, f"/{kind}s?name={segment(name)}")[f"{kind}s"]
    if len(found) > 1:
        ids = listing(body["id"] for body in found)
        raise InputError(f"{count(len(found), kind)} are named {wanted}", f"give the id of one: {ids}")
    if found:
        return found[0]
    reply = session.request(service, "GET", f"/{kind}s/{segment(wanted)}", accept=(400, 404))
    body = reply.body.get(kind, reply.body) if reply.status == 200 else {}  # Neutron wraps it, and Glance does not
    if "id" not in body:
        raise InputError(f"the project has no {kind} with the name or id {wanted}", f"see `openstack {kind} list`")
    return body


def find_image(session: Session, wanted: str) -> Image:
    body = _find(session, "image", "image", wanted)
    if body["status"] != "active":
        raise InputError(f"the image {wanted} is {body['status']}, so nothing can boot from it", "name an active image")
    properties = {name: value for name, value in body.items() if isinstance(value, str)}
    volume_size = max(body["min_disk"], math.ceil((body.get("virtual_size") or body["size"] or 1) / 2**30))
    return Image(body["id"], body["name"] or body["id"], body["min_ram"], body["min_disk"], properties, volume_size)


def find_network(session: Session, wanted: str) -> str:
    return str(_find(session, "network", "network", wanted)["id"])


def read_quota_left(session: Session, project: str) -> dict[str, int]:
    """The instances, cores and RAM that a project may still take, under either quota driver.

    What has no limit is left out. So is a limit of 0: the unified driver shows that for a resource with no registered
    limit, which it may or may not enforce, and only a boot tells.
    """
    limits = session.get("compute", f"/limits?tenant_id={segment(project)}")["limits"]["absolute"]
    return {name: max(0, limits[most] - limits[used]) for name, (most, used) in _LIMITS.items() if limits[most] > 0}


def with_present_usage(session: Session, node: Node, classes: Collection[str]) -> Node:
    """The node, with the usage read afresh of each provider that has one of the resource classes."""

    def used(provider: Provider) -> Provider:
        if provider.inventories.keys().isdisjoint(classes):
            return provider
        usages = session.get("placement", f"/resource_providers/{provider.uuid}/usages")["usages"]
        held = {name: replace(each, used=usages.get(name, 0)) for name, each in provider.inventories.items()}
        return replace(provider, inventories=held)

    return replace(node, root=used(node.root), children=tuple(map(used, node.children)))
