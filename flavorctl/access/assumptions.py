"""Set aside the obstacles that keep nobody off a host for long, before asking who can land on it."""

from dataclasses import replace

from flavorctl.model import Cloud, Flavor, Node
from flavorctl.nova.settings.scheduler import SchedulerConfig


def in_service(cloud: Cloud) -> Cloud:
    """Return the cloud with every host enabled and up, since a host that is away for maintenance will come back."""
    return replace(cloud, nodes=tuple(node.revived() for node in cloud.nodes))


def all_available(cloud: Cloud) -> Cloud:
    """Return the cloud with every host in service, and every bare-metal machine ready for a server."""
    return replace(cloud, nodes=tuple(map(_unreserved, in_service(cloud).nodes)))


def _unreserved(node: Node) -> Node:
    """Ironic reserves the one unit of a machine that is in use, being cleaned or in maintenance."""
    if not node.is_ironic:
        return node
    inventories = {name: replace(one, reserved=0) for name, one in node.root.inventories.items()}
    return replace(node, root=replace(node.root, inventories=inventories))


def without_default_zone(config: SchedulerConfig) -> SchedulerConfig:
    """Drop `default_schedule_zone`, which any user can get round by naming another zone."""
    return replace(config, default_schedule_zone=None)


def lists_every_project(cloud: Cloud) -> bool:
    """If so, a project that it lacks was deleted. An older snapshot has no domains, and does not tell."""
    return cloud.domains is not None and not cloud.projects_cut_short


def as_admins_boot_it(flavor: Flavor) -> Flavor:
    """Treat a private flavor without grants as public, since an admin or a service user can boot it in any project."""
    return flavor if flavor.public or flavor.projects else replace(flavor, public=True)
