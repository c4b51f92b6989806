"""Every filter that Nova ships, by name, and the small ones themselves (Nova's scheduler/filters/)."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from flavorctl.lint.filters import FILTERS
from flavorctl.model import Node
from flavorctl.nova.guest.specs import whole_number
from flavorctl.nova.request import BootRequest, ResourceRequest
from flavorctl.nova.scheduler import images, prefilters, tenants
from flavorctl.nova.scheduler.filters import extra_specs, hints, numa
from flavorctl.nova.scheduler.node_index import NodeIndex, Reject, StageVerdicts, Undecided, Verdict, union
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.phrases import listing


class FilterInput(NamedTuple):
    """A request, as the filters need it."""

    boot: BootRequest
    request: ResourceRequest
    audience: tenants.ProjectSet

    @property
    def image(self) -> tuple[tuple[str, str], ...]:
        return tuple(sorted(self.boot.image_properties.items()))


def filter_steps(fleet: NodeIndex, ask: FilterInput) -> Iterator[StageVerdicts]:
    for name, optional in fleet.once(active_filters).items():
        if name in _CHECKS:
            yield StageVerdicts(name, tuple(_CHECKS[name](fleet, ask)), optional)
        else:
            yield StageVerdicts(
                name, (Undecided(fleet.all, f"{name} is not a filter of Nova's, so its verdict is not known"),)
            )


def active_filters(fleet: NodeIndex) -> Mapping[str, bool]:
    """The filters to run, in order, each with whether it is only possibly on."""
    # Nova does not start with a filter that it has dropped. Lint says so; the model answers for the rest of the list.
    gone = {known.name for known in FILTERS if known.removed and known.removed <= fleet.config.nova}
    active = {name: False for name in fleet.config.enabled_filters if name not in gone}
    if not fleet.config.declared:
        active |= {name: True for name in _OPTIONAL if name not in active}
    return active


def _is_up(node: Node) -> bool:
    return node.up


def _check_service(fleet: NodeIndex) -> Iterator[Verdict]:
    """ComputeFilter. A disabled service has gone by now."""
    yield Reject(fleet.all & ~fleet.where(_is_up), Rejection("down", "the compute service is down"))


def _check_zone(fleet: NodeIndex, zone: str | None) -> Iterator[Verdict]:
    """AvailabilityZoneFilter, up to Nova 27. Unlike the prefilter, it keeps the default zone apart."""
    if zone:
        why = Rejection("zone", f"not in the zone {zone}", subject="availability_zone", wanted=zone)
        yield Reject(fleet.all & ~prefilters.zones(fleet).get(zone, 0), why)


def listed_name(fleet: NodeIndex, name: str) -> str | None:
    """A flavor's name, if any `instance_type` metadata lists it. All other names fare alike."""
    return name if name in fleet.values("instance_type") else None


def _check_flavor_name(fleet: NodeIndex, name: str | None) -> Iterator[Verdict]:
    """AggregateTypeAffinityFilter."""
    key = "instance_type"

    def why(nodes: int) -> Rejection:
        found, holders = fleet.found(key, nodes), fleet.holders(key, nodes)
        message = f"kept for the flavors {listing(found)} by {key} in {listing(holders)}"
        return Rejection("flavor-name", message, subject=key, found=found, aggregates=holders)

    yield Reject(fleet.having(key) & ~fleet.values(key).get(name or ",", 0), why)


def _check_limit(fleet: NodeIndex, option: str, by_aggregate: bool) -> Iterator[Verdict]:
    """The filters on servers and operations per host, which turn an empty host away only with a limit of zero.

    The smallest of a host's aggregates' values counts, and nova.conf's if there is none or one is no number.
    """
    limits = {name: whole_number(text) for name, text in fleet.metadata.get(option, {}).items() if by_aggregate}
    unreadable = union(fleet.in_aggregate(name) for name, limit in limits.items() if limit is None)
    overridden = union(fleet.in_aggregate(name) for name in limits) & ~unreadable
    for name, limit in sorted(limits.items()):
        if limit is not None and limit <= 0:
            why = Rejection("limit", f"{option} is {limit} in {name}", subject=option, aggregates=(name,))
            yield Reject(fleet.in_aggregate(name) & overridden, why)
    if getattr(fleet.config, option) <= 0:
        yield Reject(fleet.all & ~overridden, Rejection("limit", f"{option} is 0 in nova.conf", subject=option))


