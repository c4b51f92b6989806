"""Compare the sizes and extra specs of two flavors."""

from collections.abc import Iterator

from flavorctl.model import Flavor
from flavorctl.units import SIZE_UNITS, format_size

SIZES = {"vcpus": None, **SIZE_UNITS}


def flavor_differences(one: Flavor, other: Flavor) -> Iterator[tuple[str, str, str]]:
    """Yield each size and extra spec in which two flavors differ, with its value in each."""
    for name, unit in SIZES.items():
        sizes = getattr(one, name), getattr(other, name)
        if sizes[0] != sizes[1]:
            first, second = (format_size(size, unit) if unit else str(size) for size in sizes)
            yield name, first, second
    for key in sorted(one.extra_specs.keys() | other.extra_specs.keys()):
        if one.extra_specs.get(key) != other.extra_specs.get(key):
            yield key, one.extra_specs.get(key, "unset"), other.extra_specs.get(key, "unset")
