"""Which traits, metadata keys and aggregates bear on where some flavor lands. Writes to the rest need no order."""

from collections.abc import Mapping

from flavorctl.catalog.pinning import (
    AGGREGATE_FILTER,
    AGGREGATE_SPEC,
    METADATA_FILTERS,
    TENANT_FILTER,
    TENANT_KEY,
    TRAIT_PREFIX,
)
from flavorctl.model import Aggregate, Cloud
from flavorctl.nova.request import PLACEMENT_KEY
from flavorctl.plan.assumptions import both_ends, exclusive_nodes, likely_configs
from flavorctl.plan.declarations import Declarations
from flavorctl.plan.ordering.prerequisites import ZONE

LONGEST_VALUE = 255
"""Of an extra spec or a metadata key."""


class Relevance:
    """Both ends of a plan, and what the scheduler reads of them."""

    def __init__(self, declarations: Declarations, existing: Cloud, desired: Cloud) -> None:
        self.declarations = declarations
        self.before, self.after = ends = both_ends(declarations, existing, desired)
        self.configs = likely_configs(declarations.scheduler, *ends)
        self._config = self.configs[0]  # any other has only a part of its filters
        self.exclusive_before, self.exclusive_after = (exclusive_nodes(declarations, end) for end in ends)

        specs = {key for end in ends for flavor in end.flavors.values() for key in flavor.extra_specs}
        self.metadata_specs = {
            key: key.removeprefix(AGGREGATE_SPEC)
            for key in specs
            if AGGREGATE_FILTER in self._config.enabled_filters and (key.startswith(AGGREGATE_SPEC) or ":" not in key)
        }
        """Each spec that is matched against aggregates, with the metadata key that it names."""
        self.matched_keys = frozenset(self.metadata_specs.values())

        old_traits = {node.root.name: node.root.traits for node in existing.nodes}
        ours = desired.owned_traits.union(*(old_traits[node.root.name] ^ node.root.traits for node in desired.nodes))
        named = {key: match[3] for key in specs if (match := PLACEMENT_KEY.match(key)) and match[1] == "trait"}
        self.trait_specs = {key: name for key, name in named.items() if name in ours or name.startswith(TRAIT_PREFIX)}
        """Each spec that names a trait which flavorctl puts on hosts, with the trait. Other traits are hardware."""
        self.traits = frozenset(self.trait_specs.values())

        self.aggregates = frozenset(
            name for end in ends for name, aggregate in end.aggregates.items() if self.metadata_of(aggregate)
        ).union(declarations.node_classes[name].aggregate for name in self.exclusive_before)

    def is_pin(self, spec: str) -> bool:
        """Whether a spec says which aggregates or class traits a host must have, and nothing about its hardware."""
        return spec in self.trait_specs or (spec in self.metadata_specs and ":" in spec)

    def metadata_of(self, aggregate: Aggregate) -> Mapping[str, str]:
        """The keys that the scheduler reads. To Nova, the zone is one of them."""
        zone = {ZONE: aggregate.availability_zone} if aggregate.availability_zone else {}
        return {key: value for key, value in {**aggregate.metadata, **zone}.items() if self.is_read(key)}

    def is_read(self, key: str) -> bool:
        filters = self._config.enabled_filters
        return (
            key in self.matched_keys
            or (key.startswith("trait:") and self._config.enable_isolated_aggregate_filtering)
            or (key.startswith(TENANT_KEY) and TENANT_FILTER in filters)
            or METADATA_FILTERS.get(key) in filters
            or self.is_read_for_every_host(key)
        )

    def is_read_for_every_host(self, key: str) -> bool:
        """Whether a metadata key also bears on the hosts outside its aggregate."""
        if key.startswith(TENANT_KEY):
            return self._config.limit_tenants_to_placement_aggregate
        return key == ZONE and self._config.default_schedule_zone is not None
