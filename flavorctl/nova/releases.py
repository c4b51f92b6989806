"""The OpenStack releases that flavorctl knows."""

from typing import NamedTuple


class Release(NamedTuple):
    number: str
    """As a catalog writes it: "2024.1", or the name for Yoga and Zed, which have no number."""
    name: str
    nova: int
    """Nova's major version. Compare releases by this."""
    microversion: str
    """The highest that its compute API offers."""


RELEASES = (
    Release("yoga", "Yoga", 25, "2.90"),
    Release("zed", "Zed", 26, "2.93"),
    Release("2023.1", "Antelope", 27, "2.95"),
    Release("2023.2", "Bobcat", 28, "2.95"),
    Release("2024.1", "Caracal", 29, "2.96"),
    Release("2024.2", "Dalmatian", 30, "2.96"),
    Release("2025.1", "Epoxy", 31, "2.100"),
    Release("2025.2", "Flamingo", 32, "2.100"),
    Release("2026.1", "Gazpacho", 33, "2.103"),
    Release("2026.2", "Hibiscus", 34, "2.104"),
)

_BY_WORD = {word.casefold(): release for release in RELEASES for word in (release.number, release.name)}

# Catalogs of version 1 that name no release mean this one, whatever newer ones are added above.
DEFAULT_RELEASE = _BY_WORD["2026.2"]


def find_release(text: str) -> Release | None:
    """The release with this number or name, in any case."""
    return _BY_WORD.get(text.strip().casefold())


def version_tuple(microversion: str) -> tuple[int, ...]:
    """A microversion in a form that compares rightly: 2.100 is above 2.96."""
    return tuple(int(part) for part in microversion.split("."))


def releases_offering(microversion: str) -> list[Release]:
    """The releases that a cloud with this highest microversion can be, the oldest first.

    For a microversion that no known release has, they are those of the nearest one below it, or the oldest.
    """
    known = [r.microversion for r in RELEASES if version_tuple(r.microversion) <= version_tuple(microversion)]
    nearest = known[-1] if known else RELEASES[0].microversion
    return [release for release in RELEASES if release.microversion == nearest]


_OLDER = {
    15: "Ocata",
    16: "Pike",
    17: "Queens",
    18: "Rocky",
    19: "Stein",
    20: "Train",
    21: "Ussuri",
    22: "Victoria",
    23: "Wallaby",
    24: "Xena",
}


def release_label(nova: int) -> str:
    """What a message calls a major version of Nova: "2024.1", "Yoga" or "Train"."""
    for release in RELEASES:
        if release.nova == nova:
            return release.number if release.number[0].isdigit() else release.name
    return _OLDER.get(nova, f"Nova {nova}")
