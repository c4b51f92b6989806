"""Guards against a quota that is lowered below what its project has in use.

Nova's API refuses that unless it is forced, and Keystone does not check. Either way the project can boot nothing more.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from flavorctl.catalog.projects import Directory
from flavorctl.model import Cloud, Server
from flavorctl.nova.request import BootRequest, resource_request
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.plan.values import Change, Guard
from flavorctl.units import format_size


def lowered_limits(change: Change) -> dict[str, int]:
    """A project that has no limit of its own in Keystone may be unlimited, so its first one counts as lower."""
    if change.kind not in ("quota", "limit"):
        return {}
    before = change.before or {}
    return {
        name: limit
        for name, limit in (change.after or {}).items()
        if limit is not None and limit >= 0 and (before.get(name) is None or not 0 <= before[name] <= limit)
    }


def quota_guards(changes: Sequence[Change], existing: Cloud, config: SchedulerConfig) -> Iterator[Guard]:
    if not (lowered := [(change, limits) for change in changes if (limits := lowered_limits(change))]):
        return
    by_project: dict[str, list[Server]] = {}
    for server in existing.servers or ():
        by_project.setdefault(server.project, []).append(server)
    directory = Directory(existing.projects)
    for change, limits in lowered:
        used = _in_use(by_project.get(change.name, ()), config)
        for name, limit in limits.items():
            if used[name] > limit:
                new, in_use = (
                    format_size(amount, "MiB") if name in ("ram", "class:MEMORY_MB") else f"{amount:,}"
                    for amount in (limit, used[name])
                )
                message = f"{directory.label(change.name)} has {in_use} of {name} in use, and its limit would be {new}"
                yield Guard("--allow-in-use", message, "leave the limit at or above what is in use")


def _in_use(servers: Iterable[Server], config: SchedulerConfig) -> Counter[str]:
    """Under the names of both quota drivers. Unified limits count Placement's allocations, which need a host."""
    used = Counter[str]()
    for server in servers:
        used.update(instances=1, servers=1, cores=server.flavor.vcpus, ram=server.flavor.ram)
        if server.host:
            request = resource_request(BootRequest(server.flavor, volume_backed=server.volume_backed), config)
            used.update({f"class:{name}": amount for name, amount in request.resources.items()})
    return used
