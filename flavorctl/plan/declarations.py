"""The parts of a catalog that a plan is judged by. A saved plan holds them, so that apply can judge it again.

The names of the fields here are keys in saved plans.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields

from flavorctl.access.assertions import Assertion, assertion_of
from flavorctl.catalog.absent_hosts import absent_hosts
from flavorctl.catalog.declared import Catalog, ClassDefinition, Declared, DeclaredFlavor
from flavorctl.nova.settings.scheduler import SchedulerConfig


@dataclass(frozen=True, slots=True)
class Declarations:
    """The catalog's settings and node classes, and what it says of its flavors that no cloud shows."""

    scheduler: SchedulerConfig
    node_classes: Mapping[str, ClassDefinition] = field(default_factory=dict)
    flavor_classes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Each flavor of the catalog, with its node classes."""
    retired: frozenset[str] = frozenset()
    foreign_members: frozenset[str] = frozenset()
    """The aggregates whose members another tool manages."""
    said_public: frozenset[str] = frozenset()
    """The flavors with `public: true`, as opposed to those that are public by default."""
    said_unpinned: frozenset[str] = frozenset()
    """The flavors with `node_class: []` of their own. One from a profile or family may be due to a lost line."""
    said_without_metadata: frozenset[str] = frozenset()
    """The aggregates of no class that have `metadata: {}`."""
    assertions: tuple[Assertion, ...] = ()
    for_nobody: frozenset[str] = frozenset()
    """The flavors that need no host, as their own entries or those of their classes take no project now."""
    flavor_entries: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The entries of each flavor whose projects can change while the catalog does not, as with a rule or `until`."""
    aggregate_entries: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The same for the aggregates of node classes."""
    absent_hosts: frozenset[str] = frozenset()


def declarations_of(catalog: Catalog) -> Declarations:
    classes = {
        name: ClassDefinition(**{each.name: getattr(node_class, each.name) for each in fields(ClassDefinition)})
        for name, node_class in catalog.node_classes.items()
    }
    return Declarations(
        catalog.scheduler,
        classes,
        {name: declared.node_classes for name, declared in catalog.flavors.items()},
        catalog.retired_flavors(),
        frozenset(name for name, declared in catalog.aggregates.items() if not declared.manage_hosts),
        said_public=_names_with_value(catalog.flavors.values(), "public", True),
        said_unpinned=frozenset(name for name, declared in catalog.flavors.items() if _says_no_class(declared)),
        said_without_metadata=_names_with_value(
            (a for a in catalog.aggregates.values() if not a.node_class), "metadata", {}
        ),
        assertions=tuple(map(assertion_of, catalog.assertions)),
        flavor_entries=_changing_entries(each for each in catalog.flavors.values() if each.manage_projects),
        aggregate_entries=_changing_entries(catalog.aggregates.values()),
        absent_hosts=absent_hosts(catalog),
    )


def _changing_entries(owners: Iterable[Declared]) -> dict[str, tuple[str, ...]]:
    return {
        each.name: tuple(sorted(ref.label_with_end for ref in each.projects))
        for each in owners
        if any(ref.looks_like_rule or ref.until or ref.optional for ref in each.projects)
    }


def _says_no_class(declared: DeclaredFlavor) -> bool:
    layer = declared.layer_that_sets("node_class")
    return layer is not None and layer.kind not in ("profile", "family") and layer.item.get("node_class") == []


def _names_with_value(owners: Iterable[Declared], name: str, value: object) -> frozenset[str]:
    """The names of the flavors or aggregates that give a field this value."""
    return frozenset(each.name for each in owners if name in each.fields and each.fields[name].item.value == value)
