"""Work out where a cloud's flavors can land as it is, once for all the checks."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property

from flavorctl.access import all_available, as_admins_boot_it
from flavorctl.catalog.absent_hosts import absent_hosts
from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.nodes import class_nodes
from flavorctl.findings import Finding, Rule, finding
from flavorctl.lint.ignoring import Ignoring
from flavorctl.lint.placement.analysis import for_any_request
from flavorctl.model import Cloud, Flavor, Node
from flavorctl.nova.scheduler.engine import Outcome, Scheduler
from flavorctl.plan.assumptions import clouds_before_and_after, likely_configs
from flavorctl.plan.declarations import declarations_of

APPLY_REPAIRS_IT = "apply the catalog: this comes from a difference between it and the cloud"


class CloudReach:
    """Says where the flavors of one cloud can land, for any project that may use them, on empty hosts in service."""

    def __init__(self, catalog: Catalog, cloud: Cloud) -> None:
        self.cloud = cloud
        self.config = likely_configs(catalog.scheduler, cloud)[0]
        self.scheduler = Scheduler(all_available(cloud), for_any_request(self.config), any_project=True)
        self.flavors = {
            name: as_admins_boot_it(flavor) for name, flavor in cloud.flavors.items() if not catalog.is_retired(name)
        }
        """Every flavor that is not retired, in the catalog or not."""
        self._outcomes: dict[str, Outcome] = {}

    def of(self, flavor: Flavor) -> Outcome:
        """A site's own filter is taken to pass every host, as it is in lint."""
        if flavor.name not in self._outcomes:
            outcome = self.scheduler.reach(flavor)
            self._outcomes[flavor.name] = outcome.without_unknown_filters or outcome
        return self._outcomes[flavor.name]

    def unreached(self, nodes: Iterable[Node], flavors: Iterable[Flavor]) -> list[Node]:
        return without_reached(nodes, map(self.of, flavors))


def without_reached(nodes: Iterable[Node], outcomes: Iterable[Outcome]) -> list[Node]:
    """Return the nodes that every one of the outcomes rules out."""
    distinct = set(outcomes)
    accepting = frozenset[str]().union(*(outcome.nodes for outcome in distinct))
    undecided = frozenset[str]().union(*(outcome.undecided for outcome in distinct))
    return [node for node in nodes if node.root.name not in accepting and node.host not in undecided]


class CurrentCloud:
    """A cloud as it is, beside what apply would make of it. The second only tells whether drift causes a fault."""

    def __init__(self, catalog: Catalog, existing: Cloud, ignoring: Ignoring) -> None:
        self.catalog, self.existing, self._ignoring = catalog, existing, ignoring
        self.cloud, self.desired = clouds_before_and_after(
            declarations_of(catalog), existing, desired_cloud(catalog, existing)
        )
        """These two have the hardware that the classes declare, which `existing` lacks."""
        self.now = CloudReach(catalog, self.cloud)

    @cached_property
    def after_apply(self) -> CloudReach:
        return CloudReach(self.catalog, self.desired)

    @cached_property
    def members_after_apply(self) -> dict[str, list[Node]]:
        return class_nodes(self.catalog.node_classes, self.desired)

    @cached_property
    def members(self) -> dict[str, list[Node]]:
        """The nodes that each class has now and keeps. A node that has yet to join or leave is merely drift."""
        members = {}
        for name, nodes in class_nodes(self.catalog.node_classes, self.cloud).items():
            kept = {node.root.name for node in self.members_after_apply[name]}
            members[name] = [node for node in nodes if node.root.name in kept]
        return members

    @cached_property
    def absent_hosts(self) -> frozenset[str]:
        return absent_hosts(self.catalog)

    @cached_property
    def own_flavors(self) -> list[Flavor]:
        """The cloud's flavors that the catalog names and has not retired."""
        return [flavor for name, flavor in self.now.flavors.items() if name in self.catalog.flavors]

    def hosts_of(self, *node_classes: str) -> frozenset[str]:
        return frozenset(node.host for name in node_classes for node in self.members[name])

    def is_shown(self, found: Finding) -> bool:
        return bool(self._ignoring.shown([found]))

    def hosts_not_ignored(self, rule: Rule, hosts: Collection[str]) -> frozenset[str]:
        """Return the hosts that no `ignore` entry hides, so that one finding can name them together.

        An entry may give a host as its `key`. The list of an aggregate or class applies to its hosts.
        """
        template = finding(rule, self.catalog.locate("version"), "")
        ignoring = [
            (("aggregate", name), self.desired.aggregates[name].hosts)
            for name, declared in self.catalog.aggregates.items()
            if declared.ignore.entries and name in self.desired.aggregates
        ]

        def is_shown(host: str) -> bool:
            subjects = [None, *(subject for subject, members in ignoring if host in members)]
            findings = [replace(template, subject=subject, key=host) for subject in subjects]
            return len(self._ignoring.shown(findings)) == len(findings)

        return frozenset(filter(is_shown, hosts))
