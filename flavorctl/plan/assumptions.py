"""What a plan assumes about the things that no API shows: the hosts' hardware and the scheduler's configuration."""

from dataclasses import replace

from flavorctl.catalog.nodes import class_nodes, declared_hardware, with_hardware
from flavorctl.model import Cloud
from flavorctl.nova.scheduler.filters.record import Purpose
from flavorctl.nova.scheduler.needed_settings import needed_settings, with_settings
from flavorctl.nova.settings.scheduler import ISOLATION, SchedulerConfig
from flavorctl.plan.declarations import Declarations

# Where the scheduler is not declared, the settings that separate flavors or projects are presumed to be on.
_SEPARATING_PURPOSES = (
    Purpose.SELECT_AGGREGATES,
    Purpose.EXCLUDE_PROJECTS,
    Purpose.EXCLUDE_FLAVORS,
    Purpose.ISOLATE_BY_TRAITS,
)


def with_class_hardware(declarations: Declarations, cloud: Cloud) -> Cloud:
    return with_hardware(cloud, declared_hardware(declarations.node_classes, cloud))


def clouds_before_and_after(declarations: Declarations, existing: Cloud, desired: Cloud) -> tuple[Cloud, Cloud]:
    """Return the clouds before and after the plan, with the hardware that the node classes declare.

    A host that is in no class in one of the clouds gets the hardware that it has in the other. `desired` must have
    the hardware of its own classes already, from `desired_cloud` or `with_class_hardware`.
    """
    was, will_be = (
        declared_hardware(declarations.node_classes, existing),
        declared_hardware(declarations.node_classes, desired),
    )
    before = with_hardware(replace(existing, owned_traits=desired.owned_traits), {**will_be, **was})
    return before, with_hardware(desired, {name: node for name, node in was.items() if name not in will_be})


def exclusive_nodes(declarations: Declarations, cloud: Cloud) -> dict[str, frozenset[str]]:
    """Return the names of each exclusive class's nodes."""
    return {
        name: frozenset(node.root.name for node in nodes)
        for name, nodes in class_nodes(declarations.node_classes, cloud).items()
        if declarations.node_classes[name].exclusive
    }


def likely_configs(config: SchedulerConfig, *clouds: Cloud) -> tuple[SchedulerConfig, ...]:
    """Return the configurations to judge a plan under.

    That is the declared one alone, if there is one. Otherwise it is the one that the clouds' flavors and aggregates
    rely on, and then Nova's default. Leaving the hosts undecided would not do: two undecided answers cannot be
    compared, although both clouds have the same scheduler.
    """
    if config.declared:
        return (config,)
    default = with_settings(config, ())
    relied_on = {setting for cloud in clouds for setting in _relied_on(cloud, config.nova)}
    return (with_settings(config, relied_on), default) if relied_on else (default,)


def _relied_on(cloud: Cloud, nova: int) -> set[str]:
    metadata = {name: aggregate.metadata for name, aggregate in cloud.aggregates.items()}
    return {need.setting for need in needed_settings(cloud.flavors.values(), metadata, nova, _SEPARATING_PURPOSES)}


def if_presumed_clause(presumed: SchedulerConfig, default: SchedulerConfig) -> str:
    """Return the ending for a sentence that holds only under the first of `likely_configs`."""
    names = [name for name in presumed.enabled_filters if name not in default.enabled_filters]
    names += [ISOLATION] * presumed.enable_isolated_aggregate_filtering
    return f", if the scheduler runs with {' and '.join(names)} (cloud.scheduler does not say)"
