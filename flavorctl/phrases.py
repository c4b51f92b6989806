"""Word lists and counts for a message."""

from collections.abc import Iterable


def listing(names: Iterable[str], most: int = 5) -> str:
    """Sorted names for a message: "a, b, c and 4 more"."""
    ordered = sorted(names)
    more = f" and {len(ordered) - most} more" if len(ordered) > most else ""
    return ", ".join(ordered[:most]) + more


def count(number: int, noun: str, plural: str | None = None) -> str:
    """A number with its noun: "1 host", "2 hosts"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def not_shown(what: str) -> str:
    """The line that ends a list which was cut short."""
    return f"{what} not shown: --all shows them"
