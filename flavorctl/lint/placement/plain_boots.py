"""Check what becomes of a boot that names no zone, from an image that names no architecture and is not isolated.

The other checks of placement assume that the user chooses whichever zone and image suit the flavor.
"""

from collections import defaultdict
from collections.abc import Iterator

from flavorctl.catalog.declared import DeclaredFlavor
from flavorctl.explain.zones import other_zones_with_hosts, zone_of
from flavorctl.findings import Finding, Problem
from flavorctl.lint.placement.analysis import PlacementAnalysis, report_once
from flavorctl.nova.driver_traits import architecture
from flavorctl.nova.guest import image_properties
from flavorctl.nova.request import BootRequest
from flavorctl.phrases import listing
from flavorctl.rules.placement import NO_HOST_BY_DEFAULT, SEVERAL_ARCHITECTURES
from flavorctl.spelling import nearest

_IMAGE_FILTER = "ImagePropertiesFilter"


def check(analysis: PlacementAnalysis) -> Iterator[Finding]:
    flavors_by_problem: defaultdict[Problem, list[DeclaredFlavor]] = defaultdict(list)
    for problem, flavors in (*_check_zone(analysis), *_check_isolated_hosts(analysis), *_check_architectures(analysis)):
        flavors_by_problem[problem] += flavors
    for problem, flavors in flavors_by_problem.items():
        yield from report_once(problem, flavors)


def _check_zone(analysis: PlacementAnalysis) -> Iterator[tuple[Problem, list[DeclaredFlavor]]]:
    zone = analysis.catalog.scheduler.default_schedule_zone
    if not zone:
        return
    knows_zone = not analysis.offline or _lists_hosts_of(analysis, zone)
    exists = any(one.availability_zone == zone for one in analysis.cloud.aggregates.values())
    for outcome, classes, flavors in analysis.flavor_groups:
        # Whichever hosts the zone has, a host that is in another zone is not among them.
        if not (knows_zone or (classes and all(zone_of(analysis.cloud, host) for host in outcome.possible_hosts))):
            continue
        # The flavors of a group reach the same hosts, and so the same zones.
        boot = BootRequest(analysis.flavor(flavors[0]), zone=zone)
        if outcome.possible_hosts and (zones := other_zones_with_hosts(analysis.intended.scheduler, boot)):
            message = f"a boot that names no zone has no host, as default_schedule_zone sends it to {zone}"
            suggestion = (
                f"tell users to name a zone that works ({listing(zones)}), put suitable hosts in {zone}, "
                "or unset default_schedule_zone"
            )
            if not exists and (meant := nearest(zone, zones)):
                suggestion = f"did you mean default_schedule_zone: {meant}? If not, {suggestion}"
            yield Problem(NO_HOST_BY_DEFAULT, message, suggestion), flavors


def _lists_hosts_of(analysis: PlacementAnalysis, zone: str) -> bool:
    """Tell whether the catalog says which hosts a zone has. A node class that lists none has a placeholder host."""
    aggregates = [one for one in analysis.catalog.aggregates.values() if one.availability_zone == zone]
    if not aggregates:
        return zone == analysis.catalog.scheduler.default_availability_zone
    return all(one.hosts is not None or one.node_class for one in aggregates)


def _check_isolated_hosts(analysis: PlacementAnalysis) -> Iterator[tuple[Problem, list[DeclaredFlavor]]]:
    config = analysis.catalog.scheduler
    if "IsolatedHostsFilter" not in config.enabled_filters or not config.restrict_isolated_hosts_to_isolated_images:
        return
    message = "no boot has a host, as all suitable hosts are among isolated_hosts, and isolated_images is empty"
    suggestion = "list the images for those hosts in isolated_images, or take a suitable host out of isolated_hosts"
    if config.isolated_images:
        message = "only a boot from one of isolated_images has a host, as all suitable hosts are among isolated_hosts"
        suggestion = "tell users which images to use, or take a suitable host out of isolated_hosts"
    isolated = frozenset(config.isolated_hosts)
    for outcome, _, flavors in analysis.flavor_groups:
        if outcome.possible_hosts and outcome.possible_hosts <= isolated:
            confined = [one for one in flavors if not analysis.offline or analysis.needs_listed_hosts(one)]
            yield Problem(NO_HOST_BY_DEFAULT, message, suggestion), confined


def _check_architectures(analysis: PlacementAnalysis) -> Iterator[tuple[Problem, list[DeclaredFlavor]]]:
    """ImagePropertiesFilter._instance_supported passes every host if neither the image nor nova.conf names one."""
    config = analysis.catalog.scheduler
    is_filtered = _IMAGE_FILTER in config.enabled_filters
    given = {"hw_architecture": config.image_properties_default_architecture or ""}
    default = image_properties(given).get("hw_architecture") if is_filtered else None
    nodes_by_architecture = defaultdict(set)
    for node in analysis.cloud.nodes:
        nodes_by_architecture[architecture(node)].add(node.root.name)
    unknown = nodes_by_architecture.pop(None, set())
    for outcome, _, flavors in analysis.flavor_groups:
        reached = {
            name for name, nodes in nodes_by_architecture.items() if name and not outcome.nodes.isdisjoint(nodes)
        }
        if not default and len(reached) > 1:
            message = (
                f"a boot can land on hosts of different architectures ({listing(reached)}), whatever its image was "
                "built for" + (", unless the image has hw_architecture" if is_filtered else "")
            )
            suggestion = None if is_filtered else f"make a flavor for each architecture, or enable {_IMAGE_FILTER}"
            yield Problem(SEVERAL_ARCHITECTURES, message, suggestion), flavors
        elif default and reached and default not in reached and outcome.nodes.isdisjoint(unknown):
            message = (
                f"a boot from an image without hw_architecture has no host unless one emulates {default}, as that is "
                f"image_properties_default_architecture and the hosts are {listing(reached)}"
            )
            yield Problem(NO_HOST_BY_DEFAULT, message, "set hw_architecture on the images for those hosts"), flavors
