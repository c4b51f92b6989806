"""Read what a boot needs: its image and network, and what is left of the quota and of a host."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from flavorctl.cloud.bodies import IdBody, ImageBody, NovaLimitsBody
from flavorctl.cloud.proxies import Service
from flavorctl.cloud.replies import Reply
from flavorctl.cloud.session import Session, segment
from flavorctl.errors import InputError
from flavorctl.model import Node, Provider
from flavorctl.phrases import count, listing


@dataclass(frozen=True, slots=True)
class Image:
    id: str
    name: str
    min_ram: int = 0
    min_disk: int = 0
    properties: Mapping[str, str] = field(default_factory=dict)
    volume_size: int = 1
    """The size in GiB of the smallest volume that holds the image, as far as Glance knows."""


def _find(session: Session, service: Service, kind: str, name_or_id: str) -> Reply:
    """Find an image or a network. The reply is narrowed down to that one object."""
    name = f"eq:{name_or_id}" if kind == "image" else name_or_id  # Glance reads what precedes a colon as an operator
    reply = session.get(service, f"/{kind}s?name={segment(name)}")
    named = reply.field(f"{kind}s", list[IdBody])
    if len(named) > 1:
        ids = listing(body.id for body in named)
        raise InputError(f"{count(len(named), kind)} are named {name_or_id}", f"give the id of one: {ids}")
    if named:
        return replace(reply, json=reply.field(f"{kind}s", list[object])[0])
    reply = session.request(service, "GET", f"/{kind}s/{segment(name_or_id)}", accept=(400, 404))
    if reply.status == 200:
        body = reply.decode(dict[str, Any]) if kind == "image" else reply.field(kind, dict[str, Any], default={})
        if "id" in body:
            return replace(reply, json=body)
    raise InputError(f"the project has no {kind} with the name or id {name_or_id}", f"see `openstack {kind} list`")


def find_image(session: Session, name_or_id: str) -> Image:
    reply = _find(session, "image", "image", name_or_id)
    body = reply.decode(ImageBody)
    if body.status != "active":
        message = f"the image {name_or_id} is {body.status}, so nothing can boot from it"
        raise InputError(message, "name an active image")
    properties = {name: value for name, value in reply.decode(dict[str, object]).items() if isinstance(value, str)}
    volume_size = max(body.min_disk, math.ceil((body.virtual_size or body.size or 1) / 2**30))
    return Image(body.id, body.name or body.id, body.min_ram, body.min_disk, properties, volume_size)


def find_network(session: Session, name_or_id: str) -> str:
    return _find(session, "network", "network", name_or_id).decode(IdBody).id


def read_quota_left(session: Session, project: str) -> dict[str, int]:
    """The instances, cores and RAM that a project may still take, under either quota driver.

    A resource without a limit is left out, and so is one with a limit of 0. The unified driver shows 0 for a resource
    that has no registered limit, and only a boot tells whether it enforces that.
    """
    limits = session.get("compute", f"/limits?tenant_id={segment(project)}").field("limits", NovaLimitsBody).absolute
    amounts = {
        "instances": (limits.max_total_instances, limits.total_instances_used),
        "cores": (limits.max_total_cores, limits.total_cores_used),
        "ram": (limits.max_total_ram, limits.total_ram_used),
    }
    return {name: max(0, limit - used) for name, (limit, used) in amounts.items() if limit > 0}


def with_current_usage(session: Session, node: Node, classes: Collection[str]) -> Node:
    """Read the usage again for each of the node's providers that has one of the resource classes."""

    def refreshed(provider: Provider) -> Provider:
        if provider.inventories.keys().isdisjoint(classes):
            return provider
        usages = session.get("placement", f"/resource_providers/{provider.uuid}/usages").field("usages", dict[str, int])
        inventories = {name: replace(each, used=usages.get(name, 0)) for name, each in provider.inventories.items()}
        return replace(provider, inventories=inventories)

    return replace(node, root=refreshed(node.root), children=tuple(map(refreshed, node.children)))
