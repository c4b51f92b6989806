"""Read the assertions on who can use what."""

from collections.abc import Iterator, Mapping

from flavorctl.catalog.declared import BootAssertion, ClassAssertion, NodeClass, ProjectRef
from flavorctl.catalog.document import Item
from flavorctl.catalog.value_reader import ValueReader


def read_assertions(
    tree: Item,
    classes: Mapping[str, NodeClass],
    access_lists: Mapping[str, tuple[ProjectRef, ...]],
    reader: ValueReader,
) -> tuple[ClassAssertion | BootAssertion, ...]:
    def projects(item: Item) -> Iterator[ProjectRef]:
        for entry in item.elements("only"):
            is_list = isinstance(entry.value, str) and entry.value in access_lists
            yield from access_lists[entry.value] if is_list else [reader.project(entry)]

    assertions: list[ClassAssertion | BootAssertion] = []
    for item in tree.elements("assertions"):
        fields = item.entries()
        if fields.keys() == {"node_class", "only"}:
            if reader.defined([fields["node_class"]], classes, "node class"):
                assertions.append(ClassAssertion(item, item.get("node_class"), tuple(projects(item))))
        elif fields.keys() - {"zone"} in ({"project", "can_boot"}, {"project", "cannot_boot"}):
            flavors = item.get("can_boot") or item.get("cannot_boot")
            project = reader.project(fields["project"])
            assertions.append(BootAssertion(item, project, flavors, "can_boot" in fields, item.get("zone")))
        else:
            fix = "write {node_class, only}, {project, can_boot} or {project, cannot_boot}; the last two take a zone"
            reader.invalid(item, "these fields do not make an assertion", fix)
    return tuple(assertions)
