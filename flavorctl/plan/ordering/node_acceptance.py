"""Which versions of flavors a node takes, and for which projects.

The scheduler model answers for one flavor and all nodes. An order needs the reverse after every write: all flavors
for one node. So the model is asked once what fits each node's hardware, which no write changes, and the checks that
read aggregates and class traits are made here. The tests hold the result against the whole model.

A set of projects is an int too. Its lowest bit stands for any project that nothing names, and all projects are -1.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from flavorctl.catalog.pinning import AGGREGATE_FILTER, METADATA_FILTERS, TENANT_FILTER, TENANT_KEY
from flavorctl.model import Flavor
from flavorctl.nova.guest.specs import whole_number
from flavorctl.nova.operators import matches
from flavorctl.nova.request import BootRequest, resource_request
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.node_index import union
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.plan.ordering.host_writes import Metadata, NodeState
from flavorctl.plan.ordering.prerequisites import ZONE
from flavorctl.plan.ordering.scheduler_inputs import Relevance
from flavorctl.plan.ordering.version_sets import Versions

ALL_PROJECTS, UNNAMED_PROJECT = -1, 1

_DIGITS = bytes.maketrans(b"\0\1", b"01")


def fitting_versions(versions: Versions, relevance: Relevance) -> list[int]:
    """For each node, the versions that its hardware takes, or may take."""
    config = relevance.configs[0]
    config = replace(
        config,
        enabled_filters=tuple(name for name in config.enabled_filters if not name.startswith("Aggregate")),
        limit_tenants_to_placement_aggregate=False,
        default_schedule_zone=None,
    )
    scheduler, nodes = Scheduler(replace(relevance.after, aggregates={}), config), relevance.before.nodes
    names, hosts = [node.root.name for node in nodes], [node.host for node in nodes]

    @cache
    def row(sure: frozenset[str], undecided: frozenset[str]) -> bytes:
        fits = map(sure.__contains__, names)
        return bytes(map(max, fits, map(undecided.__contains__, hosts)) if undecided else fits).translate(_DIGITS)

    def row_of(version: Flavor | None) -> bytes:
        if version is None:
            return row(frozenset(), frozenset())
        specs = {key: value for key, value in version.extra_specs.items() if not relevance.is_pin(key)}
        outcome = scheduler.reach(replace(version, extra_specs=specs, public=True))
        return row(outcome.nodes, frozenset(outcome.undecided))

    # The table has a row of binary digits for each version, so a column, read as a number, is a node's set.
    table = b"".join(map(row_of, reversed(versions.definitions)))
    return [int(table[column :: len(nodes)] or b"0", 2) for column in range(len(nodes))]


class Admission:
    """The checks of one scheduler configuration."""

    def __init__(self, versions: Versions, relevance: Relevance, config: SchedulerConfig) -> None:
        self._config = config
        self._project_bits: dict[str, int] = {}
        self._requiring: defaultdict[str, int] = defaultdict(int)
        self._forbidding: defaultdict[str, int] = defaultdict(int)
        self._wanting: defaultdict[str, defaultdict[str, int]] = defaultdict(lambda: defaultdict(int))
        """By spec that is matched against metadata, and then by its value."""
        self._metadata_keys = relevance.metadata_specs if AGGREGATE_FILTER in config.enabled_filters else {}
        for specs, alike in versions.grouped(lambda _, version: frozenset(version.extra_specs.items())).items():
            for key, value in specs:
                if trait := relevance.trait_specs.get(key):
                    (self._forbidding if value == "forbidden" else self._requiring)[trait] |= alike
                elif key in self._metadata_keys:
                    self._wanting[key][value] |= alike
        self._class_traits = relevance.traits
        self._by_users = versions.grouped(lambda _, version: self.users(version))
        # Most nodes share these answers with many others.
        self.of = cache(self._of)
        self._by_traits = cache(self._refused_by_traits)
        self._matching = cache(self._matching_value)
        self._usable = cache(self._usable_by)
        self._by_required = cache(lambda: versions.grouped(lambda _, version: self._required_traits(version)))
        self._by_name = cache(lambda: versions.grouped(lambda _, version: version.name))

    def users(self, flavor: Flavor | None) -> int:
        """The projects that may boot a flavor."""
        return 0 if flavor is None else ALL_PROJECTS if flavor.public else self._projects(flavor.projects)

    def _projects(self, ids: Iterable[str]) -> int:
        return union(self._project_bits.setdefault(project, 2 << len(self._project_bits)) for project in ids)

    def _of(self, state: NodeState) -> tuple[int, int]:
        """The versions that a node in this state takes for some project, and the projects that it takes."""
        projects = self._admitted_projects(state)
        if not self._is_in_default_zone(state) or self._has_limit_of_zero(state.metadata):
            return 0, projects
        refused = self._by_traits(state.traits) | self._refused_by_metadata(state.metadata)
        refused |= self._refused_by_isolation(state.placement_metadata) | self._refused_by_name(state.metadata)
        return self._usable(projects) & ~refused, projects

    def _usable_by(self, projects: int) -> int:
        # A private flavor with no grants is left to admins.
        return union(alike for users, alike in self._by_users.items() if (users or UNNAMED_PROJECT) & projects)

    def _refused_by_traits(self, traits: frozenset[str]) -> int:
        lacking = union(alike for trait, alike in self._requiring.items() if trait not in traits)
        return lacking | union(self._forbidding.get(trait, 0) for trait in traits)

    def _refused_by_metadata(self, metadata: Metadata) -> int:
        """AggregateInstanceExtraSpecsFilter."""
        refused = 0
        for spec in self._wanting:
            passing = union(self._matching(spec, found) for found in _values(metadata, self._metadata_keys[spec]))
            refused |= self._matching(spec, None) & ~passing
        return refused

    def _matching_value(self, spec: str, found: str | None) -> int:
        """The versions whose spec takes that value. With None, all that have the spec."""
        return union(alike for wanted, alike in self._wanting[spec].items() if found is None or matches(found, wanted))

    def _refused_by_isolation(self, metadata: Metadata) -> int:
        """The isolate_aggregates prefilter."""
        refused = 0
        for trait in isolating_traits(metadata) if self._config.enable_isolated_aggregate_filtering else ():
            if trait in self._class_traits:
                refused |= ~self._requiring.get(trait, 0)
            else:  # any other trait opens an isolated aggregate too, even one that a spec only implies
                refused |= union(alike for required, alike in self._by_required().items() if trait not in required)
        return refused

    def _required_traits(self, flavor: Flavor) -> frozenset[str]:
        return resource_request(BootRequest(flavor), self._config).required_traits

    def _refused_by_name(self, metadata: Metadata) -> int:
        """AggregateTypeAffinityFilter."""
        if self._is_on("instance_type") and (names := _values(metadata, "instance_type")):
            return ~union(self._by_name().get(name, 0) for name in names)
        return 0

    def _has_limit_of_zero(self, metadata: Metadata) -> bool:
        """AggregateNumInstancesFilter and AggregateIoOpsFilter, which fall back on nova.conf."""
        for option in filter(self._is_on, ("max_instances_per_host", "max_io_ops_per_host")):
            limits = [whole_number(value) for key, value in metadata if key == option]
            numbers = [limit for limit in limits if limit is not None]
            if min(numbers if limits and numbers == limits else [getattr(self._config, option)]) <= 0:
                return True
        return False

    def _is_on(self, metadata_key: str) -> bool:
        return METADATA_FILTERS[metadata_key] in self._config.enabled_filters

    def _is_in_default_zone(self, state: NodeState) -> bool:
        config, zone = self._config, self._config.default_schedule_zone
        if zone is None:
            return True
        if (ZONE, zone) not in state.metadata_anywhere:
            return zone == config.default_availability_zone
        by_prefilter = config.query_placement_for_availability_zone or config.nova >= 28
        return (ZONE, zone) in (state.placement_metadata if by_prefilter else state.metadata)

    def _admitted_projects(self, state: NodeState) -> int:
        """AggregateMultiTenancyIsolation, and the require_tenant_aggregate prefilter."""
        config, projects = self._config, ALL_PROJECTS
        if TENANT_FILTER in config.enabled_filters:
            lists = [
                value
                for key, value in state.metadata
                if key == TENANT_KEY or (key.startswith(TENANT_KEY) and config.nova >= 30)
            ]
            if lists:
                projects = self._projects(project.strip() for project in ",".join(lists).split(","))
        if config.limit_tenants_to_placement_aggregate:
            # The prefilter compares the whole value, so a list of ids names nobody.
            confined, at_home = (
                self._projects(value for key, value in metadata if key.startswith(TENANT_KEY) and "," not in value)
                for metadata in (state.metadata_anywhere, state.placement_metadata)
            )
            projects &= at_home if config.placement_aggregate_required_for_tenants else at_home | ~confined
        return projects


def isolating_traits(metadata: Metadata) -> list[str]:
    return [key.removeprefix("trait:") for key, value in metadata if key.startswith("trait:") and value == "required"]


def _values(metadata: Metadata, wanted: str) -> list[str]:
    """Cut at commas and trimmed, as filters do."""
    return [piece.strip() for key, value in metadata if key == wanted for piece in value.split(",")]
