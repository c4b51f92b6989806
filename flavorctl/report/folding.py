"""Fold a plan's changes into entries, so that what many objects have in common is shown once.

Updates are folded line by line: the objects that share a line share an entry, and an object with a further change has
a further entry. A replaced object is in one entry only. The names of deleted and replaced objects are never cut.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from flavorctl.phrases import count, not_shown
from flavorctl.plan.changes import Action, Change
from flavorctl.plan.values import Plan
from flavorctl.report import diff
from flavorctl.report.diff import MAX_NAMES, MAX_ROWS, DiffLine

_ORDER: tuple[Action, ...] = ("delete", "replace", "update", "create")
_ROOM = 45
"""How many lines one action on one kind of object may take before anything is left out."""
_MAX_LINES_PER_ENTRY = 12
_MAX_REMARKS = 4
_FEW = 3
"""So many objects or values are always given one by one."""
_MAX_NEW_FLAVORS_WITH_SIZES = 30


class PlanEntry(NamedTuple):
    """One action on one or more objects of one kind."""

    changes: Sequence[Change]
    title: str
    lines: Sequence[tuple[str, str]]
    """Each has a marker and a text."""
    remarks: Sequence[str]
    names: str = ""
    """The names of the objects, where the title has only their number."""

    @property
    def marker(self) -> str:
        return diff.MARKERS[self.changes[0].action]


class _Diff(NamedTuple):
    """A change, with what is to be shown of it."""

    change: Change
    lines: Sequence[DiffLine]
    remarks: Sequence[str]


def notes_on_many_flavors(plan: Plan) -> list[str]:
    """The notes that many flavors share. These are shown once, and not in the entries."""
    return [f"{count(number, 'flavor')}: {note}" for note, number in _common_notes(plan).items()]


def _common_notes(plan: Plan) -> dict[str, int]:
    notes = Counter(note for change in plan.changes if change.kind == "flavor" for note in change.notes)
    return {note: number for note, number in notes.items() if number > 2}


def entries(plan: Plan, show_all: bool = False, urgent: Collection[str] = ()) -> Iterator[PlanEntry]:
    """With `show_all`, each object has an entry of its own. Updates of the `urgent` flavors come before other ones."""
    common = _common_notes(plan)
    groups: dict[tuple[Action, str], list[_Diff]] = {}
    for change in sorted(plan.changes, key=lambda change: _ORDER.index(change.action)):
        notes = (note for note in change.notes if change.kind != "flavor" or note not in common)
        each = _Diff(change, diff.diff_lines(plan, change), (*diff.drift_remarks(change), *notes))
        groups.setdefault((change.action, change.kind), []).append(each)
    for (action, _), group in groups.items():
        if show_all:
            yield from (_entry(plan, [each]) for each in group)
        elif action == "update":
            yield from _updates(plan, group, urgent)
        elif action == "replace":
            yield from _within_room([_entry(plan, alike) for alike in _replaced_alike(group)])
        else:
            yield from _created_or_deleted(plan, group)


def _height(shown: Iterable[PlanEntry]) -> int:
    return sum(1 + len(entry.lines) + len(entry.remarks) for entry in shown)


def _within_room(shown: list[PlanEntry]) -> list[PlanEntry]:
    """Shorten the long entries, unless all fit. What is removed or changed is kept before what is added."""
    if _height(shown) <= _ROOM:
        return shown

    def shortened(entry: PlanEntry) -> PlanEntry:
        if (hidden := len(entry.lines) - _MAX_LINES_PER_ENTRY) < 2:
            return entry
        lines = sorted(entry.lines, key=lambda line: line[0] == diff.MARKERS["create"])[:_MAX_LINES_PER_ENTRY]
        return entry._replace(lines=lines, remarks=[not_shown(f"{hidden:,} more lines"), *entry.remarks])

    return list(map(shortened, shown))


def _created_or_deleted(plan: Plan, group: Sequence[_Diff]) -> list[PlanEntry]:
    if len(group) <= _ROOM:
        apart = _within_room([_entry(plan, [each]) for each in group])
        are_alike = len(group) > MAX_NAMES and not any(each.lines or diff.sizes(each.change) for each in group)
        if not are_alike and (_height(apart) <= _ROOM or len(group) <= _FEW):
            return apart
    shared = set(group[0].lines).intersection(*(each.lines for each in group))
    entry = _entry(plan, [each._replace(lines=[line for line in each.lines if line in shared]) for each in group])
    sizes = []
    if diff.sizes(group[0].change) and len(group) <= _MAX_NEW_FLAVORS_WITH_SIZES:
        sizes = [f"{each.change.name}: {diff.sizes(each.change)}" for each in group]
    differ = any(len(each.lines) > len(shared) or (diff.sizes(each.change) and not sizes) for each in group)
    hint = ["--all shows how they differ"] if differ else []
    return _within_room([entry._replace(remarks=[*sizes, *entry.remarks, *hint], names="" if sizes else entry.names)])


def _replaced_alike(group: Sequence[_Diff]) -> Iterator[list[_Diff]]:
    """Many objects are alike if the same fields change, and a few only if the values are the same too."""
    by_fields: dict[Hashable, list[_Diff]] = {}
    for each in group:
        by_fields.setdefault(tuple(line.subject for line in each.lines), []).append(each)
    for alike in sorted(by_fields.values(), key=len):
        by_values: dict[Hashable, list[_Diff]] = {}
        for each in alike:
            by_values.setdefault(len(alike) > MAX_NAMES or tuple(each.lines), []).append(each)
        yield from by_values.values()


def _updates(plan: Plan, group: Sequence[_Diff], urgent: Collection[str]) -> list[PlanEntry]:
    def rank(entry: PlanEntry) -> tuple[bool, int, str]:
        is_urgent = all(change.kind == "flavor" and change.name in urgent for change in entry.changes)
        return not is_urgent, -len(entry.changes), entry.changes[0].name

    shown = _within_room(sorted((_entry(plan, part) for part in _parts_by_shared_lines(group)), key=rank))
    room = _ROOM
    for fitting, entry in enumerate(shown[:-2]):
        if (room := room - _height([entry])) < 0 and fitting:
            changes = list({change.name: change for each in shown[fitting:] for change in each.changes}.values())
            hint = not_shown(f"{len(shown) - fitting:,} different changes to these")
            return [*shown[:fitting], PlanEntry(changes, _title(plan, changes), (), [hint])]
    return shown


def _parts_by_shared_lines(group: Sequence[_Diff]) -> Iterator[list[_Diff]]:
    """Yield each set of objects that share some lines, with only those lines.

    A key that changes on many objects counts as one line, whatever its values. An object's remarks go with the smallest
    set that it is in.
    """
    frequency = Counter(line.subject for each in group for line in each.lines)
    holders: dict[Hashable, dict[int, DiffLine]] = {}
    for index, each in enumerate(group):
        for line in each.lines:
            holders.setdefault(line.subject if frequency[line.subject] > MAX_NAMES else line, {})[index] = line
    parts: dict[tuple[int, ...], list[Mapping[int, DiffLine]]] = {}
    for lines in holders.values():
        parts.setdefault(tuple(lines), []).append(lines)
    parts |= {(index,): [] for index, each in enumerate(group) if not each.lines}
    remarks = {index: each.remarks for index, each in enumerate(group)}
    for indexes in sorted(parts, key=len):
        yield [
            _Diff(group[index].change, [lines[index] for lines in parts[indexes]], remarks.pop(index, ()))
            for index in indexes
        ]


def _entry(plan: Plan, group: Sequence[_Diff]) -> PlanEntry:
    changes = [each.change for each in group]
    holders: dict[str, list[Change]] = {}
    for each in group:
        for remark in each.remarks:
            holders.setdefault(remark, []).append(each.change)
    remarks = [
        f"for {which}: {remark}" if (which := _some_of(plan, these, changes)) else remark
        for remark, these in holders.items()
    ]
    if changes[1:] and (hidden := len(remarks) - _MAX_REMARKS) > 1:
        remarks[_MAX_REMARKS:] = [not_shown(f"{hidden:,} more notes")]
    if changes[0].action != "update" or any(line.field == "extra_specs" for line in group[0].lines):
        remarks += diff.server_remarks(changes)
    names = ", ".join(diff.name_of(plan, change) for change in changes) if _lists_names_apart(changes) else ""
    return PlanEntry(changes, _title(plan, changes), list(_merged_lines(plan, group)), remarks, names)


def _lists_names_apart(changes: Sequence[Change]) -> bool:
    return len(changes) > MAX_NAMES and changes[0].action in ("delete", "replace")


def _title(plan: Plan, changes: Sequence[Change]) -> str:
    first, kind = changes[0], changes[0].kind.replace("_", " ")
    action = " (replace)" if first.action == "replace" else ""
    if not changes[1:]:
        return diff.title(plan, first) + (f": {sizes}" if (sizes := diff.sizes(first)) else action)
    if _lists_names_apart(changes):
        return count(len(changes), kind) + action
    names = [diff.name_of(plan, change) for change in changes]
    if first.kind == "provider":
        return f"providers {diff.host_ranges(names)}"
    return (f"{kind}s " if len(names) <= MAX_NAMES else "") + diff.some_names(names, kind) + action


def _which(plan: Plan, these: Sequence[Change], of_entry: Sequence[Change]) -> str:
    return f" ({which})" if (which := _some_of(plan, these, of_entry)) else ""


def _some_of(plan: Plan, these: Sequence[Change], of_entry: Sequence[Change]) -> str:
    """Say which of an entry's objects a line or remark is about, unless it is about all."""
    if len(these) == len(of_entry):
        return ""
    if len(these) > _FEW and len(of_entry) > MAX_NAMES:
        return count(len(these), these[0].kind.replace("_", " "))
    return ", ".join(diff.name_of(plan, change) for change in these)


