"""What a plan is judged by, beside the cloud. A saved plan holds it, so that apply can judge the plan again."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields

from flavorctl.catalog.declared import Catalog, ClassDefinition
from flavorctl.model import SchedulerConfig


@dataclass(frozen=True, slots=True)
class Declarations:
    """The catalog's settings and node classes, and what it says of its flavors that no cloud shows."""

    scheduler: SchedulerConfig
    node_classes: Mapping[str, ClassDefinition] = field(default_factory=dict)
    flavor_classes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Each flavor of the catalog, with its node classes."""
    retired: frozenset[str] = frozenset()
    foreign_members: frozenset[str] = frozenset()
    """The aggregates whose membership is someone else's job."""


def declarations_of(catalog: Catalog) -> Declarations:
    classes = {
        name: ClassDefinition(**{each.name: getattr(node_class, each.name) for each in fields(ClassDefinition)})
        for name, node_class in catalog.node_classes.items()
    }
    return Declarations(
        catalog.scheduler,
        classes,
        {name: declared.node_classes for name, declared in catalog.flavors.items()},
        frozenset(name for name, declared in catalog.flavors.items() if declared.retired),
        frozenset(name for name, declared in catalog.aggregates.items() if not declared.manage_hosts),
    )
