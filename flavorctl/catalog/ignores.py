"""The findings that an `ignore` list hides."""

from collections.abc import Iterable

from flavorctl.catalog.document import Item

Ignores = frozenset[str]
NO_IGNORES: Ignores = frozenset()


def read_ignores(owners: Iterable[Item]) -> Ignores:
    """The `ignore` lists of all the owners together, such as those of a flavor and its profiles."""
    return frozenset(rule for owner in owners for rule in owner.texts("ignore"))
