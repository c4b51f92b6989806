"""Pick out what is dangerous in a plan, which is the first thing that a reviewer sees.

That is every guard, even if a flag or an approval allows it, and what no guard covers: a flavor in use that is
replaced, a flavor that loses its last host, reserved hosts that are opened on purpose, and projects that lose access.

Each danger takes a few lines, so that none can push another off the first screen. Nothing is cut for that: a long list
follows in full after the last danger.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from flavorctl.findings import Finding
from flavorctl.hostlist import compress_hosts, host_list
from flavorctl.phrases import count, listing
from flavorctl.plan.between_catalogs.values import CatalogDiff
from flavorctl.plan.changes import Change
from flavorctl.plan.guards import flags_that_waive_errors
from flavorctl.plan.people.values import AccessChange, People
from flavorctl.plan.values import Guard, Plan
from flavorctl.report.diff import MAX_NAMES, deleted_flavors, short_ranges
from flavorctl.report.people import access_sentences

_NO_HOST, _OPENED, _LOST_ACCESS = "no host left", "hosts opened", "lost access"
_IN_USE, _MAY_BE_IN_USE = "in use", "may be in use"
_KINDS = {
    _NO_HOST: "a flavor with no host",
    "stranding": "stranded servers",
    _OPENED: "opened hosts",
    _IN_USE: "something in use",
    _LOST_ACCESS: "lost access",
    "gap": "a gap",
    "mass prune": "a mass prune",
    _MAY_BE_IN_USE: "a delete",
    "replace": "a replace",
}
"""The kinds of danger, the worst first, each with its words in the plan's last lines."""
_KINDS_OF_GUARDS = {"no host": _NO_HOST, "exclusive": _OPENED}
"""Any other guard is of the kind that its flag names."""
_MAX_OF_A_KIND = 3
_NAMES_IN_A_GUARD = 5
"""A guard's message names no more flavors than this."""


class Danger(NamedTuple):
    kind: str
    label: str
    """Says what allows it or is needed to, if it is a guard. Otherwise it repeats the kind."""
    text: str
    """It is also shown at the end of a long plan, so it must not point to what is above or below it."""
    hints: Sequence[tuple[str, str]] = ()
    """Each has a label and a text."""
    in_full: Sequence[str] = ()
    """What the text has no room for, as paragraphs."""


class Dangers(NamedTuple):
    found: Sequence[Danger]
    flavors: frozenset[str]
    """The flavors that they concern."""
    other_people: People
    """The plan's people, without the changes of access that are among the dangers."""


def dangers_of(plan: Plan, show_all: bool = False, findings: Sequence[Finding] = ()) -> Dangers:
    """Where an error gives the cause of a guard, nothing can be applied, and the consequences are not spelt out."""
    explained_flags = set() if show_all else flags_that_waive_errors(findings)
    explained = {name for guard in plan.guards if guard.flag in explained_flags for name in guard.flavors}
    no_host = {effect.flavor for effect in plan.placement if effect.lost and effect.hosts_after == 0}
    guarded = {name for guard in plan.guards if guard.flag == "--allow-no-host" for name in guard.flavors}
    lost, opened, others = _sorted_access(plan.people, no_host | guarded | deleted_flavors(plan), show_all)
    others = [each for each in others if (each.kind, each.change) != ("flavor", "loses") or each.name not in explained]
    in_use, guards = _in_use(plan)
    found = [
        *_of_guards(plan, guards, explained),
        *in_use,
        *_of_unknown_use(plan),
        *_of_names(_NO_HOST, sorted(no_host - guarded), "flavor", "would be left with no host"),
        *_of_sentences(_OPENED, [*_opened_hosts(plan), *access_sentences(plan.people, opened, "reserved ")]),
        *_of_sentences(_LOST_ACCESS, access_sentences(plan.people, lost)),
    ]
    found.sort(key=lambda danger: [*_KINDS, danger.kind].index(danger.kind))
    flavors = no_host.union((each.name for each in lost), *(guard.flavors for guard in plan.guards))
    return Dangers(found, frozenset(flavors), replace(plan.people, access=tuple(others)))


def closing_line(dangers: Sequence[Danger]) -> str:
    """A terminal shows the end of a plan, so whoever is asked to apply it may not have seen the top."""
    kinds = dict.fromkeys(_KINDS.get(danger.kind, danger.kind) for danger in dangers)
    return f"Dangerous (see the top): {', '.join(kinds)}."


def _sorted_access(people: People, gone: Collection[str], show_all: bool) -> tuple[list[AccessChange], ...]:
    """Return the losses, the gains of reserved classes, and the other changes of access that are worth showing.

    The flavors that are `gone` are deleted or left with no host, which the plan says already. It only remains to tell
    who had a private one.
    """
    lost, opened, others = list[AccessChange](), list[AccessChange](), list[AccessChange]()
    for each in people.access:
        if each.change == "gains":
            is_reserved = each.kind == "node_class" and each.name in people.reserved_classes
            (opened if is_reserved else others).append(each)
        elif each.kind == "node_class" or each.name not in gone:
            lost.append(each)
        elif show_all or not each.projects.all_but:
            others.append(each)
    return lost, opened, others


def _label(plan: Plan, guard: Guard) -> str:
    if guard.is_approved:
        return f"approved ({guard.approved[0].allow})"
    return f"allowed by {guard.flag}" if guard.flag in plan.allowed else f"apply needs {guard.flag}"


def _hints(plan: Plan, guards: Sequence[Guard]) -> list[tuple[str, str]]:
    """The guards have the same label."""
    first, approved, hints = guards[0], [approval for guard in guards for approval in guard.approved], []
    if approved and not first.is_approved:
        hints.append((f"approved ({approved[0].allow})", f"only {listing(each.object for each in approved)}"))
    if reasons := {approval.reason for approval in approved if approval.reason}:
        hints.append(("reason", listing(reasons)))
    if first.fix and not first.is_approved and first.flag not in plan.allowed:
        hints.append(("or", first.fix))
    return hints


