"""Set aside the obstacles that keep nobody off a host for long, before asking who can land on it."""

from dataclasses import replace

from flavorctl.model import Cloud
from flavorctl.nova.settings.scheduler import SchedulerConfig


def in_service(cloud: Cloud) -> Cloud:
    """Return the cloud with every host enabled and up, since a host that is away for maintenance will come back."""
    return replace(cloud, nodes=tuple(node.revived() for node in cloud.nodes))


def without_default_zone(config: SchedulerConfig) -> SchedulerConfig:
    """Drop `default_schedule_zone`, which any user can get round by naming another zone."""
    return replace(config, default_schedule_zone=None)
