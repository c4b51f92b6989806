"""Choose the sets of hosts that become node classes.

No host gets a second class. A flavor whose hosts are those of several classes gets the list of them. To make that
possible, a set may be cut in two, but only between the aggregates that the site has already.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

Hosts = frozenset[str]


def choose_classes(
    choices: Mapping[str, Sequence[Hosts]], existing: Collection[Hosts], aggregates: Collection[Hosts]
) -> tuple[list[Hosts], dict[str, Hosts]]:
    """Return the hosts of each new class, and the hosts of each flavor that gets classes.

    A flavor's first choice is the hosts that all its pins select, and its other choices are those of each single pin.
    Where sets overlap, a set that one pin selects wins over an intersection, and then the one with more flavors.
    """
    flavors = Counter(tuple(own) for own in choices.values())
    users: Counter[Hosts] = Counter()
    for own, number in flavors.items():
        users[own[0]] += number
    of_one_pin = {hosts for own in flavors for hosts in own[1:]}
    first_choices = sorted(users, key=lambda hosts: (hosts not in of_one_pin, -users[hosts], len(hosts), sorted(hosts)))
    new: list[Hosts] = []
    accepted: set[Hosts] = set()

    def accept(hosts: Hosts) -> bool:
        if hosts not in accepted and (classes := _with_set(hosts, new, existing, aggregates)) is not None:
            new[:] = classes
            accepted.add(hosts)
        return hosts in accepted

    known = -1
    while known < len(accepted):  # A set that was refused may fit once others are classes.
        known = len(accepted)
        for hosts in first_choices:
            accept(hosts)
        for own in flavors if known == len(accepted) else ():
            any(map(accept, own))
    chosen = {name: hosts for name, own in choices.items() for hosts in reversed(own) if hosts in accepted}
    used = frozenset[str]().union(*set(chosen.values()))
    return [hosts for hosts in new if hosts <= used], chosen


def classes_for(hosts: Hosts, classes: Mapping[str, Hosts]) -> tuple[str, ...]:
    """The names of the classes that make up these hosts."""
    same = next((name for name, own in classes.items() if own == hosts), None)
    return (same,) if same else tuple(sorted(name for name, own in classes.items() if own and own <= hosts))


def _with_set(
    hosts: Hosts, new: Sequence[Hosts], existing: Collection[Hosts], aggregates: Collection[Hosts]
) -> list[Hosts] | None:
    """The new classes, changed so that some classes have just these hosts. It is None if that cannot be done."""
    rest = hosts.difference(*(own for own in existing if own <= hosts))
    if any(rest & own for own in existing):
        return None
    untouched = [own for own in new if own <= hosts or own.isdisjoint(hosts)]
    parts = [part for own in new if own not in untouched for part in (own & hosts, own - hosts)]
    if rest := rest.difference(*new):
        parts.append(rest)
    is_whole = parts == [hosts] or all(
        part == frozenset().union(*(own for own in aggregates if own <= part)) for part in parts
    )
    return untouched + parts if is_whole else None
