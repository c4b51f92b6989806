"""The wording of a plan's changes, shared by the terminal and Markdown reports."""

import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from flavorctl.hostlist import compress_hosts
from flavorctl.phrases import count, listing, not_shown
from flavorctl.plan.between_catalogs.values import CatalogDiff
from flavorctl.plan.changes import Action, Change, Difference, FlavorState, differences
from flavorctl.plan.values import EVERY_PROJECT, Effect, Plan
from flavorctl.units import SIZE_UNITS, format_size

MARKERS: dict[Action, str] = {"create": "+", "update": "~", "replace": "!", "delete": "-"}
"""Every format that has markers uses these, both for an object and for one of its lines. docs/plans.md shows them."""
MAX_NAMES = 8
MAX_ROWS = 10

_UNITS = {**SIZE_UNITS, "class:MEMORY_MB": "MiB"}
_SIZE_FIELDS = ("vcpus", "ram", "disk", "ephemeral", "swap", "public")
_ADDED, _CHANGED, _REMOVED = MARKERS["create"], MARKERS["update"], MARKERS["delete"]
_MAX_NOTES_ALIKE = 5
_MAX_LENGTH_OF_RANGES = 74
_MAX_LENGTH_OF_ONE_RANGE = 66


class DiffLine(NamedTuple):
    """One thing that changes in an object. A member of a list, such as a host, has a label and no values."""

    marker: str
    field: str
    label: str
    old: str | None = None
    new: str | None = None
    is_drift: bool = False

    @property
    def text(self) -> str:
        values = " -> ".join(filter(None, (self.old, self.new)))
        return self.label + (f": {values}" if values else "") + (" (drift)" if self.is_drift else "")

    @property
    def subject(self) -> tuple[object, ...]:
        """What changes, whatever the values are."""
        return self.field, self.label, self.is_drift, None if self.old or self.new else self.marker


def short_ranges(hosts: Iterable[str]) -> list[str]:
    """Scattered hosts make one long range, in which no line can wrap. Each such item is written as several ranges."""

    def divided(text: str) -> str:
        if len(text) <= _MAX_LENGTH_OF_ONE_RANGE or not (match := re.fullmatch(r"(.*\[)([0-9,-]+)(\].*)", text)):
            return text
        start, numbers, end = match.groups()
        room = max(20, _MAX_LENGTH_OF_ONE_RANGE - len(start + end))
        parts = textwrap.wrap(numbers.replace(",", " "), room, break_long_words=False, break_on_hyphens=False)
        return ", ".join(start + part.replace(" ", ",") + end for part in parts)

    return list(map(divided, compress_hosts(hosts)))


def host_ranges(hosts: Iterable[str], most: int = 6) -> str:
    """The hosts as ranges, such as gen-[01-04], however few they are."""
    return listing(short_ranges(hosts), most)


def some_names(names: Sequence[str], noun: str, show_all: bool = False) -> str:
    """A few names in full, or the number of many and the first of them."""
    if show_all or len(names) <= MAX_NAMES:
        return listing(names, len(names))
    return f"{count(len(names), noun)}: {listing(names, 3)}"


def name_of(plan: Plan, change: Change) -> str:
    return plan.project_names.get(change.name, change.name) if change.kind in ("quota", "limit") else change.name


def title(plan: Plan, change: Change) -> str:
    return f"{change.kind.replace('_', ' ')} {name_of(plan, change)}"


def subject(plan: Plan, quoted: Callable[[str], str] = str) -> list[str]:
    """Which cloud and catalog a plan is for, in phrases. Staging and production may well have the same region."""
    if isinstance(plan, CatalogDiff):
        return [f"From {quoted(plan.old)}", f"to {quoted(plan.new)}"]
    cloud = " at ".join(quoted(text) for text in (plan.region, plan.auth_url) if text) or "an unnamed cloud"
    if plan.undoes:
        return [f"Plan for {cloud}", f"to undo {quoted(plan.undoes.record)}"]
    return [f"Plan for {cloud}", *([f"from {quoted(plan.catalog)}"] if plan.catalog else [])]


def summary(plan: Plan) -> str:
    if isinstance(plan, CatalogDiff) and plan.differs and not plan.changes:
        affected = f", but a placement effect on {count(len(plan.placement), 'flavor')}" if plan.placement else ""
        affected = affected or (", but a change in access" if plan.people.access else "")
        return ("no changes that show without the cloud" if plan.may_change_more else "no changes to apply") + affected
    numbers = Counter[str](change.action for change in plan.changes)
    return ", ".join(f"{numbers[action]:,} to {action}" for action in MARKERS if numbers[action]) or "no changes"


