"""Share out the values of some flavors among a family, its sizes and its variants, so that each is written once."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple


class ValueKey(NamedTuple):
    kind: Literal["field", "spec", "ignore"]
    name: str
    """A field's name, an extra spec's key, or a rule's id."""
    about: str | None = None
    """The key that an `ignore` entry is limited to."""


FlavorValues = Mapping[ValueKey, Hashable]
"""All that a catalog says of one flavor. No value is None."""

DEFAULTS: FlavorValues = {ValueKey("field", name): 0 for name in ("disk", "ephemeral", "swap")} | {
    ValueKey("field", "public"): True
}
_ON_EVERY_SIZE = (ValueKey("field", "vcpus"), ValueKey("field", "ram"))
_WITH_PLACEHOLDERS = (ValueKey("field", "id"), ValueKey("field", "description"))


class FamilyMember(NamedTuple):
    flavor: str
    size: str
    variant: str


@dataclass(frozen=True, eq=False)
class SharedValues:
    """What is written in one place: on a family, a size, a variant or a flavor of its own."""

    flavors: list[str] = field(default_factory=list)
    values: dict[ValueKey, Hashable] = field(default_factory=dict)


@dataclass(frozen=True)
class FoundFamily:
    template: str
    members: Sequence[FamilyMember]
    common: SharedValues
    sizes: dict[str, SharedValues]
    variants: dict[str, SharedValues]
    """It is empty if the template has no {variant}."""

    @property
    def parts(self) -> list[SharedValues]:
        return [self.common, *self.sizes.values(), *self.variants.values()]

    def sizes_of(self, variant: str) -> list[str] | None:
        """None if the variant has every size."""
        own = {member.size for member in self.members if member.variant == variant}
        return [size for size in self.sizes if size in own] if len(own) < len(self.sizes) else None


class _Placement(NamedTuple):
    """Where one key is written. A size's value is None where it lacks the key."""

    by_size: dict[str, Hashable]
    by_variant: dict[str, Hashable]
    misfits: list[FamilyMember]


def alone(flavor: str, values: FlavorValues) -> SharedValues:
    return SharedValues([flavor], {key: value for key, value in values.items() if value != DEFAULTS.get(key)})


def can_join_a_family(name: str, values: FlavorValues) -> bool:
    """A family takes braces for placeholders, and its template must be no longer than a name can be."""
    texts = (name, *(str(values.get(key)) for key in _WITH_PLACEHOLDERS))
    return len(name) < 200 and not any(brace in text for text in texts for brace in "{}")


def fit_family(template: str, members: Sequence[FamilyMember], values: Mapping[str, FlavorValues]) -> FoundFamily:
    """Make a family of the members that fit one. It leaves out a flavor that is unlike both its size and variant."""
    while True:
        keys = dict.fromkeys(key for member in members for key in values[member.flavor])
        placements = {key: _place(key, _column(key, template, members, values)) for key in keys}
        misfits = {member for placement in placements.values() for member in placement.misfits}
        if not misfits:
            break
        members = [member for member in members if member not in misfits]
    family = FoundFamily(template, members, SharedValues([member.flavor for member in members]), {}, {})
    for member in members:
        family.sizes.setdefault(member.size, SharedValues()).flavors.append(member.flavor)
        if "{variant}" in template:
            family.variants.setdefault(member.variant, SharedValues()).flavors.append(member.flavor)
    for key, placement in placements.items():
        _write(family, key, placement)
    return family


def _column(
    key: ValueKey, template: str, members: Sequence[FamilyMember], values: Mapping[str, FlavorValues]
) -> dict[FamilyMember, Hashable]:
    """Each member's value. Ids and descriptions get placeholders if that makes them alike within each variant."""
    column: dict[FamilyMember, Hashable] = {member: values[member.flavor].get(key) for member in members}
    if key not in _WITH_PLACEHOLDERS or None in column.values():
        return column
    general: dict[FamilyMember, Hashable] = {
        member: _with_placeholders(str(text), template, member) for member, text in column.items()
    }
    is_alike = len({(member.variant, text) for member, text in general.items()}) == len({m.variant for m in members})
    return general if is_alike else column


def _with_placeholders(text: str, template: str, member: FamilyMember) -> str:
    placeholders = {member.flavor: template, member.size: "{size}"}
    words = "|".join(map(re.escape, placeholders))
    return re.sub(f"(?<![A-Za-z0-9])(?:{words})(?![A-Za-z0-9])", lambda found: placeholders[found[0]], text)


def _place(key: ValueKey, column: Mapping[FamilyMember, Hashable]) -> _Placement:
    """A key goes on the sizes, unless fewer flavors are left out where some variants have a value of their own."""
    on_sizes = _with_variants(column, {})
    if not on_sizes.misfits or key in _ON_EVERY_SIZE:
        return on_sizes
    uniform, usual = {}, {}
    for variant, own in _grouped((member.variant, value) for member, value in column.items()).items():
        value, times = Counter(own).most_common(1)[0]
        if value is not None and times > 1:
            usual[variant] = value
            if times == len(own):
                uniform[variant] = value
    options = (on_sizes, _with_variants(column, uniform), _with_variants(column, usual))
    return min(options, key=lambda placement: len(placement.misfits))


def _with_variants(column: Mapping[FamilyMember, Hashable], by_variant: dict[str, Hashable]) -> _Placement:
    others = _grouped((member.size, value) for member, value in column.items() if member.variant not in by_variant)
    by_size = {size: max(own, key=own.count) for size, own in others.items()}
    misfits = [m for m, value in column.items() if value != by_variant.get(m.variant, by_size.get(m.size))]
    return _Placement(by_size, by_variant, misfits)


def _grouped(pairs: Iterable[tuple[str, Hashable]]) -> dict[str, list[Hashable]]:
    groups: dict[str, list[Hashable]] = {}
    for name, value in pairs:
        groups.setdefault(name, []).append(value)
    return groups


def _write(family: FoundFamily, key: ValueKey, placement: _Placement) -> None:
    default = DEFAULTS.get(key)
    common = _common_value(key, placement)
    if common != default:
        family.common.values[key] = common
    for size, value in placement.by_size.items():
        if value != common:
            family.sizes[size].values[key] = value
    inherited = {common, *placement.by_size.values()}
    for variant, value in placement.by_variant.items():
        if inherited != {value}:
            family.variants[variant].values[key] = value


def _common_value(key: ValueKey, placement: _Placement) -> Hashable:
    """The family's value: that of all sizes, or that of most if the others can set their own in its place."""
    uses = Counter(placement.by_size.values())
    if uses and None not in uses and key not in _ON_EVERY_SIZE:
        value, times = uses.most_common(1)[0]
        can_differ = (key in DEFAULTS or key.kind == "spec") and not placement.by_variant
        if len(uses) == 1 or (can_differ and 2 * times > uses.total()):
            return value
    return DEFAULTS.get(key)
