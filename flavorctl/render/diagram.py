"""Work out the boxes of the diagram that leads from projects through flavors to node classes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from flavorctl.catalog.declared import Catalog, DeclaredFlavor, ProjectRef

ProjectBox = tuple[str, ...] | Literal["all", "managed elsewhere"]
"""The sorted labels of some projects. An empty tuple stands for admins only."""


class ClassBox(NamedTuple):
    hosts: int
    exclusive: bool
    reserved_for: tuple[str, ...]
    """The labels of the only projects that may use the class. It is open to all if there are none."""


class FlavorBox(NamedTuple):
    """Flavors with the same classes and projects share a box, so that a large catalog still makes a small diagram."""

    flavors: Sequence[str]
    node_classes: tuple[str, ...]
    projects: ProjectBox


class Diagram(NamedTuple):
    projects: Sequence[ProjectBox]
    flavors: Sequence[FlavorBox]
    node_classes: Mapping[str, ClassBox]


def catalog_diagram(catalog: Catalog) -> Diagram:
    groups: dict[tuple[tuple[str, ...], ProjectBox], list[str]] = {}
    for declared in catalog.flavors.values():
        if not declared.retired:
            groups.setdefault((declared.node_classes, _users(declared)), []).append(declared.name)
    flavors = [FlavorBox(names, node_classes, projects) for (node_classes, projects), names in groups.items()]
    classes = {}
    for name, node_class in catalog.node_classes.items():
        aggregate = catalog.aggregates[node_class.aggregate]
        classes[name] = ClassBox(len(aggregate.hosts or ()), node_class.exclusive, _labels(aggregate.projects))
    projects = [box.projects for box in flavors] + [box.reserved_for for box in classes.values() if box.reserved_for]
    return Diagram(list(dict.fromkeys(projects)), flavors, classes)


def _users(declared: DeclaredFlavor) -> ProjectBox:
    if declared.flavor.public:
        return "all"
    return _labels(declared.projects) if declared.manage_projects else "managed elsewhere"


def _labels(projects: Iterable[ProjectRef]) -> tuple[str, ...]:
    return tuple(sorted({project.label_with_end for project in projects}))
