"""Tell which traits, metadata keys and aggregates affect where any flavor lands. Writes to the rest need no order."""

from collections.abc import Mapping
from functools import cache

from flavorctl.catalog.pinning import TRAIT_PREFIX
from flavorctl.model import Aggregate, Cloud
from flavorctl.nova.metadata import ZONE_KEY, is_tenant_key, metadata_with_zone, trait_of
from flavorctl.nova.request import PLACEMENT_KEY
from flavorctl.nova.scheduler.filters.known import filters_reading_metadata, metadata_key_for_spec
from flavorctl.nova.scheduler.filters.record import Purpose
from flavorctl.plan.assumptions import clouds_before_and_after, exclusive_nodes, likely_configs
from flavorctl.plan.declarations import Declarations

MAX_VALUE_LENGTH = 255
"""Nova's limit for the value of an extra spec or of a metadata key."""


class SchedulerInputs:
    """Holds both ends of a plan, and knows which parts of them the scheduler reads."""

    def __init__(self, declarations: Declarations, existing: Cloud, desired: Cloud) -> None:
        self.declarations = declarations
        self.before, self.after = ends = clouds_before_and_after(declarations, existing, desired)
        self.configs = likely_configs(declarations.scheduler, *ends)
        """The order has to be safe under each of these."""
        self._config = self.configs[0]  # This one has every filter that any of the others has.
        self.exclusive_nodes_before, self.exclusive_nodes_after = (exclusive_nodes(declarations, end) for end in ends)

        specs = {key for end in ends for flavor in end.flavors.values() for key in flavor.extra_specs}
        self.metadata_key_by_spec = {
            spec: key for spec in specs if (key := metadata_key_for_spec(self._config, spec)) is not None
        }
        """Each extra spec that is matched against aggregates, with the metadata key that it names."""
        self.matched_metadata_keys = frozenset(self.metadata_key_by_spec.values())
        self.is_read = cache(self._is_read)

        old_traits = {node.root.name: node.root.traits for node in existing.nodes}
        changed_traits = (old_traits[node.root.name] ^ node.root.traits for node in desired.nodes)
        managed = desired.owned_traits.union(*changed_traits)
        named = {key: match[3] for key in specs if (match := PLACEMENT_KEY.match(key)) and match[1] == "trait"}
        self.trait_by_spec = {
            key: name for key, name in named.items() if name in managed or name.startswith(TRAIT_PREFIX)
        }
        """Each extra spec that names a trait which flavorctl manages, with the trait. Others count as hardware."""
        self.traits = frozenset(self.trait_by_spec.values())

        self.aggregates = frozenset(
            name for end in ends for name, aggregate in end.aggregates.items() if self.metadata_of(aggregate)
        ).union(declarations.node_classes[name].aggregate for name in self.exclusive_nodes_before)
        """The aggregates whose members matter: those with metadata that is read, and those of exclusive classes."""

    def is_targeting_spec(self, key: str) -> bool:
        """Tell whether an extra spec only selects hosts by aggregate or managed trait, and says nothing of hardware."""
        return key in self.trait_by_spec or (key in self.metadata_key_by_spec and ":" in key)

    def metadata_of(self, aggregate: Aggregate) -> Mapping[str, str]:
        """Return the metadata that the scheduler reads, which may include the zone."""
        return {key: value for key, value in metadata_with_zone(aggregate).items() if self.is_read(key)}

    def _is_read(self, metadata_key: str) -> bool:
        """Keys for images do not count, because the guarantees are for a boot whose image makes no demands."""
        filters = filters_reading_metadata(self._config, metadata_key)
        return (
            metadata_key in self.matched_metadata_keys
            or any(reader.purpose is not Purpose.EXCLUDE_IMAGES for reader in filters)
            or (trait_of(metadata_key) is not None and self._config.enable_isolated_aggregate_filtering)
            or self.affects_every_host(metadata_key)
        )

    def affects_every_host(self, metadata_key: str) -> bool:
        """Tell whether a key also affects hosts outside its aggregate, because a prefilter confines requests to it."""
        if is_tenant_key(metadata_key):
            return self._config.limit_tenants_to_placement_aggregate
        return metadata_key == ZONE_KEY and self._config.default_schedule_zone is not None
