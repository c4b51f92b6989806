"""Work out a plan's placement effect: the hosts that each flavor gains and loses, and the guards that this trips."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

from flavorctl.access import HostChange, NewAccess, ProjectComparison, as_admins_boot_it, compare_hosts, in_service
from flavorctl.catalog.desired import custom_traits_named
from flavorctl.catalog.nodes import class_hosts, nodes_by_host
from flavorctl.explain.zones import other_zones_with_hosts
from flavorctl.model import Cloud, Flavor
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.outcome import Outcome
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.phrases import count, listing
from flavorctl.plan.approvals.digests import PlacementApprovals, to_lose_every_host
from flavorctl.plan.assumptions import exclusive_nodes, if_presumed_clause, likely_configs
from flavorctl.plan.changes import AggregateChange, Change, FlavorChange, ProviderChange, TraitChange
from flavorctl.plan.declarations import Declarations
from flavorctl.plan.values import EVERY_PROJECT, Effect, Guard

_NOWHERE = Outcome()


class PlacementEffect(NamedTuple):
    effects: list[Effect]
    no_host_guards: list[Guard]
    exclusive_class_guards: list[Guard]


class _Outcomes(NamedTuple):
    """Where a flavor lands at each end of the plan, under one scheduler configuration."""

    before: Outcome
    after: Outcome


class _SharedEffect(NamedTuple):
    """The effect on every flavor that has the same outcomes.

    A condition is the end of a guard's message. It is empty if the guard holds under every likely configuration.
    """

    effect: Effect
    no_host_condition: str | None
    """None unless the flavor loses its last host."""
    entered_classes: Mapping[str, str]
    """Each exclusive class that the flavor newly reaches, with the condition."""


def changes_hosts(changes: Iterable[Change]) -> bool:
    return any(isinstance(change, AggregateChange | ProviderChange) for change in changes)


def affected_flavors(changes: Sequence[Change], before: Cloud, after: Cloud) -> set[str]:
    """Return the flavors whose hosts may change."""
    if changes_hosts(changes):
        return {*before.flavors, *after.flavors}
    names = {change.name for change in changes if isinstance(change, FlavorChange)}
    # Placement refuses a flavor that names an unknown trait, so creating the trait can give that flavor hosts.
    if traits := {change.name for change in changes if isinstance(change, TraitChange)}:
        names.update(
            name for name, flavor in before.flavors.items() if traits & custom_traits_named(flavor.extra_specs)
        )
    return names


def placement_effect(
    declarations: Declarations,
    names: Iterable[str],
    before: Cloud,
    after: Cloud,
    config_before: SchedulerConfig | None = None,
) -> PlacementEffect:
    """Work out the effect on the named flavors. `before` and `after` come from `clouds_before_and_after`.

    An apply never changes the scheduler's settings. `config_before` is for comparing catalogs that differ in them.
    """
    calculator = _EffectCalculator(declarations, before, after, config_before)
    effects: list[Effect] = []
    without_host: dict[str, list[str]] = {}
    intruders: dict[tuple[str, str], list[str]] = {}
    for name in sorted(names):
        old, new = before.flavors.get(name), after.flavors.get(name)
        if name in declarations.retired:  # A retired flavor counts as absent, also if it was retired already.
            old, new = old if old and (old.public or old.projects) else None, None
        if not (old or new):
            continue
        if new and not old:  # Not for one that exists, or the loss of its last grant would seem to gain it hosts.
            new = as_admins_boot_it(new)
        effect, no_host_condition, entered_classes = calculator.effect_on(old, new)
        if new and not old and not effect.gained:
            effect = replace(effect, out_of_service=calculator.hosts_out_of_service(new))
        if effect.gained or effect.lost or effect.undecided or effect.opened or not (old and new):
            effects.append(replace(effect, flavor=name))
        if new and no_host_condition is not None and name not in declarations.for_nobody:
            without_host.setdefault(no_host_condition + calculator.zone_clause(new), []).append(name)
        for node_class, when in entered_classes.items():
            if node_class not in declarations.flavor_classes.get(name, ()):
                intruders.setdefault((node_class, when), []).append(name)
    exclusive_class_guards = list(_exclusive_class_guards(intruders, declarations, after))
    return PlacementEffect(effects, list(_no_host_guards(without_host, declarations, after)), exclusive_class_guards)


def flavors_named(names: Sequence[str]) -> str:
    """Write the subject of a guard's message: "flavor a", or "2 flavors (a, b)"."""
    return f"flavor {names[0]}" if len(names) == 1 else f"{count(len(names), 'flavor')} ({listing(names)})"


def _no_host_guards(
    flavors_by_condition: Mapping[str, list[str]], declarations: Declarations, after: Cloud
) -> Iterator[Guard]:
    for when, names in sorted(flavors_by_condition.items()):
        message = f"{flavors_named(names)} would be left with no host{when}"
        fix = "keep a host for it, or withdraw it with `retired: true`"
        needed = tuple(to_lose_every_host(name, declarations, after) for name in names)
        yield Guard("--allow-no-host", message, fix, tuple(names), needed)


def _exclusive_class_guards(
    intruders: Mapping[tuple[str, str], list[str]], declarations: Declarations, after: Cloud
) -> Iterator[Guard]:
    approvals = PlacementApprovals(declarations, after)
    members = class_hosts(declarations.node_classes, after) if intruders else {}
    for (node_class, when), names in sorted(intruders.items()):
        message = f"{flavors_named(names)} would newly reach the exclusive class {node_class}{when}"
        fix = "declare the flavor with another node_class, or isolate the class; after renaming a class, add --prune"
        needed = tuple(approvals.to_reach(name, members[node_class]) for name in names)
        yield Guard("--allow-exclusive", message, fix, tuple(names), needed)


