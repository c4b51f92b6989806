"""Guess which part of a flavor's name is its family, its size and its variant.

The name alone cannot tell, so the flavors' CPUs and memory decide: a family has several sizes, and the variants of one
size have the same CPUs and memory.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from flavorctl.model import Flavor

SEPARATORS = "._- "
FEWEST_SIZES = 3

_LAST_RANK = 255  # A name has fewer parts than that.
_SEPARATOR = re.compile(r"(?<=[^._ -])[._ -](?=[^._ -])")
_GENERATION = re.compile(r"([A-Za-z]+[0-9]+)[A-Za-z]*([._ -])")


def by_prefix(flavors: Sequence[Flavor]) -> dict[str, list[Flavor]]:
    """Group flavors by what comes before their size, such as "m1." or "hpc.v2.". It may be empty."""
    sharing: dict[str, list[Flavor]] = {}
    for flavor in flavors:
        for prefix in _prefixes(flavor.name):
            sharing.setdefault(prefix, []).append(flavor)
    with_sizes = {prefix for prefix, own in sharing.items() if _is_range_of_sizes(own)}
    groups: dict[str, list[Flavor]] = {}
    for flavor in flavors:
        first, *longer = _prefixes(flavor.name) or [""]
        groups.setdefault(next((each for each in reversed(longer) if each in with_sizes), first), []).append(flavor)
    return groups


def variant_suffixes(prefix: str, flavors: Collection[Flavor]) -> dict[str, str]:
    """Each flavor's suffix, such as ".win". It is empty unless several sizes come both with it and in another form."""
    forms: dict[tuple[str, int, int], list[str]] = {}
    for flavor in flavors:
        for suffix in ("", *_suffixes(flavor.name, prefix)):
            forms.setdefault((flavor.name.removesuffix(suffix), flavor.vcpus, flavor.ram), []).append(suffix)
    sizes: dict[str, set[tuple[int, int]]] = {}
    for (_, vcpus, ram), suffixes in forms.items():
        # The forms must part ways here: "_cpu" and "_cpu_v2" are one size with two variants.
        for suffix in suffixes if len({_SEPARATOR.split(each)[0] for each in suffixes}) > 1 else ():
            sizes.setdefault(suffix, set()).add((vcpus, ram))
    most, names = max(map(len, sizes.values()), default=0), {flavor.name for flavor in flavors}

    def is_variant(name: str, suffix: str) -> bool:
        """A rare suffix holds a part of the size, as "_m4" does in g_c1_m4, unless the name is whole without it."""
        uses = len(sizes.get(suffix, ()))
        return uses > 1 and (2 * uses > most or name.removesuffix(suffix) in names)

    def suffix_of(name: str) -> str:
        return next((suffix for suffix in _suffixes(name, prefix) if is_variant(name, suffix)), "")

    return {flavor.name: suffix_of(flavor.name) for flavor in flavors}


def related_prefixes(prefixes: Iterable[str]) -> list[tuple[str, str, list[str]]]:
    """Find the prefixes that may be variants of one family, such as "m1.gold." and "m1.fast.", or "m5." and "m5d.".

    Return each group with the start and the end that it has in common. The likeliest groups come first.
    """
    groups: dict[tuple[int, str, str], list[str]] = {}
    for prefix in prefixes:
        for key in _ways_to_vary(prefix):
            groups.setdefault(key, []).append(prefix)
    return [(start, end, group) for (_, start, end), group in sorted(groups.items()) if len(group) > 1]


def by_first_part(prefixes: Iterable[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for prefix in prefixes:
        groups.setdefault(_prefixes(f"{prefix}size")[0], []).append(prefix)
    return groups


def _ways_to_vary(prefix: str) -> Iterator[tuple[int, str, str]]:
    """Yield a rank, and the texts before and after the part that would be the variant."""
    cuts = [found.start() for found in _SEPARATOR.finditer(f"{prefix}size")]
    yield from ((rank, prefix[:cut], prefix[-1]) for rank, cut in enumerate(cuts))
    if found := _GENERATION.match(prefix):
        yield _LAST_RANK, found[1], prefix[found.start(2) :]
    if cuts[1:]:
        yield _LAST_RANK, "", prefix[cuts[0] :]


def _prefixes(name: str) -> list[str]:
    return [name[: found.end()] for found in _SEPARATOR.finditer(name)]


def _suffixes(name: str, prefix: str) -> list[str]:
    """The longest comes first."""
    return [name[found.start() :] for found in _SEPARATOR.finditer(name, len(prefix))]


def _is_range_of_sizes(flavors: Collection[Flavor]) -> bool:
    """If CPUs or memory are the same for all, as with "c1.4core-", the prefix holds a part of the size."""
    sizes = {(flavor.vcpus, flavor.ram) for flavor in flavors}
    return len(sizes) >= FEWEST_SIZES and all(len(set(amounts)) > 1 for amounts in zip(*sizes, strict=True))