def _devices(fleet: NodeIndex, ask: FilterInput) -> Iterable[Verdict]:
    return fleet.marks(numa.check_devices, ask.request.guest.devices) if ask.request.guest.devices else ()


def _query(fleet: NodeIndex, ask: FilterInput) -> Iterable[Verdict]:
    return [Undecided(fleet.all, "JsonFilter's query is not simulated")] if ask.boot.hints.get("query") else []


_CHECKS: Mapping[str, Callable[[NodeIndex, FilterInput], Iterable[Verdict]]] = {
    "AggregateImagePropertiesIsolation": lambda fleet, ask: fleet.marks(images.check_aggregates, ask.image),
    "AggregateInstanceExtraSpecsFilter": lambda fleet, ask: extra_specs.aggregate_marks(
        fleet, ask.boot.flavor.extra_specs
    ),
    "AggregateIoOpsFilter": lambda fleet, _: fleet.marks(_check_limit, "max_io_ops_per_host", True),
    "AggregateMultiTenancyIsolation": lambda fleet, ask: fleet.marks(
        tenants.check_isolation, ask.audience, prefilters.has_unnumbered(ask.request)
    ),
    "AggregateNumInstancesFilter": lambda fleet, _: fleet.marks(_check_limit, "max_instances_per_host", True),
    "AggregateTypeAffinityFilter": lambda fleet, ask: fleet.marks(
        _check_flavor_name, listed_name(fleet, ask.boot.flavor.name)
    ),
    "AllHostsFilter": lambda _fleet, _ask: (),
    "AvailabilityZoneFilter": lambda fleet, ask: fleet.marks(_check_zone, prefilters.zone_of(fleet, ask.boot)),
    "ComputeCapabilitiesFilter": lambda fleet, ask: extra_specs.capability_marks(fleet, ask.boot.flavor.extra_specs),
    "ComputeFilter": lambda fleet, _: fleet.marks(_check_service),
    "DifferentHostFilter": lambda fleet, ask: hints.check_servers(fleet, ask.boot.hints, "different_host"),
    "ImagePropertiesFilter": lambda fleet, ask: fleet.marks(images.check_supported, ask.image),
    "IoOpsFilter": lambda fleet, _: fleet.marks(_check_limit, "max_io_ops_per_host", False),
    "IsolatedHostsFilter": lambda fleet, ask: fleet.marks(
        images.check_isolated_hosts, ask.boot.image_properties.get("id")
    ),
    "JsonFilter": _query,
    "MetricsFilter": lambda fleet, _: [Undecided(fleet.all, "the metrics that MetricsFilter asks for are not known")],
    "NUMATopologyFilter": lambda fleet, ask: numa.numa_marks(fleet, ask.request, ask.boot.flavor.extra_specs),
    "NumInstancesFilter": lambda fleet, _: fleet.marks(_check_limit, "max_instances_per_host", False),
    "PciPassthroughFilter": _devices,
    "SameHostFilter": lambda fleet, ask: hints.check_servers(fleet, ask.boot.hints, "same_host"),
    "ServerGroupAffinityFilter": lambda fleet, ask: hints.check_group(fleet, ask.boot.hints, "affinity"),
    "ServerGroupAntiAffinityFilter": lambda fleet, ask: hints.check_group(fleet, ask.boot.hints, "anti-affinity"),
    "SimpleCIDRAffinityFilter": lambda fleet, ask: hints.check_subnet(fleet, ask.boot.hints),
}

# Those that a flavor, an aggregate or a hint can bring into play without a further option in nova.conf.
_OPTIONAL = (
    "AggregateInstanceExtraSpecsFilter",
    "AggregateMultiTenancyIsolation",
    "AggregateTypeAffinityFilter",
    "AggregateImagePropertiesIsolation",
    "AggregateNumInstancesFilter",
    "AggregateIoOpsFilter",
    "NUMATopologyFilter",
    "PciPassthroughFilter",
    "SameHostFilter",
    "DifferentHostFilter",
    "SimpleCIDRAffinityFilter",
    "JsonFilter",
)
