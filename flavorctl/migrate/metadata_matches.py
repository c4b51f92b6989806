"""Find the aggregates that a flavor's key and value match, and tell whether something else can select their hosts."""

from collections.abc import Mapping

from flavorctl.catalog.declared import Catalog, matches_any
from flavorctl.catalog.other_services import owning_service
from flavorctl.migrate.node_classes import bare_metal_hosts
from flavorctl.model import Cloud
from flavorctl.nova import operators
from flavorctl.nova.metadata import metadata_with_zone, split_values
from flavorctl.phrases import listing


class MetadataMatches:
    """`cloud` must be the cloud with the catalog applied."""

    def __init__(self, catalog: Catalog, cloud: Cloud) -> None:
        self._catalog, self._cloud, self._bare_metal = catalog, cloud, bare_metal_hosts(cloud)
        self.metadata: dict[str, dict[str, str]] = {}  # For each key, the value that each aggregate has.
        for aggregate in cloud.aggregates.values():
            for key, value in metadata_with_zone(aggregate).items():
                self.metadata.setdefault(key, {})[aggregate.name] = value
        self._matching: dict[tuple[str, str], frozenset[str]] = {}

    def aggregates(self, key: str, wanted: str) -> frozenset[str]:
        """The aggregates whose metadata AggregateInstanceExtraSpecsFilter would accept for this key and value."""
        if (key, wanted) not in self._matching:
            self._matching[key, wanted] = frozenset(
                name for name, value in self.metadata.get(key, {}).items() if True in match_results(value, wanted)
            )
        return self._matching[key, wanted]

    def hosts(self, key: str, wanted: str) -> frozenset[str]:
        return frozenset().union(*(self._cloud.aggregates[name].hosts for name in self.aggregates(key, wanted)))

    def obstacle(self, key: str, wanted: str) -> str | None:
        """Why the catalog cannot select the same hosts in another way, or None if it can."""
        catalog, aggregates = self._catalog, self.aggregates(key, wanted)
        if matches_any(key, catalog.unmanaged.metadata):
            return f"unmanaged.metadata matches {key}, so someone else decides which hosts have it"
        if any(None in match_results(value, wanted) for value in self.metadata.get(key, {}).values()):
            return f"comparing {wanted!r} with the metadata raises an error in Nova"
        if not aggregates:
            return f"no known aggregate matches {wanted!r}"
        for name in sorted(aggregates):
            if service := owning_service(self._cloud.aggregates[name]):
                return f"it matches the aggregate {name}, which belongs to {service}"
        if unmanaged_names := [
            name
            for name in aggregates
            if name not in catalog.aggregates or matches_any(name, catalog.unmanaged.aggregates)
        ]:
            return f"it matches the aggregate {listing(unmanaged_names)}, which the catalog does not manage"
        if self.hosts(key, wanted) & self._bare_metal:
            return "it matches bare-metal hosts, and Ironic would take a trait off their nodes"
        return None


def match_results(value: str, wanted: str) -> list[bool | None]:
    """The filter's answer for each part of a metadata value. It is None where Nova raises an error."""
    return [operators.matches(part, wanted) for part in split_values(value)]


def why_no_trait_selects_hosts(flavor_specs: Mapping[str, str]) -> str | None:
    """Placement looks for a trait only on the providers that supply the unnumbered group."""
    memory = [spec for spec in flavor_specs if spec.startswith("resources") and spec.endswith(":MEMORY_MB")]
    if any(spec != "resources:MEMORY_MB" or flavor_specs[spec] == "0" for spec in memory):
        return "the flavor is bare metal, or takes its memory in a numbered group, so a trait would not select hosts"
    return None
