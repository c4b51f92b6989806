"""Work out what else has to change with the flavors and aggregates that `--only` names."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from flavorctl.catalog.declared import Catalog, NodeClass
from flavorctl.catalog.desired import custom_traits_named
from flavorctl.catalog.pinning import TRAIT_PREFIX, given_traits
from flavorctl.model import Aggregate, Cloud, Flavor
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX, split_values, trait_key
from flavorctl.nova.names import fold
from flavorctl.nova.operators import excluded_value, matches
from flavorctl.plan.changes import Change, changed_keys


class Named(NamedTuple):
    """A flavor or an aggregate, in the form of a finding's subject. A node class is its aggregate."""

    kind: str
    name: str


class Dependencies:
    """`desired` and `changes` are those of the whole catalog."""

    def __init__(self, catalog: Catalog, existing: Cloud, desired: Cloud, changes: Sequence[Change]) -> None:
        self.catalog, self.existing, self.desired = catalog, existing, desired
        owned = {"flavor": {*catalog.flavors, *catalog.new_names}, "aggregate": set(catalog.aggregates)}
        self.pending = {Named(each.kind, each.name) for each in changes if each.name in owned.get(each.kind, ())}
        """The catalog's objects that differ from the cloud's. A rename counts for both of its names."""
        renamed = [new for old, new in catalog.new_names.items() if ("flavor", old) in self.pending]
        self.pending.update(Named("flavor", new) for new in renamed)
        self._pending_flavors = [name for name in catalog.flavors if ("flavor", name) in self.pending]
        self._pending_aggregates = sorted(name for kind, name in self.pending if kind == "aggregate")
        self._id_owners = {fold(flavor.id): name for name, flavor in existing.flavors.items() if flavor.id}

    def with_needed(self, named: Iterable[Named]) -> frozenset[Named]:
        """Return those objects, and those of the catalog that they need. Nothing is pruned for the sake of another."""
        taken = set(named)
        unvisited = list(taken)
        while unvisited:
            kind, name = unvisited.pop()
            needed = set(self._of_flavor(name) if kind == "flavor" else self._of_aggregate(name)) - taken
            taken |= needed
            unvisited += needed
        return frozenset(taken)

    def traits_of(self, taken: Iterable[Named]) -> set[str]:
        """Return the traits that are created, given or taken away with these objects."""
        traits = set[str]()
        for kind, name in taken:
            if kind == "flavor":
                for flavor in filter(None, (self.existing.flavors.get(name), self.desired.flavors.get(name))):
                    traits |= custom_traits_named(flavor.extra_specs)
                continue
            for aggregate in self.ends(name):
                traits |= given_traits(aggregate.metadata) | custom_traits_named(aggregate.metadata)
            if node_class := self._class_of(name):
                traits.add(node_class.trait)
                traits |= self._traits_of_class(node_class) & (self.existing.traits or frozenset())
            elif name not in self.desired.aggregates:  # It is pruned, and may have been a class.
                hosts = self.ends(name)[0].hosts
                carried = {trait for node in self.existing.nodes if node.host in hosts for trait in node.root.traits}
                traits |= {
                    trait for trait in carried - self.catalog.host_traits.keys() if trait.startswith(TRAIT_PREFIX)
                }
        return traits

    def exclusions(self, flavor: Flavor, classes: Iterable[NodeClass]) -> dict[str, str | None]:
        """Return the specs to set or unset, so that a flavor which is left out keeps off these classes as it should."""
        declared, target = self.catalog.flavors[flavor.name], self.desired.flavors[flavor.name]
        changed, specs = changed_keys(flavor.extra_specs, target.extra_specs), dict[str, str | None]()
        for node_class in classes:
            trait, match = trait_key(node_class.trait), AGGREGATE_SPEC_PREFIX + node_class.key
            # An exclusion stays while the class is exclusive, since the flavor may lack what is to take its place.
            if trait in changed:
                old_and_new = (flavor.extra_specs.get(trait), changed[trait])
                if old_and_new == (None, "forbidden") or (
                    old_and_new == ("forbidden", None) and not node_class.exclusive
                ):
                    specs[trait] = changed[trait]
            if match in changed and not declared.node_classes:
                was_let_in, is_let_in = (_lets_in(end.extra_specs, node_class) for end in (flavor, target))
                if was_let_in != is_let_in and is_let_in != node_class.exclusive:
                    specs[match] = changed[match]
        return specs

    def classes_targeted_by(self, flavor: Flavor) -> tuple[str, ...]:
        """Return the classes that the specs of a flavor in the cloud ask for."""
        return tuple(name for name, each in self.catalog.node_classes.items() if self._targets(flavor, each))

    def _of_flavor(self, name: str) -> Iterator[Named]:
        catalog = self.catalog
        if name in catalog.new_names:
            yield Named("flavor", catalog.new_names[name])
        if (declared := catalog.flavors.get(name)) is None:
            return
        yield from (Named("flavor", old) for old in declared.renamed_from)
        for other in (declared.successor, self._id_owners.get(fold(declared.flavor.id or ""))):
            if other and other in catalog.flavors:
                yield Named("flavor", other)
        yield from (Named("aggregate", catalog.node_classes[each].aggregate) for each in declared.node_classes)
        specs = declared.flavor.extra_specs
        traits = custom_traits_named(specs)
        if live := self.existing.flavors.get(name):
            traits |= custom_traits_named(live.extra_specs)
        for other in self._pending_aggregates:
            if self._gives_any(other, traits) or (
                not (declared.node_classes and self._class_of(other)) and self._is_asked_for(other, specs)
            ):
                yield Named("aggregate", other)

    def _of_aggregate(self, name: str) -> Iterator[Named]:
        node_class, moving = self._class_of(name), self._moving_hosts(name)
        traits = self.traits_of([Named("aggregate", name)])
        for other in self._pending_aggregates:
            # A host is not to be left in two classes or two zones, or in none.
            is_alike = (node_class and self._class_of(other)) or (self._has_zone(name) and self._has_zone(other))
            if (is_alike and not moving.isdisjoint(self._moving_hosts(other))) or self._gives_any(other, traits):
                yield Named("aggregate", other)
        if node_class:
            yield from (Named("flavor", each) for each in self._pending_flavors if self._is_repinned(each, node_class))

    def _is_repinned(self, name: str, node_class: NodeClass) -> bool:
        """Tell whether a flavor stays in the class, and is to ask for it in another way."""
        live = self.existing.flavors.get(name)
        if not (
            live and node_class.name in self.catalog.flavors[name].node_classes and self._targets(live, node_class)
        ):
            return False
        keys = {
            AGGREGATE_SPEC_PREFIX + node_class.key,
            *map(trait_key, {node_class.trait, *self._traits_of_class(node_class)}),
        }
        return not keys.isdisjoint(changed_keys(live.extra_specs, self.desired.flavors[name].extra_specs))

    def _targets(self, flavor: Flavor, node_class: NodeClass) -> bool:
        specs = flavor.extra_specs
        if any(
            specs.get(trait_key(each)) == "required" for each in (node_class.trait, *self._traits_of_class(node_class))
        ):
            return True
        return _selects(specs.get(AGGREGATE_SPEC_PREFIX + node_class.key), node_class.value)

    def _is_asked_for(self, aggregate: str, specs: Mapping[str, str]) -> bool:
        """Tell whether specs that were written by hand choose the aggregate's hosts."""
        node_class = self._class_of(aggregate)
        if node_class and specs.get(trait_key(node_class.trait)) == "required":
            return True
        return any(
            _selects(specs.get(AGGREGATE_SPEC_PREFIX + key, specs.get(key) if ":" not in key else None), value)
            for key, value in self.ends(aggregate)[1].metadata.items()
        )

    def _gives_any(self, aggregate: str, traits: set[str]) -> bool:
        return any(not traits.isdisjoint(given_traits(end.metadata)) for end in self.ends(aggregate))

    def _moving_hosts(self, aggregate: str) -> frozenset[str]:
        old, new = self.ends(aggregate)
        return old.hosts ^ new.hosts if old.availability_zone == new.availability_zone else old.hosts | new.hosts

    def _has_zone(self, aggregate: str) -> bool:
        return any(end.availability_zone for end in self.ends(aggregate))

    def ends(self, name: str) -> tuple[Aggregate, Aggregate]:
        """Return an aggregate as it is and as it is to be. One that does not exist is empty."""
        return self.existing.aggregates.get(name, Aggregate(name)), self.desired.aggregates.get(name, Aggregate(name))

    def _class_of(self, aggregate: str) -> NodeClass | None:
        declared = self.catalog.aggregates.get(aggregate)
        return self.catalog.node_classes[declared.node_class] if declared and declared.node_class else None

    def _traits_of_class(self, node_class: NodeClass) -> set[str]:
        return {trait for trait, classes in self.catalog.host_traits.items() if node_class.name in classes}


def _selects(match: str | None, values: str) -> bool:
    """Tell whether an aggregate match asks for one of these values, and does not merely leave another out."""
    if match is None or excluded_value(match) is not None:
        return False
    return any(matches(value, match) for value in split_values(values))


def _lets_in(specs: Mapping[str, str], node_class: NodeClass) -> bool:
    match = specs.get(AGGREGATE_SPEC_PREFIX + node_class.key)
    return match is None or bool(matches(node_class.value, match))