def _merged_lines(plan: Plan, group: Sequence[_Diff]) -> Iterator[tuple[str, str]]:
    """A key gets one line for each new value. The rarest comes first, since it is the likeliest to be a mistake."""
    if not group[1:]:
        yield from ((line.marker, line.text) for line in group[0].lines)
        return
    changes = [each.change for each in group]
    by_subject: dict[Hashable, dict[Hashable, list[tuple[Change, DiffLine]]]] = {}
    for each in group:
        for line in each.lines:
            by_subject.setdefault(line.subject, {}).setdefault((line.marker, line.new), []).append((each.change, line))
    for by_new_value in by_subject.values():
        rarest_first = sorted(by_new_value.values(), key=len)
        most = len(rarest_first) if len(rarest_first) <= MAX_ROWS else _FEW
        for alike in rarest_first[:most]:
            line = alike[0][1]._replace(old=_any_of(Counter(line.old for _, line in alike if line.old)))
            yield line.marker, line.text + _which(plan, [change for change, _ in alike], changes)
        if rest := [each for alike in rarest_first[most:] for each in alike]:
            values = f"{len(rarest_first) - most:,} other values{_which(plan, [change for change, _ in rest], changes)}"
            markers = {line.marker for _, line in rest}
            yield markers.pop() if len(markers) == 1 else diff.MARKERS["update"], f"{rest[0][1].label}: {values}"


def _any_of(values: Counter[str]) -> str | None:
    """The commonest values, as in "1, 2, 4 or 6 other values"."""
    ordered = [value for value, _ in values.most_common()]
    if len(ordered) > _FEW + 1:
        ordered[_FEW:] = [f"{len(ordered) - _FEW:,} other values"]
    return " or ".join(filter(None, (", ".join(ordered[:-1]), *ordered[-1:]))) or None
