"""Move the `aggregate_instance_extra_specs:` keys that a catalog spells out to traits.

The filter passes a host if any of its aggregates has a matching value. So each key and value, whatever its operator,
becomes one trait on the hosts of exactly the aggregates that match it.
"""

import itertools
from collections.abc import Iterator, Mapping

from flavorctl.catalog.declared import Catalog, matches
from flavorctl.catalog.editing.edits import Add, Edit
from flavorctl.catalog.pinning import AGGREGATE_SPEC
from flavorctl.migrate import spec_edits
from flavorctl.migrate.node_classes import bare_metal_hosts
from flavorctl.migrate.spec_edits import Move
from flavorctl.migrate.stage import Note, Stage, Work, entangled
from flavorctl.model import Cloud
from flavorctl.nova import operators
from flavorctl.nova.keys.known import lookup
from flavorctl.nova.names import custom_name
from flavorctl.phrases import listing

_LONGEST_NAME = 240  # Nova's 255 for a key, less "trait:" and a number
_WORDS = {
    "<or>": "or",
    "<in>": "has",
    "<all-in>": "has",
    "=": "min",
    ">=": "min",
    "<=": "max",
    "!=": "not",
    "s!=": "not",
    "s<": "below",
    "s<=": "max",
    "s>": "above",
    "s>=": "min",
    "s==": "",
}


def move_pins(work: Work, stage: Stage, cloud: Cloud) -> Work:
    """`cloud` has the catalog applied."""
    traits = _Traits(work, cloud)
    moves, left = [], list(spec_edits.unused_lines(work.catalog, lambda key: key.startswith(AGGREGATE_SPEC)))
    for flavor, key, wanted in spec_edits.written_keys(work.catalog):
        own = work.catalog.flavors[flavor].flavor.extra_specs
        if key.startswith(AGGREGATE_SPEC):
            name = key.removeprefix(AGGREGATE_SPEC)
            if not (why := spec_edits.someone_elses(work.catalog, flavor, key) or traits.obstacle(name, wanted, own)):
                trait = traits.covering(name, wanted, own) or traits.new(name, wanted)
                moves.append(Move(flavor, key, f"trait:{trait}", "required"))
                continue
            left.append(spec_edits.staying(flavor, key, why))
        elif ":" not in key and key in traits.metadata and not lookup(key):
            why = f"it has no namespace, so others may read it; if it is only a pin, write {AGGREGATE_SPEC}{key}"
            left.append(spec_edits.staying(flavor, key, why))
    work = work.noting(left=left)
    return (
        spec_edits.add_new(_marked(work, traits.carriers), moves)
        if stage == "expand"
        else spec_edits.remove_old(work, moves)
    )