def sizes(change: Change) -> str | None:
    """A created or deleted flavor's sizes, as one phrase."""
    state = change.after or change.before
    if not isinstance(state, FlavorState) or change.action not in ("create", "delete"):
        return None
    sizes = {"ram": state.ram, "disk": state.disk, "ephemeral": state.ephemeral, "swap": state.swap}
    amounts = [f"{_value(name, size)} {name}" for name, size in sizes.items() if size]
    return ", ".join([count(state.vcpus, "vCPU"), *amounts, "public" if state.public else "private"])


def _value(field: str, value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return (
            "unlimited" if value < 0 else format_size(value, _UNITS[field]) if field in _UNITS and value else str(value)
        )
    text = "none" if value is None else str(value)
    return text if text and text == text.strip() else f'"{text}"'


def lines(plan: Plan, change: Change) -> list[tuple[str, str]]:
    """A marker and a text for each thing that changes."""
    return [(line.marker, line.text) for line in diff_lines(plan, change)]


def diff_lines(plan: Plan, change: Change) -> list[DiffLine]:
    """A deleted flavor has none: its sizes say enough."""
    if change.action == "delete" and change.kind == "flavor":
        return []
    in_title = _SIZE_FIELDS if (change.kind, change.action) == ("flavor", "create") else ()
    # Where the whole change is drift, its remark says so once.
    is_mixed = change.action in ("update", "replace") and change.drift and change.drift.partial
    drifted = {(each.field, each.key) for each in change.drift.differences} if change.drift and is_mixed else set()
    found = []
    hosts: dict[tuple[str, bool], list[str]] = {}
    for each in differences(change.before, change.after):
        is_drift = (each.field, each.key) in drifted
        if each.field == "hosts":
            hosts.setdefault((_ADDED if each.new else _REMOVED, is_drift), []).append(str(each.key))
        elif each.field not in in_title:
            line = _line(plan, change, each)
            found.append(line._replace(is_drift=True) if is_drift else line)
    for (marker, is_drift), names in sorted(hosts.items()):
        label = f"{'hosts' if names[1:] else 'host'} {', '.join(short_ranges(names))}"
        found.append(DiffLine(marker, "hosts", label, is_drift=is_drift))
    return found


def _line(plan: Plan, change: Change, difference: Difference) -> DiffLine:
    field, key, old, new = difference
    if change.kind == "provider":
        return DiffLine(_ADDED if new else _REMOVED, "traits", f"trait {field}")
    if field == "placement_copy":
        fault = "lacks" if old == "missing" else "wrongly holds"
        return DiffLine(_CHANGED, field, f"repair the Placement aggregate, which {fault} {key}")
    if field == "projects":
        return DiffLine(_ADDED if new else _REMOVED, field, f"project {plan.project_names.get(str(key), key)}")
    project = plan.project_names.get(str(new or old)) if field == "metadata" else None
    label, remark = key if key is not None else field, f" (project {project})" if project else ""
    if new is None:
        return DiffLine(_REMOVED, field, label, old=_value(field, old) + remark)
    if old is None:
        return DiffLine(_ADDED, field, label, new=_value(field, new) + remark)
    return DiffLine(_CHANGED, field, label, _value(field, old), _value(field, new) + remark)


def remarks(change: Change) -> list[str]:
    """Whether the change undoes drift, its notes, and what it means for running servers."""
    return [*drift_remarks(change), *change.notes, *server_remarks([change])]


def server_remarks(changes: Sequence[Change]) -> Iterator[str]:
    """The changes are of one kind and one action. Aggregates can share hosts, so their servers cannot be added up."""
    numbers = [change.servers for change in changes if change.servers]
    if numbers and changes[0].kind == "aggregate":
        yield (
            f"the hosts of {len(numbers):,} have servers"
            if changes[1:]
            else f"its hosts have {count(numbers[0], 'server')}"
        )
    elif numbers:
        what = "specs" if changes[0].action == "update" else "definition"
        yield f"{count(sum(numbers), 'server keeps', 'servers keep')} the old {what}"


def drift_remarks(change: Change) -> Iterator[str]:
    if change.drift:
        what = {"create": "deleted", "delete": "created again"}.get(change.action, "changed")
        since = change.drift.since.replace("T", " ").replace("+00:00", " UTC")
        yield f"{'partly drift' if change.drift.partial else 'drift'}: {what} since the apply of {since}"


def notes(plan: Plan, show_all: bool = False) -> list[str]:
    """The remarks on the whole plan."""
    said = list(plan.notes)
    if number := sum(change.drift is not None for change in plan.changes):
        on_drift = (
            f"{count(number, 'change undoes', 'changes undo')} drift, which was made in the cloud and not in the "
            "catalog; to keep it, edit the catalog, or see `flavorctl import --into`"
        )
        said.insert(0, on_drift)
    if show_all:
        return said
    if isinstance(plan, CatalogDiff):
        said = [note for note in said if note not in plan.assumptions]
        said.append("no cloud was read, so `flavorctl plan` may show more; --all says what is assumed")
    # Notes that end alike differ only in their subject, as do those on the hundreds of approvals of a mass replace.
    by_ending: dict[tuple[str, ...], list[str]] = {}
    for note in said:
        by_ending.setdefault(tuple(note.split()[-5:]), []).append(note)
    for alike in by_ending.values():
        if (hidden := len(alike) - _MAX_NOTES_ALIKE) > 1:
            alike[_MAX_NOTES_ALIKE:] = [not_shown(f"{hidden:,} more such notes")]
    return [note for alike in by_ending.values() for note in alike]


def effect_text(plan: Plan, effect: Effect, show_all: bool = False) -> str:
    def named(hosts: Sequence[str]) -> str:
        """Scattered hosts make one range that runs over many lines."""
        ranges = short_ranges(hosts)
        if show_all or len(hosts) <= MAX_NAMES or len(", ".join(ranges)) <= _MAX_LENGTH_OF_RANGES:
            return ", ".join(ranges)
        return f"{len(hosts):,} hosts ({listing(hosts, 3)})"

    if effect.out_of_service:
        verb = "are" if effect.out_of_service[1:] else "is"
        parts = [f"new, only on {named(effect.out_of_service)}, which {verb} disabled or down"]
    elif effect.hosts_before is None:
        parts = [f"new, on {named(effect.gained)}" if effect.gained else "new, with no known host"]
    elif effect.hosts_after is None:
        parts = ["no longer offered"]
    else:
        moves = (("gains", effect.gained), ("loses", effect.lost))
        parts = [f"{verb} {named(hosts)}" for verb, hosts in moves if hosts]
        if effect.lost and not effect.hosts_after:
            parts.append("NO HOST IS LEFT")
        if effect.opened:
            names = (plan.project_names.get(project, project) for project in effect.opened_to)
            who = "every project" if EVERY_PROJECT in effect.opened_to else listing(names)
            parts.append(f"opens {named(effect.opened)} to {who}")
    return "; ".join([*parts, *([f"undecided: {named(effect.undecided)}"] if effect.undecided else [])])


def deleted_flavors(plan: Plan) -> set[str]:
    return {change.name for change in plan.changes if (change.action, change.kind) == ("delete", "flavor")}


def grouped_effects(plan: Plan, show_all: bool = False) -> tuple[list[tuple[list[str], Effect]], str | None]:
    """Group the flavors that have the same effect. Return the groups to show, and a line on those that are left out.

    Losses come first, and new flavors last. That a deleted flavor is no longer offered goes without saying.
    """
    groups: dict[tuple[object, ...], list[Effect]] = {}
    deleted = set() if show_all else deleted_flavors(plan)
    for effect in (effect for effect in plan.placement if effect.flavor not in deleted):
        hosts = (effect.gained, effect.lost, effect.undecided, effect.opened, effect.opened_to, effect.out_of_service)
        key = () if effect.hosts_after is None else (*hosts, effect.hosts_before is None, effect.hosts_after == 0)
        groups.setdefault(key, []).append(effect)
    ordered = sorted(groups.values(), key=lambda g: (g[0].hosts_before is None, g[0].hosts_after != 0, not g[0].lost))
    most = len(ordered) if show_all or len(ordered) <= MAX_ROWS + 1 else MAX_ROWS
    hidden = [effect for group in ordered[most:] for effect in group]
    losing = sum(bool(effect.lost) and effect.hosts_after is not None for effect in hidden)
    rest = f"{len(hidden):,} more flavors" + (f" ({count(losing, 'loses', 'lose')} hosts)" if losing else "")
    shown = [([effect.flavor for effect in group], group[0]) for group in ordered[:most]]
    return shown, not_shown(rest) if hidden else None
