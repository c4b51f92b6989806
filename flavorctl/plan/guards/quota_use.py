"""Guard against a quota that is lowered below what its project has in use.

Nova's API refuses that unless it is forced, and Keystone does not check. Either way the project can boot nothing more.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.model import Cloud, Server
from flavorctl.nova.request import BootRequest, resource_request
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.plan.approvals.digests import approval
from flavorctl.plan.changes import Change, LimitChange, QuotaChange
from flavorctl.plan.values import Guard
from flavorctl.units import format_size


def lowered_limits(change: Change, registered: Mapping[str, int]) -> dict[str, int]:
    """Return the limits that a change lowers, with their new values. A negative limit means unlimited.

    A project that has no limit of its own in Keystone may be unlimited, so its first limit counts as lowered. One that
    loses its limit gets the `registered` one, or zero if that is not given.
    """
    if not isinstance(change, QuotaChange | LimitChange):
        return {}
    limits = {name: registered.get(name, 0) if new is None else new for name, new in change.after.items()}
    return {
        name: new
        for name, new in limits.items()
        if new >= 0 and ((old := change.before.get(name)) is None or old < 0 or old > new)
    }


def quota_guards(changes: Sequence[Change], existing: Cloud, config: SchedulerConfig) -> Iterator[Guard]:
    registered = existing.quotas.registered
    if not (lowered := [(change, limits) for change in changes if (limits := lowered_limits(change, registered))]):
        return
    servers_by_project: dict[str, list[Server]] = {}
    for server in existing.servers or ():
        servers_by_project.setdefault(server.project, []).append(server)
    directory = ProjectDirectory(existing.projects)
    for change, limits in lowered:
        used = _in_use(servers_by_project.get(change.name, ()), config)
        for name, limit in limits.items():
            if used[name] > limit:
                new, in_use = (
                    format_size(amount, "MiB") if name in ("ram", "class:MEMORY_MB") else f"{amount:,}"
                    for amount in (limit, used[name])
                )
                project = directory.label(change.name)
                message = f"{project} has {in_use} of {name} in use, and its limit would be {new}"
                needed = approval("in-use", change.kind, project, name, limit, existing.region)
                yield Guard("--allow-in-use", message, "leave the limit at or above what is in use", (), (needed,))


def _in_use(servers: Iterable[Server], config: SchedulerConfig) -> Counter[str]:
    """Add up what the servers use, under the resource names of both quota drivers."""
    used = Counter[str]()
    for server in servers:
        used.update(instances=1, servers=1, cores=server.flavor.vcpus, ram=server.flavor.ram)
        if server.host:  # Unified limits count Placement's allocations, which a server has only while it has a host.
            request = resource_request(BootRequest(server.flavor, volume_backed=server.volume_backed), config)
            used.update({f"class:{name}": amount for name, amount in request.resources.items()})
    return used
