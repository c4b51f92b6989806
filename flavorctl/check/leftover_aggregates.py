"""Find the aggregates outside the catalog that close their hosts, as one does that a reverted commit left behind."""

import glob
import shlex
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from flavorctl.access import hosts_where, is_reserved_for_projects
from flavorctl.catalog.desired import is_aggregate_pruned, is_flavor_pruned
from flavorctl.catalog.editing.quoting import portable_scalar
from flavorctl.catalog.pinning import DEFAULT_CLASS_KEY, TRAIT_PREFIX
from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.check.current_cloud import CurrentCloud
from flavorctl.findings import Finding, finding
from flavorctl.hostlist import host_list
from flavorctl.model import Aggregate
from flavorctl.nova.metadata import admitted_projects, required_traits
from flavorctl.nova.scheduler.filters.aggregate_type_affinity_filter import FILTER as FLAVOR_NAMES_FILTER
from flavorctl.nova.scheduler.filters.aggregate_type_affinity_filter import FLAVOR_NAMES_KEY
from flavorctl.nova.scheduler.filters.known import TENANT_FILTER
from flavorctl.phrases import count, listing
from flavorctl.rules.check import LEFTOVER_AGGREGATE


class LeftoverAggregate(NamedTuple):
    hosts: frozenset[str]
    """The hosts that the aggregate closes."""
    finding: Finding


def find_leftovers(current: CurrentCloud) -> Iterator[LeftoverAggregate]:
    catalog, cloud = current.catalog, current.cloud

    def is_accounted_for(aggregate: Aggregate) -> bool:
        return not is_aggregate_pruned(catalog, aggregate, True)

    outside = [each for _, each in sorted(cloud.aggregates.items()) if each.hosts and not is_accounted_for(each)]
    if not outside:
        return
    unreached = frozenset(node.host for node in current.now.unreached(cloud.nodes, current.own_flavors))
    # On hosts that are meant to be reserved, one more reservation only lets others in, which lint reports.
    reserved = hosts_where(current.desired, lambda each: is_accounted_for(each) and is_reserved_for_projects(each))
    in_classes, directory = current.hosts_of(*current.members), ProjectDirectory(cloud.projects)
    for aggregate in outside:
        is_of_a_class = _was_a_class(aggregate)
        # A catalog that has no aggregates leaves them all to someone else.
        if not (catalog.aggregates or is_of_a_class):
            continue
        if closings := list(_closings(current, aggregate, unreached, reserved, directory)):
            hosts = frozenset[str]().union(*(hosts for hosts, _ in closings))
            is_certain = catalog.scheduler.declared and (is_of_a_class or not hosts.isdisjoint(in_classes))
            yield LeftoverAggregate(
                hosts, _finding(current, aggregate, hosts, [text for _, text in closings], is_certain)
            )


def _was_a_class(aggregate: Aggregate) -> bool:
    has_class_trait = any(trait.startswith(TRAIT_PREFIX) for trait in required_traits(aggregate.metadata.items()))
    return has_class_trait or DEFAULT_CLASS_KEY in aggregate.metadata


def _closings(
    current: CurrentCloud,
    aggregate: Aggregate,
    unreached: frozenset[str],
    reserved: frozenset[str],
    directory: ProjectDirectory,
) -> Iterator[tuple[frozenset[str], str]]:
    """Yield the hosts that the aggregate closes in each way that the scheduler enforces, with words for that way."""
    config, metadata, idle = current.now.config, aggregate.metadata, aggregate.hosts & unreached
    if idle and config.enable_isolated_aggregate_filtering and (traits := required_traits(metadata.items())):
        yield idle, f"it admits only flavors that require {' and '.join(sorted(traits))}"
    if idle and FLAVOR_NAMES_FILTER.name in config.enabled_filters and FLAVOR_NAMES_KEY in metadata:
        yield idle, f"it admits only the flavors in its {FLAVOR_NAMES_KEY}"
    projects = admitted_projects(metadata.items(), config.nova) if TENANT_FILTER in config.enabled_filters else None
    if projects is not None and (hosts := aggregate.hosts - reserved):
        noun = "project" if len(projects) == 1 else "projects"
        names = listing(map(directory.label, projects))
        yield hosts, f"it admits only the {noun} {names}" if projects else "it admits no project"


def _finding(
    current: CurrentCloud, aggregate: Aggregate, hosts: frozenset[str], ways: list[str], is_certain: bool
) -> Finding:
    """The command that it suggests only plans, so that the effect is seen before anything is deleted."""
    catalog, name = current.catalog, aggregate.name
    message = f"the aggregate {name} is not in the catalog, and closes {host_list(hosts, 10)}: {', and '.join(ways)}"
    if not catalog.scheduler.declared:
        message += ", if the scheduler enforces that (cloud.scheduler does not say)"
    flavors = _flavors_only_for(current, aggregate)
    only = [f"--only={glob.escape(each)}" for each in (name, *flavors)]
    command = shlex.join(["flavorctl", "plan", str(catalog.root), "--prune", *only])
    with_flavors = f" and the {count(len(flavors), 'flavor')} that can land nowhere else" if flavors else ""
    suggestion = (
        f"`{command}` shows what deleting it{with_flavors} would do, and apply takes the same options. If it is meant "
        f"to stay, add {portable_scalar(glob.escape(name), in_flow=True)} to unmanaged.aggregates"
    )
    concerned = (each for each in catalog.node_classes.values() if not hosts.isdisjoint(current.hosts_of(each.name)))
    node_class = next(concerned, None)
    return finding(
        LEFTOVER_AGGREGATE,
        node_class.item.key_location if node_class else catalog.locate("version"),
        message,
        suggestion,
        subject=("aggregate", node_class.aggregate) if node_class else None,
        severity=None if is_certain else "warning",
        key=name,
    )


def _flavors_only_for(current: CurrentCloud, aggregate: Aggregate) -> list[str]:
    """Return the flavors that were left behind with the aggregate. Deleting it alone would open its hosts to them."""
    catalog = current.catalog
    return [
        name
        for name, flavor in sorted(current.now.flavors.items())
        if is_flavor_pruned(catalog, flavor, True)
        if frozenset() < current.now.scheduler.reach(replace(flavor, public=True)).possible_hosts <= aggregate.hosts
    ]
