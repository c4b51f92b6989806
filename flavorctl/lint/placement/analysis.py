"""Work out where the catalog's flavors can land, once for all the checks of placement."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from flavorctl.access import all_available, as_admins_boot_it, without_default_zone
from flavorctl.catalog.declared import Declared, DeclaredAggregate, DeclaredFlavor, NodeClass
from flavorctl.catalog.nodes import class_nodes, placeholder_node
from flavorctl.causes import named_objects
from flavorctl.explain.fixes import Cause, FixFinder, describe_rejection
from flavorctl.findings import Finding, Problem
from flavorctl.lint.context import Context
from flavorctl.lint.keys.extra_specs import check_specs
from flavorctl.lint.keys.guest import check_boot
from flavorctl.lint.needed_settings import intended_config
from flavorctl.model import Cloud, Flavor
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX, trait_of
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.outcome import Outcome
from flavorctl.nova.scheduler.placement.candidates import providers
from flavorctl.nova.settings.scheduler import SchedulerConfig

# Messages show this name, as in "Placement removes any host".
_UNLISTED = "any host"


class FlavorGroup(NamedTuple):
    """A group of flavors that have the same node classes and reach the same hosts."""

    outcome: Outcome
    node_classes: tuple[str, ...]
    flavors: list[DeclaredFlavor]


class PlacementAnalysis:
    def __init__(self, context: Context) -> None:
        self.catalog = catalog = context.catalog
        self.existing = context.existing
        self.offline = context.existing is None
        self.knows_hosts = bool(context.desired.nodes)
        self.cloud = _with_all_hosts_free(context.desired)
        self.actual = FixFinder(Scheduler(self.cloud, for_any_request(catalog.scheduler), any_project=True))
        """This runs the scheduler as the catalog declares it."""
        config = intended_config(catalog)
        self.intended = self.actual
        """This also turns on the filters that the catalog relies on. Other findings report those that are off."""
        if config != catalog.scheduler:
            self.intended = FixFinder(Scheduler(self.cloud, for_any_request(config), any_project=True))
        self.members = class_nodes(catalog.node_classes, self.cloud)
        self.nodes = {name: frozenset(node.root.name for node in nodes) for name, nodes in self.members.items()}
        self._hosts: dict[tuple[str, ...], frozenset[str]] = {}

    def hosts(self, *classes: str) -> frozenset[str]:
        if classes not in self._hosts:
            self._hosts[classes] = frozenset(node.host for name in classes for node in self.members[name])
        return self._hosts[classes]

    def flavor(self, declared: DeclaredFlavor) -> Flavor:
        """Return the flavor with its grants, and with the keys that others manage."""
        return as_admins_boot_it(self.cloud.flavors.get(declared.name, declared.flavor))

    def reach(self, flavor: Flavor) -> Outcome:
        """Return where a flavor lands as far as Nova's own filters decide. A site's filter must soften no finding."""
        outcome = self.intended.scheduler.reach(as_admins_boot_it(flavor))
        return outcome.without_unknown_filters or outcome

    def aggregate(self, node_class: NodeClass) -> DeclaredAggregate:
        return self.catalog.aggregates[node_class.aggregate]

    @cached_property
    def flavors(self) -> list[DeclaredFlavor]:
        """The flavors that need a host."""
        return [declared for declared in self.catalog.flavors.values() if not (declared.damaged or declared.retired)]

    @cached_property
    def metadata_keys(self) -> frozenset[str]:
        return frozenset(key for aggregate in self.catalog.aggregates.values() for key in aggregate.metadata)

    @cached_property
    def aggregate_traits(self) -> frozenset[str]:
        """The traits that `traits` fields give to hosts."""
        return frozenset(trait for aggregate in self.catalog.aggregates.values() for trait in aggregate.traits)

    @cached_property
    def resource_classes(self) -> tuple[frozenset[str], frozenset[str]]:
        """The resource classes of Ironic's machines, and those of all other nodes."""
        machines = {one.resource_class for one in self.catalog.node_classes.values() if one.resource_class}
        others: set[str] = set()
        for node in self.cloud.nodes:
            for provider in providers(node):
                (machines if node.is_ironic else others).update(provider.inventories)
        return frozenset(machines), frozenset(others)

    def needs_listed_hosts(self, declared: DeclaredFlavor) -> bool:
        """Tell whether a flavor needs a trait or metadata that the catalog gives out, which no unlisted host has."""
        return bool(declared.node_classes) or any(
            (key.startswith(AGGREGATE_SPEC_PREFIX) and key.removeprefix(AGGREGATE_SPEC_PREFIX) in self.metadata_keys)
            or (value == "required" and trait_of(key) in self.cloud.owned_traits)
            for key, value in declared.flavor.extra_specs.items()
        )

    @cached_property
    def flavor_groups(self) -> Sequence[FlavorGroup]:
        groups: defaultdict[tuple[Outcome, tuple[str, ...]], list[DeclaredFlavor]] = defaultdict(list)
        for declared in self.flavors:
            groups[self.reach(self.flavor(declared)), declared.node_classes].append(declared)
        return [FlavorGroup(outcome, classes, flavors) for (outcome, classes), flavors in groups.items()]

    def reached(self, outcome: Outcome, node_class: NodeClass) -> tuple[frozenset[str], bool]:
        """Return the class's hosts that accept a flavor, or else those that may, and whether they certainly do."""
        hosts = self.hosts(node_class.name)
        if not outcome.nodes.isdisjoint(self.nodes[node_class.name]):
            return outcome.hosts & hosts, True
        # The model does not say which machine of an Ironic service is undecided.
        return frozenset() if node_class.resource_class else hosts.intersection(outcome.undecided), False

    def key_errors(self, declared: DeclaredFlavor) -> Iterator[Problem]:
        """Return the errors that lint.keys reports for a flavor."""
        specs = check_specs(declared.flavor.extra_specs, self.catalog.release, self.catalog.custom_keys)
        problems = (*specs, *check_boot(declared.flavor))
        return (problem for problem in problems if (problem.severity or problem.rule.severity) == "error")


