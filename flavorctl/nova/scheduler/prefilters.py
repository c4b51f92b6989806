"""The stages before the query to Placement: the API's checks, and Nova's scheduler/request_filter.py."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from flavorctl.model import Node
from flavorctl.nova.guest import ALIAS, image_properties
from flavorctl.nova.metadata import TENANT_KEY, ZONE_KEY, required_traits
from flavorctl.nova.releases import VIOMMU_MODEL, ZONE_PREFILTER_ALWAYS_ON
from flavorctl.nova.request import ResourceRequest
from flavorctl.nova.scheduler import affinity, inputs, tenants
from flavorctl.nova.scheduler.node_index import NodeIndex, NodeSet, union
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.placement.providers import check_root_trait
from flavorctl.nova.scheduler.verdicts import Reject, StageVerdicts, Verdict
from flavorctl.phrases import listing

_IMAGE_TRAIT_PREFIXES = {
    "hw_cdrom_bus": "COMPUTE_STORAGE_BUS",
    "hw_disk_bus": "COMPUTE_STORAGE_BUS",
    "hw_video_model": "COMPUTE_GRAPHICS_MODEL",
    "hw_vif_model": "COMPUTE_NET_VIF_MODEL",
    "hw_architecture": "HW_ARCH",
    "hw_emulation_architecture": "COMPUTE_ARCH",
    "hw_viommu_model": "COMPUTE_VIOMMU",
}


def _requested_host(spec: inputs.RequestSpec) -> str | None:
    return spec.boot.host


def _project_without_access(spec: inputs.RequestSpec) -> str | None:
    flavor, project = spec.boot.flavor, spec.boot.project
    return None if flavor.public or project in flavor.projects else project


def _is_move(spec: inputs.RequestSpec) -> bool:
    return spec.boot.move is not None


INPUTS: tuple[inputs.Input, ...] = (
    inputs.resources,
    inputs.projects,
    inputs.zone,
    _requested_host,
    _project_without_access,
    affinity.GROUP_HINT,
    _is_move,
)


class PrefilterInputs(NamedTuple):
    """The values of INPUTS, in their order."""

    resources: inputs.Resources
    projects: tenants.ProjectSet
    zone: str | None
    host: str | None
    project_without_access: str | None
    group_hint: tuple[str, ...]
    is_move: bool


def api_refusals(index: NodeIndex, request: PrefilterInputs, query: ResourceRequest) -> Iterator[Rejection]:
    """Yield the reasons for which Nova would not schedule the request at all."""
    if request.is_move and not request.resources.is_resize:
        return
    if request.project_without_access is not None:
        message = "the flavor is private, and the project has no access to it (only an admin could boot it there)"
        yield Rejection("refused", message, wanted=request.project_without_access)
    for refusal in query.guest.refusals:
        yield Rejection("refused", refusal.message, refusal.key)
    aliases = index.config.pci_aliases
    for alias in (device.alias for device in query.guest.devices):
        if aliases is not None and alias not in aliases:
            message = f"nova.conf defines no PCI alias {alias}"
            yield Rejection("refused", message, ALIAS, subject=alias, wanted=alias, found=tuple(sorted(aliases)))
    if (zone := request.zone) and not request.is_move and zone not in (zones := index.once(_available_zones)):
        message = f"no enabled host is in the availability zone {zone}"
        yield Rejection("refused", message, subject=ZONE_KEY, wanted=zone, found=tuple(sorted(zones)))
    if (host := request.host) and not index.on_hosts([host]):
        found = tuple(sorted(index.host_names(index.all)))
        yield Rejection("refused", f"there is no compute host {host}", subject="host", wanted=host, found=found)
    yield from affinity.group_refusals(index, request.group_hint)


def prefilter_stages(index: NodeIndex, request: PrefilterInputs, query: ResourceRequest) -> Iterator[StageVerdicts]:
    config, unnumbered = index.config, query.has_unnumbered_group
    if request.host:
        yield StageVerdicts("requested_host", index.collect(_check_host, request.host, unnumbered))
    # It is Placement that leaves these nodes out. They go first, or a prefilter would blame their lack of aggregates.
    if verdicts := index.collect(_check_provider):
        yield StageVerdicts("resource_provider", verdicts)
    if tenants.prefilter_may_run(index):
        verdicts = index.collect(_check_tenant, request.projects, unnumbered)
        yield StageVerdicts("require_tenant_aggregate", verdicts, not config.limit_tenants_to_placement_aggregate)
    if request.zone and (config.query_placement_for_availability_zone or ZONE_PREFILTER_ALWAYS_ON.is_in(config.nova)):
        yield StageVerdicts("map_az_to_placement_aggregate", index.collect(_check_zone, request.zone, unnumbered))
    yield StageVerdicts("compute_status_filter", index.collect(_check_enabled))
    if (enabled := config.enable_isolated_aggregate_filtering) or not config.declared:
        verdicts = index.collect(_check_isolated, query.required_traits, unnumbered)
        yield StageVerdicts("isolate_aggregates", verdicts, not enabled)
    if image := dict(request.resources.image):
        format_traits = [] if request.resources.volume_backed else _image_format_traits(image)
        for name, enabled, traits in (
            ("require_image_type_support", config.query_placement_for_image_type_support, format_traits),
            ("transform_image_metadata", config.image_metadata_prefilter, _image_device_traits(image, config.nova)),
        ):
            if traits and (enabled or not config.declared):
                verdicts = tuple(one for trait in traits for one in index.collect(check_root_trait, trait, None))
                yield StageVerdicts(name, verdicts, not enabled)


def _no_unnumbered_group(what: str, aggregates: tuple[str, ...] = ()) -> Rejection:
    message = f"Placement refuses the request: {what} must go with unnumbered resources, and the flavor has none"
    return Rejection("empty-group", message, aggregates=aggregates)


def _check_host(index: NodeIndex, host: str, has_unnumbered_group: bool) -> Iterator[Verdict]:
    nodes = index.on_hosts([host])
    yield Reject(index.all & ~nodes, Rejection("other-host", f"the request is for {host}", wanted=host))
    # Nova names the host to Placement only if it has exactly one node.
    if not has_unnumbered_group and nodes.bit_count() == 1:
        yield Reject(nodes, _no_unnumbered_group("a requested host"))


def _lacks_provider(node: Node) -> bool:
    return not node.has_provider


def _check_provider(index: NodeIndex) -> Iterator[Verdict]:
    yield Reject(index.where(_lacks_provider), Rejection("no-provider", "no resource provider in Placement"))


def _check_tenant(index: NodeIndex, projects: tenants.ProjectSet, has_unnumbered_group: bool) -> Iterator[Verdict]:
    aggregates = tuple(sorted({name for project in projects for name in tenants.confined_to(index, project)}))
    scheduled = tenants.with_valid_query(index, projects, has_unnumbered_group)
    if not scheduled:
        yield Reject(index.all, _no_unnumbered_group("the project's aggregates", aggregates))
        return
    who = "the project is" if len(projects) == 1 else "the flavor's projects are"
    message = f"{who} confined to {listing(aggregates)}"
    if not aggregates:
        message = f"{who} in no aggregate's {TENANT_KEY}, and placement_aggregate_required_for_tenants is on"
    why = Rejection("tenant", message, subject=TENANT_KEY, wanted=tenants.only_project(projects), aggregates=aggregates)
    yield Reject(index.all & ~union(tenants.allowed_by_prefilter(index, project) for project in scheduled), why)


def nodes_by_zone(index: NodeIndex) -> Mapping[str, NodeSet]:
    """Return the nodes of each zone, by Nova's own lists. A host that is in no zone is in the default zone."""
    zones = dict(index.by_value(ZONE_KEY))
    default = index.config.default_availability_zone
    zones[default] = zones.get(default, 0) | (index.all & ~index.with_key(ZONE_KEY))
    return zones


