"""Tell which flavors a failed assertion is about, and whether it fails only because they have no host at all."""

from dataclasses import dataclass, replace
from functools import cached_property

from flavorctl.access import all_available
from flavorctl.access.assertions import AssertionFailure
from flavorctl.catalog.declared import BootAssertion, Catalog, ClassAssertion, DeclaredFlavor
from flavorctl.catalog.nodes import class_hosts
from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.findings import Finding, FollowsFrom, Rule, SharedCause
from flavorctl.model import Cloud, Flavor
from flavorctl.nova.request import BootRequest
from flavorctl.nova.resizing import may_use
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.rules import baremetal, guest, keys
from flavorctl.rules.assertions import ASSERTION_BROKEN
from flavorctl.rules.names import UNKNOWN_TRAIT
from flavorctl.rules.placement import EMPTY_CLASS, NO_GROUP_POLICY, NO_HOST, UNKNOWN_ALIAS
from flavorctl.rules.references import SELECTOR_COUNT, UNKNOWN_HOST

_CLASS_HAS_NO_HOST = frozenset(
    rule.id for rule in (EMPTY_CLASS, SELECTOR_COUNT, UNKNOWN_HOST, baremetal.RESOURCE_CLASS)
)
_FLAVOR_HAS_NO_HOST = frozenset(rule.id for rule in (NO_HOST, NO_GROUP_POLICY))
# Where one of these is the reason why a flavor has no host, it is reported in place of no-host.
_FLAVOR_IS_INVALID = frozenset(
    rule.id
    for rule in (
        UNKNOWN_ALIAS,
        UNKNOWN_TRAIT,
        keys.INVALID_VALUE,
        keys.INVALID_EXPRESSION,
        baremetal.ZEROS,
        baremetal.AMOUNT,
    )
) | {rule.id for rule in vars(guest).values() if isinstance(rule, Rule)}


@dataclass(frozen=True)
class AssertionCauses:
    catalog: Catalog
    cloud: Cloud
    directory: ProjectDirectory

    def added_to(self, found: Finding, declared: ClassAssertion | BootAssertion, failure: AssertionFailure) -> Finding:
        """The failures of one assertion that have the same fix become one finding, which names their flavors."""
        links = tuple(
            FollowsFrom(
                _CLASS_HAS_NO_HOST, self.catalog.aggregates[self.catalog.node_classes[name].aggregate].as_affected
            )
            for name in failure.empty_classes
            if not self._class_hosts[name]
        )
        flavor = self.catalog.flavors.get(failure.flavor or "")
        if not (flavor and isinstance(declared, BootAssertion)):
            return replace(found, follows_from=links)
        if found.rule == ASSERTION_BROKEN.id and self._is_at_fault_alone(flavor, declared):
            links += tuple(
                FollowsFrom(rules, flavor.as_affected) for rules in (_FLAVOR_HAS_NO_HOST, _FLAVOR_IS_INVALID)
            )
        shared = SharedCause(f"{found.location}: {found.suggestion}")
        return replace(found, follows_from=links, shared_cause=shared, affects=(flavor.as_affected,))

    def _is_at_fault_alone(self, declared: DeclaredFlavor, assertion: BootAssertion) -> bool:
        """Tell whether the project could boot the flavor in that zone if it asked for nothing but its node class."""
        project = self.directory.id_of(assertion.project)
        if not may_use(self.cloud.flavors[declared.name], project):
            return False
        specs = {key: value for key, value in declared.flavor.extra_specs.items() if declared.keys[key].generated}
        smallest = Flavor(declared.name, vcpus=1, ram=1, extra_specs=specs)
        return bool(self._scheduler.place(BootRequest(smallest, project, assertion.zone)).possible_hosts)

    @cached_property
    def _scheduler(self) -> Scheduler:
        return Scheduler(all_available(self.cloud), self.catalog.scheduler)

    @cached_property
    def _class_hosts(self) -> dict[str, frozenset[str]]:
        return class_hosts(self.catalog.node_classes, self.cloud)
