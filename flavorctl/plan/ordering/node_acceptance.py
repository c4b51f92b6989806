"""Tell which versions of flavors a node accepts in a given state, and for which projects.

A version is one of the definitions that a flavor has during the apply.

The scheduler model answers for one flavor and all nodes of one cloud. The search needs the reverse after every write:
all flavors for one node, in a state that no cloud has yet. Building a model for each such state would take time in
proportion to writes times flavors. So the model is asked only once, for what fits each node's hardware, which no write
changes. The checks that read aggregates and managed traits are made here, for all versions at once.

A new filter that reads aggregate metadata therefore needs a check in `NodeAcceptance._find_accepted` too.
tests/plan/ordering/test_node_acceptance.py fails until it lists the filter, and compares these checks with the model.
"""

from collections import defaultdict
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

from flavorctl.model import Flavor
from flavorctl.nova.metadata import ZONE_KEY, admitted_projects, confined_projects, required_traits, values_of
from flavorctl.nova.operators import matches
from flavorctl.nova.releases import ZONE_PREFILTER_ALWAYS_ON
from flavorctl.nova.request import BootRequest, resource_request
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.filters.aggregate_type_affinity_filter import FLAVOR_NAMES_KEY
from flavorctl.nova.scheduler.filters.known import (
    AGGREGATE_FILTER,
    TENANT_FILTER,
    filters_reading_metadata,
    host_limit,
    reads_aggregate_metadata,
)
from flavorctl.nova.scheduler.host_limits import MAX_INSTANCES, MAX_IO_OPS
from flavorctl.nova.scheduler.node_index import union
from flavorctl.nova.scheduler.outcome import Outcome
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.plan.ordering.host_writes import Metadata, NodeState
from flavorctl.plan.ordering.scheduler_inputs import SchedulerInputs
from flavorctl.plan.ordering.version_sets import VersionIndex, VersionSet

ProjectBits = int
"""A set of projects, with one bit for each project that a grant or a tenant key names."""
ALL_PROJECTS: ProjectBits = -1
UNNAMED_PROJECT: ProjectBits = 1
"""This bit stands for every project that no grant or tenant key names."""

_NOWHERE = Outcome()
_AS_BINARY_DIGITS = bytes.maketrans(b"\0\1", b"01")


def versions_fitting_hardware(index: VersionIndex, inputs: SchedulerInputs) -> list[VersionSet]:
    """Return, for each node, the versions that its hardware takes or may take."""
    config = inputs.configs[0]
    hardware_only = replace(
        config,
        enabled_filters=tuple(name for name in config.enabled_filters if not reads_aggregate_metadata(name)),
        limit_tenants_to_placement_aggregate=False,
        default_schedule_zone=None,
    )
    scheduler, nodes = Scheduler(replace(inputs.after, aggregates={}), hardware_only), inputs.before.nodes
    names, hosts = [node.root.name for node in nodes], [node.host for node in nodes]

    def outcome_of(version: Flavor | None) -> Outcome:
        if version is None:
            return _NOWHERE
        specs = {key: value for key, value in version.extra_specs.items() if not inputs.is_targeting_spec(key)}
        return scheduler.reach(replace(version, extra_specs=specs, public=True))

    @cache
    def row_of(outcome: Outcome) -> bytes:
        fits = map(outcome.nodes.__contains__, names)
        if outcome.undecided:
            fits = map(max, fits, map(outcome.undecided.__contains__, hosts))
        return bytes(fits).translate(_AS_BINARY_DIGITS)

    # The table has a row for each version and a binary digit for each node. So one column, read as a number, is one
    # node's set of versions. Slicing bytes turns rows into columns far faster than setting bits one at a time.
    table = b"".join(row_of(outcome_of(version)) for version in reversed(index.definitions))
    return [int(table[column :: len(nodes)] or b"0", 2) for column in range(len(nodes))]


class Accepted(NamedTuple):
    versions: VersionSet
    """The node accepts each of these for at least one project, if its hardware fits."""
    projects: ProjectBits


