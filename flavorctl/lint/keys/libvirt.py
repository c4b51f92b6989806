"""Check the extra specs that Nova stores and schedules, and that libvirt or a GPU's driver then refuses."""

from collections.abc import Iterator, Mapping
from functools import cache

from flavorctl.findings import Problem
from flavorctl.model import Flavor
from flavorctl.nova.guest import whole_number
from flavorctl.nova.keys.drivers import CPU_SHARES, CPU_SHARES_BY_CGROUPS, LIBVIRT_RANGES
from flavorctl.nova.releases import VGPUS_FROM_SEVERAL_PROVIDERS, release_label
from flavorctl.nova.request import BootRequest, ResourceRequest, resource_request
from flavorctl.rules.guest import LIBVIRT_LIMIT, SEVERAL_VGPUS

_OF_REQUEST_GROUPS = ("resources", "trait", "group_policy")
_SHARES_FIX = "use 2 to 10000, which every host takes, and scale the shares of the other flavors alike"


def check_libvirt(flavor: Flavor, nova: int) -> Iterator[Problem]:
    specs = flavor.extra_specs
    if not LIBVIRT_RANGES.keys().isdisjoint(specs):
        # To libvirt 0 means no limit, and so does a negative CPU quota. check_specs reports other negative values.
        limits = {key: n for key, text in specs.items() if key in LIBVIRT_RANGES and (n := whole_number(text) or 0) > 0}
        yield from _check_ranges(limits)
        yield from _check_disk_totals(limits)
    if any(key.endswith(":VGPU") for key in specs):
        yield from _vgpu_problems(tuple(spec for spec in specs.items() if spec[0].startswith(_OF_REQUEST_GROUPS)), nova)


def _check_ranges(limits: Mapping[str, int]) -> Iterator[Problem]:
    """Mirror libvirt's virDomainDefCputuneValidate, and its bound on the values of iotune."""
    for key, number in limits.items():
        allowed = LIBVIRT_RANGES[key]
        if number not in allowed:
            message = f"libvirt takes {_span(allowed)} for {key}, so the server is scheduled and then fails to start"
            suggestion = _SHARES_FIX if key == CPU_SHARES else f"use {_span(allowed)}, or remove the key"
            yield Problem(LIBVIRT_LIMIT, message, suggestion, key, "value")
        elif key == CPU_SHARES:
            for version, allowed in CPU_SHARES_BY_CGROUPS.items():
                if number not in allowed:
                    message = (
                        f"with cgroups {version}, libvirt takes {_span(allowed)} for {key}, so on such a host the "
                        f"server is scheduled and then fails to start"
                    )
                    yield Problem(LIBVIRT_LIMIT, message, _SHARES_FIX, key, "value", severity="warning")


def _span(allowed: range) -> str:
    return f"{allowed[0]} to {allowed[-1]}"


def _check_disk_totals(limits: Mapping[str, int]) -> Iterator[Problem]:
    """Mirror libvirt's virDomainDiskDefValidate."""
    for unit in ("bytes", "iops"):
        total, *directions = (f"quota:disk_{direction}_{unit}_sec" for direction in ("total", "read", "write"))
        if total in limits and (others := " and ".join(key for key in directions if key in limits)):
            message = f"libvirt refuses {total} beside {others}, so the server is scheduled and then fails"
            yield Problem(LIBVIRT_LIMIT, message, "keep either the total, or the limits on reading and writing", total)


@cache
def _vgpu_problems(specs: tuple[tuple[str, str], ...], nova: int) -> tuple[Problem, ...]:
    """Only the request groups matter, and many flavors have the same ones."""
    request = resource_request(BootRequest(Flavor("", vcpus=1, ram=1, extra_specs=dict(specs))))
    return tuple(_check_vgpus(request, nova))


def _check_vgpus(request: ResourceRequest, nova: int) -> Iterator[Problem]:
    groups = [group for group in request.groups if "VGPU" in group.resources]
    if (total := request.resources.get("VGPU", 0)) < 2:
        return
    first = release_label(VGPUS_FROM_SEVERAL_PROVIDERS.first)
    numbered = "ask for 1 in each numbered group (resources1:VGPU, resources2:VGPU), with group_policy: isolate"
    fix = numbered if VGPUS_FROM_SEVERAL_PROVIDERS.is_in(nova) else f"ask for one vGPU; from {first}, {numbered}"
    consequence = "and NVIDIA's driver gives a guest only one from each card, so the server may fail to start"
    for group in groups:
        if (amount := group.resources["VGPU"]) > 1:
            message = f"one provider serves all {amount} vGPUs of {group.sources['VGPU']}, {consequence}"
            yield Problem(SEVERAL_VGPUS, message, fix, group.sources["VGPU"], "value")
    if len(groups) < 2:
        return
    key = groups[-1].sources["VGPU"]
    # The policy isolates numbered groups only. Groups that ask for different traits are meant for different cards.
    is_isolated = request.group_policy == "isolate" and all(group.suffix for group in groups)
    has_alike_groups = len({(group.required, group.forbidden) for group in groups}) < len(groups)
    if not VGPUS_FROM_SEVERAL_PROVIDERS.is_in(nova):
        message = (
            f"before {first}, Nova attaches only the vGPUs of one provider: {total} are allocated in {len(groups)} "
            "request groups, and the guest lacks those of the other providers"
        )
        yield Problem(SEVERAL_VGPUS, message, f"ask for one vGPU until the cloud runs {first}", key)
    elif has_alike_groups and not is_isolated and (request.group_policy or not groups[0].suffix):
        yield Problem(SEVERAL_VGPUS, f"one provider may serve several of the vGPUs, {consequence}", fix, key)
