"""Find the families among a cloud's flavors. Of several ways to read their names, the shortest catalog wins."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from flavorctl.importers.adopt.family_values import (
    FamilyMember,
    FlavorValues,
    FoundFamily,
    SharedValues,
    alone,
    can_join_a_family,
    fit_family,
)
from flavorctl.importers.adopt.name_parts import (
    FEWEST_SIZES,
    SEPARATORS,
    by_first_part,
    by_prefix,
    related_prefixes,
    variant_suffixes,
)
from flavorctl.model import Flavor

_LENGTH_OF_A_VALUE = 15
_LENGTH_OF_A_FAMILY = 60

_Values = Mapping[str, FlavorValues]


def find_families(flavors: Iterable[Flavor], values: _Values) -> list[FoundFamily]:
    """`flavors` and `values` are in order of size. A flavor that is in no family needs an entry of its own."""
    groups = by_prefix([flavor for flavor in flavors if can_join_a_family(flavor.name, values[flavor.name])])
    order = {name: position for position, name in enumerate(values)}
    without_family_name = _family_of_bare_sizes(groups, values, order)
    taken = {name for family in without_family_name for name in family.common.flavors}
    groups = {prefix: [f for f in group if f.name not in taken] for prefix, group in groups.items() if prefix}
    found = {prefix: _families_of_prefix(prefix, group, values) for prefix, group in groups.items()}
    free = {prefix for prefix, own in found.items() if not any(family.variants for family in own) and len(own) < 2}

    def replace_if_shorter(prefixes: Sequence[str], family: FoundFamily) -> None:
        names = [flavor.name for prefix in prefixes for flavor in groups[prefix]]
        apart = [each for prefix in prefixes for each in found[prefix]]
        if _worth_writing([family]) and _length([family], names, values) < _length(apart, names, values):
            found.update({prefix: [] for prefix in prefixes} | {prefixes[0]: [family]})
            free.difference_update(prefixes)

    for start, end, related in related_prefixes(sorted(prefix for prefix in free if found[prefix])):
        if len(prefixes := [prefix for prefix in related if prefix in free]) > 1:
            replace_if_shorter(prefixes, _joined(start, end, [found[each][0] for each in prefixes], values, order))
    for first, prefixes in by_first_part(sorted(free)).items():
        if prefixes[1:]:  # "hv_s2_" and "hv_s4_" may differ only in their sizes.
            names = sorted((flavor.name for prefix in prefixes for flavor in groups[prefix]), key=order.__getitem__)
            replace_if_shorter(prefixes, _without_variants(first, names, values))
    return [*without_family_name, *(family for own in found.values() for family in own)]


def _family_of_bare_sizes(
    groups: Mapping[str, Sequence[Flavor]], values: _Values, order: Mapping[str, int]
) -> list[FoundFamily]:
    """Names such as small, small.ssd, large and large.ssd start with their size."""
    bare = (own for prefix, own in groups.items() if not prefix or len({(f.vcpus, f.ram) for f in own}) < 2)
    flavors = sorted((flavor for own in bare for flavor in own), key=lambda flavor: order[flavor.name])
    members = _members("", flavors)
    with_variants = {member.size for member in members if member.variant}
    members = [member for member in members if member.size in with_variants]
    return _worth_writing([_with_variants("", members, values)])


def _families_of_prefix(prefix: str, flavors: Sequence[Flavor], values: _Values) -> list[FoundFamily]:
    """Return one family with variants, one family for each variant, or one that has each flavor as a size."""
    names, members = [flavor.name for flavor in flavors], _members(prefix, flavors)
    options = [[_without_variants(prefix, names, values)]]
    if any(member.variant for member in members):
        by_suffix: dict[str, list[FamilyMember]] = {}
        for member in members:
            by_suffix.setdefault(member.variant, []).append(member._replace(variant=""))
        options.append([fit_family(f"{prefix}{{size}}{suffix}", own, values) for suffix, own in by_suffix.items()])
        options.append([_with_variants(prefix, members, values)])
    return min(map(_worth_writing, options), key=lambda families: _length(families, names, values))


def _members(prefix: str, flavors: Collection[Flavor]) -> list[FamilyMember]:
    suffixes = variant_suffixes(prefix, flavors)
    return [FamilyMember(name, name[len(prefix) :].removesuffix(suffix), suffix) for name, suffix in suffixes.items()]


def _without_variants(prefix: str, names: Iterable[str], values: _Values) -> FoundFamily:
    return fit_family(prefix + "{size}", [FamilyMember(name, name.removeprefix(prefix), "") for name in names], values)


def _with_variants(prefix: str, members: Sequence[FamilyMember], values: _Values) -> FoundFamily:
    separator, members = _without_common_separator(members)
    return fit_family(f"{prefix}{{size}}{separator}{{variant}}", members, values)


def _joined(
    start: str, end: str, families: Sequence[FoundFamily], values: _Values, order: Mapping[str, int]
) -> FoundFamily:
    """Make one family whose variants are the parts between `start` and `end` in these families' templates."""
    members = []
    for family in families:
        prefix, _, suffix = family.template.partition("{size}")
        variant = prefix[len(start) : -len(end)]
        members += [FamilyMember(member.flavor, member.size + suffix, variant) for member in family.members]
    separator, members = _without_common_separator(sorted(members, key=lambda member: order[member.flavor]))
    return fit_family(f"{start}{separator}{{variant}}{end}{{size}}", members, values)


def _without_common_separator(members: Sequence[FamilyMember]) -> tuple[str, list[FamilyMember]]:
    """If every variant starts with a dot, the dot belongs in the template."""
    starts = {member.variant[:1] for member in members}
    separator = starts.pop() if len(starts) == 1 and starts <= set(SEPARATORS) else ""
    return separator, [member._replace(variant=member.variant[len(separator) :]) for member in members]


def _worth_writing(families: Iterable[FoundFamily]) -> list[FoundFamily]:
    """A family with variants needs two that have several sizes."""
    return [
        family
        for family in families
        if len(family.members) >= FEWEST_SIZES
        and (not family.variants or sum(len(part.flavors) > 1 for part in family.variants.values()) > 1)
    ]


def _length(families: Sequence[FoundFamily], flavors: Iterable[str], values: _Values) -> int:
    """Estimate how long the text for these flavors is. One outside its family counts double, as it is hard to find."""
    inside = {name for family in families for name in family.common.flavors}
    lists = (family.sizes_of(variant) or () for family in families for variant in family.variants)
    return (
        sum(_LENGTH_OF_A_FAMILY + sum(map(_length_of_part, family.parts)) for family in families)
        + sum(len(size) + 2 for sizes in lists for size in sizes)
        + sum(2 * _length_of_part(alone(name, values[name])) for name in flavors if name not in inside)
    )


def _length_of_part(part: SharedValues) -> int:
    """Its name and each of its values count the same, since a long extra spec may become a profile."""
    return _LENGTH_OF_A_VALUE * (1 + len(part.values))