class NodeAcceptance:
    """Makes the checks of one scheduler configuration that read aggregates and managed traits."""

    def __init__(self, index: VersionIndex, inputs: SchedulerInputs, config: SchedulerConfig) -> None:
        self._index, self._config, self._managed_traits = index, config, inputs.traits
        self._project_bits: dict[str, ProjectBits] = {}
        self._bits_of = cache(self._find_bits)  # Many flavors share one long list of projects.
        self._metadata_key_by_spec = inputs.metadata_key_by_spec if AGGREGATE_FILTER in config.enabled_filters else {}
        self._requiring: defaultdict[str, VersionSet] = defaultdict(int)
        self._forbidding: defaultdict[str, VersionSet] = defaultdict(int)
        self._by_spec_and_value: defaultdict[str, defaultdict[str, VersionSet]] = defaultdict(lambda: defaultdict(int))
        """This has only the specs that are matched against metadata."""
        for specs, versions in index.grouped_by(lambda _, version: frozenset(version.extra_specs.items())).items():
            for key, value in specs:
                if trait := inputs.trait_by_spec.get(key):
                    (self._forbidding if value == "forbidden" else self._requiring)[trait] |= versions
                elif key in self._metadata_key_by_spec:
                    self._by_spec_and_value[key][value] |= versions
        self._having_spec = {key: union(by_value.values()) for key, by_value in self._by_spec_and_value.items()}
        self._by_users = index.grouped_by(lambda _, version: self.users_of(version))
        # Most nodes share these answers with many others.
        self.accepted = cache(self._find_accepted)
        self._rejected_by_traits = cache(self._find_rejected_by_traits)
        self._matching = cache(self._find_matching)
        self._usable_by = cache(self._find_usable_by)

    def users_of(self, flavor: Flavor | None) -> ProjectBits:
        """Return the projects that may boot a flavor."""
        if flavor is None:
            return 0
        return ALL_PROJECTS if flavor.public else self._bits_of(flavor.projects)

    def _find_bits(self, projects: frozenset[str]) -> ProjectBits:
        """A project gets its bit when it is first seen. Text that is empty or padded is no project's id."""
        ids = (project for project in projects if project and project == project.strip())
        return union(self._project_bits.setdefault(project, 2 << len(self._project_bits)) for project in ids)

    def _find_accepted(self, state: NodeState) -> Accepted:
        projects = self._admitted_projects(state)
        if not self._is_in_default_zone(state) or self._has_limit_of_zero(state.metadata):
            return Accepted(0, projects)
        rejected = (
            self._rejected_by_traits(state.traits)
            | self._rejected_by_metadata(state.metadata)
            | self._rejected_by_isolation(state.placement_metadata)
            | self._rejected_by_flavor_name(state.metadata)
        )
        return Accepted(self._usable_by(projects) & ~rejected, projects)

    def _find_usable_by(self, projects: ProjectBits) -> VersionSet:
        # Only an admin can boot a private flavor with no grants, and the admin's project counts as unnamed.
        return union(versions for users, versions in self._by_users.items() if (users or UNNAMED_PROJECT) & projects)

    def _find_rejected_by_traits(self, traits: frozenset[str]) -> VersionSet:
        """Check required and forbidden traits, as Placement does."""
        lacking = union(versions for trait, versions in self._requiring.items() if trait not in traits)
        return lacking | union(self._forbidding.get(trait, 0) for trait in traits)

    def _rejected_by_metadata(self, metadata: Metadata) -> VersionSet:
        """Mirror AggregateInstanceExtraSpecsFilter."""
        rejected = 0
        for spec, having_it in self._having_spec.items():
            values = values_of(metadata, self._metadata_key_by_spec[spec])
            rejected |= having_it & ~union(self._matching(spec, value) for value in values)
        return rejected

    def _find_matching(self, spec: str, found: str) -> VersionSet:
        return union(versions for wanted, versions in self._by_spec_and_value[spec].items() if matches(found, wanted))

    def _rejected_by_isolation(self, metadata: Metadata) -> VersionSet:
        """Mirror request_filter.isolate_aggregates."""
        rejected = 0
        for trait in required_traits(metadata) if self._config.enable_isolated_aggregate_filtering else ():
            if trait in self._managed_traits:
                rejected |= ~self._requiring.get(trait, 0)
            else:  # A flavor can require any other trait without naming it, through a spec that implies it.
                rejected |= union(
                    versions for traits, versions in self._by_required_traits.items() if trait not in traits
                )
        return rejected

    @cached_property
    def _by_required_traits(self) -> dict[frozenset[str], VersionSet]:
        return self._index.grouped_by(
            lambda _, version: resource_request(BootRequest(version), self._config).required_traits
        )

    def _rejected_by_flavor_name(self, metadata: Metadata) -> VersionSet:
        """Mirror AggregateTypeAffinityFilter."""
        if (names := values_of(metadata, FLAVOR_NAMES_KEY)) and filters_reading_metadata(
            self._config, FLAVOR_NAMES_KEY
        ):
            return ~union(self._by_name.get(name, 0) for name in names)
        return 0

    @cached_property
    def _by_name(self) -> dict[str, VersionSet]:
        return self._index.grouped_by(lambda _, version: version.name)

    def _has_limit_of_zero(self, metadata: Metadata) -> bool:
        """Only a limit of zero, on servers or on operations, makes a filter reject an empty host."""
        for option in (MAX_INSTANCES, MAX_IO_OPS):
            limit = host_limit(self._config, option, [value for key, value in metadata if key == option])
            if limit is not None and limit <= 0:
                return True
        return False

    def _is_in_default_zone(self, state: NodeState) -> bool:
        """Mirror request_filter.map_az_to_placement_aggregate, or else AvailabilityZoneFilter."""
        config, zone = self._config, self._config.default_schedule_zone
        if zone is None:
            return True
        if (ZONE_KEY, zone) not in state.global_metadata:
            return zone == config.default_availability_zone
        by_prefilter = config.query_placement_for_availability_zone or ZONE_PREFILTER_ALWAYS_ON.is_in(config.nova)
        return (ZONE_KEY, zone) in (state.placement_metadata if by_prefilter else state.metadata)

    def _admitted_projects(self, state: NodeState) -> ProjectBits:
        """Mirror AggregateMultiTenancyIsolation and request_filter.require_tenant_aggregate."""
        config, projects = self._config, ALL_PROJECTS
        if TENANT_FILTER in config.enabled_filters:
            admitted = admitted_projects(state.metadata, config.nova)
            projects = ALL_PROJECTS if admitted is None else self._bits_of(admitted)
        if config.limit_tenants_to_placement_aggregate:
            confined_anywhere = self._bits_of(confined_projects(state.global_metadata))
            confined_here = self._bits_of(confined_projects(state.placement_metadata))
            free = 0 if config.placement_aggregate_required_for_tenants else ~confined_anywhere
            projects &= confined_here | free
        return projects
