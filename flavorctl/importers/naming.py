"""Names for what an import or a starter makes up: profiles, access lists, node classes and files."""

import itertools
import re
from collections.abc import Iterable


def slug(text: str) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower())[:40].strip("-")


def unique(used: set[str], *wishes: str) -> str:
    """The first wish that is not used yet, or the first with a number. It is added to `used`."""
    names = [wish for wish in wishes if wish]
    numbered = (f"{names[0]}-{number}" for number in itertools.count(2))
    name = next(name for name in itertools.chain(names, numbered) if name not in used)
    used.add(name)
    return name


def family(flavor: str) -> str:
    """What a flavor's name starts with: m1 for m1.small."""
    return slug(re.split(r"[._ -]", flavor)[0])


def common_family(flavors: Iterable[str]) -> str:
    families = set(map(family, flavors))
    return families.pop() if len(families) == 1 else ""


def natural(name: str) -> list[str]:
    """A sort key that puts m2 before m10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split("([0-9]+)", name)]


def can_list(hosts: frozenset[str]) -> bool:
    """Brackets in `hosts` always stand for a range."""
    return not any("[" in host or "]" in host for host in hosts)
