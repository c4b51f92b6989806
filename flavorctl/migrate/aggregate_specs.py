"""Move the `aggregate_instance_extra_specs:` keys that a catalog spells out to traits.

The filter passes a host if any of its aggregates has a matching value. So each key and value, whatever its operator,
becomes one trait on the hosts of exactly the aggregates that match it.
"""

import itertools
from collections.abc import Iterator, Mapping

from flavorctl.catalog.declared import Catalog, matches_any
from flavorctl.catalog.editing import Add, Edit
from flavorctl.migrate import spec_edits
from flavorctl.migrate.metadata_matches import MetadataMatches, why_no_trait_selects_hosts
from flavorctl.migrate.spec_edits import SpecMove
from flavorctl.migrate.stage import Note, Stage, StageProgress, alias_refusal
from flavorctl.model import Cloud
from flavorctl.nova import operators
from flavorctl.nova.keys.known import lookup
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX, required_traits, trait_key
from flavorctl.nova.names import custom_name
from flavorctl.phrases import listing

_LONGEST_NAME = 240  # Nova allows 255 characters in a key, and "trait:" and a number need room.
_OPERATOR_WORDS = {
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


def move_aggregate_specs(progress: StageProgress, stage: Stage, cloud: Cloud) -> StageProgress:
    """`cloud` must be the cloud with the catalog applied."""
    catalog, traits = progress.catalog, _TraitChooser(progress, cloud)
    moves = []
    left = list(spec_edits.unused_profile_specs(catalog, lambda key: key.startswith(AGGREGATE_SPEC_PREFIX)))
    for flavor, key, wanted in spec_edits.written_specs(catalog):
        specs = catalog.flavors[flavor].flavor.extra_specs
        if key.startswith(AGGREGATE_SPEC_PREFIX):
            name = key.removeprefix(AGGREGATE_SPEC_PREFIX)
            if why := spec_edits.why_unmanaged(catalog, flavor, key) or traits.obstacle(name, wanted, specs):
                left.append(spec_edits.unchanged_note(flavor, key, why))
            else:
                trait = traits.existing(name, wanted, specs) or traits.new(name, wanted)
                moves.append(SpecMove(flavor, key, trait_key(trait), "required"))
        elif ":" not in key and key in traits.matches.metadata and not lookup(key):
            scoped = AGGREGATE_SPEC_PREFIX + key
            why = f"it has no namespace, so others may read it; if it only selects hosts, write {scoped}"
            left.append(spec_edits.unchanged_note(flavor, key, why))
    progress = progress.with_notes(left=left)
    if stage == "contract":
        return spec_edits.remove_old(progress, moves)
    return spec_edits.add_new(_add_traits(progress, traits.aggregates_by_trait), moves)


class _TraitChooser:
    """It finds an existing trait for each key and value, or names a new one."""

    def __init__(self, progress: StageProgress, cloud: Cloud) -> None:
        self._progress, self._cloud = progress, cloud
        self.matches = MetadataMatches(progress.catalog, cloud)
        self.aggregates_by_trait = _aggregates_by_trait(progress.catalog)
        self._obstacles: dict[tuple[str, str], str | None] = {}
        self._names: dict[tuple[str, str], str] = {}

    def obstacle(self, key: str, wanted: str, flavor_specs: Mapping[str, str]) -> str | None:
        if (key, wanted) not in self._obstacles:
            self._obstacles[key, wanted] = self._obstacle(key, wanted)
        return why_no_trait_selects_hosts(flavor_specs) or self._obstacles[key, wanted]

    def existing(self, key: str, wanted: str, flavor_specs: Mapping[str, str]) -> str | None:
        """A trait that the flavor requires already, and that the catalog puts on the same aggregates."""
        required = sorted(required_traits(flavor_specs.items()))
        return next(
            (
                trait
                for trait in required
                if self.aggregates_by_trait.get(trait) == self.matches.aggregates(key, wanted)
            ),
            None,
        )

    def new(self, key: str, wanted: str) -> str:
        if (key, wanted) not in self._names:
            aggregates, stem = self.matches.aggregates(key, wanted), _trait_name(key, wanted)
            names = (f"{stem}_{number}" if number > 1 else stem for number in itertools.count(1))
            name = self._names[key, wanted] = next(name for name in names if self._is_free(name, aggregates))
            self.aggregates_by_trait[name] = aggregates
        return self._names[key, wanted]

    def _obstacle(self, key: str, wanted: str) -> str | None:
        catalog, trait = self._progress.catalog, _trait_name(key, wanted)
        if why := self.matches.obstacle(key, wanted):
            return why
        if matches_any(trait, catalog.unmanaged.traits) or matches_any(trait_key(trait), catalog.unmanaged.extra_specs):
            return f"unmanaged matches the trait {trait}, which it would become"
        aggregates = self.matches.aggregates(key, wanted)
        return next(
            filter(None, (self._progress.why_not_editable(catalog.aggregates[name].item) for name in aggregates)), None
        )

    def _is_free(self, trait: str, aggregates: frozenset[str]) -> bool:
        """Whether the name can be given to these aggregates and taken from no other host."""
        if trait in self._names.values():
            return self.aggregates_by_trait[trait] == aggregates
        if trait in self.aggregates_by_trait:
            return self.aggregates_by_trait[trait] <= aggregates
        hosts = frozenset().union(*(self._cloud.aggregates[name].hosts for name in aggregates))
        return all(node.host in hosts for node in self._cloud.nodes if trait in node.root.traits)


def _trait_name(key: str, wanted: str) -> str:
    words = [wanted]
    if operators.is_expression(wanted):
        words = [_OPERATOR_WORDS.get(word, word) for word in wanted.strip().removeprefix(operators.ANY_OF).split()]
    return custom_name(" ".join(("agg", key, *words)))[:_LONGEST_NAME].rstrip("_")


def _aggregates_by_trait(catalog: Catalog) -> dict[str, frozenset[str]]:
    """Each trait that the catalog puts on hosts, with the aggregates whose hosts get it."""
    by_trait = {
        trait: frozenset(catalog.node_classes[name].aggregate for name in classes)
        for trait, classes in catalog.host_traits.items()
    }
    for name, aggregate in catalog.aggregates.items():
        for trait in aggregate.traits:
            by_trait[trait] = by_trait.get(trait, frozenset()) | {name}
    return {trait: names for trait, names in by_trait.items() if not matches_any(trait, catalog.unmanaged.traits)}


def _add_traits(progress: StageProgress, by_trait: Mapping[str, frozenset[str]]) -> StageProgress:
    """Add each trait to the `traits` field of the aggregates that should have it."""
    already = _aggregates_by_trait(progress.catalog)
    new: dict[str, list[str]] = {}
    for trait, aggregates in sorted(by_trait.items()):
        for name in sorted(aggregates - already.get(trait, frozenset())):
            new.setdefault(name, []).append(trait)
    owners = (progress.catalog.aggregates[name] for name in new)
    paths = {("node_classes", a.node_class) if a.node_class else ("aggregates", a.name) for a in owners}
    edited = progress.edit(
        _trait_edits(progress.catalog, new), lambda path: path[:2] in paths and path[2:3] == ("traits",)
    )
    found = _aggregates_by_trait(edited.catalog)
    wrong = {name for trait, aggregates in by_trait.items() for name in aggregates ^ found.get(trait, frozenset())}
    if wrong:
        raise alias_refusal(f"the aggregate {listing(wrong)}")
    return edited.with_notes(
        Note("aggregate", name, f"put {trait} on the hosts") for name in new for trait in new[name]
    )


def _trait_edits(catalog: Catalog, new: Mapping[str, list[str]]) -> Iterator[Edit]:
    for name, traits in new.items():
        item = catalog.aggregates[name].item
        if written := item.entries().get("traits"):
            yield from (Add(written.location, None, trait) for trait in traits)
        else:
            yield Add(item.location, "traits", tuple(traits))