def report_once(
    problem: Problem, flavors: Sequence[DeclaredFlavor], owner: Declared | None = None
) -> Iterator[Finding]:
    """Report a problem that some flavors share as one finding. The `ignore` list of each, or of `owner`, hides it."""
    ignoring = [declared for declared in flavors if problem.rule.id in declared.ignore]
    yield from (declared.finding(problem) for declared in ignoring)
    others = [declared for declared in flavors if problem.rule.id not in declared.ignore]
    if others and owner and problem.rule.id in owner.ignore:
        yield owner.finding(problem)
    elif len(others) == 1:
        yield others[0].finding(problem)
    elif others:
        affects = tuple(declared.as_affected for declared in others)
        message = f"{named_objects(affects)}: {problem.message}"
        yield replace(others[0].finding(problem), message=message, statement=None, affects=affects)


def on_behalf_of(flavors: Iterable[DeclaredFlavor], found: Finding) -> Finding:
    """Record the flavors that a finding on their class or aggregate is about."""
    return replace(found, affects=(*found.affects, *(declared.as_affected for declared in flavors)))


def reason_as_sentence(cause: Cause, among: frozenset[str] | None) -> str:
    """Return the text that follows "no host can take it" and says why."""
    reason = describe_rejection(cause.stage, cause.rejection, among)
    # A sentence cannot start with the name of a key or a prefilter, which must keep its lower case.
    return f". {reason}" if reason[:1].isupper() else f", as {reason}"


def _with_all_hosts_free(cloud: Cloud) -> Cloud:
    """Return the cloud with every host in service. If it has no host, add one of which nothing is known."""
    nodes = all_available(cloud).nodes
    return replace(cloud, nodes=nodes or (placeholder_node(_UNLISTED),))


def for_any_request(config: SchedulerConfig) -> SchedulerConfig:
    """Drop the options that a user can get round by naming a zone or choosing an image."""
    return replace(without_default_zone(config), image_properties_default_architecture=None, isolated_hosts=())
