"""Read which hosts a cloud reserves, from its aggregates, traits and node classes."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from flavorctl.catalog.declared import ClassDefinition
from flavorctl.catalog.nodes import class_hosts
from flavorctl.model import Aggregate, Cloud
from flavorctl.nova.metadata import is_tenant_key, required_traits, split_values


def is_isolated(aggregate: Aggregate) -> bool:
    """Tell whether the aggregate demands a trait of every request, under the prefilter isolate_aggregates."""
    return bool(required_traits(aggregate.metadata.items()))


def is_reserved_for_projects(aggregate: Aggregate) -> bool:
    """Tell whether the aggregate has a tenant key. Even an empty one counts, since it shuts every project out."""
    return any(map(is_tenant_key, aggregate.metadata))


def hosts_where(cloud: Cloud, test: Callable[[Aggregate], bool]) -> frozenset[str]:
    """Return the members of the aggregates that pass the test."""
    return frozenset().union(*(aggregate.hosts for aggregate in cloud.aggregates.values() if test(aggregate)))


def hosts_with_metadata(cloud: Cloud, key: str, value: str) -> frozenset[str]:
    """Return the hosts for which a filter sees this value under this key."""
    return hosts_where(cloud, lambda aggregate: value in split_values(aggregate.metadata.get(key, "")))


def hosts_with_trait(cloud: Cloud, trait: str) -> frozenset[str]:
    return frozenset(node.host for node in cloud.nodes if trait in node.root.traits)


def isolating_traits_by_host(cloud: Cloud) -> dict[str, set[str]]:
    """Return each isolated host with the traits that a request must require to land on it."""
    traits = defaultdict[str, set[str]](set)
    for aggregate in cloud.aggregates.values():
        if required := required_traits(aggregate.metadata.items()):
            for host in aggregate.hosts:
                traits[host] |= required
    return dict(traits)


def exclusive_hosts(classes: Mapping[str, ClassDefinition], cloud: Cloud) -> frozenset[str]:
    """Return the hosts of all exclusive classes."""
    members = class_hosts(classes, cloud)
    return frozenset().union(*(members[name] for name, node_class in classes.items() if node_class.exclusive))
