"""Read the approvals of guarded changes."""

from flavorctl.catalog.declared import DeclaredApproval
from flavorctl.catalog.document import Item


def read_approvals(tree: Item) -> tuple[DeclaredApproval, ...]:
    """An entry with a field that does not fit the schema has been reported, and is left out."""
    return tuple(
        DeclaredApproval(item, item.get("allow"), item.get("object"), item.get("change").lower(), item.get("reason"))
        for item in tree.elements("approvals")
        if all(item.get(field) is not None for field in ("allow", "object", "change"))
    )
