"""Match the node classes that a cloud has before a plan with those that it has afterwards.

Only the catalog's present classes are declared. A former one is known by the metadata of its aggregate.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from flavorctl.catalog.declared import ClassDefinition
from flavorctl.catalog.nodes import class_nodes
from flavorctl.model import Cloud, Node
from flavorctl.plan.inferring import inferred_class


class MatchedClass(NamedTuple):
    before: Sequence[Node]
    after: Sequence[Node]
    resource_class: str | None = None
    is_new: bool = False
    is_removed: bool = False
    renamed_from: str | None = None

    @property
    def remark(self) -> str | None:
        if self.renamed_from:
            return f"was {self.renamed_from}"
        return "new" if self.is_new else "removed" if self.is_removed else None


def match_classes(declared: Mapping[str, ClassDefinition], before: Cloud, after: Cloud) -> dict[str, MatchedClass]:
    """A class that keeps its name keeps its identity. So does one that passes most of its nodes to a new class."""
    aggregates = {node_class.aggregate for node_class in declared.values()}
    found = (inferred_class(each, set()) for name, each in sorted(before.aggregates.items()) if name not in aggregates)
    former = {node_class.name: node_class for node_class in found if node_class}
    former_nodes, old_nodes = class_nodes(former, before), class_nodes(declared, before)
    matched = {}
    for name, nodes in class_nodes(declared, after).items():
        node_class = declared[name]
        match = MatchedClass(old_nodes[name], nodes, node_class.resource_class)
        if node_class.aggregate in after.aggregates and node_class.aggregate not in before.aggregates:
            alike = (old for old, members in former_nodes.items() if _share_most_nodes(members, nodes))
            if old_name := name if name in former_nodes else next(alike, None):
                renamed_from = old_name if old_name != name else None
                match = match._replace(before=former_nodes.pop(old_name), renamed_from=renamed_from)
            else:
                match = match._replace(before=(), is_new=True)
        matched[name] = match
    for name, nodes in former_nodes.items():
        if name not in matched and former[name].aggregate not in after.aggregates:
            matched[name] = MatchedClass(nodes, (), is_removed=True)
    return matched


def _share_most_nodes(first: Sequence[Node], second: Sequence[Node]) -> bool:
    one, other = ({node.root.name for node in nodes} for nodes in (first, second))
    return 2 * len(one & other) > len(one | other)
