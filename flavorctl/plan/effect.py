"""What a plan does to the hosts that each flavor can land on."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from flavorctl.catalog.desired import custom_traits_named
from flavorctl.catalog.nodes import nodes_by_host
from flavorctl.model import Cloud, Flavor
from flavorctl.nova.scheduler.engine import Outcome, Scheduler
from flavorctl.phrases import count, listing
from flavorctl.plan.access import Admissions, NewAdmissions
from flavorctl.plan.assumptions import condition, exclusive_nodes, likely_configs, possible_hosts
from flavorctl.plan.declarations import Declarations
from flavorctl.plan.values import EVERY_PROJECT, Change, Effect, Guard

Ends = tuple[Outcome, Outcome]
_NOWHERE = Outcome()


class _SharedEffect(NamedTuple):
    """What holds for every flavor that fares alike. A tuple of conditions is empty where the harm is not done."""

    effect: Effect
    no_host: tuple[str, ...]
    intrusions: tuple[tuple[str, str], ...]
    """Each exclusive class that is newly reached, with its condition."""


class PlacementEffect(NamedTuple):
    effects: list[Effect]
    no_host: list[Guard]
    intrusions: list[Guard]


def changes_hosts(changes: Iterable[Change]) -> bool:
    return any(change.kind in ("aggregate", "provider") for change in changes)


def concerned_flavors(changes: Sequence[Change], before: Cloud, after: Cloud) -> set[str]:
    """The flavors whose hosts may change. A new trait mends those that name it, which Placement has refused so far."""
    if changes_hosts(changes):
        return {*before.flavors, *after.flavors}
    names = {change.name for change in changes if change.kind == "flavor"}
    if traits := {change.name for change in changes if change.kind == "trait"}:
        names.update(name for name, f in before.flavors.items() if traits & custom_traits_named(f.extra_specs))
    return names


def placement_effect(declarations: Declarations, names: Iterable[str], before: Cloud, after: Cloud) -> PlacementEffect:
    """Those of the flavors whose hosts change, and the guards that this trips. The clouds are those of `both_ends`."""
    judge = _HostComparison(declarations, before, after)
    effects: list[Effect] = []
    hostless: dict[str, list[str]] = {}
    intruders: dict[tuple[str, str], list[str]] = {}
    for name in sorted(names):
        old, new = before.flavors.get(name), after.flavors.get(name)
        if name in declarations.retired:
            old, new = old if old and (old.public or old.projects) else None, None
        if not (old or new):
            continue
        effect, no_host, intrusions = judge.verdict(old, new)
        if effect.gained or effect.lost or effect.undecided or effect.opened or not (old and new):
            effects.append(replace(effect, flavor=name))
        for when in no_host:
            hostless.setdefault(when, []).append(name)
        for node_class, when in intrusions:
            if node_class not in declarations.flavor_classes.get(name, ()):
                intruders.setdefault((node_class, when), []).append(name)
    return PlacementEffect(effects, list(_no_host_guards(hostless)), list(_intrusion_guards(intruders)))


def flavors_named(names: Sequence[str]) -> str:
    return f"flavor {names[0]}" if len(names) == 1 else f"{count(len(names), 'flavor')} ({listing(names)})"


def _no_host_guards(hostless: dict[str, list[str]]) -> Iterator[Guard]:
    for when, names in sorted(hostless.items()):
        message = f"{flavors_named(names)} would be left with no host{when}"
        yield Guard("--allow-no-host", message, "keep a host for it, or withdraw it with `retired: true`")


def _intrusion_guards(intruders: dict[tuple[str, str], list[str]]) -> Iterator[Guard]:
    for (node_class, when), names in sorted(intruders.items()):
        message = f"{flavors_named(names)} would newly reach the exclusive class {node_class}{when}"
        cure = "declare the flavor with another node_class, or isolate the class; after renaming a class, add --prune"
        yield Guard("--allow-exclusive", message, cure)


class _HostComparison:
    """Compares sets of hosts once for each distinct answer of the model, however many flavors get that answer."""

    def __init__(self, declarations: Declarations, before: Cloud, after: Cloud) -> None:
        self._likely = likely_configs(declarations.scheduler, before, after)
        # An undeclared configuration comes last, to show what any other optional filter would change.
        configs = self._likely if declarations.scheduler.declared else (*self._likely, declarations.scheduler)
        self._schedulers = [(Scheduler(before, config), Scheduler(after, config)) for config in configs]
        self._members = exclusive_nodes(declarations, before), exclusive_nodes(declarations, after)
        self._nodes = nodes_by_host(after)
        self._admissions = NewAdmissions(*self._schedulers[0])
        self._verdicts: dict[tuple[tuple[int, ...], Admissions], _SharedEffect] = {}

    def verdict(self, old: Flavor | None, new: Flavor | None) -> _SharedEffect:
        ends = [
            (before.reach(old) if old else _NOWHERE, after.reach(new) if new else _NOWHERE)
            for before, after in self._schedulers
        ]
        admissions = self._admissions.of(old, new) if old and new else ()
        # A scheduler keeps and shares its outcomes.
        key = (tuple(id(outcome) for pair in ends for outcome in pair), admissions)
        if key not in self._verdicts:
            likely = ends[: len(self._likely)]
            emptied = [bool(new and possible_hosts(was) and not possible_hosts(now)) for was, now in likely]
            entered = [self._entered(*pair) for pair in likely]
            self._verdicts[key] = _SharedEffect(
                _with_opened(_effect(likely, ends, old is not None, new is not None), likely[0], admissions),
                (self._when(all(emptied)),) if emptied[0] else (),
                tuple((name, self._when(name in entered[-1]) + doubt) for name, doubt in entered[0].items()),
            )
        return self._verdicts[key]

    def _when(self, always: bool) -> str:
        return "" if always else condition(*self._likely)

    def _entered(self, was: Outcome, now: Outcome) -> dict[str, str]:
        """The classes in which a node is gained, or which kept the flavor out and take in a node that does not."""
        old, new = self._possible_nodes(was), self._possible_nodes(now)
        entered = {}
        for name, members in self._members[1].items():
            kept_out = self._members[0][name] and old.isdisjoint(self._members[0][name])
            if nodes := members & (new if kept_out else new - old):
                entered[name] = ", as far as its hosts are known" if nodes.isdisjoint(now.nodes) else ""
        return entered

    def _possible_nodes(self, outcome: Outcome) -> frozenset[str]:
        return outcome.nodes.union(node.root.name for host in outcome.undecided for node in self._nodes[host])


def _effect(likely: Sequence[Ends], every: Sequence[Ends], existed: bool, remains: bool) -> Effect:
    """A host is gained or lost if it is under each likely configuration, and undecided if it changes at all."""
    gained = frozenset.intersection(*(now.hosts - possible_hosts(was) for was, now in likely))
    lost = frozenset.intersection(*(possible_hosts(was) - possible_hosts(now) for was, now in likely))
    moved = frozenset[str]().union(
        *((was.hosts ^ now.hosts) | (possible_hosts(was) ^ possible_hosts(now)) for was, now in every)
    )
    return Effect(
        "",
        tuple(sorted(gained)),
        tuple(sorted(lost)),
        max(len(possible_hosts(was)) for was, _ in likely) if existed else None,
        max(len(possible_hosts(now)) for _, now in likely) if remains else None,
        tuple(sorted(moved - gained - lost)),
    )


def _with_opened(effect: Effect, ends: Ends, admissions: Admissions) -> Effect:
    reached = possible_hosts(ends[0]) & possible_hosts(ends[1]) if admissions else frozenset()
    opened = {project: some for project, hosts in admissions if (some := hosts & reached)}
    projects = (EVERY_PROJECT,) if EVERY_PROJECT in opened else tuple(opened)
    return replace(effect, opened=tuple(sorted(frozenset().union(*opened.values()))), opened_to=projects)
