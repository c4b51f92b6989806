"""Read the assertions on who can use what."""

from collections.abc import Iterator, Mapping

from flavorctl.catalog.declared import BootAssertion, ClassAssertion, NodeClass, ProjectRef
from flavorctl.catalog.document import Item
from flavorctl.catalog.value_reader import ValueReader

_FORMS = "write {node_class, only}, {project, can_boot} or {project, cannot_boot}; the last two also take a zone"
_SUBJECT_OF_CLAIM = {"only": "node_class", "can_boot": "project", "cannot_boot": "project"}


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
        if fault := _fault_of_form(fields):
            reader.invalid(item, fault, _FORMS)
        elif "only" not in fields:
            flavors = item.get("can_boot") or item.get("cannot_boot")
            project = reader.project(fields["project"])
            assertions.append(BootAssertion(item, project, flavors, "can_boot" in fields, item.get("zone")))
        elif reader.defined([fields["node_class"]], classes, "node class"):
            assertions.append(ClassAssertion(item, item.get("node_class"), tuple(dict.fromkeys(projects(item)))))
    return tuple(assertions)


def _fault_of_form(fields: Mapping[str, Item]) -> str | None:
    claims = [name for name in _SUBJECT_OF_CLAIM if name in fields]
    if not claims:
        return "this assertion claims nothing: it has no only, can_boot or cannot_boot"
    if len(claims) > 1:
        return f"an assertion makes one claim, and this one has {' and '.join(claims)}"
    claim, subject = claims[0], _SUBJECT_OF_CLAIM[claims[0]]
    if subject not in fields:
        return f"an assertion with {claim} needs a {subject}"
    others = fields.keys() - {claim, subject} - ({"zone"} if subject == "project" else set())
    return f"an assertion with {claim} takes no {min(others)}" if others else None


def names_in_only(tree: Item) -> Iterator[Item]:
    """The entries of every `only` that are a bare name, which is that of an access list or else of a project."""
    for item in tree.elements("assertions"):
        yield from (entry for entry in item.elements("only") if isinstance(entry.value, str))
