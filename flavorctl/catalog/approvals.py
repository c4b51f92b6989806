"""Read the approvals of guarded changes."""

from flavorctl.catalog.declared import DeclaredApproval
from flavorctl.catalog.document import Item


def read_approvals(tree: Item) -> tuple[DeclaredApproval, ...]:
    return tuple(
        DeclaredApproval(item, item.get("allow"), item.get("object"), item.get("change"), item.get("reason"))
        for item in tree.elements("approvals")
    )
