"""Find each flavor's pins: the extra specs that AggregateInstanceExtraSpecsFilter matches against a site's metadata."""

from collections.abc import Collection, Mapping
from functools import cache
from typing import NamedTuple

from flavorctl.catalog.declared import Catalog, DeclaredAggregate
from flavorctl.catalog.nodes import class_hosts
from flavorctl.catalog.pinning import GIVEN_TRAIT_KEY
from flavorctl.migrate import proof, spec_edits
from flavorctl.migrate.metadata_matches import MetadataMatches, why_no_trait_selects_hosts
from flavorctl.migrate.stage import Note
from flavorctl.model import Cloud
from flavorctl.nova import operators
from flavorctl.nova.guest import image_property_names
from flavorctl.nova.keys.bare_keys import is_capability
from flavorctl.nova.keys.known import lookup
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX, ZONE_KEY
from flavorctl.nova.scheduler.filters.aggregate_instance_extra_specs_filter import metadata_key
from flavorctl.nova.scheduler.filters.compute_capabilities_filter import FILTER as CAPABILITIES_FILTER
from flavorctl.nova.scheduler.filters.known import AGGREGATE_FILTER
from flavorctl.nova.scheduler.host_state import HOST_STATE_ATTRIBUTES


class Pin(NamedTuple):
    spec: str
    wanted: str
    aggregates: frozenset[str]
    hosts: frozenset[str]
    """The hosts of those aggregates."""

    @property
    def key(self) -> str:
        return self.spec.removeprefix(AGGREGATE_SPEC_PREFIX)


PinsByFlavor = Mapping[str, tuple[Pin, ...]]


def read_pins(catalog: Catalog, cloud: Cloud) -> tuple[PinsByFlavor, list[Note]]:
    """Return the pins that a class could replace, and a note for each of the others."""
    matches, config = MetadataMatches(catalog, cloud), proof.presumed_config(catalog.scheduler, cloud)
    capabilities = HOST_STATE_ATTRIBUTES.union(*(node.capabilities for node in cloud.nodes))

    def is_pin(spec: str) -> bool:
        return spec.startswith(AGGREGATE_SPEC_PREFIX) or (
            metadata_key(spec) in matches.metadata and spec != "group_policy"
        )

    @cache
    def judged(spec: str, wanted: str) -> Pin | str:
        key = spec.removeprefix(AGGREGATE_SPEC_PREFIX)
        if AGGREGATE_FILTER not in config.enabled_filters:
            return f"{AGGREGATE_FILTER} is off, so it selects no hosts today, and a class would"
        if lookup(spec) and spec == key:
            return "it is a setting of the flavor too"
        if CAPABILITIES_FILTER.name in config.enabled_filters and (spec in capabilities or is_capability(spec)):
            return f"{CAPABILITIES_FILTER.name} reads it too"
        if key == ZONE_KEY:
            return "it selects a zone, which is no kind of host"
        if lookup(key, "aggregate"):
            return f"the metadata {key} is a setting, and names no kind of host"
        if operators.is_negation(wanted):
            return "it keeps the flavor off some hosts; consider `exclusive: true` on a class of those"
        return matches.obstacle(key, wanted) or Pin(
            spec, wanted, matches.aggregates(key, wanted), matches.hosts(key, wanted)
        )

    pins: dict[str, tuple[Pin, ...]] = {}
    left = list(spec_edits.unused_profile_specs(catalog, is_pin))
    for flavor, spec, wanted in spec_edits.written_specs(catalog):
        if is_pin(spec):
            found = _flavor_obstacle(catalog, flavor, spec) or judged(spec, wanted)
            if isinstance(found, Pin):
                pins[flavor] = (*pins.get(flavor, ()), found)
            else:
                left.append(spec_edits.unchanged_note(flavor, spec, found))
    return pins, left


def _flavor_obstacle(catalog: Catalog, flavor: str, spec: str) -> str | None:
    declared = catalog.flavors[flavor]
    if why := spec_edits.why_unmanaged(catalog, flavor, spec):
        return why
    if declared.node_classes:
        return None
    if "node_class" in declared.fields:
        return "`node_class: []` says that the flavor is to have no class"
    return None if catalog.pinning == "aggregate" else why_no_trait_selects_hosts(declared.flavor.extra_specs)


def hosts_by_class(catalog: Catalog, cloud: Cloud) -> dict[str, frozenset[str]]:
    """This includes the listed hosts that have no node in the cloud at present, as the hosts of a pin do."""
    with_nodes = class_hosts(catalog.node_classes, cloud)
    return {
        name: cloud.aggregates[c.aggregate].hosts if c.aggregate in cloud.aggregates else with_nodes[name]
        for name, c in catalog.node_classes.items()
    }


def why_class_cannot_replace(
    catalog: Catalog, pin: Pin, hosts: frozenset[str], aggregates: Collection[str]
) -> str | None:
    """Why a flavor whose classes have these hosts and aggregates still needs the pin, or None if it does not."""
    if not hosts <= pin.hosts:
        return f"it selects only a part of the flavor's node class; {trait_hint(pin)}"
    for name in sorted(pin.aggregates):
        if name not in aggregates and not lists_its_hosts(catalog.aggregates[name]):
            return f"the catalog does not list and manage the hosts of {name}, so a class would not follow them"
    return None


def trait_hint(pin: Pin) -> str:
    hint = "`--to traits` can replace it"
    return hint if pin.spec != pin.key else f"{hint} once it has the prefix {AGGREGATE_SPEC_PREFIX}"


def lists_its_hosts(aggregate: DeclaredAggregate) -> bool:
    return aggregate.manage_hosts and aggregate.selector is None


def is_setting(key: str, catalog: Catalog) -> bool:
    """Whether a metadata key has a reader other than the flavors that match it, such as a filter or a weigher."""
    is_image_property = key.rpartition(".")[2] in image_property_names(catalog.release.nova)
    return is_image_property or key.startswith(GIVEN_TRAIT_KEY) or lookup(key, "aggregate") is not None


def replaceable_pins(catalog: Catalog, cloud: Cloud, pins: PinsByFlavor) -> tuple[PinsByFlavor, list[Note]]:
    """Of the flavors that have classes, return the pins that the classes replace, and a note for each of the others."""
    members = hosts_by_class(catalog, cloud)

    @cache
    def obstacle(classes: tuple[str, ...], pin: Pin) -> str | None:
        hosts = frozenset[str]().union(*(members[name] for name in classes))
        return why_class_cannot_replace(catalog, pin, hosts, {catalog.node_classes[name].aggregate for name in classes})

    replaceable: dict[str, tuple[Pin, ...]] = {}
    left = []
    for name, own in pins.items():
        classes = catalog.flavors[name].node_classes
        for pin in own if classes else ():
            if why := obstacle(classes, pin):
                left.append(spec_edits.unchanged_note(name, pin.spec, why))
            else:
                replaceable[name] = (*replaceable.get(name, ()), pin)
    return replaceable, left
