"""What a plan is judged under, where no API tells: the hosts' hardware and the scheduler's configuration."""

from collections.abc import Iterator
from dataclasses import replace

from flavorctl.catalog.nodes import class_nodes, declared_hardware, with_hardware
from flavorctl.catalog.pinning import (
    AGGREGATE_FILTER,
    AGGREGATE_SPEC,
    ISOLATION,
    METADATA_FILTERS,
    TENANT_FILTER,
    TENANT_KEY,
    isolating_traits,
)
from flavorctl.model import Cloud
from flavorctl.nova.scheduler.outcome import Outcome
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.plan.declarations import Declarations


def both_ends(declarations: Declarations, existing: Cloud, desired: Cloud) -> tuple[Cloud, Cloud]:
    """The clouds before and after. A host in no class at one end has the hardware that the other end gives it."""
    was, will_be = (
        declared_hardware(declarations.node_classes, existing),
        declared_hardware(declarations.node_classes, desired),
    )
    before = with_hardware(replace(existing, owned_traits=desired.owned_traits), {**will_be, **was})
    return before, with_hardware(desired, {name: node for name, node in was.items() if name not in will_be})


def in_service(cloud: Cloud) -> Cloud:
    """The cloud with every host enabled and up."""
    return replace(cloud, nodes=tuple(node.revived() for node in cloud.nodes))


def exclusive_nodes(declarations: Declarations, cloud: Cloud) -> dict[str, frozenset[str]]:
    """The names of each exclusive class's nodes."""
    return {
        name: frozenset(node.root.name for node in nodes)
        for name, nodes in class_nodes(declarations.node_classes, cloud).items()
        if declarations.node_classes[name].exclusive
    }


def likely_configs(config: SchedulerConfig, *clouds: Cloud) -> tuple[SchedulerConfig, ...]:
    """The declared configuration. Without one: that which the clouds' records rely on, and then Nova's default.

    The model's "undecided" cannot be compared between two clouds, as it forgets that both have the same scheduler.
    """
    if config.declared:
        return (config,)
    default = replace(config, declared=True)
    relied_on = {name for cloud in clouds for name in _relied_on(cloud)}
    filters = (*config.enabled_filters, *sorted(relied_on - {ISOLATION}))
    presumed = replace(default, enabled_filters=filters, enable_isolated_aggregate_filtering=ISOLATION in relied_on)
    return (presumed, default) if relied_on else (default,)


def _relied_on(cloud: Cloud) -> Iterator[str]:
    if any(key.startswith(AGGREGATE_SPEC) for flavor in cloud.flavors.values() for key in flavor.extra_specs):
        yield AGGREGATE_FILTER
    for aggregate in cloud.aggregates.values():
        for key in aggregate.metadata:
            if key.startswith(TENANT_KEY):
                yield TENANT_FILTER
            elif key == "instance_type":
                yield METADATA_FILTERS[key]
        if isolating_traits(aggregate.metadata):
            yield ISOLATION


def condition(presumed: SchedulerConfig, default: SchedulerConfig) -> str:
    """The end of a sentence that holds only under the first of `likely_configs`."""
    names = [name for name in presumed.enabled_filters if name not in default.enabled_filters]
    names += [ISOLATION] * presumed.enable_isolated_aggregate_filtering
    return f", if the scheduler runs with {' and '.join(names)} (cloud.scheduler does not say)"


def possible_hosts(outcome: Outcome) -> frozenset[str]:
    """The hosts that nothing known rejects."""
    return outcome.hosts.union(outcome.undecided) if outcome.undecided else outcome.hosts