class _EffectCalculator:
    """Compares sets of hosts once for each distinct answer of the model, however many flavors get that answer."""

    def __init__(
        self, declarations: Declarations, before: Cloud, after: Cloud, config_before: SchedulerConfig | None
    ) -> None:
        self._after = after
        self._likely_configs = configs = likely_configs(declarations.scheduler, before, after)
        if not declarations.scheduler.declared:
            # The undeclared configuration itself comes last. It shows what any other optional filter would change.
            configs = (*configs, declarations.scheduler)
        self._schedulers = [
            (Scheduler(before, config_before or config), Scheduler(after, config)) for config in configs
        ]
        self._for_any_project = Scheduler(after, configs[0], any_project=True)
        self._exclusive_before = exclusive_nodes(declarations, before)
        self._exclusive_after = exclusive_nodes(declarations, after)
        self._nodes_by_host = nodes_by_host(after)
        self._projects = ProjectComparison(*self._schedulers[0])
        self._shared_effect = cache(self._work_out_effect)

    def zone_clause(self, flavor: Flavor) -> str:
        """Return the end of the message for a flavor that loses its last host, if the default zone is at fault."""
        if not (zones := other_zones_with_hosts(self._for_any_project, BootRequest(flavor))):
            return ""
        default = self._for_any_project.config.default_schedule_zone
        return f" unless the boot names a zone ({listing(zones)}), as default_schedule_zone is {default}"

    def hosts_out_of_service(self, flavor: Flavor) -> tuple[str, ...]:
        """Return the hosts that reject the flavor only because they are disabled or down."""
        as_it_is, revived = self._schedulers[0][1].reach(flavor), self._with_all_in_service.reach(flavor)
        return tuple(sorted(compare_hosts(as_it_is, revived).gained))

    @cached_property
    def _with_all_in_service(self) -> Scheduler:
        return Scheduler(in_service(self._after), self._likely_configs[0])

    def effect_on(self, old: Flavor | None, new: Flavor | None) -> _SharedEffect:
        outcomes = tuple(
            _Outcomes(before.reach(old) if old else _NOWHERE, after.reach(new) if new else _NOWHERE)
            for before, after in self._schedulers
        )
        new_access = self._projects.new_access(old, new) if old and new else ()
        return self._shared_effect(outcomes, new_access, old is not None, new is not None)

    def _work_out_effect(
        self, outcomes: tuple[_Outcomes, ...], new_access: tuple[NewAccess, ...], existed: bool, remains: bool
    ) -> _SharedEffect:
        """The guards follow the first configuration, which is the one that the cloud's records rely on."""
        likely = outcomes[: len(self._likely_configs)]
        gained, lost, undecided = _agreed_hosts([compare_hosts(*pair) for pair in outcomes], len(likely))
        opened, opened_to = _opened_hosts(likely[0], new_access)
        hosts_before = max(len(pair.before.possible_hosts) for pair in likely) if existed else None
        hosts_after = max(len(pair.after.possible_hosts) for pair in likely) if remains else None
        loses_all_hosts = [remains and pair.before.possible_hosts and not pair.after.possible_hosts for pair in likely]
        entered = [self._entered_classes(pair) for pair in likely]
        return _SharedEffect(
            Effect("", gained, lost, hosts_before, hosts_after, undecided, opened, opened_to),
            self._condition(always=all(loses_all_hosts)) if loses_all_hosts[0] else None,
            {name: self._condition(always=name in entered[-1]) + caveat for name, caveat in entered[0].items()},
        )

    def _condition(self, always: bool) -> str:
        return "" if always else if_presumed_clause(*self._likely_configs)

    def _entered_classes(self, outcomes: _Outcomes) -> dict[str, str]:
        """Return the exclusive classes that the flavor newly reaches, each with a caveat if that is not certain.

        The flavor may gain one of the class's nodes. Or a class that kept it out may take in a node that it reaches.
        """
        old_nodes, new_nodes = map(self._possible_nodes, outcomes)
        entered = {}
        for name, members in self._exclusive_after.items():
            was_kept_out = self._exclusive_before[name] and old_nodes.isdisjoint(self._exclusive_before[name])
            if nodes := members & (new_nodes if was_kept_out else new_nodes - old_nodes):
                entered[name] = ", as far as its hosts are known" if nodes.isdisjoint(outcomes.after.nodes) else ""
        return entered

    def _possible_nodes(self, outcome: Outcome) -> frozenset[str]:
        return outcome.nodes.union(node.root.name for host in outcome.undecided for node in self._nodes_by_host[host])


def _agreed_hosts(changes: Sequence[HostChange], likely_count: int) -> tuple[tuple[str, ...], ...]:
    """Return the gained, the lost and the undecided hosts, given the change under each configuration.

    A host is gained or lost only if the likely configurations, which come first, all say so.
    """
    gained = frozenset.intersection(*(change.gained for change in changes[:likely_count]))
    lost = frozenset.intersection(*(change.lost for change in changes[:likely_count]))
    undecided = frozenset[str]().union(*(change.changed for change in changes)) - gained - lost
    return tuple(tuple(sorted(hosts)) for hosts in (gained, lost, undecided))


def _opened_hosts(outcomes: _Outcomes, new_access: Sequence[NewAccess]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the hosts that the flavor keeps and now reaches for more projects, and those projects."""
    kept = outcomes.before.possible_hosts & outcomes.after.possible_hosts if new_access else frozenset()
    opened = {project or EVERY_PROJECT: hosts & kept for project, hosts in new_access if not hosts.isdisjoint(kept)}
    projects = (EVERY_PROJECT,) if EVERY_PROJECT in opened else tuple(opened)
    return tuple(sorted(frozenset[str]().union(*opened.values()))), projects
