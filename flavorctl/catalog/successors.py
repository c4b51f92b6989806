"""Follow `successor` and `renamed_from` from a flavor to the one that its servers should be resized to."""

from flavorctl.catalog.declared import Catalog


def named_successor(catalog: Catalog, name: str) -> str | None:
    """The flavor's `successor`, or the new name of an old one. That flavor may be retired too."""
    return catalog.flavors[name].successor if name in catalog.flavors else catalog.new_names.get(name)


def successors_in_turn(catalog: Catalog, name: str) -> list[str]:
    """The flavor's successor, and that one's for as long as they are retired. A cycle ends before a name repeats."""
    chain: dict[str, None] = {}
    following = named_successor(catalog, name)
    while following is not None and following not in chain:
        chain[following] = None
        following = named_successor(catalog, following) if catalog.is_retired(following) else None
    return list(chain)


def successor_in_service(catalog: Catalog, name: str) -> str | None:
    """The first of the flavor's successors that is not retired, if there is one."""
    chain = successors_in_turn(catalog, name)
    return chain[-1] if chain and chain[-1] != name and not catalog.is_retired(chain[-1]) else None