def _is_enabled(node: Node) -> bool:
    return node.enabled


def _available_zones(index: NodeIndex) -> frozenset[str]:
    return frozenset(zone for zone, nodes in nodes_by_zone(index).items() if nodes & index.where(_is_enabled))


def _check_zone(index: NodeIndex, zone: str, has_unnumbered_group: bool) -> Iterator[Verdict]:
    """A zone that no aggregate has, such as the default zone, removes no host."""
    names = tuple(sorted(name for name, value in index.metadata.get(ZONE_KEY, {}).items() if value == zone))
    if names and not has_unnumbered_group:
        yield Reject(index.all, _no_unnumbered_group("a zone", names))
    elif names:
        outside = index.all & ~index.in_placement_aggregates(names)
        listed_by_nova = union(index.in_aggregate(name) for name in names)
        why = Rejection("zone", f"not in the zone {zone}", subject=ZONE_KEY, wanted=zone, aggregates=names)
        yield Reject(outside & ~listed_by_nova, why)
        message = f"in the zone {zone} for Nova, but missing from the Placement aggregate of {listing(names)}"
        yield Reject(outside & listed_by_nova, replace(why, message=message, missing_from_placement=True))


def _takes_requests(node: Node) -> bool:
    return node.takes_requests


def _check_enabled(index: NodeIndex) -> Iterator[Verdict]:
    yield Reject(index.all & ~index.where(_takes_requests), Rejection("disabled", "the compute service is disabled"))


def _isolated_aggregates(index: NodeIndex) -> Mapping[frozenset[str], tuple[tuple[str, ...], NodeSet]]:
    """Group the isolated aggregates, with their nodes, by the traits that they demand."""
    alike = defaultdict(list)
    for name, aggregate in sorted(index.cloud.aggregates.items()):
        if traits := required_traits(aggregate.metadata.items()):
            alike[traits].append(name)
    return {traits: (tuple(names), index.in_placement_aggregates(names)) for traits, names in alike.items()}


def _check_isolated(index: NodeIndex, required: frozenset[str], has_unnumbered_group: bool) -> Iterator[Verdict]:
    for traits, (names, nodes) in index.once(_isolated_aggregates).items():
        if lacking := tuple(sorted(traits - required)):
            if not has_unnumbered_group:
                yield Reject(index.all, _no_unnumbered_group("keeping out of isolated aggregates", names))
                return
            message = f"isolated by {listing(names)} for requests that require {listing(lacking)}"
            yield Reject(nodes, Rejection("isolated", message, subject=lacking[0], found=lacking, aggregates=names))


def _image_format_traits(image: Mapping[str, str]) -> list[str]:
    disk_format = image.get("disk_format")
    return _if_all_standard([f"COMPUTE_IMAGE_TYPE_{disk_format.upper()}"] if disk_format else [])


def _image_device_traits(given: Mapping[str, str], nova: int) -> list[str]:
    image = image_properties(given)
    traits = [
        f"{prefix}_{image[name].replace('-', '_').upper()}"
        for name, prefix in _IMAGE_TRAIT_PREFIXES.items()
        if name in image and (name != "hw_viommu_model" or VIOMMU_MODEL.is_in(nova))
    ]
    return _if_all_standard(traits)


def _if_all_standard(traits: list[str]) -> list[str]:
    """A prefilter adds no trait at all if os-traits lacks one of the names."""
    if not traits:
        return []
    import os_traits  # It is slow to import, and only a request with an image gets here.

    return traits if all(hasattr(os_traits, trait) for trait in traits) else []
