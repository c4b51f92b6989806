"""What happens before Placement is asked: the API's refusals, and Nova's scheduler/request_filter.py."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from flavorctl.model import Node
from flavorctl.nova.guest.constraints import ALIAS
from flavorctl.nova.request import BootRequest, ResourceRequest
from flavorctl.nova.scheduler import images, tenants
from flavorctl.nova.scheduler.filters import hints
from flavorctl.nova.scheduler.node_index import NodeIndex, Reject, StageVerdicts, Verdict, union
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.placement.providers import check_root_trait
from flavorctl.phrases import listing

_ZONE = "availability_zone"


def refusals(fleet: NodeIndex, boot: BootRequest, request: ResourceRequest) -> Iterator[Rejection]:
    """Why Nova would not schedule the request at all."""
    if is_hidden(boot):
        message = "the flavor is private, and the project has no access to it (only an admin could boot it there)"
        yield Rejection("refused", message, wanted=boot.project)
    for refusal in request.guest.refusals:
        yield Rejection("refused", refusal.message, refusal.key)
    aliases = fleet.config.pci_aliases
    for device in request.guest.devices:
        if aliases is not None and device.alias not in aliases:
            message = f"nova.conf defines no PCI alias {device.alias}"
            yield Rejection("refused", message, ALIAS, None, device.alias, device.alias, tuple(sorted(aliases)))
    if (zone := zone_of(fleet, boot)) and zone not in (zones := fleet.once(_available_zones)):
        message = f"no enabled host is in the availability zone {zone}"
        yield Rejection("refused", message, subject=_ZONE, wanted=zone, found=tuple(sorted(zones)))
    if boot.host and not fleet.on_hosts([boot.host]):
        found = tuple(sorted(fleet.hosts(fleet.all)))
        yield Rejection(
            "refused", f"there is no compute host {boot.host}", subject="host", wanted=boot.host, found=found
        )
    yield from hints.refusals(fleet, boot.hints)


def is_hidden(boot: BootRequest) -> bool:
    return not boot.flavor.public and boot.project is not None and boot.project not in boot.flavor.projects


def zone_of(fleet: NodeIndex, boot: BootRequest) -> str | None:
    return boot.zone or fleet.config.default_schedule_zone


def has_unnumbered(request: ResourceRequest) -> bool:
    return bool(request.groups) and not request.groups[0].suffix


def prefilter_steps(
    fleet: NodeIndex, boot: BootRequest, request: ResourceRequest, audience: tenants.ProjectSet
) -> Iterator[StageVerdicts]:
    config, unnumbered = fleet.config, has_unnumbered(request)
    if boot.host:
        yield StageVerdicts("requested_host", fleet.marks(_check_host, boot.host, unnumbered))
    if tenants.limits_tenants(fleet):
        marks = fleet.marks(tenants.check_confinement, audience, unnumbered)
        yield StageVerdicts("require_tenant_aggregate", marks, not config.limit_tenants_to_placement_aggregate)
    if (zone := zone_of(fleet, boot)) and (config.query_placement_for_availability_zone or config.nova >= 28):
        yield StageVerdicts("map_az_to_placement_aggregate", fleet.marks(_check_zone, zone, unnumbered))
    yield StageVerdicts("compute_status_filter", fleet.marks(_check_enabled))
    if (on := config.enable_isolated_aggregate_filtering) or not config.declared:
        yield StageVerdicts(
            "isolate_aggregates", fleet.marks(_check_isolated, request.required_traits, unnumbered), not on
        )
    if boot.image_properties:
        for name, on, traits in (
            ("require_image_type_support", config.query_placement_for_image_type_support, images.format_traits(boot)),
            ("transform_image_metadata", config.image_metadata_prefilter, images.device_traits(boot, config.nova)),
        ):
            if traits and (on or not config.declared):
                marks = tuple(mark for trait in traits for mark in fleet.marks(check_root_trait, trait, None))
                yield StageVerdicts(name, marks, not on)


def is_enabled(node: Node) -> bool:
    return node.enabled


def _takes_requests(node: Node) -> bool:
    return node.takes_requests


def _check_enabled(fleet: NodeIndex) -> Iterator[Verdict]:
    yield Reject(fleet.all & ~fleet.where(_takes_requests), Rejection("disabled", "the compute service is disabled"))


def _check_host(fleet: NodeIndex, host: str, unnumbered: bool) -> Iterator[Verdict]:
    nodes = fleet.on_hosts([host])
    yield Reject(fleet.all & ~nodes, Rejection("other-host", f"the request is for {host}", wanted=host))
    # Only a host with one node is named to Placement.
    if not unnumbered and nodes.bit_count() == 1:
        yield Reject(nodes, tenants.no_unnumbered_group("a requested host"))


def zones(fleet: NodeIndex) -> Mapping[str, int]:
    """The nodes of each zone, by Nova's own lists. Hosts that are in none are in the default zone."""
    found = dict(fleet.values(_ZONE))
    default = fleet.config.default_availability_zone
    found[default] = found.get(default, 0) | (fleet.all & ~fleet.having(_ZONE))
    return found


def _available_zones(fleet: NodeIndex) -> frozenset[str]:
    return frozenset(zone for zone, nodes in zones(fleet).items() if nodes & fleet.where(is_enabled))


def _check_zone(fleet: NodeIndex, zone: str, unnumbered: bool) -> Iterator[Verdict]:
    """A zone that no aggregate has, as the default one, limits nothing."""
    names = tuple(sorted(name for name, value in fleet.metadata.get(_ZONE, {}).items() if value == zone))
    if names and not unnumbered:
        yield Reject(fleet.all, tenants.no_unnumbered_group("a zone", names))
    elif names:
        outside = fleet.all & ~fleet.in_placement(names)
        listed = union(fleet.in_aggregate(name) for name in names)
        why = Rejection("zone", f"not in the zone {zone}", subject=_ZONE, wanted=zone, aggregates=names)
        yield Reject(outside & ~listed, why)
        message = f"in the zone {zone} for Nova, but not in Placement's copy of {listing(names)}"
        yield Reject(outside & listed, replace(why, message=message, missing_from_placement=True))


def _isolated(fleet: NodeIndex) -> Mapping[frozenset[str], tuple[tuple[str, ...], int]]:
    """The isolated aggregates and their nodes, by the traits that they demand."""
    demands = defaultdict(set)
    for key, values in fleet.metadata.items():
        if key.startswith("trait:"):
            for name in (name for name, value in values.items() if value == "required"):
                demands[name].add(key.removeprefix("trait:"))
    alike = defaultdict(list)
    for name in sorted(demands):
        alike[frozenset(demands[name])].append(name)
    return {traits: (tuple(names), fleet.in_placement(names)) for traits, names in alike.items()}


def _check_isolated(fleet: NodeIndex, required: frozenset[str], unnumbered: bool) -> Iterator[Verdict]:
    for traits, (names, nodes) in fleet.once(_isolated).items():
        if lacking := sorted(traits - required):
            if not unnumbered:
                yield Reject(fleet.all, tenants.no_unnumbered_group("keeping out of isolated aggregates", names))
                return
            message = f"isolated by {listing(names)} for requests that require {listing(lacking)}"
            yield Reject(
                nodes, Rejection("isolated", message, subject=lacking[0], found=tuple(lacking), aggregates=names)
            )
