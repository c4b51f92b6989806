"""Find where each flavor can land on empty hosts, and count those nodes by node class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

from flavorctl.access import as_admins_boot_it, without_default_zone
from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.nodes import class_nodes, unclassed_nodes
from flavorctl.errors import InputError
from flavorctl.model import Cloud, Flavor, Node
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.outcome import Outcome
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.phrases import listing


class MatrixCell(NamedTuple):
    """Counts the nodes of one class for one flavor."""

    nodes: int
    accepting: int
    undecided: int
    wrong_class: bool
    """Whether some accept the flavor although it is meant for other classes, or this class is exclusive."""


MatrixRow = tuple[MatrixCell, ...]


@dataclass(frozen=True)
class FlavorMatrix:
    """Thousands of flavors share a few outcomes, so everything here is worked out once for each outcome."""

    catalog: Catalog
    cloud: Cloud
    outcomes: Mapping[str, Outcome]
    """The scheduler's answer for each flavor, by the flavor's name."""
    zone_reasons: Mapping[str, str]
    """The reason for each flavor that has hosts only outside the zone in which it was judged."""

    @cached_property
    def columns(self) -> Mapping[str | None, Sequence[Node]]:
        """The nodes of each class. If some nodes are in no class, they come last, under None."""
        classes = class_nodes(self.catalog.node_classes, self.cloud)
        columns: dict[str | None, Sequence[Node]] = dict(classes.items())
        if others := unclassed_nodes(self.cloud, classes):
            columns[None] = others
        return columns

    @cached_property
    def rows(self) -> Mapping[str, MatrixRow]:
        """Each flavor's cells, in the order of `columns`."""
        node_names = {name: frozenset(node.root.name for node in nodes) for name, nodes in self.columns.items()}
        exclusive = {name for name, node_class in self.catalog.node_classes.items() if node_class.exclusive}

        @cache
        def counts(outcome: Outcome, column: str | None) -> tuple[int, int, int]:
            nodes = self.columns[column]
            undecided = sum(node.host in outcome.undecided for node in nodes) if outcome.undecided else 0
            return len(nodes), len(node_names[column] & outcome.nodes), undecided

        @cache
        def row(outcome: Outcome, own_classes: tuple[str, ...]) -> MatrixRow:
            cells = []
            for column in self.columns:
                nodes, accepting, undecided = counts(outcome, column)
                belongs = column in own_classes if own_classes else column not in exclusive
                cells.append(MatrixCell(nodes, accepting, undecided, accepting > 0 and not belongs))
            return tuple(cells)

        classes = {name: declared.node_classes for name, declared in self.catalog.flavors.items()}
        classes |= {old: classes[new] for old, new in self.catalog.new_names.items()}
        return {name: row(outcome, classes.get(name, ())) for name, outcome in self.outcomes.items()}

    def flavors_without_host(self) -> dict[str | None, list[str]]:
        """Group the flavors that have no host by the reason, if it is a refusal or the zone. It omits retired ones."""
        groups: dict[str | None, list[str]] = {}
        for name, outcome in self.outcomes.items():
            if not (outcome.hosts or outcome.undecided or self.catalog.is_retired(name)):
                groups.setdefault(outcome.refused or self.zone_reasons.get(name), []).append(name)
        return groups

    def undecided_flavors(self) -> dict[str, list[str]]:
        """Group the flavors that have undecided hosts by the reason. A flavor may have several reasons."""
        reasons = {outcome: sorted(set(outcome.undecided.values())) for outcome in set(self.outcomes.values())}
        groups: dict[str, list[str]] = {}
        for name, outcome in self.outcomes.items():
            for reason in reasons[outcome]:
                groups.setdefault(reason, []).append(name)
        return groups


def flavor_matrix(catalog: Catalog, cloud: Cloud, project: str | None = None, zone: str | None = None) -> FlavorMatrix:
    """Without a project, a host counts if any project that may use the flavor can reach it."""
    config = _config_for_zone(catalog, cloud, zone) if zone else catalog.scheduler

    def judge(scheduler: Scheduler, flavor: Flavor) -> Outcome:
        return scheduler.place(BootRequest(flavor, project)) if project else scheduler.reach(as_admins_boot_it(flavor))

    scheduler = Scheduler(cloud, config)
    outcomes = {flavor.name: judge(scheduler, flavor) for flavor in flavors_in_order(catalog, cloud)}
    without_host = [name for name, outcome in outcomes.items() if not (outcome.hosts or outcome.undecided)]
    if not (config.default_schedule_zone and without_host):
        return FlavorMatrix(catalog, cloud, outcomes, {})
    in_any_zone = Scheduler(cloud, without_default_zone(config))
    reason = f"all suitable hosts are outside the zone {config.default_schedule_zone}"
    reason += "" if zone else ", which is default_schedule_zone; --zone shows another"
    elsewhere = (name for name in without_host if judge(in_any_zone, cloud.flavors[name]).possible_hosts)
    return FlavorMatrix(catalog, cloud, outcomes, dict.fromkeys(elsewhere, reason))


def flavors_in_order(catalog: Catalog, cloud: Cloud, *, retired: bool = True) -> list[Flavor]:
    """List the cloud's flavors: first those of the catalog, in its order, and then the others."""
    names = (
        name for name in dict.fromkeys([*catalog.flavors, *catalog.new_names, *cloud.flavors]) if name in cloud.flavors
    )
    return [cloud.flavors[name] for name in names if retired or not catalog.is_retired(name)]


def _config_for_zone(catalog: Catalog, cloud: Cloud, zone: str) -> SchedulerConfig:
    """Return a configuration under which every boot goes to the zone."""
    zones = {aggregate.availability_zone for aggregate in cloud.aggregates.values() if aggregate.availability_zone}
    zones.add(catalog.scheduler.default_availability_zone)
    if zone not in zones:
        raise InputError(f"there is no availability zone {zone}", f"use one of {listing(zones, 10)}")
    return replace(catalog.scheduler, default_schedule_zone=zone)