def _of_guards(plan: Plan, guards: Sequence[Guard], explained: set[str]) -> Iterator[Danger]:
    by_label: dict[str, list[Guard]] = {}
    for guard in guards:
        by_label.setdefault(_label(plan, guard), []).append(guard)
    for label, alike in by_label.items():
        allows = alike[0].flag.removeprefix("--allow-").replace("-", " ")
        kind = _KINDS_OF_GUARDS.get(allows, allows)
        for these in ([guard] for guard in alike) if len(alike) <= _MAX_OF_A_KIND else [alike]:
            in_full = list(_names_that_are_cut(these[0], explained))
            for guard in these[1:]:
                in_full += [guard.message, *_names_that_are_cut(guard, explained)]
            yield Danger(kind, label, _and_more(these[0].message, len(these) - 1), _hints(plan, these), in_full)


def _names_that_are_cut(guard: Guard, explained: set[str]) -> Iterator[str]:
    if host_list(frozenset(guard.hosts)) != ", ".join(compress_hosts(guard.hosts)):
        yield f"the {len(guard.hosts):,} hosts are {', '.join(short_ranges(guard.hosts))}"
    if len(guard.flavors) > _NAMES_IN_A_GUARD and not explained.issuperset(guard.flavors):
        yield f"the {len(guard.flavors):,} flavors are {', '.join(guard.flavors)}"


def _and_more(first: str, others: int) -> str:
    return f"{first}; and {others:,} more of this kind" if others else first


def _of_sentences(kind: str, sentences: Sequence[tuple[str, str]]) -> Iterator[Danger]:
    """Each sentence comes in a short form and a complete one."""
    for these in ([each] for each in sentences) if len(sentences) <= _MAX_OF_A_KIND else [sentences]:
        (short, complete), *others = these
        in_full = [complete] * (complete != short) + [complete for _, complete in others]
        yield Danger(kind, kind, _and_more(short, len(others)), in_full=in_full)


def _of_names(kind: str, names: Sequence[str], noun: str, what_happens: str) -> Iterator[Danger]:
    if len(names) == 1:
        yield Danger(kind, kind, f"{noun} {names[0]} {what_happens}")
    elif len(names) > MAX_NAMES:
        text = f"{len(names):,} {noun}s {what_happens}: {', '.join(names[:3])} and {len(names) - 3:,} more"
        yield Danger(kind, kind, text, in_full=[", ".join(names)])
    elif names:
        yield Danger(kind, kind, f"{noun}s {', '.join(names)} {what_happens}")


def _in_use(plan: Plan) -> tuple[list[Danger], list[Guard]]:
    """Return the dangers to flavors in use, and the guards that these do not stand for.

    Each pruned flavor in use has a guard of its own. Where there are many, one danger stands for them all.
    """
    flavors = {change.name: change for change in plan.changes if change.kind == "flavor" and change.servers}
    replaced = [change for change in flavors.values() if change.action == "replace"]
    found = [_used_flavors(replaced, "replaced")] if replaced else []
    pruned: dict[str, list[tuple[Guard, Change]]] = {}
    guards = []
    for guard in plan.guards:
        if guard.flag == "--allow-in-use" and guard.flavors and guard.flavors[0] in flavors:
            pruned.setdefault(_label(plan, guard), []).append((guard, flavors[guard.flavors[0]]))
        else:
            guards.append(guard)
    for label, pairs in pruned.items():
        these, changes = [guard for guard, _ in pairs], [change for _, change in pairs]
        if len(pairs) <= _MAX_OF_A_KIND:
            guards += these
        else:
            found.append(_used_flavors(changes, "pruned")._replace(label=label, hints=_hints(plan, these)))
    return found, guards


def _of_unknown_use(plan: Plan) -> Iterator[Danger]:
    """Without the servers, no guard can tell that a delete is harmless."""
    why = "no cloud was read" if isinstance(plan, CatalogDiff) else "the snapshot has no servers"
    for kind in ("flavor", "aggregate"):
        names = [each.name for each in plan.changes if (each.action, each.kind, each.servers) == ("delete", kind, None)]
        for danger in _of_names(_MAY_BE_IN_USE, names, kind, f"would be deleted, and {why}"):
            yield danger._replace(in_full=())  # The list of changes has all of their names.


def _used_flavors(changes: Sequence[Change], fate: str) -> Danger:
    servers = count(sum(change.servers or 0 for change in changes), "server")
    if not changes[1:]:
        return Danger(_IN_USE, _IN_USE, f"flavor {changes[0].name} would be {fate}, and is used by {servers}")
    most_first = sorted(changes, key=lambda change: -(change.servers or 0))
    names = [f"{change.name} ({change.servers:,})" for change in most_first]
    return next(_of_names(_IN_USE, names, "flavor", f"would be {fate}, and are used by {servers}"))


def _opened_hosts(plan: Plan) -> Iterator[tuple[str, str]]:
    """Hosts that the guards name need no second sentence."""
    guarded = {host for guard in plan.guards for host in guard.hosts}
    for each in plan.people.opened_hosts:
        ranges = short_ranges(each.hosts)
        if each.projects or not guarded.issuperset(each.hosts):
            short, complete = (
                f"{listing(ranges, most)}, reserved by {each.source}, would be open to {listing(each.projects, most)}"
                if each.projects
                else f"{listing(ranges, most)} would no longer be reserved by {each.source}"
                for most in (MAX_NAMES, len(ranges) + len(each.projects))
            )
            yield short, complete
