"""Choose names for the profiles, access lists, node classes and files that `import` and `init` create."""

import itertools
import re
from collections.abc import Iterable

from flavorctl.errors import InputError
from flavorctl.hostlist import expand_hosts


def slug(text: str) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower())[:40].strip("-")


def take_unused_name(used: set[str], *candidates: str) -> str:
    """Return the first candidate that is not in `used`, or else the first one with a number, and add it to `used`."""
    names = [name for name in candidates if name]
    numbered = (f"{names[0]}-{number}" for number in itertools.count(2))
    name = next(name for name in itertools.chain(names, numbered) if name not in used)
    used.add(name)
    return name


def family(flavor: str) -> str:
    """Return the first part of a flavor's name, such as m1 for m1.small."""
    return slug(re.split(r"[._ -]", flavor)[0])


def common_family(flavors: Iterable[str]) -> str:
    families = set(map(family, flavors))
    return families.pop() if len(families) == 1 else ""


def natural_order(name: str) -> list[str]:
    """Return a sort key that puts m2 before m10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split("([0-9]+)", name)]


def can_list_hosts(hosts: Iterable[str]) -> bool:
    """A catalog cannot list a host whose name it would take for a range, a list or a pattern."""
    try:
        return all(expand_hosts(host, limit=1) == [host] for host in hosts)
    except InputError:
        return False
