"""What each project has in use of its quotas, and whether one more server stays within them."""

from collections import Counter
from collections.abc import Mapping

from flavorctl.model import Flavor, QuotaDriver, Quotas
from flavorctl.nova.releases import UNLIMITED_UNIFIED_LIMITS
from flavorctl.nova.request import ResourceRequest
from flavorctl.phrases import count

GROUP_MEMBERS = "server_group_members"


def quota_amounts(flavor: Flavor, resources: ResourceRequest) -> Counter[str]:
    """Return what a server counts for, under the names of Nova's quotas and of Keystone's limits."""
    classes = {f"class:{name}": amount for name, amount in resources.resources.items()}
    return Counter(instances=1, cores=flavor.vcpus, ram=flavor.ram, servers=1, **classes)


def shortage(
    quotas: Quotas, driver: QuotaDriver, nova: int, project: str, used: Mapping[str, int], wanted: Mapping[str, int]
) -> str | None:
    """Say which quota the `wanted` amounts would exceed. A quota that was not read is not exceeded."""
    limits = _limits(quotas, driver, project)
    if _has_keystones_limits(quotas, driver, project) and (refusal := _missing_limit(limits, wanted, nova)):
        return refusal
    for name, limit in sorted(limits.items()):
        in_use, amount = used.get(name, 0), wanted.get(name, 0)
        if limit < 0 or amount <= 0 or in_use + amount <= limit:
            continue
        if name == GROUP_MEMBERS:
            return f"the server group has {count(in_use, 'member')}, and the project's quota of {name} is {limit}"
        return f"the project uses {in_use} of its quota of {limit} for {name}, and the server needs {amount} more"
    return None


def most_servers(quotas: Quotas, driver: QuotaDriver, nova: int, project: str, each: Mapping[str, int]) -> int | None:
    """Count the servers of one size that a project's whole quota holds. -1 is unlimited, and None is unknown."""
    limits = _limits(quotas, driver, project)
    if _has_keystones_limits(quotas, driver, project) and _missing_limit(limits, each, nova):
        return 0
    counts = (limit // each[name] for name, limit in limits.items() if limit >= 0 and each.get(name, 0) > 0)
    return min(counts, default=-1) if limits else None


def _limits(quotas: Quotas, driver: QuotaDriver, project: str) -> Mapping[str, int]:
    if driver == "nova":
        return quotas.nova.get(project, {})
    return {} if project in quotas.hidden else {**quotas.registered, **quotas.limits.get(project, {})}


def _has_keystones_limits(quotas: Quotas, driver: QuotaDriver, project: str) -> bool:
    return driver != "nova" and bool(quotas.service_id) and project not in quotas.hidden


def _missing_limit(limits: Mapping[str, int], wanted: Mapping[str, int], nova: int) -> str | None:
    """Mirror limit.utils.should_enforce, with the default unified_limits_resource_list, which holds `servers`."""
    if UNLIMITED_UNIFIED_LIMITS.is_in(nova):
        return None if "servers" in limits else "Keystone has no limit for servers, which Nova takes for 0"
    for name in sorted(wanted):
        if name in ("servers", GROUP_MEMBERS) or name.startswith("class:"):
            if name not in limits:
                return f"Keystone has no limit for {name}, which this release of Nova takes for 0"
            if limits[name] < 0:
                return f"the limit for {name} is {limits[name]}, which this release of Nova does not take for unlimited"
    return None
