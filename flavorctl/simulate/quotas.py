"""What each project has in use of its quotas, and whether one more server stays within them."""

from collections import Counter
from collections.abc import Mapping

from flavorctl.model import Flavor, QuotaDriver, Quotas
from flavorctl.nova.request import ResourceRequest


def quota_amounts(flavor: Flavor, resources: ResourceRequest) -> Counter[str]:
    """Return what a server counts for, under the names of Nova's quotas and of Keystone's limits."""
    classes = {f"class:{name}": amount for name, amount in resources.resources.items()}
    return Counter(instances=1, cores=flavor.vcpus, ram=flavor.ram, servers=1, **classes)


def shortage(
    quotas: Quotas, driver: QuotaDriver, project: str, added: Mapping[str, int], wanted: Mapping[str, int]
) -> str | None:
    """Say which quota the `wanted` amounts would exceed. `added` is what the project has gained in the simulation."""
    limits = (
        quotas.nova.get(project, {}) if driver == "nova" else {**quotas.registered, **quotas.limits.get(project, {})}
    )
    for name, limit in sorted(limits.items()):
        used, amount = quotas.used.get(project, {}).get(name, 0) + added.get(name, 0), wanted.get(name, 0)
        if limit >= 0 and amount > 0 and used + amount > limit:
            return f"the project uses {used} of its quota of {limit} for {name}, and the server needs {amount} more"
    return None