class _Traits:
    """Finds or names the trait for each key and value."""

    def __init__(self, work: Work, cloud: Cloud) -> None:
        self._work, self._cloud, self._bare_metal = work, cloud, bare_metal_hosts(cloud)
        self.carriers = _carriers(work.catalog)
        self.metadata: dict[str, dict[str, str]] = {}
        for aggregate in cloud.aggregates.values():
            zone = {"availability_zone": aggregate.availability_zone} if aggregate.availability_zone else {}
            for key, value in {**aggregate.metadata, **zone}.items():
                self.metadata.setdefault(key, {})[aggregate.name] = value
        self._matching: dict[tuple[str, str], frozenset[str]] = {}
        self._obstacles: dict[tuple[str, str], str | None] = {}
        self._names: dict[tuple[str, str], str] = {}

    def obstacle(self, key: str, wanted: str, flavor_specs: Mapping[str, str]) -> str | None:
        if (key, wanted) not in self._obstacles:
            self._obstacles[key, wanted] = self._obstacle(key, wanted)
        # Placement looks for a trait only on the providers that supply the unnumbered group.
        memory = [spec for spec in flavor_specs if spec.startswith("resources") and spec.endswith(":MEMORY_MB")]
        if any(spec != "resources:MEMORY_MB" or flavor_specs[spec] == "0" for spec in memory):
            return "the flavor is bare metal, or takes its memory in a numbered group, so a host's trait is no pin"
        return self._obstacles[key, wanted]

    def covering(self, key: str, wanted: str, flavor_specs: Mapping[str, str]) -> str | None:
        """A trait that the flavor requires already, and that the catalog puts on the same aggregates."""
        required = (spec[6:] for spec, value in flavor_specs.items() if spec[:6] == "trait:" and value == "required")
        return next((trait for trait in required if self.carriers.get(trait) == self._match(key, wanted)), None)

    def new(self, key: str, wanted: str) -> str:
        if (key, wanted) not in self._names:
            aggregates, stem = self._match(key, wanted), _trait_name(key, wanted)
            names = (f"{stem}_{number}" if number > 1 else stem for number in itertools.count(1))
            name = self._names[key, wanted] = next(name for name in names if self._is_free(name, aggregates))
            self.carriers[name] = aggregates
        return self._names[key, wanted]

    def _match(self, key: str, wanted: str) -> frozenset[str]:
        """AggregateInstanceExtraSpecsFilter, for one aggregate at a time."""
        if (key, wanted) not in self._matching:
            self._matching[key, wanted] = frozenset(
                name for name, value in self.metadata.get(key, {}).items() if True in _verdicts(value, wanted)
            )
        return self._matching[key, wanted]

    def _obstacle(self, key: str, wanted: str) -> str | None:
        catalog, aggregates, trait = self._work.catalog, self._match(key, wanted), _trait_name(key, wanted)
        unmanaged = catalog.unmanaged
        if matches(key, unmanaged.metadata):
            return f"unmanaged.metadata matches {key}, so someone else decides which hosts have it"
        if matches(trait, unmanaged.traits) or matches(f"trait:{trait}", unmanaged.extra_specs):
            return f"unmanaged matches the trait {trait}, which it would become"
        if any(None in _verdicts(value, wanted) for value in self.metadata.get(key, {}).values()):
            return f"comparing {wanted!r} with the metadata raises an error in Nova"
        if not aggregates:
            return f"no known aggregate matches {wanted!r}"
        if theirs := [
            name for name in aggregates if name not in catalog.aggregates or matches(name, unmanaged.aggregates)
        ]:
            return f"it matches the aggregate {listing(theirs)}, which the catalog does not manage"
        if any(self._cloud.aggregates[name].hosts & self._bare_metal for name in aggregates):
            return "it matches bare-metal hosts, and Ironic would take a trait off their nodes"
        return next(filter(None, (self._work.closed_to(catalog.aggregates[name].item) for name in aggregates)), None)

    def _is_free(self, trait: str, aggregates: frozenset[str]) -> bool:
        """Whether the name can be given to these aggregates and taken from no other host."""
        if trait in self._names.values():
            return self.carriers[trait] == aggregates
        if trait in self.carriers:
            return self.carriers[trait] <= aggregates
        hosts = frozenset().union(*(self._cloud.aggregates[name].hosts for name in aggregates))
        return all(node.host in hosts for node in self._cloud.nodes if trait in node.root.traits)


def _verdicts(value: str, wanted: str) -> list[bool | None]:
    return [operators.matches(piece.strip(), wanted) for piece in value.split(",")]


def _trait_name(key: str, wanted: str) -> str:
    words = [wanted]
    if operators.is_expression(wanted):
        words = [_WORDS.get(word, word) for word in wanted.strip().removeprefix("<or>").split()]
    return custom_name(" ".join(("agg", key, *words)))[:_LONGEST_NAME].rstrip("_")


def _carriers(catalog: Catalog) -> dict[str, frozenset[str]]:
    """Each trait that the catalog puts on hosts, with the aggregates whose hosts get it."""
    carriers = {
        trait: frozenset(catalog.node_classes[name].aggregate for name in classes)
        for trait, classes in catalog.host_traits.items()
    }
    for name, aggregate in catalog.aggregates.items():
        for trait in aggregate.traits:
            carriers[trait] = carriers.get(trait, frozenset()) | {name}
    return {trait: names for trait, names in carriers.items() if not matches(trait, catalog.unmanaged.traits)}


def _marked(work: Work, carriers: Mapping[str, frozenset[str]]) -> Work:
    """The work, with each trait in the `traits` of the aggregates that are to carry it."""
    already = _carriers(work.catalog)
    new: dict[str, list[str]] = {}
    for trait, aggregates in sorted(carriers.items()):
        for name in sorted(aggregates - already.get(trait, frozenset())):
            new.setdefault(name, []).append(trait)
    owners = (work.catalog.aggregates[name] for name in new)
    paths = {("node_classes", a.node_class) if a.node_class else ("aggregates", a.name) for a in owners}
    done = work.edit(_markings(work.catalog, new), lambda path: path[:2] in paths and path[2:3] == ("traits",))
    found = _carriers(done.catalog)
    if wrong := {name for trait, aggregates in carriers.items() for name in aggregates ^ found.get(trait, frozenset())}:
        raise entangled(f"the aggregate {listing(wrong)}")
    return done.noting(Note("aggregate", name, f"put {trait} on the hosts") for name in new for trait in new[name])


def _markings(catalog: Catalog, new: Mapping[str, list[str]]) -> Iterator[Edit]:
    for name, traits in new.items():
        item = catalog.aggregates[name].item
        if written := item.entries().get("traits"):
            yield from (Add(written.location, None, trait) for trait in traits)
        else:
            yield Add(item.location, "traits", tuple(traits))
